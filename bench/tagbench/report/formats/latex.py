"""A table as LaTeX that needs no package."""

import re
from collections.abc import Sequence

from tagbench.report.document import Table

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "±": r"$\pm$",
        # At the start of a row, a bracket or an asterisk would be read as an argument of the `\\` before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
)
_MINUS_SIGN = re.compile(r"(?<!\w)-(?=\d)")  # As in `-1.25`, and not in `ROUGE-1`.


def as_latex(table: Table) -> str:
    """A bare `tabular`, to be put in the paper's own float. The caption is a comment above it."""
    caption = " ".join(table.caption.split())
    alignments = "".join("r" if column in table.numbers else "l" for column in range(len(table.heading)))
    lines = [
        f"% {caption}",
        r"\begin{tabular}{" + alignments + "}",
        r"\hline",
        _row(table.heading),
        r"\hline",
        *map(_row, table.rows),
        r"\hline",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _row(texts: Sequence[str]) -> str:
    return " & ".join(map(_escaped, texts)) + r" \\"


def _escaped(text: str) -> str:
    """The text with LaTeX's special characters escaped, and with true minus signs."""
    return _MINUS_SIGN.sub("$-$", text.translate(_ESCAPES))
