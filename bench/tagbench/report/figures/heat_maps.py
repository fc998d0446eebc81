"""Heat maps: of a sentence's attention weights, and of the scores of a grid's cells."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from tagbench.evaluation.statistics.resampling import Floats
from tagbench.report.figures.style import LIGHT_GREY, TOP_MARGIN, margin_for, new_panel

DARK_BELOW = 0.55  # Up to this point of the colour scale, from 0 to 1, a square is dark enough for white text.


def plot_attention(title: str, source: Sequence[str], target: Sequence[str], weights: Floats) -> Figure:
    """The attention weights, [target, source], with the source's tokens across and the target's down."""
    bottom_margin = margin_for(source)
    height = 0.17 * len(target) + bottom_margin + TOP_MARGIN
    figure, axes = new_panel(title, height, margin_for(target))
    figure.subplots_adjust(bottom=bottom_margin / height)
    axes.pcolormesh(weights, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(_middles(source), source, rotation=90)
    axes.set_yticks(_middles(target), target)
    axes.tick_params(length=0, labelsize=8)
    axes.invert_yaxis()
    return figure


def plot_grid(
    title: str,
    rows: Sequence[str],
    columns: Sequence[str],
    x_label: str,
    entries: Sequence[Sequence[float | str]],
    limits: tuple[float, float],
) -> Figure:
    """A square for each entry, which is a score or the word that says why there is none.

    `limits` are the scores at the two ends of the colour scale.
    """
    figure, axes = new_panel(title, 0.9 + 0.3 * len(rows), margin_for(rows))
    scores = np.array([[np.nan if isinstance(entry, str) else entry for entry in row] for row in entries])
    scale = mpl.colors.Normalize(*limits)
    colours = mpl.colormaps["cividis"].with_extremes(bad=LIGHT_GREY)
    axes.pcolormesh(scores, cmap=colours, norm=scale, edgecolors="white")

    for (row, column), score in np.ndenumerate(scores):
        text = str(entries[row][column]) if np.isnan(score) else f"{score:.1f}"
        text_colour = "white" if scale(score) < DARK_BELOW else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=8, color=text_colour)

    axes.set_xticks(_middles(columns), columns)
    axes.set_yticks(_middles(rows), rows)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_xlabel(x_label)
    axes.invert_yaxis()
    return figure


def _middles(labels: Sequence[str]) -> Floats:
    """The position of each label: the middle of its row or column of squares."""
    return np.arange(len(labels), dtype=np.float64) + 0.5
