"""TMX: translation memories as XML."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from xml.etree import ElementTree

from tagbench.common.errors import UsageError
from tagbench.common.languages import labels_of
from tagbench.common.lines import File
from tagbench.data.corpus.formats.rows import NotParallel, Row

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
INLINE_CODES = {"bpt", "ept", "it", "ph", "ut"}  # Elements that hold the original document's markup, and no text.

ESCAPE_LEVELS = 3  # A tool may escape markup, put it in an attribute of its own code, and escape that code.

# The `type` of a code that separates words: TMX's own line, column and page breaks, and those of translation tools.
_BREAK_TYPE = r"(x-)?(lb|cb|pb|br|tab|nbsp|(line|soft|hard|page|column)[-_ ]?(break|return|feed))"
_BREAK = re.compile(
    r"</?(\w+:)?(br|cr|lb|tab|line-break|hr|p|li|div|td|th|tr)(?![\w-])"  # HTML and office XML.
    rf"""|\bc?type=["']{_BREAK_TYPE}["']"""  # TMX and XLIFF.
    r"""|\b(val|equiv|equiv-text)=["']\s+["']"""  # memoQ and XLIFF give the character that a code stands for.
    r"|\\(line|par|tab|n|r|t)\b"  # RTF and string literals.
    r"|&(nbsp|#0*(9|10|13|160)|#x0*(9|a|d|a0));"
    r"|^\s+$",
    re.I,
)


@dataclass(frozen=True)
class Tmx:
    """A row for each translation unit. A side is empty where the unit lacks its language."""

    files: tuple[File]
    languages: tuple[str, str]

    def rows(self) -> Iterator[Row]:
        choose_codes = cache(self._choose_codes)
        seen: set[str] = set()
        found = False
        for unit in self._units():
            segments = {
                variant.get(XML_LANG) or variant.get("lang", ""): segment
                for variant in unit.iterfind("{*}tuv")
                for segment in variant.iterfind("{*}seg")
            }
            seen.update(segments)
            codes = choose_codes(tuple(segments))
            source, target = ("".join(_text(segments[code])) if code else "" for code in codes)
            if source and target:
                found = True
            yield source, target, ""
        if not found:
            raise NotParallel(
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

    def _choose_codes(self, codes: Sequence[str]) -> list[str | None]:
        """Which of a unit's language codes is the source's, and which the target's."""
        chosen: list[str | None] = []
        for language, other in (self.languages, self.languages[::-1]):
            closest = [codes[position] for position in labels_of(language, codes, other)]
            if len(closest) > 1:
                example = closest[0].replace("-", "_")
                raise UsageError(f"{self.files[0]} has {' and '.join(closest)}: name one in pairs, as {example}")
            chosen.append(closest[0] if closest else None)
        return chosen


def _name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _text(element: ElementTree.Element) -> Iterator[str]:
    """A segment's words. An inline code is left out, or becomes a space if it stands for a break or a tab."""
    yield element.text or ""
    for child in element:
        is_code = _name(child) in INLINE_CODES or not (child.text or len(child))
        if not is_code:
            yield from _text(child)
        elif _is_break(child):
            yield " "
        yield child.tail or ""


def _is_break(code: ElementTree.Element) -> bool:
    """Whether an inline code separates words, by its own tag, the tags within it or the markup that it holds."""
    markup = code.text or ""
    for _ in range(ESCAPE_LEVELS):
        if _BREAK.search(markup):
            return True
        markup = html.unescape(markup)
    return any(_BREAK.search(_start_tag(element)) for element in code.iter())


def _start_tag(element: ElementTree.Element) -> str:
    attributes = [f'{name}="{value}"' for name, value in element.items()]
    return f"<{_name(element)} {' '.join(attributes)}>"
