"""The noise of a finished study's real runs, and whether the statistics keep their level on them.

Run as `python experiments/noise.py DIR...`. For the level, a variant is compared with itself under other seeds, so
every effect that is found is false. That takes four seeds or more, as noise.yaml has.
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import safetensors.numpy

import tagbench
from tagbench.evaluation.statistics.noise import ALPHA, spread_of
from tagbench.evaluation.statistics.resampling import Floats, pooled_sums, resample_domains, score_of
from tagbench.evaluation.statistics.significance import effect_of, variances_of_test_set
from tagbench.store.results import Results
from tagbench.study.schema import POOLED

SPLITS = 300  # Random divisions of each variant's seeds.

Scores = dict[str, dict[str, Floats]]  # BLEU by cell and variant: [seeds, 1 + resamples]


def scores_by_set(results: Results, pair: str) -> dict[str, Scores]:
    """The resampled scores of all runs that have translated the test set, by domain and for the pooled set."""
    runs = [run for run in results.runs if run.pair == pair]
    tables = {}
    for run in runs:
        if run.test:
            tables[run.name] = safetensors.numpy.load(results.blobs.read(run.test.scored.statistics))["bleu"]
    by_domain = resample_domains(tables, results.data.pairs[pair].test_units())

    by_set = {}
    for name, sums in (by_domain | {POOLED: pooled_sums(by_domain)}).items():
        rows: dict[str, dict[str, list[Floats]]] = {}
        for run in runs:
            if run.name in sums:
                rows.setdefault(run.cell.name, {}).setdefault(run.variant, []).append(score_of("bleu", sums[run.name]))
        by_set[name] = {cell: {variant: np.array(each) for variant, each in rows[cell].items()} for cell in rows}
    return by_set


def describe_noise(scores: Scores, sentences: int) -> Iterator[str]:
    """Each variant's standard deviation, and the parts of each difference's. Those of a sentence are scaled to one."""
    for cell, by_variant in scores.items():
        for variant, runs in by_variant.items():
            bleu = runs[:, 0]
            yield f"{cell} {variant}: BLEU {bleu.mean():.2f}, deviation {bleu.std(ddof=1):.2f}, {len(bleu)} seeds"
        for one, other in combinations(by_variant, 2):
            differences = by_variant[other] - by_variant[one]
            shared, of_run = variances_of_test_set(differences)
            yield (
                f"{cell} {other} - {one}: deviation {differences[:, 0].std(ddof=1):.2f}; for one sentence, "
                f"{(of_run * sentences) ** 0.5:.1f} of the run and {(shared * sentences) ** 0.5:.1f} shared"
            )


def false_rate(sets: Sequence[Scores], seeds: int, is_pooled: bool) -> float:
    """The share of intervals that exclude 0, when so many of a variant's seeds are set against as many others.

    With `is_pooled`, the seeds of every other variant and cell are divided likewise, and serve as like runs.
    """
    random = np.random.default_rng(0)
    is_false = []
    for scores in sets:
        groups = [runs for by_variant in scores.values() for runs in by_variant.values() if len(runs) >= 2 * seeds]
        for _ in range(SPLITS):
            halves = [random.permutation(runs)[: 2 * seeds].reshape(2, seeds, -1) for runs in groups]
            pooled = spread_of([each[:, :, 0] for each in halves]) if is_pooled else None
            is_false += [effect_of(one - other, pooled).p < ALPHA for one, other in halves]
    return float(np.mean(is_false))


def main(directories: Sequence[str]) -> None:
    for directory in directories:
        results = tagbench.load_results(directory)
        for pair, data in results.data.pairs.items():
            print(f"{results.study.name} {pair}")
            by_set = scores_by_set(results, pair)
            for line in describe_noise(by_set[POOLED], data.size("test")):
                print(f"  {line}")
            most_seeds = max(len(runs) for by_variant in by_set[POOLED].values() for runs in by_variant.values())
            for seeds in range(2, most_seeds // 2 + 1):
                alone, pooled = (false_rate(list(by_set.values()), seeds, is_pooled) for is_pooled in (False, True))
                print(f"  {seeds} seeds against {seeds}: {alone:.1%} false by their own spread, {pooled:.1%} pooled")


if __name__ == "__main__":
    main(sys.argv[1:])
