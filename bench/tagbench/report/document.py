"""A report as plain values, before it is given a format. All its strings are text, never markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Paragraph:
    """A paragraph of text. A `lead` is set in larger type, and a `warning` in a coloured box."""

    text: str
    tone: Literal["", "lead", "warning"] = ""


@dataclass(frozen=True)
class Table:
    """A table of text. It is also written to `tables/NAME.tex` and `tables/NAME.csv`."""

    name: str
    caption: str
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: range = range(0)  # The columns that hold numbers, and so align right.
    folded: bool = False  # The page shows only its caption until the reader opens it.


@dataclass(frozen=True)
class Figures:
    """Plots under one caption, which stand side by side where there is room."""

    caption: str
    panels: dict[str, "Figure"]  # By file name, without the extension.


@dataclass(frozen=True)
class Listing:
    """Text that is shown as it is, in a typewriter font."""

    caption: str
    text: str


Highlighted = Sequence[tuple[str, bool]]  # The words of a text, each with whether it is highlighted.


@dataclass(frozen=True)
class Example:
    """One test sentence in several versions, such as its source, its reference and two translations."""

    title: str
    texts: dict[str, Highlighted]  # By label.
    separator: str = " "  # Between the words. It is empty where they are pieces of text that hold their own spaces.


@dataclass(frozen=True)
class Examples:
    """Example sentences under one caption."""

    caption: str
    examples: Sequence[Example]
    folded: bool = False  # The page shows only the caption until the reader opens it.


Block = Paragraph | Table | Figures | Listing | Examples


@dataclass(frozen=True)
class Section:
    """A heading and the blocks under it."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    """A whole report."""

    title: str
    sections: Sequence[Section]

    @property
    def blocks(self) -> list[Block]:
        """The blocks of all sections, in order."""
        return [block for section in self.sections for block in section.blocks]
