"""The figures. Colours are Okabe and Ito's, and shape or dash repeats whatever colour says."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tagbench.engine.checkpoint import Epoch
from tagbench.evaluation.statistics.resampling import Floats
from tagbench.report.document import domain_name
from tagbench.report.evidence import Comparison
from tagbench.store.runs import Run

BLUE, ORANGE, GREEN, RED, PINK, SKY, YELLOW = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#B8A900",
)
COLOURS = (BLUE, ORANGE, GREEN, PINK, RED, SKY, YELLOW, "#000000")
MARKERS = "osD^vP*X"

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "text.parse_math": False,  # A dollar sign in a name is a dollar sign.
    "svg.fonttype": "none",
    "svg.hashsalt": "tagbench",
    "pdf.fonttype": 42,
}
KINDS: dict[str, dict[str, Any]] = {
    "good": {"color": BLUE, "linestyle": "-"},
    "slow": {"color": ORANGE, "linestyle": "--"},
    "pruned": {"color": "#888888", "linestyle": "-."},
    "diverged": {"color": RED, "linestyle": ":", "marker": "x", "markevery": [-1]},
}


def _panel(title: str, height: float = 3, left: float = 0.6) -> tuple[Figure, Axes]:
    """Margins are fixed, in inches: matplotlib's automatic layout would take most of the report's time."""
    width = 3.9 + left
    figure = Figure((width, height))
    figure.subplots_adjust(left / width, 0.5 / height, 1 - 0.15 / width, 1 - 0.32 / height)
    axes = figure.subplots()
    axes.set_title(title, loc="left", y=1)
    return figure, axes


def _room_for(labels: Sequence[str]) -> float:
    return 0.25 + 0.072 * max(map(len, labels))


def encode(figure: Figure, format: str) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # SVG text is drawn with the reader's own fonts.
        figure.savefig(buffer, format=format, metadata={"Date" if format == "svg" else "CreationDate": None})
    return buffer.getvalue()


def effects(comparisons: Sequence[Comparison], domains: Sequence[str], variants: Sequence[str], unit: str) -> Figure:
    """One pair's effects: an interval for each domain and variant, over a dot for each seed."""
    labels = [domain_name(domain) for domain in domains]
    lanes = len(comparisons)
    figure, axes = _panel(comparisons[0].pair, 1.1 + len(domains) * (0.25 + 0.2 * lanes), _room_for(labels))
    axes.axvline(0, color="#444444", linewidth=0.8)
    for lane, comparison in enumerate(comparisons):
        number = variants.index(comparison.variant)
        colour, marker = COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
        for row, domain in enumerate(domains):
            effect, y = comparison.effect(domain), row + 0.8 * ((lane + 0.5) / lanes - 0.5)
            axes.plot(effect.interval, [y, y], color=colour, linewidth=2)
            axes.plot(effect.mean, y, marker, color=colour, label=None if row else comparison.variant)
            axes.plot(effect.by_seed, [y + 0.2 / lanes] * len(effect.by_seed), ".", color="#333333", markersize=4)
    axes.set_yticks(range(len(domains)), labels)
    axes.set_ylim(len(domains) - 0.5, -0.7 - 0.3 * (lanes > 3))
    axes.set_xlabel(f"Difference in test {unit}")
    axes.legend(
        loc="upper right",
        ncols=3,
        borderaxespad=0,
        columnspacing=0.8,
        handletextpad=0.1,
        frameon=True,
        edgecolor="none",
        framealpha=1,
    )
    return figure


def setups(title: str, labels: Sequence[str], scores: Mapping[str, Sequence[Sequence[float]]], unit: str) -> Figure:
    """`scores` has, for each variant and then each setup, the seeds' scores."""
    lanes = len(scores)
    figure, axes = _panel(title, 1.1 + len(labels) * (0.12 + 0.12 * lanes), _room_for(labels))
    for lane, (variant, rows) in enumerate(scores.items()):
        colour, marker = COLOURS[lane % len(COLOURS)], MARKERS[lane % len(MARKERS)]
        places = np.arange(len(labels)) + 0.6 * ((lane + 0.5) / lanes - 0.5)
        axes.plot(np.mean(rows, 1), places, marker, color=colour, label=variant)
        axes.plot(rows, places, ".", color="#333333", markersize=3)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -1.2)
    axes.grid(axis="y", color="#EEEEEE")
    axes.set_xlabel(f"Test {unit}")
    axes.legend(loc="upper right", ncols=3, borderaxespad=0, columnspacing=0.8, handletextpad=0.1)
    return figure


def attention(title: str, source: Sequence[str], target: Sequence[str], weights: Floats) -> Figure:
    height, below = 0.17 * len(target), _room_for(source)
    figure, axes = _panel(title, height + below + 0.32, _room_for(target))
    figure.subplots_adjust(bottom=below / figure.get_figheight())
    axes.pcolormesh(weights, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(np.arange(len(source)) + 0.5, source, rotation=90)
    axes.set_yticks(np.arange(len(target)) + 0.5, target)
    axes.tick_params(length=0, labelsize=8)
    axes.invert_yaxis()
    return figure


def curves(title: str, label: str, groups: Mapping[str, Sequence[Run]], value: Callable[[Epoch], float]) -> Figure:
    """A line for each run. Groups are kinds of run, or else variants."""
    figure, axes = _panel(title)
    for number, (name, runs) in enumerate(groups.items()):
        style = KINDS.get(name, {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]})
        for line, run in enumerate(run for run in runs if run.latest.curve):
            points = list(map(value, run.latest.curve))
            legend = None if line else name
            axes.plot(range(1, len(points) + 1), points, linewidth=1, markersize=3, alpha=0.8, label=legend, **style)
    axes.set(xlabel="Epoch", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if axes.lines:
        axes.legend(loc="lower right" if "%" in label else "upper right")
    return figure


def heat_map(
    title: str,
    rows: Sequence[str],
    columns: Sequence[str],
    label: str,
    cells: Sequence[Sequence[float | str]],
    limits: tuple[float, float],
) -> Figure:
    """Each cell shows its number, or the word that says why it has none."""
    figure, axes = _panel(title, 0.9 + 0.3 * len(rows), _room_for(rows))
    values = np.array([[np.nan if isinstance(cell, str) else cell for cell in row] for row in cells])
    scale = mpl.colors.Normalize(*limits)
    axes.pcolormesh(values, cmap=mpl.colormaps["cividis"].with_extremes(bad="#EEEEEE"), norm=scale, edgecolors="white")
    for (row, column), value in np.ndenumerate(values):
        text = str(cells[row][column]) if np.isnan(value) else f"{value:.1f}"
        axes.text(
            column + 0.5,
            row + 0.5,
            text,
            ha="center",
            va="center",
            size=8,
            color="white" if scale(value) < 0.55 else "black",
        )
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_xlabel(label)
    axes.invert_yaxis()
    return figure
