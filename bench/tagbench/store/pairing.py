"""Pairing two variants' runs seed by seed. The report compares them so, and `final_seeds: auto` measures them so."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from tagbench.store.runs import Run

# A run has stalled if its validation BLEU is under this share of its other seeds' median, and this many points below.
STALLED_SHARE = 0.7
STALLED_POINTS = 2


class PairedRuns(NamedTuple):
    """The two runs of one seed."""

    baseline: Run
    system: Run  # The run of the variant that is compared with the baseline.


@dataclass(frozen=True)
class Pairing:
    """The seeds for which both a variant and its baseline have a test score, in one language pair."""

    pair: str
    variant: str
    baseline: str
    kept: Sequence[PairedRuns]
    refused: Sequence[PairedRuns]  # The two runs were not computed alike.

    @property
    def name(self) -> str:
        """The comparison in words, such as `tagged against clean on de-en`."""
        return f"{self.variant} against {self.baseline} on {self.pair}"

    @property
    def refused_seeds(self) -> list[int]:
        return [runs.baseline.seed for runs in self.refused]


def pair_by_seed(pair: str, variant: str, baseline: str, runs: Iterable[Run]) -> Pairing:
    """The pairing of two variants. `runs` are of one language pair, and have each variant at one cell only."""
    scored = [run for run in runs if run.score("test") is not None]
    systems = {run.seed: run for run in scored if run.variant == variant}
    kept, refused = [], []
    for run in scored:
        if run.variant != baseline or run.seed not in systems:
            continue
        paired = PairedRuns(run, systems[run.seed])
        if are_comparable(paired):
            kept.append(paired)
        else:
            refused.append(paired)
    return Pairing(pair, variant, baseline, kept, refused)


def has_diverged(run: Run) -> bool:
    """Whether the run's model has diverged, or any of them if it has one for each domain."""
    return any(model.status == "diverged" for model in run.models)


def are_comparable(runs: Sequence[Run]) -> bool:
    """Whether one seed's runs were computed alike: they fell back to the stock pass in fp32 equally, or not at all.

    A seed with a diverged run always counts, because dropping it would hide the divergence.
    """
    if any(has_diverged(run) for run in runs):
        return True
    fallbacks = {run.fallback for run in runs}
    return len(fallbacks) == 1


def stalled(runs: Sequence[Run]) -> list[Run]:
    """Among the seeds of one variant, the finished runs whose validation BLEU is far below the others'."""
    scores = {}
    for run in runs:
        score = run.score("valid")
        if score is not None:
            scores[run.name] = score

    found = []
    for run in runs:
        others = [score for name, score in scores.items() if name != run.name]
        if run.status != "finished" or not others:
            continue
        typical = median(others)
        limit = min(STALLED_SHARE * typical, typical - STALLED_POINTS)
        if scores[run.name] < limit:
            found.append(run)
    return found
