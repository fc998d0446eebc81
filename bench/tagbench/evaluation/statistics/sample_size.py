"""How many seeds and test sentences it takes to detect an effect, or to narrow an interval."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tagbench.evaluation.statistics.noise import ALPHA, Noise, Spread
from tagbench.evaluation.statistics.significance import Effect

POWER = 0.8  # The chance of detecting an effect that `needs` aims at.
WORTH_DETECTING = 1.0  # The smallest effect, in points, that `needs` plans for.
MAX_SEEDS = 100  # The most that are suggested.
USUAL_SEEDS = 10  # A larger test set is suggested if it would still matter much with so many.
FIRST_SEEDS = 3  # `final_seeds: auto` judges no interval from fewer.

# The standard deviations of a difference in BLEU that docs/report.md gives for real text. Those for one sentence
# shrink with the square root of the test set's size.
TYPICAL_RUN_NOISE = 0.15  # From seed to seed, on an endless test set.
TYPICAL_RUN_NOISE_OF_A_SENTENCE = 12
TYPICAL_SHARED_NOISE_OF_A_SENTENCE = 2


@dataclass(frozen=True)
class Needs:
    """About what it would take to detect an effect of some size, or to reach a margin of that size."""

    size: float
    seeds: int | None  # None if it is over MAX_SEEDS.
    test_factor: float  # How many times as many test sentences.


def typical_noise(seeds: int, sentences: int, variants: int, is_sequential: bool) -> Noise:
    """The noise to expect of a pooled effect in BLEU, before anything has been measured."""
    run_test_variance = TYPICAL_RUN_NOISE_OF_A_SENTENCE**2 / sentences
    variance = TYPICAL_RUN_NOISE**2 + run_test_variance
    spread = Spread(variance, freedom=(variants - 1) * (seeds - 1), freedom_per_seed=variants - 1)
    if is_sequential:
        spread = spread.after_stopping()
    return Noise(seeds, spread, TYPICAL_SHARED_NOISE_OF_A_SENTENCE**2 / sentences, run_test_variance)


def needs(effect: Effect, comparisons: int) -> Needs:
    """What would detect the effect seen, or one point if that is larger, four times in five."""
    size = max(abs(effect.mean), WORTH_DETECTING)

    def detectable_effect(noise: Noise) -> float:
        return noise.critical_value(ALPHA / comparisons) + noise.critical_value(2 * (1 - POWER))

    return _needs(effect.noise, size, detectable_effect)


def needs_for_margin(noise: Noise, margin: float) -> Needs:
    """What would bring the 95% interval within this margin."""
    return _needs(noise, margin, lambda projected: projected.margin)


def _needs(noise: Noise, size: float, resolution: Callable[[Noise], float]) -> Needs:
    """What it takes for the `resolution` to be at most `size`.

    The test set grows until its noise is at most half of the variance that this allows. Seeds then do the rest.
    """
    of_test_set_alone = resolution(noise.of_test_set(max(noise.seeds, USUAL_SEEDS)))
    test_factor = max(1, 2 * (of_test_set_alone / size) ** 2)
    fewest_seeds = noise.seeds if test_factor > 1 else noise.seeds + 1  # Something has to change.
    for seeds in range(fewest_seeds, MAX_SEEDS + 1):
        if resolution(noise.with_more(seeds, test_factor)) <= size:
            return Needs(size, seeds, test_factor)
    return Needs(size, None, test_factor)


def is_limited_by_test_set(noise: Noise, margin: float, max_seeds: int) -> bool:
    """Whether the test set's noise alone would keep the 95% interval wider than this margin, even with `max_seeds`."""
    return noise.of_test_set(max_seeds).margin >= margin


def seeds_for_margin(noise: Noise, margin: float, max_seeds: int) -> int:
    """The seeds at which `final_seeds: auto` would stop if the noise stayed as it is now."""
    if is_limited_by_test_set(noise, margin, max_seeds):
        return noise.seeds
    seeds = noise.seeds
    while seeds < max_seeds and noise.with_more(seeds).margin > margin:
        seeds += 1
    return seeds


def seeds_to_add(noise: Noise, margin: float, max_seeds: int) -> int:
    """How many seeds `final_seeds: auto` adds in its next round. It looks at the width alone, never at the effect.

    That is half of those that seem to be missing, because an estimate from few seeds is often too high.
    """
    missing = seeds_for_margin(noise, margin, max_seeds) - noise.seeds
    return min(math.ceil(missing / 2), noise.seeds)
