"""Differences between setups, and between the variants of a setup, on the pooled test set."""

from collections.abc import Sequence
from dataclasses import dataclass

from tagbench.evaluation.statistics.resampling import Floats
from tagbench.evaluation.statistics.significance import Effect, effect_of, holm
from tagbench.evaluation.statistics.verdicts import Judgement, judge
from tagbench.evaluation.statistics.wording import bracketed, signed
from tagbench.report.document import MISSING
from tagbench.report.objections import NO_SEED_LEFT, are_comparable, objection_to, refusal_note, verdict_notes
from tagbench.store.runs import Run


@dataclass(frozen=True)
class Difference:
    """One row of a table. It rests on the seeds whose runs were computed alike."""

    name: str
    effect: Effect | None  # None if no such seed is left.
    refused: Sequence[int]  # The other seeds.
    objection: str | None

    @property
    def text(self) -> str:
        return f"{signed(self.effect.mean)} {bracketed(self.effect.interval)}" if self.effect else MISSING


def difference(name: str, values: Floats, groups: Sequence[Sequence[Run]]) -> Difference:
    """`values` is [seeds, 1 + resamples], and comes from `groups`, each of which has a run for every seed."""
    by_seed = list(zip(*groups, strict=True))
    kept = [row for row, runs in enumerate(by_seed) if are_comparable(runs)]
    refused = [runs[0].seed for row, runs in enumerate(by_seed) if row not in kept]
    if not kept:
        return Difference(name, None, refused, NO_SEED_LEFT)
    kept_runs = [run for row in kept for run in by_seed[row]]
    return Difference(name, effect_of(values[kept]), refused, objection_to(kept_runs))


def judgements(differences: Sequence[Difference], metric: str) -> list[Judgement]:
    """After Holm's correction over all that have an effect."""
    adjusted = iter(holm([each.effect.p for each in differences if each.effect]))
    judged = []
    for each in differences:
        if each.effect:
            judged.append(judge(each.effect, next(adjusted), metric, each.objection))
        else:
            judged.append(Judgement("no verdict", each.objection))
    return judged


def difference_notes(differences: Sequence[Difference], judged: Sequence[Judgement]) -> list[str]:
    """For a caption: the seeds that were refused, and why rows have no verdict."""
    refusals = [refusal_note(each.name, each.refused) for each in differences if each.refused]
    return [*refusals, *verdict_notes(judged)]
