"""Cells from Optuna's tree-structured Parzen estimator."""

from collections.abc import Mapping

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from tagbench.jobs import Propose, Proposed
from tagbench.study.cell import Value
from tagbench.study.grid import TPE_RANDOM_TRIALS, WHOLE_NUMBERS, Range


def distributions(grid: Mapping[str, tuple[Value, ...] | Range]) -> dict[str, BaseDistribution]:
    def distribution(axis: str, values: tuple[Value, ...] | Range) -> BaseDistribution:
        if not isinstance(values, Range):
            return CategoricalDistribution(values)
        if axis in WHOLE_NUMBERS:
            return IntDistribution(int(values.low), int(values.high), log=values.log)
        return FloatDistribution(values.low, values.high, log=values.log)

    return {axis: distribution(axis, values) for axis, values in grid.items()}


def propose(job: Propose) -> Proposed:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space = distributions(job.grid)
    sampler = optuna.samplers.TPESampler(seed=job.seed, n_startup_trials=TPE_RANDOM_TRIALS, constant_liar=True)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for trial in job.history:
        study.add_trial(optuna.trial.create_trial(params=trial.values, distributions=space, value=trial.score))
    asked = [study.ask(space).params for _ in range(job.count)]
    return Proposed(
        cells=tuple({axis: _rounded(axis, v, job.grid[axis]) for axis, v in cell.items()} for cell in asked)
    )


def _rounded(axis: str, value: Value, values: tuple[Value, ...] | Range) -> Value:
    """Three digits make a readable name; and a width is even, since two directions share it."""
    if not isinstance(values, Range) or not isinstance(value, int | float):
        return value
    if axis in WHOLE_NUMBERS:
        return value - value % 2 if axis == "hidden_size" and value > values.low else value
    return min(max(float(f"{value:.3g}"), values.low), values.high)
