"""Effects with their intervals, and the verdicts that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from tagbench.evaluation.metrics.names import is_error_rate
from tagbench.evaluation.statistics.noise import ALPHA, Noise, Spread, may_pool
from tagbench.evaluation.statistics.resampling import Floats

MEANINGFUL = 0.5  # A smaller effect, in points of the metric, does not matter.

Verdict = Literal["helps", "hurts", "no meaningful effect", "inconclusive", "no verdict"]


@dataclass(frozen=True)
class Effect:
    """A system's score minus its baseline's, with the uncertainty from the seeds and from the test set."""

    by_seed: tuple[float, ...]  # The difference for each seed.
    test_variance: float  # The part of the mean's variance that all seeds share. With one seed, the test set's whole.
    run_test_variance: float = 0  # The part of a seed's variance that comes of some sentences suiting its runs.
    pooled: Spread | None = None  # Estimated from these runs and from like ones.
    is_sequential: bool = False  # The number of seeds depended on their spread.

    @property
    def mean(self) -> float:
        return float(np.mean(self.by_seed))

    @property
    def own_spread(self) -> Spread:
        """The spread of these seeds alone. One seed cannot show any."""
        freedom = len(self.by_seed) - 1
        return Spread(float(np.var(self.by_seed, ddof=1)) if freedom else 0.0, freedom)

    @property
    def is_pooled(self) -> bool:
        """Whether its interval rests on the spread of like runs too."""
        return self.pooled is not None and may_pool(self.own_spread, self.pooled)

    @cached_property
    def noise(self) -> Noise:
        spread = self.pooled if self.pooled and self.is_pooled else self.own_spread
        if self.is_sequential:
            spread = spread.after_stopping()
        return Noise(len(self.by_seed), spread, self.test_variance, self.run_test_variance)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of the mean."""
        return self.mean - self.noise.margin, self.mean + self.noise.margin

    @property
    def p(self) -> float:
        """The two-sided p-value of there being no effect."""
        return self.noise.p(self.mean)


def effect_of(differences: Floats, pooled: Spread | None = None, is_sequential: bool = False) -> Effect:
    """The effect of paired differences, [seeds, 1 + resamples], whose column 0 is on the real test set."""
    shared, of_run = variances_of_test_set(differences)
    return Effect(tuple(differences[:, 0].tolist()), shared, of_run, pooled, is_sequential)


def variances_of_test_set(differences: Floats) -> tuple[float, float]:
    """The variance that the choice of test sentences gives to all seeds' differences alike, and to each by itself.

    The first is the covariance of two seeds over the resamples. The second shows in the spread between the seeds, and
    so must not be added to it.
    """
    resampled = differences[:, 1:]
    whole = float(resampled.var(axis=1, ddof=1).mean())
    if len(resampled) == 1:
        return whole, 0.0
    covariances = np.cov(resampled)  # [seeds, seeds]
    between_seeds = covariances[np.triu_indices(len(resampled), 1)]
    shared = max(0.0, float(between_seeds.mean()))
    return shared, max(0.0, whole - shared)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) adjusted p-values, in the order given."""
    order = np.argsort(p_values)
    factors = np.arange(len(order), 0, -1)  # Of n values, the smallest is multiplied by n, the next by n - 1.
    multiplied = np.take(p_values, order) * factors
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(multiplied)  # None may be lower than one before it.
    return [min(1.0, p) for p in adjusted.tolist()]


def verdict(effect: Effect, adjusted_p: float, metric: str) -> Verdict:
    """What the effect shows, given its p-value after the correction for several comparisons."""
    low, high = effect.interval
    if len(effect.by_seed) < 2:
        return "no verdict"
    if low > -MEANINGFUL and high < MEANINGFUL:
        return "no meaningful effect"
    if adjusted_p < ALPHA:
        is_better = effect.mean < 0 if is_error_rate(metric) else effect.mean > 0
        return "helps" if is_better else "hurts"
    return "inconclusive"
