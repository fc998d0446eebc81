"""Differences between setups, and between the variants of a setup, on the pooled test set."""

from collections.abc import Sequence
from dataclasses import dataclass

from tagbench.evaluation.statistics.resampling import Floats
from tagbench.evaluation.statistics.significance import Effect, effect_of, holm
from tagbench.evaluation.statistics.verdicts import Judgement, judge
from tagbench.evaluation.statistics.wording import bracketed, signed
from tagbench.report.objections import NO_SEED_LEFT, objection_to, refusal_note, verdict_notes
from tagbench.report.wording import MISSING
from tagbench.store.pairing import are_comparable
from tagbench.store.runs import Run


def effect_text(effect: Effect) -> str:
    """An effect with its interval, such as `+0.70 [-0.12, +1.52]`."""
    return f"{signed(effect.mean)} {bracketed(effect.interval)}"


@dataclass(frozen=True)
class Difference:
    """A difference in test score, over the seeds whose runs were computed alike."""

    name: str  # What is compared with what, in words.
    effect: Effect | None  # None if no such seed is left.
    refused: Sequence[int]  # The other seeds.
    objection: str | None  # Why it can have no verdict.

    @property
    def text(self) -> str:
        """The difference as a table shows it."""
        return effect_text(self.effect) if self.effect else MISSING


def difference(name: str, values: Floats, groups: Sequence[Sequence[Run]]) -> Difference:
    """The `Difference` for the score differences `values`, [seeds, 1 + resamples].

    `groups` holds the runs that the values were computed from. Each group has one run for every seed.
    """
    kept_rows = []
    kept_runs: list[Run] = []
    refused_seeds = []
    for row, runs_of_seed in enumerate(zip(*groups, strict=True)):
        if are_comparable(runs_of_seed):
            kept_rows.append(row)
            kept_runs += runs_of_seed
        else:
            refused_seeds.append(runs_of_seed[0].seed)
    if not kept_rows:
        return Difference(name, None, refused_seeds, NO_SEED_LEFT)
    return Difference(name, effect_of(values[kept_rows]), refused_seeds, objection_to(kept_runs))


def judgements(differences: Sequence[Difference], metric: str) -> list[Judgement]:
    """A verdict for each difference, after Holm's correction over all those that have an effect."""
    p_values = [each.effect.p for each in differences if each.effect]
    adjusted = iter(holm(p_values))
    judged = []
    for each in differences:
        if each.effect:
            judged.append(judge(each.effect, next(adjusted), metric, each.objection))
        else:
            judged.append(Judgement("no verdict", each.objection))
    return judged


def difference_notes(differences: Sequence[Difference], judged: Sequence[Judgement]) -> list[str]:
    """Sentences for a caption: the seeds that were refused, and why rows have no verdict."""
    refusals = [refusal_note(each.name, each.refused) for each in differences if each.refused]
    return [*refusals, *verdict_notes(judged)]
