"""How wide a matched cell's pooled intervals are so far, which is all that `final_seeds: auto` goes by."""

from collections.abc import Sequence

from tagbench.evaluation.statistics.noise import Noise
from tagbench.evaluation.statistics.sample_size import FIRST_SEEDS
from tagbench.evaluation.statistics.significance import Effect
from tagbench.jobs.resample import Resample
from tagbench.store.like_runs import like_runs
from tagbench.store.pairing import PairedRuns, Pairing, pair_by_seed
from tagbench.store.ranking import Choice
from tagbench.store.runs import Run
from tagbench.study.schema import POOLED, Study
from tagbench.sweep.context import PairContext
from tagbench.sweep.requests import Requests
from tagpool.blobs import Digest


def first_round_of_seeds(study: Study) -> tuple[int, ...]:
    """The seeds from which the width is first measured."""
    return study.all_seeds[: max(len(study.seeds), FIRST_SEEDS)]


def measured_noises(context: PairContext, choice: Choice, runs: Sequence[Run], requests: Requests) -> list[Noise]:
    """The noise of each of the study's contrasts that has two seeds. It is empty until all of them are measured.

    `runs` are those of the matched cell and of its like cells, with their test scores.
    """
    study = context.study
    matched = [run for run in runs if run.cell.name == choice.matched.name]
    pairings = [pair_by_seed(context.pair, variant, baseline, matched) for variant, baseline in study.contrasts]
    pairings = [pairing for pairing in pairings if len(pairing.kept) > 1 and _has_outputs(pairing)]
    noises = []
    for pairing in pairings:
        statistics = tuple((_statistics(baseline), _statistics(system)) for baseline, system in pairing.kept)
        job = Resample(statistics=statistics, metric=study.metric, units=context.data.test_units())
        resampled = requests.need(job)
        if resampled:
            by_seed = tuple(_difference(paired, study.metric) for paired in pairing.kept)
            pooled = like_runs(study, choice, pairing, runs).spread(POOLED, study.metric)
            effect = Effect(by_seed, resampled.test_variance, resampled.run_test_variance, pooled, is_sequential=True)
            noises.append(effect.noise)
    return noises if len(noises) == len(pairings) else []


def _has_outputs(pairing: Pairing) -> bool:
    return any(run.test for paired in pairing.kept for run in paired)


def _statistics(run: Run) -> Digest | None:
    return run.test.scored.statistics if run.test else None


def _difference(paired: PairedRuns, metric: str) -> float:
    baseline, system = (run.score("test", POOLED, metric) for run in paired)
    assert baseline is not None and system is not None
    return system - baseline
