"""The bootstrap, over stored sentence statistics: a resample is one row of a matrix product."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Key = TypeVar("Key")
Floats = NDArray[np.float64]
BLOCK = 2**18  # Draws at a time, so that counting them stays in the cache.


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    ratio: Floats = np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)
    return ratio


def _bleu(sums: Floats) -> Floats:
    """Papineni et al. 2002, with sacreBLEU's default smoothing: the nth order without a match counts 2^-n."""
    length, reference, matches, totals = sums[..., 0], sums[..., 1], sums[..., 2:6], sums[..., 6:]
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, -1))
    brevity = np.exp(np.minimum(0, 1 - _ratio(reference, length)))
    score: Floats = 100 * brevity * _ratio(smoothed, totals).prod(-1) ** 0.25 * matches.any(-1)
    return score


def _chrf(sums: Floats) -> Floats:
    """Popović 2015, with beta 2, averaged over the orders that both sides have."""
    length, reference, matches = (sums[..., start::3] for start in range(3))
    orders = ((length > 0) & (reference > 0)).sum(-1).astype(float)
    precision, recall = (_ratio(_ratio(matches, side).sum(-1), orders) for side in (length, reference))
    return 100 * _ratio(5 * precision * recall, 4 * precision + recall)


def _percentage(sums: Floats) -> Floats:
    return 100 * _ratio(sums[..., 0], sums[..., 1])


def _ter(sums: Floats) -> Floats:
    """Any edit to an empty reference counts as 100."""
    return np.where(sums[..., 1] > 0, _percentage(sums), 100.0 * (sums[..., 0] > 0))


_FORMULAS: dict[str, Callable[[Floats], Floats]] = {"bleu": _bleu, "chrf": _chrf, "ter": _ter}


def score_of(metric: str, sums: Floats) -> Floats:
    """The score of each row of summed statistics. Any other metric is a total over a count."""
    return _FORMULAS.get(metric, _percentage)(sums)


def _counts(units: int, resamples: int, random: np.random.Generator) -> Iterator[NDArray[np.float32]]:
    """How often each resample draws each unit, as blocks of [resamples, units]."""
    rows = max(1, BLOCK // units)
    for start in range(0, resamples, rows):
        draws = random.integers(units, size=(min(rows, resamples - start), units), dtype=np.int32)
        yield np.array([np.bincount(row, minlength=units) for row in draws], np.float32)


def resample(
    tables: Mapping[Key, Floats], units: NDArray[np.int64], resamples: int, seed: int = 0
) -> dict[Key, Floats]:
    """Each table's sums under the same resamples, with the true sums as row 0.

    `units` labels the sentences; those with one label are drawn together.
    """
    labels = np.unique(units, return_inverse=True)[1]
    stacked = np.hstack(list(tables.values()))
    by_unit = np.zeros((labels.max() + 1, stacked.shape[1]))
    np.add.at(by_unit, labels, stacked)
    compact = by_unit.astype(np.float32)
    blocks = [counts @ compact for counts in _counts(len(by_unit), resamples, np.random.default_rng(seed))]
    sums = np.vstack([by_unit.sum(0), *blocks])
    widths: Sequence[int] = np.cumsum([table.shape[1] for table in tables.values()]).tolist()
    return dict(zip(tables, np.hsplit(sums, widths[:-1]), strict=True))
