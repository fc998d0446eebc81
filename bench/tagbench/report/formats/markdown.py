"""A document as Markdown, which links to the figures' SVG files."""

import re
import textwrap
from collections.abc import Iterable, Iterator

from tagbench.report.document import Block, Document, Example, Examples, Figures, Highlighted, Listing, Paragraph, Table

# The characters that Markdown could read as markup.
_MARKUP = re.compile(
    r"""
      [\\`*<>|&$~#!]
    | \[ (?! [-+]\d )                  # A bracket, but not that of an interval such as `[-0.12, +1.52]`.
    | (?<= \] ) \(                     # The start of a link's address.
    | (?<! [^\W_] ) _ | _ (?! [^\W_] ) # An underscore, but not within a word such as `learning_rate`.
    """,
    re.VERBOSE,
)


def as_markdown(document: Document) -> str:
    """The text of `report.md`."""
    paragraphs = [f"# {_escaped(document.title)}"]
    for section in document.sections:
        paragraphs.append(f"## {_escaped(section.title)}")
        for block in section.blocks:
            paragraphs += _paragraphs(block)
    return "\n\n".join(paragraphs) + "\n"


def _paragraphs(block: Block) -> Iterator[str]:
    """A block as pieces of Markdown that need a blank line between them."""
    match block:
        case Paragraph(tone="warning"):
            yield f"> {_escaped(block.text)}"
        case Paragraph():
            yield _escaped(block.text)
        case Table():
            yield _caption(block.caption)
            yield _table(block)
        case Figures():
            yield "\n".join(f"![{name}](figures/{name}.svg)" for name in block.panels)
            yield _caption(block.caption)
        case Examples():
            yield _caption(block.caption)
            for example in block.examples:
                yield _escaped(example.title)
                yield _example(example)
        case Listing():
            yield _caption(block.caption)
            yield textwrap.indent(block.text.rstrip(), "    ")


def _escaped(text: str) -> str:
    """The text on one line, with a backslash before whatever could be read as markup."""
    one_line = " ".join(text.split())
    return _MARKUP.sub(r"\\\g<0>", one_line)


def _caption(text: str) -> str:
    return f"*{_escaped(text)}*"


def _table(table: Table) -> str:
    alignments = ["---:" if column in table.numbers else "---" for column in range(len(table.heading))]
    lines = [_row(map(_escaped, table.heading)), _row(alignments)]
    for row in table.rows:
        lines.append(_row(map(_escaped, row)))
    return "\n".join(lines)


def _row(texts: Iterable[str]) -> str:
    return f"| {' | '.join(texts)} |"


def _example(example: Example) -> str:
    """A list with an item for each of the example's texts."""
    items = [f"- {label}: {_with_bold(words, example.separator)}" for label, words in example.texts.items()]
    return "\n".join(items)


def _with_bold(words: Highlighted, separator: str) -> str:
    """A text with its highlighted words in bold.

    Asterisks make no emphasis between a letter and a punctuation mark, so text without spaces gets HTML's tag.
    """
    start, end = ("**", "**") if separator else ("<strong>", "</strong>")
    parts = []
    for word, is_highlighted in words:
        text = " ".join(map(_escaped, word.split(" ")))  # Escaping it whole would drop the spaces at its ends.
        parts.append(f"{start}{text}{end}" if is_highlighted else text)
    return separator.join(parts)
