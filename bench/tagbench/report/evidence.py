"""Each variant against its baseline on the test sets, seed by seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np
import safetensors.numpy

from tagbench.evaluation.metrics.names import worst
from tagbench.evaluation.statistics.resampling import Floats, resample, score_of
from tagbench.evaluation.statistics.significance import Effect, Verdict, effect_of, holm
from tagbench.evaluation.statistics.verdicts import Judgement, judge
from tagbench.report.objections import are_comparable, objection_to
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import POOLED
from tagbench.study.variants import BASELINE, VARIANTS

RESAMPLES = 1000
FEW_DOCUMENTS = 10  # Resampling fewer would understate the variance, down to none at all.
STALLED = 0.7  # A run below this share of its siblings' median validation BLEU, and two points, has stalled.


@dataclass(frozen=True)
class Pairing:
    """A variant's tested runs, each with its baseline's run of the same seed before it."""

    pair: str
    variant: str
    kept: Sequence[tuple[Run, Run]]
    refused: Sequence[tuple[Run, Run]]  # The two were not computed alike.

    @property
    def name(self) -> str:
        return f"{self.variant} against {VARIANTS[self.variant].baseline} on {self.pair}"

    @property
    def refused_seeds(self) -> list[int]:
        return [baseline.seed for baseline, _ in self.refused]


@dataclass(frozen=True)
class Comparison:
    pair: str
    variant: str
    metric: str  # The one that verdicts rest on.
    baselines: Sequence[Run]  # One for each seed that both sides have finished, and computed alike.
    systems: Sequence[Run]
    differences: dict[tuple[str, str], Floats]  # By domain and metric: [seeds, 1 + resamples]

    @property
    def baseline(self) -> str:
        return VARIANTS[self.variant].baseline

    @property
    def runs(self) -> list[Run]:
        return [*self.baselines, *self.systems]

    @property
    def seeds(self) -> list[int]:
        return [run.seed for run in self.systems]

    def of_seeds(self, seeds: Sequence[int]) -> "Comparison":
        """The same comparison on some of its seeds."""
        rows = [self.seeds.index(seed) for seed in seeds]
        return replace(
            self,
            baselines=[self.baselines[row] for row in rows],
            systems=[self.systems[row] for row in rows],
            differences={key: values[rows] for key, values in self.differences.items()},
        )

    def effect(self, domain: str, metric: str | None = None) -> Effect:
        return effect_of(self.differences[domain, metric or self.metric])

    def adjusted_p(self, domain: str) -> float:
        """Corrected over the domains. The pooled set is a single question of its own."""
        if domain == POOLED:
            return self.effect(domain).p
        domains = [name for name, metric in self.differences if metric == self.metric and name != POOLED]
        return holm([self.effect(name).p for name in domains])[domains.index(domain)]

    def judgement(self, domain: str) -> Judgement:
        return judge(self.effect(domain), self.adjusted_p(domain), self.metric, objection_to(self.runs, domain))

    def verdict(self, domain: str) -> Verdict:
        return self.judgement(domain).verdict


def runs_at(results: Results, pair: str, variant: str, cell: str) -> list[Run]:
    return [run for run in results.runs if (run.pair, run.variant, run.cell.name) == (pair, variant, cell)]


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


def pairings(results: Results, own_best: bool = False) -> list[Pairing]:
    """At each pair's matched cell, or with each variant at its own best."""
    found = []
    for pair, choice in results.choices.items():
        cells = choice.best if own_best else dict.fromkeys(results.study.variants, choice.matched)
        tested: dict[str, dict[int, Run]] = {}
        for variant, cell in cells.items():
            runs = runs_at(results, pair, variant, cell.name)
            tested[variant] = {run.seed: run for run in runs if run.score("test") is not None}
        for variant, systems in tested.items():
            if variant == BASELINE:
                continue
            baselines = tested.get(VARIANTS[variant].baseline, {})
            both = [(baseline, systems[seed]) for seed, baseline in baselines.items() if seed in systems]
            kept = [runs for runs in both if are_comparable(runs)]
            refused = [runs for runs in both if not are_comparable(runs)]
            found.append(Pairing(pair, variant, kept, refused))
    return found


def compare(results: Results, own_best: bool = False) -> list[Comparison]:
    """At each pair's matched cell, or with each variant at its own best.

    A seed whose two runs were not computed alike is left out, and so is a variant that then has no seed.
    """
    study, comparisons = results.study, []
    usable = [pairing for pairing in pairings(results, own_best) if pairing.kept]
    for pair in results.choices:
        of_pair = [pairing for pairing in usable if pairing.pair == pair]
        runs = {run.name: run for pairing in of_pair for both in pairing.kept for run in both}
        scores = resampled_scores(results, pair, list(runs.values()), results.metrics)
        if not scores:  # Every run diverged.
            continue
        for pairing in of_pair:
            baselines = [baseline for baseline, _ in pairing.kept]
            systems = [system for _, system in pairing.kept]
            differences = {
                key: np.array([by_run[system.name] - by_run[baseline.name] for baseline, system in pairing.kept])
                for key, by_run in scores.items()
            }
            comparisons.append(Comparison(pair, pairing.variant, study.metric, baselines, systems, differences))
    return comparisons


def stalled(runs: Sequence[Run]) -> list[Run]:
    """Those of one variant's seeds that ended far below the others."""
    scores = {run.name: score for run in runs if (score := run.score("valid")) is not None}

    def has_stalled(run: Run) -> bool:
        others = [score for name, score in scores.items() if name != run.name]
        return bool(others) and scores[run.name] < min(STALLED * median(others), median(others) - 2)

    return [run for run in runs if run.status == "finished" and has_stalled(run)]
