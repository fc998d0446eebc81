"""The table that compares a variant's effect in one language pair with its effect in another."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from tagbench.evaluation.statistics.significance import Effect
from tagbench.evaluation.statistics.wording import bracketed, probability, signed
from tagbench.report.document import Table
from tagbench.report.evidence import Comparison
from tagbench.report.marks import mark_notes, marks_by_pair
from tagbench.report.objections import objection_to
from tagbench.report.wording import with_notes
from tagbench.store.results import Results
from tagbench.study.schema import POOLED, languages

MIN_SHARED = 0.5  # Test sets with a smaller share of their sentences in common are different texts.


def between_pairs(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Table]:
    """The table, if a variant has two or more of the same seeds in two language pairs."""
    marks = marks_by_pair(results)
    rows = []
    for first, second in combinations(comparisons, 2):
        seeds = [seed for seed in first.seeds if seed in second.seeds]
        if first.variant != second.variant or len(seeds) < 2:
            continue
        difference = _difference(first.of_seeds(seeds), second.of_seeds(seeds))
        shared = _share_in_common(results, first.pair, second.pair)
        pairs = " less ".join(marks[pair].marked(pair) for pair in (first.pair, second.pair))
        numbers = signed(difference.mean), bracketed(difference.interval), probability(difference.p), f"{shared:.0%}"
        rows.append((first.variant, pairs, *numbers, _reading(first, second, shared)))
    if rows:
        heading = ("Variant", "Pairs", "Difference", "95% interval", "p", "Shared sentences", "Reading")
        caption = with_notes("How the effect differs between language pairs", *mark_notes(marks.values()))
        yield Table("pairs", caption, heading, rows, numbers=range(2, 6))


def _difference(first: Comparison, second: Comparison) -> Effect:
    """The first pair's pooled effect less the second's. Their test sets count as independent, so the variances add."""
    one, other = first.effect(POOLED), second.effect(POOLED)
    by_seed = tuple(a - b for a, b in zip(one.by_seed, other.by_seed, strict=True))
    return Effect(by_seed, one.test_variance + other.test_variance)


def _reading(first: Comparison, second: Comparison, shared: float) -> str:
    """Whether the difference can be put down to the languages."""
    for comparison in (first, second):
        objection = objection_to(comparison.runs)
        if objection:
            return f"no verdict: {objection}"
    if shared < MIN_SHARED:
        return "confounded: the test texts differ"
    return "comparable"


def _share_in_common(results: Results, first_pair: str, second_pair: str) -> float:
    """The share of test sentences that two pairs have in common, in a language of both. Without one it is 0."""
    shares = []
    for language in set(languages(first_pair)) & set(languages(second_pair)):
        first = _test_sentences(results, first_pair, language)
        second = _test_sentences(results, second_pair, language)
        shares.append(len(first & second) / max(len(first), len(second)))
    return max(shares, default=0.0)


def _test_sentences(results: Results, pair: str, language: str) -> set[str]:
    """A pair's test sentences in one of its two languages."""
    side = languages(pair).index(language)
    sentences = set()
    for domain_slice in results.data.pairs[pair].domains.values():
        sides = domain_slice.texts["test"].read(results.blobs)
        sentences.update(sides[side])
    return sentences
