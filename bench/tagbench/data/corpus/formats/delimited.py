"""Splitting the lines of a TSV or a CSV into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from tagbench.common.errors import UsageError
from tagbench.common.lines import File

Line = tuple[int, list[str]]  # A row's line number, and its cells.

CSV_DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab"}
SAMPLE_LINES = 200  # These decide a CSV's delimiter.

_QUOTED = re.compile(r'"(?:[^"]|"")*"')


@dataclass(frozen=True)
class Tsv:
    """Cells between tabs. Quotes are text, unless the whole file has them just where a spreadsheet puts them."""

    file: File
    delimiter_name = "tab"

    def lines(self) -> Iterator[Line]:
        """The rows that are not blank."""
        is_quoted = self._is_quoted
        for number, cells in self._split():
            if is_quoted:
                yield number, [cell[1:-1].replace('""', '"') if '"' in cell else cell for cell in cells]
            else:
                yield number, cells

    def _split(self) -> Iterator[Line]:
        for number, line in enumerate(self.file.lines(), 1):
            cells = [cell.strip() for cell in line.removeprefix("\ufeff").split("\t")]
            if any(cells):
                yield number, cells

    @cached_property
    def _is_quoted(self) -> bool:
        """Spreadsheets quote the cells that hold a quote, or all cells, or the cells that hold a comma."""
        has_doubled_quotes = False
        all_are_quoted = True
        quotes_go_with_commas = True
        for _, cells in self._split():
            for cell in filter(None, cells):
                has_quote = '"' in cell
                if has_quote and not _QUOTED.fullmatch(cell):
                    return False
                if not has_quote:
                    all_are_quoted = False
                elif '"' in cell[1:-1]:
                    has_doubled_quotes = True
                if has_quote != ("," in cell):
                    quotes_go_with_commas = False
        return has_doubled_quotes or all_are_quoted or quotes_go_with_commas


@dataclass(frozen=True)
class Csv:
    """Cells as in RFC 4180, between commas, semicolons or tabs. A quoted cell may span lines."""

    file: File
    delimiter_name = "comma or semicolon"

    def lines(self) -> Iterator[Line]:
        """The rows that are not blank."""
        reader = csv.reader(self._text(), delimiter=self._delimiter, skipinitialspace=True, strict=True)
        number = 1
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells):
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise UsageError(
                f"{self.file}, line {number:,}: not valid CSV ({error}): "
                "a cell with a quote in it must stand in quotes, with its own quotes doubled"
            ) from None

    def _text(self) -> Iterator[str]:
        """The lines, with no CR left at which Python's reader would end a row."""
        for line in self.file.lines():
            yield line.removeprefix("\ufeff").rstrip().replace("\r", " ") + "\n"

    @cached_property
    def _delimiter(self) -> str:
        """The delimiter that gives most of the first rows the same number of cells."""
        sample = list(islice(self._text(), SAMPLE_LINES))
        even_rows = Counter({delimiter: _even_rows(sample, delimiter) for delimiter in CSV_DELIMITERS})
        (best, most), (second, next_most) = even_rows.most_common(2)
        if most and most == next_most:
            raise UsageError(
                f"{self.file} may have a {CSV_DELIMITERS[best]} or a {CSV_DELIMITERS[second]} between its columns: "
                "add a header row that names the languages"
            )
        return best


def _even_rows(lines: Iterable[str], delimiter: str) -> int:
    """How many rows have the commonest number of cells. Rows of one cell do not count."""
    widths: Counter[int] = Counter()
    try:
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            if len(cells) > 1:
                widths[len(cells)] += 1
    except csv.Error:  # A quote that never closes. Reading the rows reports it, if this is the delimiter.
        pass
    return max(widths.values(), default=0)
