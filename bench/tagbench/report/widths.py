"""Why `final_seeds: auto` stopped before a pair's intervals were as narrow as asked, and what would narrow them."""

import math
from collections.abc import Iterator, Sequence

from tagbench.evaluation.statistics.noise import Noise
from tagbench.evaluation.statistics.sample_size import MAX_SEEDS, is_limited_by_test_set, needs_for_margin
from tagbench.report.evidence import Comparison
from tagbench.store.results import Results
from tagbench.study.schema import POOLED, Study


def width_notes(results: Results, comparisons: Sequence[Comparison]) -> Iterator[str]:
    """A paragraph for each pair that has all the seeds that it will get, and a pooled interval wider than `margin`."""
    study = results.study
    if study.final_seeds != "auto":
        return
    for pair in results.choices:
        if not all(run.status in ("finished", "diverged", "pruned") for run in results.runs if run.pair == pair):
            continue
        of_pair = [each for each in comparisons if each.pair == pair and len(each.seeds) > 1]
        contrasts = [each for each in of_pair if (each.variant, each.baseline) in study.contrasts]
        widest = max(contrasts, key=lambda each: each.effect(POOLED).noise.margin, default=None)
        if widest and widest.effect(POOLED).noise.margin > study.margin:
            yield _why_too_wide(widest, study, results.data.pairs[pair].size("test"))


def _why_too_wide(comparison: Comparison, study: Study, sentences: int) -> str:
    """What keeps an interval on so many test sentences wider than the study's margin, and what would mend that."""
    noise = comparison.effect(POOLED).noise
    width = (
        f"On {comparison.pair}, the pooled interval of {comparison.variant} against {comparison.baseline} is "
        f"±{noise.margin:.2f}, where ±{study.margin:g} was asked."
    )
    cause = "The study has reached max_seeds."
    if is_limited_by_test_set(noise, study.margin, study.max_seeds):
        cause = f"The test set is too small for that, even with {study.max_seeds} seeds."
    return f"{width} {cause} {remedy(noise, study.margin, sentences)}"


def remedy(noise: Noise, margin: float, sentences: int) -> str:
    """A sentence that says how many seeds and test sentences would bring an interval within the margin."""
    need = needs_for_margin(noise, margin)
    seeds = f"{need.seeds} seeds" if need.seeds else f"over {MAX_SEEDS} seeds"
    if need.test_factor == 1:
        return f"For ±{margin:g}, it would take about {seeds}."
    wanted = rounded_sentences(sentences, need.test_factor)
    return (
        f"For ±{margin:g}, it would take about {wanted - sentences:,} more test sentences, "
        f"or {wanted:,} in all domains together, and {seeds}."
    )


def rounded_sentences(sentences: int, factor: float) -> int:
    """The size of a test set after it has grown by this factor, rounded up to a hundred."""
    if factor == 1:
        return sentences
    return 100 * math.ceil(sentences * factor / 100)
