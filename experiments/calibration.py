"""How often the report's verdicts are wrong, and how often they find a real effect, by seeded simulation.

Run as `python experiments/calibration.py`. A simulated run's score on a sentence is the run's luck, plus noise
of the run and of the variant on that sentence. The sentence's own difficulty cancels in a paired difference.
"""

import numpy as np

from tagbench.evaluation.statistics.resampling import Floats
from tagbench.evaluation.statistics.significance import Verdict, effect_of, holm, verdict

SEEDS = (2, 3, 5, 10)
DOMAINS, SENTENCES, RESAMPLES = 3, 100, 200
RUN_NOISE = 0.5  # Points between reruns of one model.
TEST_NOISE = 0.15  # Of a score, from the run and again from the variant; as 1,000 sentences give.
STALL_RATE, STALL = 0.1, 9  # With stalls, this share of the runs ends so many points lower.


def _sentence_weights(random: np.random.Generator) -> Floats:
    """Each sentence's weight in the mean of the real test set and of each resample: [sentences, 1 + resamples]."""
    draws = random.multinomial(SENTENCES, np.full(SENTENCES, 1 / SENTENCES), RESAMPLES)
    weights: Floats = np.vstack([np.ones(SENTENCES), draws]).T / SENTENCES
    return weights


def _simulate_study(
    random: np.random.Generator, weights: Floats, seeds: int, effect: float, stalls: bool
) -> list[Verdict]:
    """The verdict in each domain of one study, whose second variant is truly better by `effect` points."""
    luck = random.normal(0, RUN_NOISE, (2, seeds))  # [variants, seeds]
    has_stalled = random.random((2, seeds)) < STALL_RATE
    if stalls:
        luck -= STALL * has_stalled

    sentence_noise = TEST_NOISE * SENTENCES**0.5
    run_noise = random.normal(0, sentence_noise, (DOMAINS, 2, seeds, SENTENCES))
    variant_noise = random.normal(0, sentence_noise, (DOMAINS, 2, 1, SENTENCES))
    sentence_scores = luck[..., None] + (run_noise + variant_noise)
    scores = sentence_scores @ weights  # [domains, variants, seeds, 1 + resamples]

    effects = [effect_of(system + effect - baseline) for baseline, system in scores]
    adjusted = holm([each.p for each in effects])
    return [verdict(each, p, "bleu") for each, p in zip(effects, adjusted, strict=True)]


def verdict_rate(seeds: int, effect: float, stalls: bool, studies: int) -> tuple[float, float]:
    """The share of studies with `helps` or `hurts` in any domain, and the share of domains with `helps`."""
    random = np.random.default_rng(seeds)
    weights = _sentence_weights(random)
    verdicts = [_simulate_study(random, weights, seeds, effect, stalls) for _ in range(studies)]  # [studies, domains]
    finds_an_effect = np.isin(verdicts, ["helps", "hurts"]).any(1)
    helps = np.isin(verdicts, "helps")
    return float(finds_an_effect.mean()), float(helps.mean())


if __name__ == "__main__":
    print("| Seeds | False verdicts | With stalls | Power at 1 point | At 2 points | At 1 point, with stalls |")
    print("| --- " * 6 + "|")
    for count in SEEDS:
        false = [verdict_rate(count, 0, stalls, 5000)[0] for stalls in (False, True)]
        power = [verdict_rate(count, size, stalls, 2000)[1] for size, stalls in ((1, False), (2, False), (1, True))]
        print(f"| {count} | " + " | ".join(f"{rate:.1%}" for rate in (*false, *power)) + " |")
