"""How the learning rate changes from step to step, as a factor on the rate of the epoch."""

import math
from typing import NamedTuple

from tagbench.engine.recipe import LinearSchedule, Recipe


class EpochSteps(NamedTuple):
    """Which of a run's steps one epoch has. With batches of tokens, their number differs a little between epochs."""

    epoch: int  # Counted from 0.
    first: int  # Counted from 0, and from the start of the run.
    steps: int


def rate_factor(recipe: Recipe, epoch: EpochSteps, step: int) -> float:
    """The factor for one of an epoch's steps, which is counted from 0 and from the start of the run."""
    if recipe.linear_schedule:
        epochs_done = epoch.epoch + (step - epoch.first + 0.5) / epoch.steps  # At the middle of the step.
        return _linear_factor(recipe.linear_schedule, epochs_done)
    if recipe.warmup_steps:
        return _inverse_square_root_factor(step + 1, recipe.warmup_steps)
    return 1


def _linear_factor(schedule: LinearSchedule, epochs_done: float) -> float:
    share_done = epochs_done / schedule.epochs
    rise = share_done / schedule.warmup_share if schedule.warmup_share else 1
    fall = (1 - share_done) / schedule.decay_share if schedule.decay_share else 1
    return min(rise, 1, fall)


def _inverse_square_root_factor(step: int, warmup_steps: int) -> float:
    """A linear rise, and then the inverse square root of the step, counted from 1 (Vaswani et al. 2017)."""
    return min(step / warmup_steps, math.sqrt(warmup_steps / step))
