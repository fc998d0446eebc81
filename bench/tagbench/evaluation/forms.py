"""The form that a text is in. Texts in different forms fail to match even where their words are the same."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tagbench.common.tokenised import count_escapes, is_tokenised
from tagbench.evaluation.metrics.names import ignores_spaces

LINES_FOR_A_CASE = 100  # Fewer cases than one in so many lines are stray ones.


@dataclass(frozen=True)
class Form:
    """A value is None where the text has too few cases to show it."""

    tokenised: bool
    escaped: bool | None  # It writes `&quot;` for a quotation mark.
    decomposed: bool | None  # It writes an accent as a character of its own, after its letter.

    @property
    def marks(self) -> list[str]:
        """The names of the ways in which it departs from plain text."""
        return [name for name, holds in vars(self).items() if holds]


def _prevails(cases: int, contrary_cases: int, lines: int) -> bool | None:
    if cases + contrary_cases < lines / LINES_FOR_A_CASE:
        return None
    return cases > contrary_cases


def form_of(lines: Sequence[str]) -> Form:
    text = "\n".join(lines)
    escapes, unescaped = count_escapes(text)
    separate_accents = len(text) - len(unicodedata.normalize("NFC", text))
    joined_accents = len(unicodedata.normalize("NFD", text)) - len(text)
    return Form(
        tokenised=is_tokenised(lines),
        escaped=_prevails(escapes, unescaped, len(lines)),
        decomposed=_prevails(separate_accents, joined_accents, len(lines)),
    )


def mismatch(forms: Mapping[str, Form], metric: str) -> str | None:
    """Why the metric cannot compare these files, which are given by name, or None if it can."""
    ways_out = {
        "tokenised": "detokenise it, or judge by chrF, which ignores spaces",
        "escaped": "undo its escapes",
        "decomposed": "convert it to Unicode's form NFC",
    }
    if ignores_spaces(metric):
        del ways_out["tokenised"]
    for mark, way_out in ways_out.items():
        marked = [name for name, form in forms.items() if getattr(form, mark)]
        plain = [name for name, form in forms.items() if getattr(form, mark) is False]
        if marked and plain:
            return f"{marked[0]} is {mark} and {plain[0]} is not: {way_out}"
    return None
