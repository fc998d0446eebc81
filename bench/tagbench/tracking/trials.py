"""A study's cells as Optuna trials, for optuna-dashboard."""

from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import optuna
from optuna.trial import TrialState

from tagbench.jobs.propose import distributions
from tagbench.store.ranking import Standing, rank
from tagbench.store.results import Results


def _state(standing: Standing) -> TrialState:
    if standing.bleu is not None:
        return TrialState.COMPLETE
    return TrialState.PRUNED if any(run.status == "pruned" for run in standing.runs) else TrialState.FAIL


def write_trials(results: Results) -> None:
    """An Optuna study for each pair, whose objective is validation BLEU averaged over variants and seeds."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study, runs = results.study, results.runs
    values = {axis: tuple(dict.fromkeys(cell.axes[axis] for cell in study.cells)) for axis in study.axes}
    space = distributions(study.grid[0] if study.search == "tpe" else values)
    order = {name: number for number, name in enumerate(dict.fromkeys(run.cell.name for run in runs))}
    with TemporaryDirectory(dir=results.layout.cache) as folder:
        path = Path(folder).absolute() / "trials"
        storage = optuna.storages.RDBStorage(f"sqlite:///{quote(str(path))}")
        for pair in study.pairs:
            trials = optuna.create_study(storage=storage, study_name=f"{study.name} {pair}", direction="maximize")
            for standing in sorted(rank(study, runs, pair, study.searched), key=lambda s: order[s.cell.name]):
                trial = optuna.trial.create_trial(
                    state=_state(standing), value=standing.bleu, params=dict(standing.cell.axes), distributions=space
                )
                trials.add_trial(trial)
        storage.engine.dispose()
        path.replace(results.layout.optuna)
