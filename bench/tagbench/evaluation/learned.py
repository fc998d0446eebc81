"""Sentence scores that a learned metric, such as COMET, has written to files."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tagbench.common.errors import UsageError
from tagbench.evaluation.scorer import Statistics
from tagbench.evaluation.segments import Alignment, read_segments
from tagbench.evaluation.statistics.resampling import Floats

LEARNED = "learned"  # The name of these scores among the metrics.
LARGEST_FRACTION = 1.5  # COMET and BLEURT aim at 0 to 1, and overshoot.
# The share of larger scores decides the scale. Between these two it is unclear, so one score cannot tip it over.
MOST_LARGE_IN_FRACTIONS = 0.25
LEAST_LARGE_IN_POINTS = 0.5
TYPICAL_POINTS = 15  # A file with a higher median cannot be on the same scale as a file of fractions.

_COMET_LINE = re.compile(r"\tSegment \d+\tscore: (\S+)")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class LearnedScores:
    """The sentence scores of several outputs, as the statistics of a metric whose score is their mean."""

    statistics: list[Statistics]  # For each file. A row has the sentence's score as a fraction of 100 points, and 1.
    signature: str


def _read(path: Path, alignment: Alignment) -> Floats:
    """A file's scores. It has a number on each line, or is what `comet-score` prints."""
    lines = read_segments(path)
    from_comet = [match[1] for match in map(_COMET_LINE.search, lines) if match]
    if from_comet and len(from_comet) != alignment.size:
        raise UsageError(f"{path} scores {len(from_comet):,} segments but {alignment.path} has {alignment.size:,}")
    entries = from_comet if from_comet else alignment.fit(path, lines)
    values = []
    for number, line in enumerate(entries, 1):
        text = line.strip()
        if not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
            raise UsageError(f"{path}, line {number:,}: {text!r:.40} is not a number such as 0.85")
        values.append(float(text))
    return np.array(values)


def _large_share(values: Floats) -> float:
    """The share of the scores that are too large for fractions. Zeros do not count, since every scale has them."""
    sizes = np.abs(values[values != 0])
    if not sizes.size:
        return 0.0
    return float(np.mean(sizes > LARGEST_FRACTION))


def _are_fractions(values: Floats) -> bool:
    """Whether the scores are on a scale of about 0 to 1, but for some outliers."""
    return _large_share(values) <= MOST_LARGE_IN_FRACTIONS


def _factor(values: Floats) -> int:
    """What turns the scores into points: 100 for fractions, and 1 for any other scale."""
    if _are_fractions(values):
        return 100
    share = _large_share(values)
    if share > LEAST_LARGE_IN_POINTS:
        return 1
    raise UsageError(
        f"the scale of the sentence scores is unclear: {share:.0%} of them lie beyond ±{LARGEST_FRACTION}, too many "
        "for fractions and too few for points: multiply them all by 100 in the files, and they are taken as they are"
    )


def _check_one_scale(files: Sequence[tuple[Path, Floats]]) -> None:
    """Refuse files of which some hold fractions and others points."""
    in_fractions = [path for path, values in files if values.any() and _are_fractions(values)]
    in_points = [path for path, values in files if np.median(np.abs(values)) > TYPICAL_POINTS]
    if in_fractions and in_points and in_fractions[0] != in_points[0]:
        raise UsageError(
            f"{in_fractions[0]} holds fractions such as 0.85 but {in_points[0]} holds points such as 85: "
            "write all sentence scores on one scale"
        )


def read_learned(paths: Sequence[Path], alignment: Alignment) -> LearnedScores:
    """Read files of sentence scores. Fractions are scaled to points out of 100, and any other scale stays as it is."""
    files = [(path, _read(path, alignment)) for path in paths]
    _check_one_scale(files)
    all_values = np.concatenate([values for _, values in files])
    factor = _factor(all_values)
    statistics = []
    for _, values in files:
        points = values * factor
        statistics.append(np.column_stack([points / 100, np.ones(len(values))]))
    return LearnedScores(statistics, f"mean|scale:x{factor}")
