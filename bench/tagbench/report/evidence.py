"""Each variant against its baseline on the test sets, seed by seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np
import safetensors.numpy

from tagbench.directory import Results
from tagbench.scoring.metrics import METRICS
from tagbench.scoring.resampling import Floats, resample, score_of
from tagbench.scoring.significance import Effect, Verdict, effect_of, holm, verdict
from tagbench.study.schema import POOLED
from tagbench.sweep.runs import Run
from tagbench.text.variants import BASELINE

RESAMPLES = 1000
PRIMARY = "bleu"
STALLED = 0.7  # A run below this share of its siblings' median validation BLEU, and two points, has stalled.


@dataclass(frozen=True)
class Comparison:
    pair: str
    variant: str
    baselines: Sequence[Run]  # One for each seed that both sides have finished.
    systems: Sequence[Run]
    differences: dict[tuple[str, str], Floats]  # By domain and metric: [seeds, 1 + resamples]

    def effect(self, domain: str, metric: str = PRIMARY) -> Effect:
        return effect_of(self.differences[domain, metric])

    def adjusted_p(self, domain: str) -> float:
        """Corrected over the domains. The pooled set is a single question of its own."""
        if domain == POOLED:
            return self.effect(domain).p
        domains = [name for name, metric in self.differences if metric == PRIMARY and name != POOLED]
        return holm([self.effect(name).p for name in domains])[domains.index(domain)]

    def verdict(self, domain: str) -> Verdict:
        return verdict(self.effect(domain), self.adjusted_p(domain))


def runs_at(results: Results, pair: str, variant: str, cell: str) -> list[Run]:
    return [run for run in results.plan.runs if (run.pair, run.variant, run.cell.name) == (pair, variant, cell)]


def _resampled_scores(results: Results, runs: Sequence[Run]) -> dict[tuple[str, str, str], Floats]:
    """By run, domain and metric. Each domain is resampled by itself, and the pooled set is their sum."""
    data = results.data.pairs[runs[0].pair]
    tables = {
        (run.name, metric): table
        for run in runs
        if "test" in run.evaluations
        for metric, table in safetensors.numpy.load(
            results.blobs.read(run.evaluations["test"].scored.statistics)
        ).items()
    }
    if not tables:
        return {}
    sums = {}
    for number, (name, lines) in enumerate(data.lines("test").items()):
        domain = data.domains[name]
        units = np.array(domain.texts["test"].shards if domain.by_document else lines)
        sums[name] = resample({key: table[lines] for key, table in tables.items()}, units, RESAMPLES, number)
    sums[POOLED] = {key: np.sum([part[key] for part in sums.values()], 0) for key in tables}
    return {
        (run, domain, metric): score_of(metric, part[run, metric])
        for domain, part in sums.items()
        for run, metric in tables
    }


def compare(results: Results, own_best: bool = False) -> list[Comparison]:
    """At each pair's matched cell, or with each variant at its own best."""
    comparisons = []
    for pair, choice in results.plan.choices.items():
        tested = {
            variant: {
                run.seed: run
                for run in runs_at(results, pair, variant, (choice.best[variant] if own_best else choice.matched).name)
                if run.score("test") is not None
            }
            for variant in results.study.variants
        }
        baselines = tested.pop(BASELINE, {})
        runs = [run for group in (baselines, *tested.values()) for run in group.values()]
        scores = _resampled_scores(results, runs) if baselines else {}
        diverged = np.zeros(1 + RESAMPLES)
        for variant, systems in tested.items():
            if seeds := [seed for seed in baselines if seed in systems]:
                differences = {
                    key: np.array(
                        [
                            scores.get((systems[s].name, *key), diverged)
                            - scores.get((baselines[s].name, *key), diverged)
                            for s in seeds
                        ]
                    )
                    for key in ((domain, metric) for domain in (*results.study.domains, POOLED) for metric in METRICS)
                }
                left, right = ([side[seed] for seed in seeds] for side in (baselines, systems))
                comparisons.append(Comparison(pair, variant, left, right, differences))
    return comparisons


def stalled(runs: Sequence[Run]) -> list[Run]:
    """Those of one variant's seeds that ended far below the others."""
    scores = {run.name: score for run in runs if (score := run.score("valid")) is not None}

    def has_stalled(run: Run) -> bool:
        others = [score for name, score in scores.items() if name != run.name]
        return bool(others) and scores[run.name] < min(STALLED * median(others), median(others) - 2)

    return [run for run in runs if run.status == "finished" and has_stalled(run)]
