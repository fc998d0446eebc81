"""The formats of parallel text. Each yields rows of source, target and document, as written."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from xml.etree import ElementTree

import babel

from tagbench.errors import UsageError
from tagbench.lines import File, tidy

Row = tuple[str, str, str]


def _parts(code: str) -> list[str]:
    return re.split("[-_]", code.lower())


@dataclass(frozen=True)
class Moses:
    """A file for each language, and perhaps one that names each line's document in its first column."""

    files: tuple[File, ...]

    def rows(self) -> Iterator[Row]:
        streams = [file.lines() for file in self.files]
        for row in zip_longest(*streams):
            if None not in row:
                yield row[0], row[1], row[2].partition("\t")[0].strip() if row[2:] else ""
            elif any(tidy(line or "") for line in row[:2]):  # Blank lines at the end are harmless.
                raise self._misaligned()

    def _misaligned(self) -> UsageError:
        counts = [(file, sum(1 for _ in file.lines())) for file in self.files]
        first, size = counts[0]
        other, other_size = next(entry for entry in counts if entry[1] != size)
        return UsageError(f"{first} has {size:,} lines but {other} has {other_size:,}: the two must align line by line")


@dataclass(frozen=True)
class Tmx:
    files: tuple[File]
    languages: tuple[str, str]

    def rows(self) -> Iterator[Row]:
        seen: set[str] = set()
        found = False
        for unit in self._units():
            texts = {
                variant.get("{http://www.w3.org/XML/1998/namespace}lang") or variant.get("lang", ""): segment
                for variant in unit.iterfind("{*}tuv")
                for segment in variant.iterfind("{*}seg")
            }
            seen.update(texts)
            source, target = (self._side(texts, language) for language in self.languages)
            found = found or bool(source and target)
            yield source, target, ""
        if not found:
            raise UsageError(
                f"{self.files[0]} has no unit in both {' and '.join(self.languages)}: "
                f"its languages are {', '.join(sorted(seen)) or 'not marked'}"
            )

    def _units(self) -> Iterator[ElementTree.Element]:
        parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser(["start", "end"])
        body = None
        try:
            for chunk in self.files[0].chunks():
                parser.feed(chunk)
                for event, element in parser.read_events():  # type: ignore[misc]
                    assert isinstance(element, ElementTree.Element)
                    if (event, _name(element)) == ("start", "body"):
                        body = element
                    elif (event, _name(element)) == ("end", "tu"):
                        yield element
                if body is not None:
                    body.clear()  # So that memory does not grow with the file.
            parser.close()
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise UsageError(f"{self.files[0]} is not valid XML: {error}") from None

    def _side(self, texts: dict[str, ElementTree.Element], language: str) -> str:
        """The text in exactly this language, or else in its only regional form, as en-GB is of en."""
        wanted = _parts(language)
        codes = [code for code in texts if _parts(code) == wanted]
        codes = codes or [code for code in texts if _parts(code)[: len(wanted)] == wanted]
        if len(codes) > 1:
            example = codes[0].replace("-", "_")
            raise UsageError(f"{self.files[0]} has {' and '.join(codes)}: name one in pairs, as {example}")
        return "".join(_text(texts[codes[0]])) if codes else ""


def _name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _text(element: ElementTree.Element) -> Iterator[str]:
    """A segment's words, without the formatting codes that TMX keeps in inline elements."""
    yield element.text or ""
    for child in element:
        if _name(child) not in {"bpt", "ept", "it", "ph", "ut"}:
            yield from _text(child)
        yield child.tail or ""


_QUOTED = re.compile(r'"(?:[^"]|"")*"')


@dataclass(frozen=True)
class Tsv:
    """Two columns, ordered by the header's languages, or else by the name of the file or its folder."""

    files: tuple[File]
    languages: tuple[str, str]

    def rows(self) -> Iterator[Row]:
        quoted = self._is_quoted()
        table = (
            (number, [cell[1:-1].replace('""', '"') if quoted and '"' in cell else cell for cell in cells])
            for number, cells in self._table()
        )
        first = next((row for row in table if sum(map(bool, row[1])) > 1), None)  # Titles may come before it.
        if first is None:
            raise UsageError(f"{self.files[0]} has no line with a tab between source and target")
        columns, width, has_header = self._columns(*first)
        for number, cells in table if has_header else chain([first], table):
            if any(cells[width:]):
                raise UsageError(
                    f"{self.files[0]}, line {number:,}: {len(cells)} columns, not {width}: remove the extra "
                    f"tab, or add a header row that names {' and '.join(self.languages)}"
                )
            if len(cells) == 1 and cells[0].count('"') % 2:
                raise UsageError(f"{self.files[0]}, line {number:,}: a line break inside a quoted cell: remove it")
            cells += [""] * width
            yield cells[columns[0]], cells[columns[1]], ""

    def _table(self) -> Iterator[tuple[int, list[str]]]:
        for number, line in enumerate(self.files[0].lines(), 1):
            cells = [cell.strip() for cell in line.removeprefix("\ufeff").split("\t")]
            if any(cells):
                yield number, cells

    def _is_quoted(self) -> bool:
        """Whether quotes are a spreadsheet's and not the text's: all must be just where it puts them."""
        doubled, everywhere, for_commas = False, True, True
        for _, cells in self._table():
            for cell in filter(None, cells):
                if '"' not in cell:
                    everywhere, for_commas = False, for_commas and "," not in cell
                elif _QUOTED.fullmatch(cell):
                    doubled, for_commas = doubled or '"' in cell[1:-1], for_commas and "," in cell
                else:
                    return False
        return doubled or everywhere or for_commas

    def _columns(self, number: int, cells: Sequence[str]) -> tuple[Sequence[int], int, bool]:
        """Where source and target are, how many columns there are, and whether this row is a header."""
        headings = [_heading(cell) for cell in cells]
        if named := _find(headings, *(_names(_parts(language)[0]) for language in self.languages)):
            return named, len(cells), True
        path = self.files[0].path
        if headings[1:] and all(len(word) == 2 and babel.localedata.exists(word) for word in headings[:2]):
            raise UsageError(
                f"{path}, line {number}: its columns are {' and '.join(cells[:2])}, not {' and '.join(self.languages)}"
            )
        roles = _find(headings, {"source", "src"}, {"target", "tgt", "trg"})
        order = re.findall(
            r"(?<![a-z])(?:({0}[-_.]{1})|{1}[-_.]{0})(?![a-z])".format(*self.languages),
            f"{path.parent.name}/{path.name}",
        )
        columns = roles or (0, 1)
        return columns[::-1] if order and not order[-1] else columns, len(cells) if roles else 2, bool(roles)


def _heading(cell: str) -> str:
    """The word that counts in a heading such as `de-DE`, `German` or `source_text`."""
    return re.sub(r"[-_ ]([a-z]{2}|text|sentence|segment)$", "", tidy(cell).lower())


def _names(code: str) -> set[str]:
    tongues = ("en", code) if babel.localedata.exists(code) else ()
    return {code, *(str(babel.Locale(code).get_display_name(tongue)).lower() for tongue in tongues)}


def _find(headings: Sequence[str], *sides: set[str]) -> list[int] | None:
    columns = [next((column for column, heading in enumerate(headings) if heading in side), -1) for side in sides]
    return columns if min(columns) >= 0 and len(set(columns)) > 1 else None


Format = Moses | Tmx | Tsv
