"""Scoring runs on bootstrap resamples of the test set, from their stored sentence statistics."""

from collections.abc import Sequence

import safetensors.numpy

from tagbench.evaluation.statistics.resampling import Floats, pooled_sums, resample_domains, resampled_score
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import POOLED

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
    by_domain = resample_domains(statistics, results.data.pairs[pair].test_units())
    for domain, sums in (by_domain | {POOLED: pooled_sums(by_domain)}).items():
        for metric in metrics:
            scores[domain, metric] = {run.name: resampled_score(metric, sums.get((run.name, metric))) for run in runs}
    return scores
