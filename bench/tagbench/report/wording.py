"""Writing scores, names and lists as text for the report's sentences and tables."""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

from tagbench.study.schema import POOLED

MISSING = "n/a"  # Stands in a table where there is no value.


def score_text(score: float | None) -> str:
    """A score to one decimal, such as `31.4`."""
    return MISSING if score is None else f"{score:.1f}"


def mean_and_deviation(scores: Sequence[float | None]) -> str:
    """The scores' mean and standard deviation, such as `31.4 ± 0.3`.

    If any score is missing then so is the result, because a mean of the others would hide the gap.
    """
    known = [score for score in scores if score is not None]
    if not known or len(known) < len(scores):
        return MISSING
    if len(known) == 1:
        return score_text(known[0])
    return f"{fmean(known):.1f} ± {stdev(known):.1f}"


def with_notes(caption: str, *notes: str) -> str:
    """A caption, followed by the sentences that explain the table's marks and gaps."""
    return ". ".join([caption, *notes])


def domain_name(domain: str) -> str:
    """A domain as the report names it. The pooled set is `all domains`."""
    return "all domains" if domain == POOLED else domain


def spaced(name: str) -> str:
    """The name of a cell or a setup with a space after each comma, so that a line can break there."""
    return name.replace(",", ", ")


def series(words: Iterable[str]) -> str:
    """One or more words as a list in a sentence, such as `ECB, EMEA and Europarl`."""
    *others, last = words
    if not others:
        return last
    return f"{', '.join(others)} and {last}"


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as `1 run` or `1,200 runs`."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def seed_list(seeds: Sequence[int]) -> str:
    """Seeds in a sentence, such as `seed 2` or `seeds 1 and 3`."""
    noun = "seeds" if len(seeds) > 1 else "seed"
    return f"{noun} {series(map(str, seeds))}"
