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

LEARNED = "learned"
LARGEST_FRACTION = 1.5  # COMET and BLEURT aim at 0 to 1, and overshoot.
TYPICAL_POINTS = 15  # A file with a higher median cannot be on the same scale as a file of fractions.


@dataclass(frozen=True)
class LearnedScores:
    statistics: list[Statistics]  # For each file. A row has the sentence's score as a fraction of 100 points, and 1.
    signature: str


def _read(path: Path, alignment: Alignment) -> Floats:
    """A number on each line, or what `comet-score` prints."""
    lines = read_segments(path)
    printed = [match[1] for line in lines if (match := re.search(r"\tSegment \d+\tscore: (\S+)", line))]
    if printed and len(printed) != alignment.size:
        raise UsageError(f"{path} scores {len(printed):,} segments but {alignment.path} has {alignment.size:,}")
    values = []
    for number, line in enumerate(printed or alignment.fit(path, lines), 1):
        text = line.strip()
        if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) or not math.isfinite(float(text)):
            raise UsageError(f"{path}, line {number:,}: {text!r:.40} is not a number such as 0.85")
        values.append(float(text))
    return np.array(values)


def _are_fractions(values: Floats) -> bool:
    """Up to a quarter of the values may lie beyond the fractions, and one always may."""
    beyond = int((np.abs(values) > LARGEST_FRACTION).sum())
    return beyond < len(values) and beyond <= max(1, len(values) // 4)


def _check_one_scale(files: Sequence[tuple[Path, Floats]]) -> None:
    in_fractions = [path for path, values in files if values.any() and _are_fractions(values)]
    in_points = [path for path, values in files if np.median(np.abs(values)) > TYPICAL_POINTS]
    if in_fractions and in_points and in_fractions[0] != in_points[0]:
        raise UsageError(
            f"{in_fractions[0]} holds fractions such as 0.85 but {in_points[0]} holds points such as 85: "
            "write all sentence scores on one scale"
        )


def read_learned(paths: Sequence[Path], alignment: Alignment) -> LearnedScores:
    """All files get one scale: fractions become points, as other metrics are, and anything else stays as it is."""
    files = [(path, _read(path, alignment)) for path in paths]
    _check_one_scale(files)
    factor = 100 if _are_fractions(np.concatenate([values for _, values in files])) else 1
    statistics = [np.column_stack([values * factor / 100, np.ones(len(values))]) for _, values in files]
    return LearnedScores(statistics, f"mean|scale:x{factor}")
