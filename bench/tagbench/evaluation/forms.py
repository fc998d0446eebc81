"""Whether a text is plain, or is tokenised, escaped or has decomposed accents.

Texts in different forms fail to match even where their words are the same.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tagbench.common.tokenised import count_escapes, is_tokenised
from tagbench.evaluation.metrics.names import ignores_spaces

LINES_FOR_A_CASE = 100  # With fewer cases than one in so many lines, a text's form cannot be told.

# What the user can do about a file in each form.
_ADVICE = {
    "tokenised": "detokenise it, or judge by chrF, which ignores spaces",
    "escaped": "undo its escapes",
    "decomposed": "convert it to Unicode's form NFC",
}


@dataclass(frozen=True)
class Form:
    """How a text departs from plain text. A value is None where the text has too few cases to show it."""

    tokenised: bool
    escaped: bool | None  # It writes `&quot;` for a quotation mark.
    decomposed: bool | None  # It writes an accent as a character of its own, after its letter.

    @property
    def marks(self) -> list[str]:
        """The names of the ways in which it departs from plain text."""
        return [name for name, holds in vars(self).items() if holds]


def _is_majority(cases: int, contrary_cases: int, lines: int) -> bool | None:
    """Whether the cases outnumber the contrary ones, or None if there are too few of both for so many lines."""
    if cases + contrary_cases < lines / LINES_FOR_A_CASE:
        return None
    return cases > contrary_cases


def form_of(lines: Sequence[str]) -> Form:
    """The form in which most of the text is written."""
    text = "\n".join(lines)
    escapes, unescaped = count_escapes(text)
    separate_accents = len(text) - len(unicodedata.normalize("NFC", text))
    joined_accents = len(unicodedata.normalize("NFD", text)) - len(text)
    return Form(
        tokenised=is_tokenised(lines),
        escaped=_is_majority(escapes, unescaped, len(lines)),
        decomposed=_is_majority(separate_accents, joined_accents, len(lines)),
    )


def mismatch(forms: Mapping[str, Form], metric: str) -> str | None:
    """Why the metric cannot compare these files, which are given by name, or None if it can."""
    for mark, advice in _ADVICE.items():
        if mark == "tokenised" and ignores_spaces(metric):
            continue
        marked = [name for name, form in forms.items() if getattr(form, mark)]
        plain = [name for name, form in forms.items() if getattr(form, mark) is False]
        if marked and plain:
            return f"{marked[0]} is {mark} and {plain[0]} is not: {advice}"
    return None
