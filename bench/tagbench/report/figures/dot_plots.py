"""Plots with a row for each domain or setup, which show each variant's mean and a dot for each seed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tagbench.report.evidence import Comparison
from tagbench.report.figures.style import LIGHT_GREY, colour_and_marker, margin_for, new_panel
from tagbench.report.wording import domain_name

SEED_COLOUR = "#333333"
LEGEND_COLUMNS = 3
LEGEND: dict[str, Any] = {
    "loc": "upper right",
    "ncols": LEGEND_COLUMNS,
    "borderaxespad": 0,
    "columnspacing": 0.8,
    "handletextpad": 0.1,
}


def plot_effects(
    comparisons: Sequence[Comparison], domains: Sequence[str], variants: Sequence[str], metric_title: str
) -> Figure:
    """One pair's effects with their intervals. A variant's place in `variants` decides its colour."""
    labels = [domain_name(domain) for domain in domains]
    count = len(comparisons)
    row_height = 0.25 + 0.2 * count
    figure, axes = new_panel(comparisons[0].pair, 1.1 + len(domains) * row_height, margin_for(labels))
    axes.axvline(0, color="#444444", linewidth=0.8)

    for number, comparison in enumerate(comparisons):
        colour, marker = colour_and_marker(variants.index(comparison.variant))
        for row, domain in enumerate(domains):
            effect = comparison.effect(domain)
            y = row + 0.8 * _offset_in_row(number, count)
            legend_label = comparison.variant if row == 0 else None
            axes.plot(effect.interval, [y, y], color=colour, linewidth=2)
            axes.plot(effect.mean, y, marker, color=colour, label=legend_label)
            below_interval = [y + 0.2 / count] * len(effect.by_seed)
            axes.plot(effect.by_seed, below_interval, ".", color=SEED_COLOUR, markersize=4)

    top = -1.0 if count > LEGEND_COLUMNS else -0.7  # The legend stands above row 0, and may need a second line.
    axes.set_yticks(range(len(domains)), labels)
    axes.set_ylim(len(domains) - 0.5, top)
    axes.set_xlabel(f"Difference in test {metric_title}")
    axes.legend(**LEGEND, frameon=True, edgecolor="none", framealpha=1)
    return figure


def plot_setups(
    title: str, labels: Sequence[str], scores: Mapping[str, Sequence[Sequence[float]]], metric_title: str
) -> Figure:
    """The test scores of the setups that `labels` names. `scores` is by variant: [setups, seeds]."""
    count = len(scores)
    row_height = 0.12 + 0.12 * count
    figure, axes = new_panel(title, 1.1 + len(labels) * row_height, margin_for(labels))

    for number, (variant, by_setup) in enumerate(scores.items()):
        colour, marker = colour_and_marker(number)
        y = np.arange(len(labels)) + 0.6 * _offset_in_row(number, count)
        axes.plot(np.mean(by_setup, axis=1), y, marker, color=colour, label=variant)
        axes.plot(by_setup, y, ".", color=SEED_COLOUR, markersize=3)

    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -1.2)  # The legend stands above row 0.
    axes.grid(axis="y", color=LIGHT_GREY)
    axes.set_xlabel(f"Test {metric_title}")
    axes.legend(**LEGEND)
    return figure


def _offset_in_row(number: int, count: int) -> float:
    """How far one of `count` variants stands from the middle of a row. They are spread evenly from -0.5 to 0.5."""
    return (number + 0.5) / count - 0.5
