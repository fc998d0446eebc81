"""The bootstrap over a test set, from the stored statistics of its sentences.

A resample is a count of how often each sentence is drawn, so the summed statistics of many resamples are one matrix
product.
"""

from collections.abc import Iterator, Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tagbench.evaluation.metrics.metric import percentage
from tagbench.evaluation.metrics.registry import REGISTRY

Key = TypeVar("Key")
Floats = NDArray[np.float64]
BLOCK = 2**18  # Draws at a time, so that counting them stays in the cache.


def score_of(metric: str, sums: Floats) -> Floats:
    """The score of each row of summed statistics. Those of an unregistered metric are a total and a count."""
    formula = REGISTRY[metric].formula if metric in REGISTRY else percentage
    return formula(sums)


def _draw_counts(units: int, resamples: int, random: np.random.Generator) -> Iterator[NDArray[np.float32]]:
    """How often each resample draws each unit, as blocks of [resamples, units]."""
    block_rows = max(1, BLOCK // units)
    for start in range(0, resamples, block_rows):
        rows = min(block_rows, resamples - start)
        draws = random.integers(units, size=(rows, units), dtype=np.int32)
        yield np.array([np.bincount(row, minlength=units) for row in draws], np.float32)


def resample(
    tables: Mapping[Key, Floats], units: NDArray[np.int64], resamples: int, seed: int = 0
) -> dict[Key, Floats]:
    """From tables of [sentences, columns] to their sums, [1 + resamples, columns], all under the same resamples.

    Row 0 has the sums of the real test set. `units` labels the sentences, and those with the same label, such as
    those of one document, are drawn together.
    """
    _, unit_of_sentence = np.unique(units, return_inverse=True)
    unit_count = unit_of_sentence.max() + 1
    side_by_side = np.hstack(list(tables.values()))  # [sentences, the columns of all tables]
    by_unit = np.zeros((unit_count, side_by_side.shape[1]))
    np.add.at(by_unit, unit_of_sentence, side_by_side)

    random = np.random.default_rng(seed)
    by_unit_fp32 = by_unit.astype(np.float32)
    blocks = [counts @ by_unit_fp32 for counts in _draw_counts(len(by_unit), resamples, random)]
    sums = np.vstack([by_unit.sum(0), *blocks])

    table_ends = np.cumsum([table.shape[1] for table in tables.values()]).tolist()
    return dict(zip(tables, np.hsplit(sums, table_ends[:-1]), strict=True))
