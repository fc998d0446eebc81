"""What all plots share: fonts, colours, markers and margins.

The colours are Okabe and Ito's, for colour-blind readers. A marker or a dash repeats whatever a colour says.
"""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PINK = "#CC79A7"
SKY = "#56B4E9"
YELLOW = "#B8A900"
BLACK = "#000000"
LIGHT_GREY = "#EEEEEE"
COLOURS = (BLUE, ORANGE, GREEN, PINK, RED, SKY, YELLOW, BLACK)
MARKERS = "osD^vP*X"

# matplotlib's settings, which must be in force both when a figure is drawn and when it is saved.
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "text.parse_math": False,  # A dollar sign in a name starts no formula.
    "svg.fonttype": "none",  # Text is saved as text, and not as outlines.
    "svg.hashsalt": "tagbench",  # The ids in an SVG file are the same every time.
    "pdf.fonttype": 42,  # TrueType.
}

# Sizes in inches. Margins are fixed, because matplotlib's automatic layout would take most of the report's time.
WIDTH_WITHOUT_LEFT_MARGIN = 3.9
TOP_MARGIN = 0.32
RIGHT_MARGIN = 0.15
BOTTOM_MARGIN = 0.5


def new_panel(title: str, height: float = 3, left_margin: float = 0.6) -> tuple[Figure, Axes]:
    """An empty plot with a title. Sizes are in inches."""
    width = WIDTH_WITHOUT_LEFT_MARGIN + left_margin
    figure = Figure((width, height))
    figure.subplots_adjust(
        left=left_margin / width,
        bottom=BOTTOM_MARGIN / height,
        right=1 - RIGHT_MARGIN / width,
        top=1 - TOP_MARGIN / height,
    )
    axes = figure.subplots()
    axes.set_title(title, loc="left", y=1)
    return figure, axes


def margin_for(labels: Sequence[str]) -> float:
    """The margin, in inches, that holds the longest of an axis's labels."""
    longest = max(len(label) for label in labels)
    return 0.25 + 0.072 * longest


def colour_and_marker(number: int) -> tuple[str, str]:
    """The colour and the marker of a plot's series, counted from 0."""
    return COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
