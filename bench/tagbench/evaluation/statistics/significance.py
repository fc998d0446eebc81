"""How sure a difference is, given that both the training seeds and the test set were drawn by chance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from tagbench.evaluation.metrics.names import is_error_rate
from tagbench.evaluation.statistics.resampling import Floats

ALPHA = 0.05
POWER = 0.8
MEANINGFUL = 0.5  # Points of the metric.
WORTH_DETECTING = 1.0
MAX_SEEDS = 100

Verdict = Literal["helps", "hurts", "no meaningful effect", "inconclusive", "no verdict"]


class _StudentsT:
    def __init__(self, freedom: int) -> None:
        from scipy import special  # Loading it takes longer than scoring a small file.

        self._special, self._freedom = special, freedom

    def cdf(self, value: float) -> float:
        return float(self._special.stdtr(self._freedom, value))

    def inv_cdf(self, share: float) -> float:
        return float(self._special.stdtrit(self._freedom, share))


@dataclass(frozen=True)
class Effect:
    """A system's score less its baseline's."""

    by_seed: tuple[float, ...]
    test_variance: float  # Of the mean difference, over resamples of the test set.

    @property
    def mean(self) -> float:
        return float(np.mean(self.by_seed))

    @property
    def seed_variance(self) -> float:
        return float(np.var(self.by_seed, ddof=1)) if len(self.by_seed) > 1 else 0.0

    @property
    def error(self) -> float:
        return math.sqrt(self.seed_variance / len(self.by_seed) + self.test_variance)

    @property
    def _distribution(self) -> NormalDist | _StudentsT:
        """With one seed only the test set varies, and the t distribution becomes the normal."""
        return _StudentsT(len(self.by_seed) - 1) if self.by_seed[1:] else NormalDist()

    @property
    def interval(self) -> tuple[float, float]:
        margin = self._distribution.inv_cdf(1 - ALPHA / 2) * self.error
        return self.mean - margin, self.mean + margin

    @property
    def p(self) -> float:
        if not self.error:
            return 0.0 if self.mean else 1.0
        return 2 * self._distribution.cdf(-abs(self.mean) / self.error)


def effect_of(differences: Floats) -> Effect:
    """From [seeds, 1 + resamples] paired differences, where column 0 is on the real test set."""
    return Effect(tuple(differences[:, 0].tolist()), float(differences[:, 1:].mean(0).var(ddof=1)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) adjusted p-values, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [min(1.0, p) for p in adjusted.tolist()]


def verdict(effect: Effect, adjusted_p: float, metric: str) -> Verdict:
    low, high = effect.interval
    if len(effect.by_seed) < 2:
        return "no verdict"
    if low > -MEANINGFUL and high < MEANINGFUL:
        return "no meaningful effect"
    if adjusted_p < ALPHA:
        return "helps" if (effect.mean > 0) != is_error_rate(metric) else "hurts"
    return "inconclusive"


@dataclass(frozen=True)
class Needs:
    """About what it would take to detect an effect of this size four times in five."""

    size: float
    seeds: int | None  # None if it is over MAX_SEEDS.
    test_factor: int  # How many times as many test sentences.


def needs(effect: Effect, comparisons: int) -> Needs:
    """For the effect seen, or one point if that is larger. Test-set noise may take half the variance."""
    size, level = max(abs(effect.mean), WORTH_DETECTING), 1 - ALPHA / comparisons / 2
    allowed = (size / (NormalDist().inv_cdf(level) + NormalDist().inv_cdf(POWER))) ** 2
    factor = max(1, math.ceil(2 * effect.test_variance / allowed))
    for seeds in range(len(effect.by_seed) + (factor == 1), MAX_SEEDS + 1):
        error, t = math.sqrt(effect.seed_variance / seeds + effect.test_variance / factor), _StudentsT(seeds - 1)
        if (t.inv_cdf(level) + t.inv_cdf(POWER)) * error <= size:
            return Needs(size, seeds, factor)
    return Needs(size, None, factor)
