"""Tables: TSV and CSV, with or without a header row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from tagbench.common.errors import UsageError
from tagbench.common.languages import is_language
from tagbench.common.lines import File
from tagbench.data.corpus.formats import headings
from tagbench.data.corpus.formats.delimited import Csv, Line, Tsv
from tagbench.data.corpus.formats.headings import Positions
from tagbench.data.corpus.formats.order import Order
from tagbench.data.corpus.formats.rows import NotParallel, Row

SAMPLE_ROWS = 200  # These show which columns hold text.
HEADER_ROWS = 5  # The header is among so many first rows, since titles may come before it.

_NUMBER_OR_LICENCE = re.compile(r"[-+]?\d[\d.,]*(e[-+]?\d+)?|CC[- ]?(BY|0)\b.*")


@dataclass(frozen=True)
class _Layout:
    first_line: int  # Of the sentence pairs.
    width: int  # Any cell past this many is a fault.
    positions: Positions
    order_is_assumed: bool = False


@dataclass(frozen=True)
class Table:
    """A header that names the languages says where source and target are. Without one, `order` does."""

    files: tuple[File]
    order: Order
    syntax: type[Tsv] | type[Csv]

    @property
    def order_is_assumed(self) -> bool:
        """Whether nothing says which column is which language, so that the source is taken to come first."""
        return self._layout.order_is_assumed

    def rows(self) -> Iterator[Row]:
        layout = self._layout
        source, target = layout.positions
        for number, cells in self._text.lines():
            if number < layout.first_line:
                continue
            if len(cells) != layout.width:
                self._check_uneven_row(number, cells)
                cells += [""] * layout.width
            yield cells[source], cells[target], ""

    def _check_uneven_row(self, number: int, cells: Sequence[str]) -> None:
        place, width = f"{self.files[0]}, line {number:,}", self._layout.width
        if any(cells[width:]):
            way_out = "remove the extra tab" if self.syntax is Tsv else "put quotes around a cell with a delimiter"
            raise UsageError(f"{place}: {len(cells)} columns, not {width}: {way_out}, or add a header row")
        if self.syntax is Tsv and len(cells) == 1 and cells[0].count('"') % 2:
            raise UsageError(f"{place}: a line break inside a quoted cell: remove it, or save the file as CSV")

    @cached_property
    def _text(self) -> Tsv | Csv:
        return self.syntax(self.files[0])

    @cached_property
    def _layout(self) -> _Layout:
        full_rows = ((number, cells) for number, cells in self._text.lines() if sum(map(bool, cells)) > 1)
        sample = list(islice(full_rows, SAMPLE_ROWS))
        if not sample:
            raise NotParallel(
                f"{self.files[0]} has no line with a {self._text.delimiter_name} between source and target: "
                "for a file in each language, give their common prefix"
            )
        for row in range(min(HEADER_ROWS, len(sample))):
            if layout := self._with_header(sample[row], sample[row + 1 :]):
                return layout
        return self._without_header(sample)

    def _with_header(self, header: Line, body: Sequence[Line]) -> _Layout | None:
        """The layout if this row is a header."""
        number, cells = header
        file, languages = self.files[0], self.order.languages
        named = {column: cell for column, cell in enumerate(cells) if cell and _holds_text(_column(body, column))}
        positions = headings.by_language(named, languages, file)
        if not positions:
            positions = headings.by_one_language(named, languages)
        if positions:
            return _Layout(number + 1, len(cells), positions)
        if positions := headings.by_role(named):
            return _Layout(number + 1, len(cells), *self.order.arrange(positions))
        return None

    def _without_header(self, sample: Sequence[Line]) -> _Layout:
        number, cells = sample[0]
        file, languages = self.files[0], self.order.languages
        width = max(column for column, cell in enumerate(cells) if cell) + 1
        if len(self.order.columns) > 2:
            if len(self.order.columns) > max(len(row) for _, row in sample):
                raise UsageError(f"{file} has {width} columns, but columns names {len(self.order.columns)}")
            return _Layout(number, max(width, len(self.order.columns)), *self.order.by_setting())

        texts = [column for column in range(width) if width == 2 or _holds_text(_column(sample, column))]
        other_languages = headings.naming_languages({column: cells[column] for column in texts})
        if len(other_languages) > 1:
            raise NotParallel(
                f"{file}, line {number}: its columns are {' and '.join(other_languages)}, not {' and '.join(languages)}"
            )
        if len(texts) != 2:
            raise NotParallel(
                f"{file}, line {number}: {len(texts)} of its {width} columns hold text, not 2: add a header row that "
                f"names {' and '.join(languages)}, or name each column in the study, "
                f"as in {{train: FILE, columns: [other, {', '.join(languages)}]}}"
            )

        # The Tatoeba Challenge starts each row with the codes of its two languages.
        codes = {column: cell for column, cell in enumerate(cells) if column not in texts}
        if labelled := headings.by_language(codes, languages, file):
            first, second = texts if labelled[0] < labelled[1] else texts[::-1]
            return _Layout(number, width, (first, second))
        return _Layout(number, width, *self.order.arrange((texts[0], texts[1])))


def _column(lines: Sequence[Line], column: int) -> list[str]:
    """The cells of a column that are not empty."""
    return [cells[column] for _, cells in lines if column < len(cells) and cells[column]]


def _holds_text(cells: Sequence[str]) -> bool:
    """False for a column of ids, scores or licences, and for one that repeats a language's code."""
    if len(cells) > 1 and len(set(cells)) == 1 and is_language(cells[0]):
        return False
    return not cells or not all(map(_NUMBER_OR_LICENCE.fullmatch, cells))
