"""Tables: TSV and CSV, with or without a header row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from tagbench.common.errors import UsageError
from tagbench.common.lines import File
from tagbench.data.corpus.formats import columns, headings
from tagbench.data.corpus.formats.delimited import Csv, Line, Tsv
from tagbench.data.corpus.formats.headings import Positions
from tagbench.data.corpus.formats.order import Order
from tagbench.data.corpus.formats.rows import NotParallel, Row

HEADER_ROWS = 5  # The header is among so many first rows, since titles may come before it.


@dataclass(frozen=True)
class _Layout:
    first_line: int  # Of the sentence pairs.
    width: int  # Any cell past this many is a fault.
    positions: Positions
    order_is_assumed: bool = False
    codes: tuple[int | None, int | None] | None = None  # The columns that give each row's languages at `positions`.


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
        if layout.codes:
            yield from self._rows_by_codes(layout.codes)
            return
        source, target = layout.positions
        for cells in self._body():
            yield cells[source], cells[target], ""

    def _rows_by_codes(self, code_columns: Sequence[int | None]) -> Iterator[Row]:
        """Each row the way round that its own language codes give. A row of another pair is empty."""
        languages = self.order.languages
        found = False
        for cells in self._body():
            codes = tuple("" if column is None else cells[column] for column in code_columns)
            texts = [cells[column] for column in self._layout.positions]
            if positions := headings.by_language_codes(codes, languages):
                found = True
                yield texts[positions[0]], texts[positions[1]], ""
            else:
                yield "", "", ""
        if not found:
            raise NotParallel(f"{self.files[0]} has no row whose language columns give {' and '.join(languages)}")

    def _body(self) -> Iterator[list[str]]:
        """The cells of each row below the header. A short row is filled with empty ones."""
        layout = self._layout
        for number, cells in self._text.lines():
            if number < layout.first_line:
                continue
            if len(cells) != layout.width:
                self._check_uneven_row(number, cells)
                cells += [""] * layout.width
            yield cells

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
        sample = list(islice(full_rows, columns.SAMPLE_ROWS))
        if not sample:
            raise NotParallel(
                f"{self.files[0]} has no line with a {self._text.delimiter_name} between source and target: "
                "for a file in each language, give their common prefix"
            )
        for row in range(min(HEADER_ROWS, len(sample))):
            if layout := self._with_header(sample[row], sample[row + 1 :]):
                return layout
        if layout := self._with_unclear_header(sample[0], sample[1:]):
            return layout
        return self._without_header(sample)

    def _with_header(self, header: Line, body: Sequence[Line]) -> _Layout | None:
        """The layout if this row is a header."""
        number, cells = header
        file, languages = self.files[0], self.order.languages
        named = _text_headings(cells, body)
        positions = headings.by_language(named, languages, file)
        if not positions:
            positions = headings.by_one_language(named, languages)
        if positions:
            return _Layout(number + 1, len(cells), positions)
        roles = headings.by_role(named)
        if not roles:
            return None
        if codes := headings.of_language_codes(dict(enumerate(cells))):
            return _Layout(number + 1, len(cells), roles, codes=codes)
        return _Layout(number + 1, len(cells), *self.order.arrange(roles))

    def _with_unclear_header(self, header: Line, body: Sequence[Line]) -> _Layout | None:
        """The layout if the first row names the languages only in part. In a later row, that may well be chance."""
        number, cells = header
        file, languages = self.files[0], self.order.languages
        named = _text_headings(cells, body)
        positions = headings.by_partial_names(named, languages)
        if positions and not self._starts_like_header(body):
            if self.order.columns:  # The study's own word counts for more than half a header.
                return _Layout(number + 1, len(cells), *self.order.arrange((min(positions), max(positions))))
            return _Layout(number + 1, len(cells), positions)
        for column in headings.by_language(dict(enumerate(cells)), languages, file) or ():
            if column not in named and headings.may_head_ids(cells[column]):
                raise NotParallel(
                    f"{file}: the column {cells[column]} holds identifiers, not text: "
                    f"head the two columns of text with the names of {' and '.join(languages)}"
                )
        return None

    def _starts_like_header(self, body: Sequence[Line]) -> bool:
        """Whether the second row names the languages too, as it does where every sentence starts with a code."""
        if not body:
            return False
        _, cells = body[0]
        return headings.by_partial_names(_text_headings(cells, body[1:]), self.order.languages) is not None

    def _without_header(self, sample: Sequence[Line]) -> _Layout:
        number, cells = sample[0]
        file, languages = self.files[0], self.order.languages
        width = max(column for column, cell in enumerate(cells) if cell) + 1
        if len(self.order.columns) > 2:
            if len(self.order.columns) > max(len(row) for _, row in sample):
                raise UsageError(f"{file} has {width} columns, but columns names {len(self.order.columns)}")
            return _Layout(number, max(width, len(self.order.columns)), *self.order.by_setting())

        texts = [column for column in range(width) if width == 2 or columns.holds_text(_column(sample, column))]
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


def _text_headings(header: Sequence[str], body: Sequence[Line]) -> dict[int, str]:
    """The headings of those columns that have one and hold text."""
    named = {column: cell for column, cell in enumerate(header) if cell}
    return columns.with_text(named, {column: _column(body, column) for column in named})
