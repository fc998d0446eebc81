"""Each variant against its baseline on the test sets, seed by seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np
import safetensors.numpy

from tagbench.directory.results import Results
from tagbench.scoring.names import worst
from tagbench.scoring.resampling import Floats, resample, score_of
from tagbench.scoring.significance import Effect, Verdict, effect_of, holm, verdict
from tagbench.study.schema import POOLED
from tagbench.sweep.runs import Run
from tagbench.text.variants import BASELINE, VARIANTS

RESAMPLES = 1000
FEW_DOCUMENTS = 10  # Resampling fewer would understate the variance, down to none at all.
STALLED = 0.7  # A run below this share of its siblings' median validation BLEU, and two points, has stalled.


@dataclass(frozen=True)
class Comparison:
    pair: str
    variant: str
    metric: str  # The one that verdicts rest on.
    baselines: Sequence[Run]  # One for each seed that both sides have finished.
    systems: Sequence[Run]
    differences: dict[tuple[str, str], Floats]  # By domain and metric: [seeds, 1 + resamples]

    @property
    def baseline(self) -> str:
        return VARIANTS[self.variant].baseline

    def effect(self, domain: str, metric: str | None = None) -> Effect:
        return effect_of(self.differences[domain, metric or self.metric])

    def adjusted_p(self, domain: str) -> float:
        """Corrected over the domains. The pooled set is a single question of its own."""
        if domain == POOLED:
            return self.effect(domain).p
        domains = [name for name, metric in self.differences if metric == self.metric and name != POOLED]
        return holm([self.effect(name).p for name in domains])[domains.index(domain)]

    def verdict(self, domain: str) -> Verdict:
        return verdict(self.effect(domain), self.adjusted_p(domain), self.metric)


def runs_at(results: Results, pair: str, variant: str, cell: str) -> list[Run]:
    return [run for run in results.plan.runs if (run.pair, run.variant, run.cell.name) == (pair, variant, cell)]


def statistics_of(results: Results, run: Run) -> dict[str, Floats]:
    """Each metric's statistics for the test sentences."""
    return safetensors.numpy.load(results.blobs.read(run.evaluations["test"].scored.statistics))


def resampled_scores(
    results: Results, pair: str, runs: Sequence[Run], metrics: Sequence[str]
) -> dict[tuple[str, str], dict[str, Floats]]:
    """By domain and metric, then run. Each domain is resampled by itself, and the pooled set is their sum."""
    data = results.data.pairs[pair]
    tables = {
        (run.name, metric): table
        for run in runs
        if run.evaluations
        for metric, table in statistics_of(results, run).items()
        if metric in metrics
    }
    if not tables:
        return {}
    sums = {}
    for number, (name, lines) in enumerate(data.lines("test").items()):
        domain = data.domains[name]
        units = np.array(domain.texts["test"].shards if domain.test_documents >= FEW_DOCUMENTS else lines)
        sums[name] = resample({key: table[lines] for key, table in tables.items()}, units, RESAMPLES, number)
    sums[POOLED] = {key: np.sum([part[key] for part in sums.values()], 0) for key in tables}
    return {
        (domain, metric): {
            run.name: score_of(metric, part[run.name, metric])
            if run.evaluations
            else np.full(1 + RESAMPLES, worst(metric))
            for run in runs
        }
        for domain, part in sums.items()
        for metric in metrics
    }


def compare(results: Results, own_best: bool = False) -> list[Comparison]:
    """At each pair's matched cell, or with each variant at its own best."""
    study, comparisons = results.study, []
    for pair, choice in results.plan.choices.items():
        cells = choice.best if own_best else dict.fromkeys(study.variants, choice.matched)
        tested = {
            variant: {
                run.seed: run for run in runs_at(results, pair, variant, cell.name) if run.score("test") is not None
            }
            for variant, cell in cells.items()
        }
        every = [run for runs in tested.values() for run in runs.values()]
        scores = resampled_scores(results, pair, every, study.test_metrics)
        for variant, systems in tested.items():
            baselines = tested.get(VARIANTS[variant].baseline, {})
            if scores and variant != BASELINE and (seeds := [seed for seed in baselines if seed in systems]):
                left, right = ([side[seed] for seed in seeds] for side in (baselines, systems))
                differences = {
                    key: np.array([by_run[b.name] - by_run[a.name] for a, b in zip(left, right, strict=True)])
                    for key, by_run in scores.items()
                }
                comparisons.append(Comparison(pair, variant, study.metric, left, right, differences))
    return comparisons


def stalled(runs: Sequence[Run]) -> list[Run]:
    """Those of one variant's seeds that ended far below the others."""
    scores = {run.name: score for run in runs if (score := run.score("valid")) is not None}

    def has_stalled(run: Run) -> bool:
        others = [score for name, score in scores.items() if name != run.name]
        return bool(others) and scores[run.name] < min(STALLED * median(others), median(others) - 2)

    return [run for run in runs if run.status == "finished" and has_stalled(run)]
