"""Scoring runs on bootstrap resamples of the test set, from their stored sentence statistics."""

from collections.abc import Sequence

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from tagbench.data.corpus.slices import DomainSlice
from tagbench.data.prepared import PairData
from tagbench.evaluation.metrics.names import worst
from tagbench.evaluation.statistics.resampling import Floats, resample, score_of
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import POOLED

RESAMPLES = 1000
MIN_DOCUMENTS = 10  # Resampling fewer documents would understate the variance, down to none at all.

Statistics = dict[tuple[str, str], Floats]  # By a run's name and a metric.


def sentence_statistics(results: Results, run: Run) -> dict[str, Floats]:
    """A tested run's statistics for each test sentence, [sentences, columns], by metric."""
    stored = run.evaluations["test"].scored.statistics
    return safetensors.numpy.load(results.blobs.read(stored))


def resampled_scores(
    results: Results, pair: str, runs: Sequence[Run], metrics: Sequence[str]
) -> dict[tuple[str, str], dict[str, Floats]]:
    """Each run's scores, [1 + resamples], by domain and metric and then by the run's name.

    Score 0 is on the real test set. All runs get the same resamples, so their scores can be subtracted.
    The result is empty if every run diverged.
    """
    statistics: Statistics = {}
    for run in runs:
        if run.evaluations:
            for metric, rows in sentence_statistics(results, run).items():
                if metric in metrics:
                    statistics[run.name, metric] = rows
    if not statistics:
        return {}

    scores = {}
    for domain, sums in _resampled_sums(results.data.pairs[pair], statistics).items():
        for metric in metrics:
            scores[domain, metric] = {run.name: _scores_of_run(run, metric, sums) for run in runs}
    return scores


def _resampled_sums(data: PairData, statistics: Statistics) -> dict[str, Statistics]:
    """The summed statistics, [1 + resamples, columns], by domain.

    Each domain is resampled by itself, and the pooled set is the sum of the domains.
    """
    sums = {}
    for number, (domain, lines) in enumerate(data.lines("test").items()):
        of_domain = {key: rows[lines] for key, rows in statistics.items()}
        units = _resampling_units(data.domains[domain], lines)
        sums[domain] = resample(of_domain, units, RESAMPLES, seed=number)

    pooled = {}
    for key in statistics:
        pooled[key] = np.sum([of_domain[key] for of_domain in sums.values()], axis=0)
    return sums | {POOLED: pooled}


def _resampling_units(domain: DomainSlice, lines: range) -> NDArray[np.int64]:
    """A label for each test sentence. Those with one label, which is their document's, are drawn together."""
    if domain.test_documents >= MIN_DOCUMENTS:
        return np.array(domain.texts["test"].shards)
    return np.array(lines)


def _scores_of_run(run: Run, metric: str, sums: Statistics) -> Floats:
    """A run's score on each resample. A diverged run has no outputs, and gets the score of an empty one."""
    if not run.evaluations:
        return np.full(1 + RESAMPLES, worst(metric))
    return score_of(metric, sums[run.name, metric])
