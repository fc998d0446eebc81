"""A document as HTML, Markdown, LaTeX and CSV. Each format escapes all text in its own way."""

import base64
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from importlib import resources

import jinja2

from tagbench.report.document import Block, Document, Examples, Figures, Listing, Marked, Paragraph, Table
from tagbench.report.figures import encode
from tagbench.report.outputs import as_csv

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$"}
)


def _markdown_text(text: str) -> str:
    """An underscore within a word, or a bracket before a sign, is not markup."""
    return re.sub(r"[\\`*<>|&$~#!]|\[(?![-+]\d)|(?<=\])\(|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _markdown_words(words: Marked, separator: str) -> str:
    """Asterisks make no emphasis between a letter and a punctuation mark, so text without spaces gets HTML's tag."""
    start, end = ("**", "**") if separator else ("<strong>", "</strong>")
    parts = []
    for word, marked in words:
        text = " ".join(map(_markdown_text, word.split(" ")))
        parts.append(f"{start}{text}{end}" if marked else text)
    return separator.join(parts)


def _markdown(block: Block) -> Iterator[str]:
    def row(cells: Sequence[str], escape: Callable[[str], str] = _markdown_text) -> str:
        return f"| {' | '.join(map(escape, cells))} |"

    match block:
        case Paragraph():
            yield ("> " if block.tone == "warning" else "") + _markdown_text(block.text)
        case Table():
            rule = row(["---:" if column in block.numbers else "---" for column in range(len(block.heading))], str)
            yield f"*{_markdown_text(block.caption)}*"
            yield "\n".join([row(block.heading), rule, *map(row, block.rows)])
        case Figures():
            yield "\n".join(f"![{name}](figures/{name}.svg)" for name in block.panels)
            yield f"*{_markdown_text(block.caption)}*"
        case Examples():
            yield f"*{_markdown_text(block.caption)}*"
            for example in block.examples:
                yield _markdown_text(example.title)
                yield "\n".join(
                    f"- {label}: {_markdown_words(words, example.separator)}" for label, words in example.texts.items()
                )
        case Listing():
            yield f"*{_markdown_text(block.caption)}*"
            yield textwrap.indent(block.text.rstrip(), "    ")


def markdown(document: Document) -> str:
    parts = [f"# {_markdown_text(document.title)}"]
    for section in document.sections:
        parts += [f"## {_markdown_text(section.title)}", *(p for block in section.blocks for p in _markdown(block))]
    return "\n\n".join(parts) + "\n"


def latex(table: Table) -> str:
    """A bare tabular, to be put in the paper's own float. It needs no package."""

    def row(cells: Sequence[str]) -> str:
        escaped = (re.sub(r"(?<!\w)-(?=\d)", "$-$", cell.translate(_LATEX)) for cell in cells)
        return " & ".join(escaped) + r" \\"

    columns = "".join("r" if column in table.numbers else "l" for column in range(len(table.heading)))
    body = [r"\hline", row(table.heading), r"\hline", *map(row, table.rows), r"\hline"]
    return "\n".join(
        [f"% {' '.join(table.caption.split())}", rf"\begin{{tabular}}{{{columns}}}", *body, "\\end{tabular}\n"]
    )


def html(document: Document, images: dict[str, bytes]) -> str:
    template: jinja2.Template = jinja2.Template(
        resources.files(__package__).joinpath("page.html").read_text("utf-8"), autoescape=True, trim_blocks=True
    )
    return template.render(
        document=document, images={name: base64.b64encode(svg).decode() for name, svg in images.items()}
    )


def render(document: Document) -> dict[str, bytes]:
    """Every file of the report, by path."""
    files, images = {}, {}
    for block in document.blocks:
        if isinstance(block, Table):
            files[f"tables/{block.name}.tex"] = latex(block).encode()
            files[f"tables/{block.name}.csv"] = as_csv([block.heading, *block.rows])
        elif isinstance(block, Figures):
            for name, figure in block.panels.items():
                files[f"figures/{name}.svg"] = images[name] = encode(figure, "svg")
                files[f"figures/{name}.pdf"] = encode(figure, "pdf")
    return files | {"report.md": markdown(document).encode(), "index.html": html(document, images).encode()}
