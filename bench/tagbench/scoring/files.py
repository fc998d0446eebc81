"""Scoring and comparing anyone's output files, with the tests that a study's report uses."""

import math
import multiprocessing
import re
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tagbench.errors import UsageError
from tagbench.lines import File, tidy
from tagbench.scoring import languages
from tagbench.scoring.metrics import Scorer, Statistics
from tagbench.scoring.names import CONTENT_METRICS, METRICS
from tagbench.scoring.resampling import resample, score_of
from tagbench.scoring.significance import Effect, effect_of

LEARNED = "learned"
LINES_FOR_A_PROCESS = 500


@dataclass(frozen=True)
class System:
    files: Sequence[Path]  # One for each seed.
    scores: dict[str, Effect]  # By metric: the score, with its uncertainty.
    effects: dict[str, Effect]  # Against the first system; empty for that one.


@dataclass(frozen=True)
class Scoreboard:
    systems: list[System]
    signatures: dict[str, str]


def _read(path: Path, like: tuple[Path, int] | None = None) -> list[str]:
    """Blank lines after the last segment are not segments."""
    lines = [tidy(line) for line in File(path).lines()]
    size = like[1] if like else max((number for number, line in enumerate(lines, 1) if line), default=0)
    if like and (len(lines) < size or any(lines[size:])):
        raise UsageError(f"{path} has {len(lines):,} lines but {like[0]} has {size:,}: the two must align line by line")
    if not size:
        raise UsageError(f"{path} is empty")
    return lines[:size]


def _learned(path: Path, like: tuple[Path, int]) -> Statistics:
    """A number on each line, or what `comet-score` prints. Fractions become points, as other metrics are."""
    segments = [match[1] for line in File(path).lines() if (match := re.search(r"\tSegment \d+\tscore: (\S+)", line))]
    if segments and len(segments) != like[1]:
        raise UsageError(f"{path} scores {len(segments):,} segments but {like[0]} has {like[1]:,}")
    rows = []
    for number, text in enumerate(segments or _read(path, like), 1):
        if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) or not math.isfinite(float(text)):
            raise UsageError(f"{path}, line {number:,}: {text!r:.40} is not a number such as 0.85")
        rows.append((float(text), 1))
    return np.array(rows)


def _statistics(
    references: Sequence[str],
    outputs: Sequence[Sequence[str]],
    language: str,
    metrics: Sequence[str],
    stopwords: Sequence[str],
) -> tuple[list[dict[str, Statistics]], dict[str, str]]:
    scorer = Scorer(references, language, metrics, stopwords)
    return [scorer.statistics(output) for output in outputs], scorer.signatures


def score(
    reference: Path | str,
    hypotheses: Sequence[Path | str],
    language: str,
    *,
    metrics: Sequence[str] = METRICS,
    stopwords: Path | str | None = None,
    seeds: int = 1,
    sentence_scores: Sequence[Path | str] = (),
    resamples: int = 1000,
    processes: int = 1,
) -> Scoreboard:
    """Each `seeds` files in a row are one system, and every system is compared with the first.

    `sentence_scores` has a file for each of `hypotheses`, from a learned metric such as COMET.
    """
    paths = [Path(path) for path in hypotheses]
    if not paths or len(paths) % seeds:
        raise UsageError(f"{len(paths)} output files do not make systems of {seeds} seeds each")
    if sentence_scores and len(sentence_scores) != len(paths):
        raise UsageError(f"give a file of sentence scores for each of the {len(paths)} output files")
    references = _read(Path(reference))
    like = Path(reference), len(references)
    outputs, learned = [_read(path, like) for path in paths], [_learned(Path(path), like) for path in sentence_scores]

    languages.check_scorable(language, metrics)
    left_out = languages.stopwords(language, stopwords) if set(metrics) & set(CONTENT_METRICS) else ()
    size = math.ceil(len(references) / max(1, min(processes, len(references) // LINES_FOR_A_PROCESS)))
    first, *others = (
        (
            references[start : start + size],
            [output[start : start + size] for output in outputs],
            language,
            metrics,
            left_out,
        )
        for start in range(0, len(references), size)
    )
    with ProcessPoolExecutor(max(1, len(others)), multiprocessing.get_context("fork")) as pool:
        futures = [pool.submit(_statistics, *share) for share in others]
        shares = [_statistics(*first), *(future.result() for future in futures)]
    tables = {
        (n, name): np.vstack([share[n][name] for share, _ in shares]) for n in range(len(paths)) for name in metrics
    }
    scale = 100 if any(table[:, 0].max() > 1.5 for table in learned) else 1
    tables |= {(n, LEARNED): table / [scale, 1] for n, table in enumerate(learned)}

    sums = resample(tables, np.arange(len(references)), resamples)
    names = [*metrics, *([LEARNED] if learned else [])]
    scores = [
        {name: np.array([score_of(name, sums[n, name]) for n in range(start, start + seeds)]) for name in names}
        for start in range(0, len(paths), seeds)
    ]
    systems = [
        System(
            files=paths[number * seeds : (number + 1) * seeds],
            scores={name: effect_of(values) for name, values in system.items()},
            effects={name: effect_of(values - scores[0][name]) for name, values in system.items() if number},
        )
        for number, system in enumerate(scores)
    ]
    return Scoreboard(systems, shares[0][1])
