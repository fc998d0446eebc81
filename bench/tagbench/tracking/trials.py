"""A study's cells as Optuna trials, for optuna-dashboard."""

from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from tagbench.jobs.propose import distributions
from tagbench.store.ranking import Standing, rank
from tagbench.store.results import Results
from tagbench.study.schema import Study


def write_trials(results: Results) -> None:
    """Write `optuna.sqlite`, with an Optuna study for each pair.

    A trial's value is its cell's validation BLEU, averaged over variants and seeds.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = results.study
    with TemporaryDirectory(dir=results.layout.cache) as folder:
        draft = Path(folder).absolute() / "trials"
        storage = optuna.storages.RDBStorage(f"sqlite:///{quote(str(draft))}")
        for pair in study.pairs:
            optuna_study = optuna.create_study(storage=storage, study_name=f"{study.name} {pair}", direction="maximize")
            optuna_study.add_trials(_trials(results, pair))
        storage.engine.dispose()
        draft.replace(results.layout.optuna)


def _trials(results: Results, pair: str) -> list[FrozenTrial]:
    """A trial for each of the pair's cells, in the order of the runs."""
    study = results.study
    space = _search_space(study)
    cell_names = dict.fromkeys(run.cell.name for run in results.runs)
    standings = {standing.cell.name: standing for standing in rank(study, results.runs, pair, study.searched)}
    trials = []
    for name in cell_names:
        if standing := standings.get(name):
            params = dict(standing.cell.axes)
            trials.append(create_trial(state=_state(standing), value=standing.bleu, params=params, distributions=space))
    return trials


def _search_space(study: Study) -> dict[str, BaseDistribution]:
    """For each axis, what `tpe` samples from, or else the values that the cells have."""
    if study.search == "tpe":
        return distributions(study.grid[0])
    values_by_axis = {}
    for axis in study.axes:
        distinct_values = dict.fromkeys(cell.axes[axis] for cell in study.cells)
        values_by_axis[axis] = tuple(distinct_values)
    return distributions(values_by_axis)


def _state(standing: Standing) -> TrialState:
    """A cell's trial is complete if it has a score. Otherwise it was pruned, or counts as failed."""
    if standing.bleu is not None:
        return TrialState.COMPLETE
    if any(run.status == "pruned" for run in standing.runs):
        return TrialState.PRUNED
    return TrialState.FAIL
