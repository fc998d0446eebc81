"""The bootstrap over a test set, from the stored statistics of its sentences.

A resample is a count of how often each sentence is drawn, so the summed statistics of many resamples are one matrix
product.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tagbench.evaluation.metrics.metric import percentage
from tagbench.evaluation.metrics.names import worst
from tagbench.evaluation.metrics.registry import REGISTRY

Key = TypeVar("Key")
Floats = NDArray[np.float64]
BLOCK = 2**18  # Draws at a time, so that counting them stays in the cache.
RESAMPLES = 1000  # Of a study's test sets.
# A resample draws so many fewer units than there are, and is scaled up. With few units, such as ten documents, that
# widens an interval about as Student's t would. With many it makes no difference.
UNITS_NOT_DRAWN = 3


def score_of(metric: str, sums: Floats) -> Floats:
    """The score of each row of summed statistics. Those of an unregistered metric are a total and a count."""
    formula = REGISTRY[metric].formula if metric in REGISTRY else percentage
    return formula(sums)


def _draw_counts(units: int, drawn: int, resamples: int, random: np.random.Generator) -> Iterator[NDArray[np.float32]]:
    """How often each resample draws each unit, as blocks of [resamples, units]."""
    block_rows = max(1, BLOCK // units)
    for start in range(0, resamples, block_rows):
        rows = min(block_rows, resamples - start)
        draws = random.integers(units, size=(rows, drawn), dtype=np.int32)
        yield np.array([np.bincount(row, minlength=units) for row in draws], np.float32)


def _distinct_columns(matrix: NDArray[np.float32]) -> tuple[NDArray[np.float32], list[int]]:
    """The matrix without repeated columns, and the number that each of its columns has there."""
    numbers_by_content: dict[bytes, int] = {}
    numbers = [numbers_by_content.setdefault(column.tobytes(), len(numbers_by_content)) for column in matrix.T]
    _, first_occurrences = np.unique(numbers, return_index=True)
    return matrix[:, first_occurrences], numbers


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
    # Equal columns are multiplied once. Rounding would otherwise make identical outputs differ.
    distinct_columns, column_numbers = _distinct_columns(by_unit.astype(np.float32))
    drawn = max(1, unit_count - UNITS_NOT_DRAWN)
    blocks = [counts @ distinct_columns for counts in _draw_counts(unit_count, drawn, resamples, random)]
    resampled = np.vstack(blocks, dtype=np.float64)[:, column_numbers] * (unit_count / drawn)
    sums = np.vstack([by_unit.sum(0), resampled])

    table_ends = np.cumsum([table.shape[1] for table in tables.values()]).tolist()
    return dict(zip(tables, np.hsplit(sums, table_ends[:-1]), strict=True))


def resample_domains(tables: Mapping[Key, Floats], units: Mapping[str, Sequence[int]]) -> dict[str, dict[Key, Floats]]:
    """`resample` for each domain of a test set that holds them one after another, given the `units` of each."""
    sums = {}
    start = 0
    for number, (domain, labels) in enumerate(units.items()):
        of_domain = {key: rows[start : start + len(labels)] for key, rows in tables.items()}
        sums[domain] = resample(of_domain, np.array(labels), RESAMPLES, seed=number)
        start += len(labels)
    return sums


def pooled_sums(by_domain: Mapping[str, Mapping[Key, Floats]]) -> dict[Key, Floats]:
    """The resampled sums of the pooled set, which are those of its domains added up."""
    domains = list(by_domain.values())
    return {key: np.sum([sums[key] for sums in domains], axis=0) for key in domains[0]}


def resampled_score(metric: str, sums: Floats | None) -> Floats:
    """A run's score on the test set and on each resample. A diverged run has no sums, and scores as empty output."""
    if sums is None:
        return np.full(1 + RESAMPLES, worst(metric))
    return score_of(metric, sums)
