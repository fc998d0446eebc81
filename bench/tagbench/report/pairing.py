"""Pairing each variant's runs with its baseline's runs of the same seed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tagbench.report.lookup import runs_at
from tagbench.report.objections import are_comparable
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.cell import Cell
from tagbench.study.variants import BASELINE, VARIANTS


class PairedRuns(NamedTuple):
    """The two runs of one seed."""

    baseline: Run
    system: Run  # The run of the variant that is compared with the baseline.


@dataclass(frozen=True)
class Pairing:
    """The seeds for which both a variant and its baseline have a test score, in one language pair."""

    pair: str
    variant: str
    kept: Sequence[PairedRuns]
    refused: Sequence[PairedRuns]  # The two runs were not computed alike.

    @property
    def name(self) -> str:
        """The comparison in words, such as `tagged against clean on de-en`."""
        return f"{self.variant} against {VARIANTS[self.variant].baseline} on {self.pair}"

    @property
    def refused_seeds(self) -> list[int]:
        return [runs.baseline.seed for runs in self.refused]


def pairings(results: Results, own_best: bool = False) -> list[Pairing]:
    """A pairing for each language pair and each variant but the baseline.

    The runs are those of the pair's matched cell, or with `own_best` those of each variant's own best cell.
    """
    found = []
    for pair, choice in results.choices.items():
        cells = choice.best if own_best else dict.fromkeys(results.study.variants, choice.matched)
        runs = {variant: _scored_runs(results, pair, variant, cell) for variant, cell in cells.items()}
        for variant, systems in runs.items():
            if variant != BASELINE:
                baselines = runs.get(VARIANTS[variant].baseline, {})
                found.append(_pair_by_seed(pair, variant, baselines, systems))
    return found


def _scored_runs(results: Results, pair: str, variant: str, cell: Cell) -> dict[int, Run]:
    """A variant's runs at a cell that have a test score, by seed."""
    runs = runs_at(results, pair, variant, cell)
    return {run.seed: run for run in runs if run.score("test") is not None}


def _pair_by_seed(pair: str, variant: str, baselines: Mapping[int, Run], systems: Mapping[int, Run]) -> Pairing:
    kept, refused = [], []
    for seed, baseline in baselines.items():
        if seed not in systems:
            continue
        runs = PairedRuns(baseline, systems[seed])
        if are_comparable(runs):
            kept.append(runs)
        else:
            refused.append(runs)
    return Pairing(pair, variant, kept, refused)
