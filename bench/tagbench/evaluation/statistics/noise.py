"""How far a measured difference may lie from the true one, given that the seeds and the test set were drawn by chance.

The error has two independent parts. The seeds' part is estimated from a few runs, so it follows Student's t. The test
set's part is known from many sentences, so it is normal. Their sum follows the convolution of the two, as in the
Behrens-Fisher problem. SciPy is imported where it is used, since loading it takes longer than scoring a small file.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from tagbench.evaluation.statistics.resampling import Floats

ALPHA = 0.05  # The level of significance.
UNLIKE = 0.05  # The level of the F-test by which a comparison's own seeds are found noisier than the like runs.
STOPPING_FACTOR = 1.15  # See `Spread.after_stopping`.
NODES = 200  # Of the numerical integral over the seeds' true variance.


@dataclass(frozen=True)
class Spread:
    """An estimate of how a difference between two variants varies from seed to seed."""

    variance: float
    freedom: int  # The estimate's degrees of freedom. One seed has none.
    freedom_per_seed: int = 1  # How many each further seed would add.

    def after_stopping(self) -> Self:
        """The spread to reckon with if seeds were added until the interval was narrow enough.

        That tends to stop where the estimate is too low by chance, and a 95% interval would then miss about one time in
        ten. A higher variance and one degree of freedom less make up for it: see experiments/calibration.py.
        """
        if not self.freedom:
            return self
        return replace(self, variance=STOPPING_FACTOR * self.variance, freedom=max(1, self.freedom - 1))


def spread_of(tables: Sequence[Floats]) -> Spread:
    """The spread in tables of scores, [variants, seeds], each from one cell. Further seeds would join the first.

    It is twice the residual mean square of a two-way analysis of variance. For one table of two variants, that is
    the variance of their differences.
    """
    squares = 0.0
    freedom = 0
    for scores in tables:
        variants, seeds = scores.shape
        residuals = scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()
        squares += float((residuals**2).sum())
        freedom += (variants - 1) * (seeds - 1)
    variance = 2 * squares / freedom if freedom else 0.0
    return Spread(variance, freedom, freedom_per_seed=len(tables[0]) - 1)


def may_pool(own: Spread, pooled: Spread) -> bool:
    """Whether `pooled`, which was estimated from a comparison's own runs and from others, can stand for `own`.

    It cannot if the own runs are clearly noisier than the others, since the interval would then be too narrow.
    """
    other_freedom = pooled.freedom - own.freedom
    if not own.freedom or other_freedom <= 0:
        return False
    from scipy.special import fdtri

    other_variance = (pooled.variance * pooled.freedom - own.variance * own.freedom) / other_freedom
    return bool(own.variance <= fdtri(own.freedom, other_freedom, 1 - UNLIKE) * other_variance)


@dataclass(frozen=True)
class Noise:
    """The distribution of the error of a mean difference over some seeds."""

    seeds: int
    spread: Spread
    test_variance: float  # The part that the seeds share, and that only more test sentences reduce.
    run_test_variance: float = 0  # The part of the spread's variance that comes of some sentences suiting a run.

    @property
    def seed_variance(self) -> float:
        """The seeds' part of the variance of the mean. With one seed it is unknown, and left out."""
        return self.spread.variance / self.seeds if self.spread.freedom else 0.0

    @cached_property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return self.critical_value(ALPHA)

    def p(self, difference: float) -> float:
        """The chance of an error that is at least as large as this difference, in either direction."""
        if not self.seed_variance:
            if not self.test_variance:
                return float(difference == 0)
            return 2 * NormalDist(sigma=math.sqrt(self.test_variance)).cdf(-abs(difference))
        from scipy.special import ndtr

        factors, weights = _variance_factors(self.spread.freedom)
        deviations = np.sqrt(factors * self.seed_variance + self.test_variance)
        return min(1.0, 2 * float(weights @ ndtr(-abs(difference) / deviations)))

    def critical_value(self, p: float) -> float:
        """The size of the difference that has this p-value."""
        if_normal = NormalDist().inv_cdf(1 - p / 2) * math.sqrt(self.seed_variance + self.test_variance)
        if not self.seed_variance:
            return if_normal
        from scipy.optimize import brentq

        # No t has heavier tails than Cauchy's, whose critical value is under 1 / p.
        return float(brentq(lambda size: self.p(size) - p, 0, 2 * if_normal / p))

    def with_more(self, seeds: int, test_factor: float = 1) -> Self:
        """The noise to expect with so many seeds in all, and so many times the test sentences."""
        freedom = self.spread.freedom + (seeds - self.seeds) * self.spread.freedom_per_seed
        saved_variance = min(self.run_test_variance, self.spread.variance) * (1 - 1 / test_factor)
        spread = replace(self.spread, variance=self.spread.variance - saved_variance, freedom=freedom)
        return type(self)(seeds, spread, self.test_variance / test_factor, self.run_test_variance / test_factor)

    def of_test_set(self, seeds: int) -> Self:
        """The noise that the test set alone would leave with so many seeds."""
        return type(self)(seeds, Spread(0, 0), self.test_variance + self.run_test_variance / seeds)


@cache
def _variance_factors(freedom: int) -> tuple[Floats, Floats]:
    """Student's t as a mixture of normal distributions: the variance of each, and its weight.

    A variance is `freedom` over a chi-squared variable. The nodes are evenly spaced in its logarithm.
    """
    reach = 10 / math.sqrt(freedom)
    logarithms = np.linspace(-reach - 50 / freedom, min(reach, 5), NODES)
    densities = np.exp(freedom / 2 * (logarithms - np.exp(logarithms) + 1))
    return np.exp(-logarithms), densities / densities.sum()
