"""How often the report's verdicts are wrong, and how often they find a real effect, by seeded simulation.

Run as `python experiments/calibration.py`. A simulated run's score on a sentence is the run's luck, plus noise
of the run and of the variant on that sentence. The sentence's own difficulty cancels in a paired difference.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tagbench.evaluation.statistics.noise import spread_of
from tagbench.evaluation.statistics.resampling import Floats
from tagbench.evaluation.statistics.sample_size import FIRST_SEEDS, seeds_to_add
from tagbench.evaluation.statistics.significance import Effect, effect_of, holm, verdict

SEEDS = (2, 3, 5, 10)
STUDIES = 2000  # For each figure of the table.
DOMAINS, SENTENCES, RESAMPLES = 3, 100, 200
RUN_NOISE = 0.5  # Points between reruns of one model.
TEST_NOISE = 0.15  # Of a score, from the run and again from the variant; as 1,000 sentences give.
STALL_RATE, STALL = 0.1, 9  # With stalls, this share of the runs ends so many points lower.
MARGIN, MAX_SEEDS = 0.5, 10  # The defaults of `final_seeds: auto`.

Luck = Callable[[np.random.Generator, tuple[int, ...]], Floats]  # What each run gains or loses on every sentence.


def normal_luck(random: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    return random.normal(0, RUN_NOISE, shape)


def skewed_luck(random: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """As wide as `normal_luck`, but with a ceiling and a long tail of poor runs."""
    return -random.exponential(RUN_NOISE, shape)


def luck_with_stalls(random: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    return normal_luck(random, shape) - STALL * (random.random(shape) < STALL_RATE)


LUCKS = {"normal": normal_luck, "skewed": skewed_luck, "stalls": luck_with_stalls}


class Design(NamedTuple):
    """A study of two variants, of which the second is truly better by `effect` points."""

    seeds: int
    cells: int = 1  # The matched cell, and the like cells whose noise is pooled with it.
    effect: float = 0
    luck: Luck = normal_luck


def _sentence_weights(random: np.random.Generator) -> Floats:
    """Each sentence's weight in the mean of the real test set and of each resample: [sentences, 1 + resamples]."""
    draws = random.multinomial(SENTENCES, np.full(SENTENCES, 1 / SENTENCES), RESAMPLES)
    weights: Floats = np.vstack([np.ones(SENTENCES), draws]).T / SENTENCES
    return weights


def _sentence_scores(random: np.random.Generator, design: Design) -> Floats:
    """Each run's score on each sentence: [domains, cells, variants, seeds, sentences]."""
    luck = design.luck(random, (design.cells, 2, design.seeds))
    luck[:, 1] += design.effect
    sentence_noise = TEST_NOISE * SENTENCES**0.5
    run_noise = random.normal(0, sentence_noise, (DOMAINS, design.cells, 2, design.seeds, SENTENCES))
    variant_noise = random.normal(0, sentence_noise, (DOMAINS, design.cells, 2, 1, SENTENCES))
    scores: Floats = luck[..., None] + run_noise + variant_noise
    return scores


def _studies(design: Design, count: int) -> Iterator[tuple[Floats, Floats]]:
    """For each study, the matched cell's differences and every cell's scores on the real test sets.

    They are [domains, seeds, 1 + resamples] and [domains, cells, variants, seeds].
    """
    random = np.random.default_rng(design.seeds)
    weights = _sentence_weights(random)
    for _ in range(count):
        scores = _sentence_scores(random, design)
        differences = scores[:, 0, 1] - scores[:, 0, 0]
        yield differences @ weights, scores.mean(-1)


def verdict_rate(design: Design, studies: int) -> tuple[float, float]:
    """The share of studies with `helps` or `hurts` in any domain, and the share of domains with `helps`."""
    verdicts = []  # [studies, domains]
    for differences, scores in _studies(design, studies):
        effects = [effect_of(own, spread_of(list(cells))) for own, cells in zip(differences, scores, strict=True)]
        adjusted = holm([each.p for each in effects])
        verdicts.append([verdict(each, p, "bleu") for each, p in zip(effects, adjusted, strict=True)])
    finds_an_effect = np.isin(verdicts, ["helps", "hurts"]).any(1)
    helps = np.isin(verdicts, "helps")
    return float(finds_an_effect.mean()), float(helps.mean())


def pooled_false_rate(design: Design, studies: int, is_auto: bool = False) -> float:
    """The share of studies whose interval on the pooled set misses the true effect. `auto` stops as a study does."""
    misses = 0
    for differences, scores in _studies(design, studies):
        pooled_differences, pooled_scores = differences.mean(0), scores.mean(0)
        seeds = FIRST_SEEDS if is_auto else design.seeds
        like_cells = list(pooled_scores[1:, :, :seeds])
        while True:
            tables = [pooled_scores[0, :, :seeds], *like_cells]
            effect = effect_of(pooled_differences[:seeds], spread_of(tables), is_sequential=is_auto)
            added = seeds_to_add(effect.noise, MARGIN, design.seeds)
            if not added:
                break
            seeds += added
        misses += _misses(effect, design.effect)
    return misses / studies


def _misses(effect: Effect, truth: float) -> bool:
    low, high = effect.interval
    return not low <= truth <= high


def _print_row(*cells: object) -> None:
    texts = [f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"| {' | '.join(texts)} |", flush=True)


def main() -> None:
    _print_row("Seeds", "Cells", "False verdicts", "Skewed", "With stalls", "Pooled set", "Power at 1 point", "At 2")
    _print_row(*["---"] * 8)
    for cells in (1, 4):
        for seeds in SEEDS:
            designs = [Design(seeds, cells, luck=luck) for luck in LUCKS.values()]
            false = [verdict_rate(design, STUDIES)[0] for design in designs]
            pooled = max(pooled_false_rate(design, STUDIES) for design in designs)
            power = [verdict_rate(Design(seeds, cells, effect), STUDIES)[1] for effect in (1, 2)]
            _print_row(seeds, cells, *false, pooled, *power)
    for cells in (1, 4):
        rates = [
            pooled_false_rate(Design(MAX_SEEDS, cells, luck=luck), STUDIES, is_auto=True) for luck in LUCKS.values()
        ]
        _print_row("auto", cells, "", "", "", max(rates), "", "")


if __name__ == "__main__":
    main()
