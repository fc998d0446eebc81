"""How sure a difference is, given that both the training seeds and the test set were drawn by chance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from tagbench.evaluation.metrics.names import is_error_rate
from tagbench.evaluation.statistics.resampling import Floats

ALPHA = 0.05  # The level of significance.
POWER = 0.8  # The chance of detecting an effect that `needs` aims at.
MEANINGFUL = 0.5  # A smaller effect, in points of the metric, does not matter.
WORTH_DETECTING = 1.0  # The smallest effect, in points, that `needs` plans for.
MAX_SEEDS = 100  # The most that `needs` suggests.

Verdict = Literal["helps", "hurts", "no meaningful effect", "inconclusive", "no verdict"]


class _StudentsT:
    """Student's t distribution, with the two methods of `statistics.NormalDist` that are used here."""

    def __init__(self, freedom: int) -> None:
        from scipy import special  # Loading it takes longer than scoring a small file.

        self._special = special
        self._freedom = freedom

    def cdf(self, value: float) -> float:
        return float(self._special.stdtr(self._freedom, value))

    def inv_cdf(self, share: float) -> float:
        return float(self._special.stdtrit(self._freedom, share))


@dataclass(frozen=True)
class Effect:
    """A system's score minus its baseline's, with the uncertainty from the seeds and from the test set."""

    by_seed: tuple[float, ...]  # The difference for each seed.
    test_variance: float  # Of the mean difference, over resamples of the test set.

    @property
    def mean(self) -> float:
        return float(np.mean(self.by_seed))

    @property
    def seed_variance(self) -> float:
        """The variance of the difference between seeds. One seed cannot show it, and gives 0."""
        if len(self.by_seed) < 2:
            return 0.0
        return float(np.var(self.by_seed, ddof=1))

    @property
    def error(self) -> float:
        """The standard error of the mean."""
        return math.sqrt(self.seed_variance / len(self.by_seed) + self.test_variance)

    @property
    def _distribution(self) -> NormalDist | _StudentsT:
        """The distribution of the mean over its error. With one seed only the test set varies, so it is normal."""
        if len(self.by_seed) < 2:
            return NormalDist()
        return _StudentsT(len(self.by_seed) - 1)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of the mean."""
        margin = self._distribution.inv_cdf(1 - ALPHA / 2) * self.error
        return self.mean - margin, self.mean + margin

    @property
    def p(self) -> float:
        """The two-sided p-value of there being no effect."""
        if self.error == 0:
            return 1.0 if self.mean == 0 else 0.0
        return 2 * self._distribution.cdf(-abs(self.mean) / self.error)


def effect_of(differences: Floats) -> Effect:
    """The effect of paired differences, [seeds, 1 + resamples], whose column 0 is on the real test set."""
    on_test_set = differences[:, 0]
    mean_by_resample = differences[:, 1:].mean(0)
    return Effect(tuple(on_test_set.tolist()), float(mean_by_resample.var(ddof=1)))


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


@dataclass(frozen=True)
class Needs:
    """About what it would take to detect an effect of this size four times in five."""

    size: float
    seeds: int | None  # None if it is over MAX_SEEDS.
    test_factor: int  # How many times as many test sentences.


def needs(effect: Effect, comparisons: int) -> Needs:
    """The seeds and the test set that would detect the effect seen, or one point if that is larger.

    The test set grows until its noise is at most half the variance that the power allows. Seeds then do the rest.
    """
    size = max(abs(effect.mean), WORTH_DETECTING)
    level = 1 - ALPHA / comparisons / 2  # Two-sided, and corrected for the number of comparisons.

    def errors_needed(distribution: NormalDist | _StudentsT) -> float:
        """How many standard errors an effect must measure to be detected with the wanted power."""
        return distribution.inv_cdf(level) + distribution.inv_cdf(POWER)

    allowed_variance = (size / errors_needed(NormalDist())) ** 2
    test_factor = max(1, math.ceil(2 * effect.test_variance / allowed_variance))

    fewest_seeds = len(effect.by_seed)
    if test_factor == 1:  # With the same test set, only more seeds can change the result.
        fewest_seeds += 1
    for seeds in range(fewest_seeds, MAX_SEEDS + 1):
        error = math.sqrt(effect.seed_variance / seeds + effect.test_variance / test_factor)
        if errors_needed(_StudentsT(seeds - 1)) * error <= size:
            return Needs(size, seeds, test_factor)
    return Needs(size, None, test_factor)
