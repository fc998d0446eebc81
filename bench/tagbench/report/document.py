"""A report as plain values, before any format. All its strings are text, never markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import TYPE_CHECKING

from tagbench.study.schema import POOLED

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: str = ""  # "lead" or "warning"


@dataclass(frozen=True)
class Table:
    name: str  # Of its files.
    caption: str
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: range = range(0)  # The columns that align right.
    folded: bool = False  # Long, and closed at first.


@dataclass(frozen=True)
class Figures:
    """Panels that stand side by side where there is room."""

    caption: str
    panels: dict[str, "Figure"]  # By file name.


@dataclass(frozen=True)
class Listing:
    caption: str
    text: str


Marked = Sequence[tuple[str, bool]]  # Words, each with whether it is highlighted.


@dataclass(frozen=True)
class Example:
    title: str
    texts: dict[str, Marked]  # By label.
    separator: str = " "  # Between the words. It is empty where they are pieces of text that hold their own spaces.


@dataclass(frozen=True)
class Examples:
    caption: str
    examples: Sequence[Example]
    folded: bool = False


Block = Paragraph | Table | Figures | Listing | Examples


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    sections: Sequence[Section]

    @property
    def blocks(self) -> list[Block]:
        return [block for section in self.sections for block in section.blocks]


MISSING = "n/a"


def spread(scores: Sequence[float | None]) -> str:
    """The mean and standard deviation; of no fewer values than were asked for."""
    known = [score for score in scores if score is not None]
    if not known or len(known) < len(scores):
        return MISSING
    return f"{fmean(known):.1f} ± {stdev(known):.1f}" if known[1:] else f"{known[0]:.1f}"


def with_notes(caption: str, *notes: str) -> str:
    """A caption, followed by the sentences that explain the table's marks and gaps."""
    return ". ".join([caption, *notes])


def domain_name(domain: str) -> str:
    return "all domains" if domain == POOLED else domain


def spaced(name: str) -> str:
    """The name of a cell or a setup, able to wrap."""
    return name.replace(",", ", ")


def series(words: Iterable[str]) -> str:
    *rest, last = words
    return f"{', '.join(rest)} and {last}" if rest else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
