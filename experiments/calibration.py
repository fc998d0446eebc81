"""How often the report's verdicts are wrong, and how often they find a real effect, by seeded simulation.

Run as `python experiments/calibration.py`. A simulated run's score on a sentence is the sentence's own
difficulty, plus the run's luck, plus noise of the run and of the variant on that sentence.
"""

import numpy as np

from tagbench.evaluation.statistics.significance import effect_of, holm, verdict

SEEDS = (2, 3, 5, 10)
DOMAINS, SENTENCES, RESAMPLES = 3, 100, 200
RUN_NOISE = 0.5  # Points between reruns of one model.
TEST_NOISE = 0.15  # Of a score, from the run and again from the variant; as 1,000 sentences give.
STALL_RATE, STALL = 0.1, 9


def verdict_rate(seeds: int, effect: float, stalls: bool, studies: int) -> tuple[float, float]:
    """The share of studies with `helps` or `hurts` in any domain, and of domains with `helps`."""
    random = np.random.default_rng(seeds)
    draws = random.multinomial(SENTENCES, np.full(SENTENCES, 1 / SENTENCES), RESAMPLES)
    weights = np.vstack([np.ones(SENTENCES), draws]).T / SENTENCES
    spread, verdicts = TEST_NOISE * SENTENCES**0.5, []
    for _ in range(studies):
        luck = random.normal(0, RUN_NOISE, (2, seeds)) - stalls * STALL * (random.random((2, seeds)) < STALL_RATE)
        noise = random.normal(0, spread, (DOMAINS, 2, seeds, SENTENCES)) + random.normal(
            0, spread, (DOMAINS, 2, 1, SENTENCES)
        )
        scores = (luck[..., None] + noise) @ weights
        effects = [effect_of(domain[1] + effect - domain[0]) for domain in scores]
        verdicts.append([verdict(e, p, "bleu") for e, p in zip(effects, holm([e.p for e in effects]), strict=True)])
    return float(np.isin(verdicts, ["helps", "hurts"]).any(1).mean()), float(np.isin(verdicts, "helps").mean())


if __name__ == "__main__":
    print("| Seeds | False verdicts | With stalls | Power at 1 point | At 2 points | At 1 point, with stalls |")
    print("| --- " * 6 + "|")
    for count in SEEDS:
        false = [verdict_rate(count, 0, stalls, 5000)[0] for stalls in (False, True)]
        power = [verdict_rate(count, size, stalls, 2000)[1] for size, stalls in ((1, False), (2, False), (1, True))]
        print(f"| {count} | " + " | ".join(f"{rate:.1%}" for rate in (*false, *power)) + " |")
