"""Computing the statistics of outputs in several processes, each of which takes a part of the sentences."""

import math
import multiprocessing
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from tagbench.evaluation.metrics.metric import References
from tagbench.evaluation.scorer import Scorer, Statistics

Texts = Sequence[Sequence[str]]  # [files, sentences]
OutputStatistics = list[dict[str, Statistics]]  # For each output, by metric.
Signatures = dict[str, str]  # By metric.


def _scorer_of_part(references: References, metrics: Sequence[str], part: slice) -> Scorer:
    first, *further = (text[part] for text in references.texts)
    return Scorer(first, references.language, metrics, references.stopwords, further)


def _statistics_of_part(
    references: References, outputs: Texts, metrics: Sequence[str], part: slice
) -> tuple[OutputStatistics, Signatures]:
    scorer = _scorer_of_part(references, metrics, part)
    return [scorer.statistics(output[part]) for output in outputs], scorer.signatures


def _end_with_parent() -> None:
    """Make this child process end when its parent does. A parent that is killed cannot end it."""
    parent = multiprocessing.parent_process()
    assert parent

    def wait_and_exit() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()


def compute_statistics(
    references: References, outputs: Texts, metrics: Sequence[str], processes: int
) -> tuple[OutputStatistics, Signatures]:
    """The outputs' statistics and the metrics' signatures. This process is one of the `processes`."""
    sentences = len(references.texts[0])
    part_size = math.ceil(sentences / processes)
    own_part, *other_parts = (slice(start, start + part_size) for start in range(0, sentences, part_size))
    if not other_parts:
        return _statistics_of_part(references, outputs, metrics, own_part)

    _scorer_of_part(references, metrics, slice(1))  # This imports the metrics' libraries once, for all processes.
    with ProcessPoolExecutor(len(other_parts), multiprocessing.get_context("fork"), _end_with_parent) as pool:
        futures = [pool.submit(_statistics_of_part, references, outputs, metrics, part) for part in other_parts]
        own_statistics, signatures = _statistics_of_part(references, outputs, metrics, own_part)
        parts = [own_statistics]
        for future in futures:
            statistics, _ = future.result()
            parts.append(statistics)

    joined = []
    for parts_of_output in zip(*parts, strict=True):
        joined.append({name: np.vstack([part[name] for part in parts_of_output]) for name in metrics})
    return joined, signatures
