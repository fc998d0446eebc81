"""Rows as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# The start of text that a spreadsheet would run as a formula.
_FORMULA = re.compile(
    r"""
    \s*
    (?: [=@]
      | [-+] (?! [\d.]* (?: [ ]\[ [-+\d., ]+ \] )? \Z )  # A sign, but not that of `-1.25` or `+0.70 [-0.12, +1.52]`.
    )
    """,
    re.VERBOSE,
)


def as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """The rows as CSV in UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        writer.writerow([_escaped(value) for value in row])
    return text.getvalue().encode()


def _escaped(value: object) -> object:
    """The value, with an apostrophe in front if a spreadsheet would run it as a formula."""
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"
    return value
