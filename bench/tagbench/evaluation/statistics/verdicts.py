"""A verdict, or the reason why none can be given."""

from collections.abc import Iterable
from dataclasses import dataclass

from tagbench.evaluation.metrics.scripts import tokenization_of
from tagbench.evaluation.statistics.noise import ALPHA
from tagbench.evaluation.statistics.significance import Effect, Verdict, verdict

ONE_SEED = "run-to-run noise is unmeasured with one seed"
AFTER_CORRECTION = "inconclusive after correction"
CORRECTION_NOTE = (
    f"“{AFTER_CORRECTION.capitalize()}” means that the interval excludes 0, but that among this many comparisons "
    "one could do so by chance"
)


@dataclass(frozen=True)
class Judgement:
    """What is concluded from a comparison of two systems."""

    verdict: Verdict
    reason: str | None = None  # Why there is no verdict, as a clause that can follow "because".
    is_lost_to_correction: bool = False  # Its interval excludes 0, and yet it is inconclusive.

    @property
    def label(self) -> str:
        """The verdict as a table shows it."""
        return AFTER_CORRECTION if self.is_lost_to_correction else self.verdict


def judge(effect: Effect, adjusted_p: float, metric: str, objection: str | None) -> Judgement:
    """The effect's verdict, unless there is an `objection` to the comparison itself."""
    if objection:
        return Judgement("no verdict", objection)
    if len(effect.by_seed) < 2:
        return Judgement("no verdict", ONE_SEED)
    found = verdict(effect, adjusted_p, metric)
    return Judgement(found, is_lost_to_correction=found == "inconclusive" and effect.p < ALPHA)


def nothing_learnt(bleu_scores: Iterable[float], language: str) -> str | None:
    """The objection to a comparison in which no model, on either side, does better than unrelated sentences.

    Such scores lie close together whatever the method does. It takes one model that has learnt for a comparison to
    stand, so a method that makes training fail is still found to hurt.
    """
    chance = tokenization_of(language).chance_bleu
    if all(score < chance for score in bleu_scores):
        return f"the models learnt nothing (each scores under {chance:g} BLEU)"
    return None
