"""Comparing each variant with its baseline on the test sets, seed by seed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tagbench.evaluation.statistics.resampling import Floats
from tagbench.evaluation.statistics.significance import Effect, Verdict, effect_of, holm
from tagbench.evaluation.statistics.verdicts import Judgement, judge
from tagbench.report.bootstrap import resampled_scores
from tagbench.report.objections import objection_to
from tagbench.report.pairing import like_runs_of, pairings
from tagbench.store.like_runs import LikeRuns
from tagbench.store.pairing import Pairing
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import POOLED


@dataclass(frozen=True)
class Comparison:
    """One variant against its baseline in one language pair: the effect and the verdict for each domain."""

    pair: str
    variant: str
    baseline: str  # The variant that it is compared with.
    metric: str  # The one that verdicts rest on.
    baselines: Sequence[Run]  # One for each seed that both sides have finished, and computed alike.
    systems: Sequence[Run]  # The variant's runs of the same seeds.
    # The variant's score less the baseline's, by domain and metric: [seeds, 1 + resamples]
    differences: dict[tuple[str, str], Floats]
    like: LikeRuns  # The runs whose noise from seed to seed is pooled with that of these.
    is_sequential: bool  # Seeds were added until the intervals were narrow enough.

    @property
    def runs(self) -> list[Run]:
        """The runs of both sides."""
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
            like=LikeRuns(),
        )

    def effect(self, domain: str, metric: str | None = None) -> Effect:
        """The variant's effect on a domain's score, by default in the metric that verdicts rest on."""
        if metric is None:
            metric = self.metric
        return effect_of(self.differences[domain, metric], self.like.spread(domain, metric), self.is_sequential)

    def adjusted_p(self, domain: str) -> float:
        """The p-value after Holm's correction over the domains. The pooled set is a question of its own."""
        if domain == POOLED:
            return self.effect(domain).p
        domains = [name for name, metric in self.differences if metric == self.metric and name != POOLED]
        adjusted = holm([self.effect(name).p for name in domains])
        return adjusted[domains.index(domain)]

    def judgement(self, domain: str) -> Judgement:
        """The verdict on a domain, with the reason if it is `no verdict`."""
        objection = objection_to(self.runs, domain)
        return judge(self.effect(domain), self.adjusted_p(domain), self.metric, objection)

    def verdict(self, domain: str) -> Verdict:
        """The verdict on a domain, such as `helps` or `inconclusive`."""
        return self.judgement(domain).verdict


def compare(results: Results, own_best: bool = False, placebo: bool = False) -> list[Comparison]:
    """Compare each variant with its baseline, in each language pair.

    With `placebo`, each variant whose tags tell the domain is compared with `shuffled`, if the study has that.
    The runs are those of the pair's matched cell, or with `own_best` those of each variant's own best cell.
    A seed whose two runs were not computed alike is left out, and so is a variant that then has no seed.
    """
    usable = [pairing for pairing in pairings(results, own_best, placebo) if pairing.kept]
    comparisons = []
    for pair in results.choices:
        of_pair = [pairing for pairing in usable if pairing.pair == pair]
        scores = resampled_scores(results, pair, _kept_runs(of_pair), results.metrics)
        if not scores:  # Every run diverged.
            continue
        for pairing in of_pair:
            comparisons.append(_comparison(results, pairing, scores))
    return comparisons


def _kept_runs(of_pair: Sequence[Pairing]) -> list[Run]:
    """The runs of the kept seeds. A baseline that several variants share is listed once."""
    by_name = {}
    for pairing in of_pair:
        for baseline, system in pairing.kept:
            by_name[baseline.name] = baseline
            by_name[system.name] = system
    return list(by_name.values())


def _comparison(
    results: Results, pairing: Pairing, scores: Mapping[tuple[str, str], Mapping[str, Floats]]
) -> Comparison:
    """A pairing's comparison, from resampled scores by domain and metric and then by the run's name."""
    differences = {}
    for key, by_run in scores.items():
        by_seed = [by_run[system.name] - by_run[baseline.name] for baseline, system in pairing.kept]
        differences[key] = np.array(by_seed)
    return Comparison(
        pair=pairing.pair,
        variant=pairing.variant,
        baseline=pairing.baseline,
        metric=results.study.metric,
        baselines=[runs.baseline for runs in pairing.kept],
        systems=[runs.system for runs in pairing.kept],
        differences=differences,
        like=like_runs_of(results, pairing),
        is_sequential=results.study.final_seeds == "auto",
    )
