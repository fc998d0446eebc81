"""Plots of training curves, with a line for each run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tagbench.engine.checkpoint import Epoch
from tagbench.report.figures.style import BLUE, ORANGE, RED, colour_and_marker, new_panel
from tagbench.store.runs import Run

# The line of a run by how its training went, in the order of the legend.
OUTCOME_STYLES: dict[str, dict[str, Any]] = {
    "good": {"color": BLUE, "linestyle": "-"},
    "slow": {"color": ORANGE, "linestyle": "--"},
    "pruned": {"color": "#888888", "linestyle": "-."},
    "diverged": {"color": RED, "linestyle": ":", "marker": "x", "markevery": [-1]},
}


def plot_curves(
    title: str,
    y_label: str,
    groups: Mapping[str, Sequence[Run]],
    measure: Callable[[Epoch], float],
    legend_at: Literal["lower right", "upper right"] = "lower right",
) -> Figure:
    """A measure after each epoch. The runs of a group, which is an outcome or a variant, share a style of line."""
    figure, axes = new_panel(title)
    for number, (name, runs) in enumerate(groups.items()):
        style = _line_style(name, number)
        curves = [run.latest.curve for run in runs if run.latest.curve]
        for index, curve in enumerate(curves):
            epochs = range(1, len(curve) + 1)
            values = [measure(epoch) for epoch in curve]
            legend_label = name if index == 0 else None
            axes.plot(epochs, values, linewidth=1, markersize=3, alpha=0.8, label=legend_label, **style)
    axes.set(xlabel="Epoch", ylabel=y_label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if axes.lines:
        axes.legend(loc=legend_at)
    return figure


def _line_style(group: str, number: int) -> dict[str, Any]:
    if group in OUTCOME_STYLES:
        return OUTCOME_STYLES[group]
    colour, marker = colour_and_marker(number)
    return {"color": colour, "marker": marker}
