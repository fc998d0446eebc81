"""Scoring and comparing anyone's output files, with the tests that a study's report uses."""

import math
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tagbench.common.errors import UsageError
from tagbench.evaluation.forms import Form, form_of, mismatch
from tagbench.evaluation.learned import LEARNED, read_learned
from tagbench.evaluation.metrics import languages, scripts
from tagbench.evaluation.metrics.names import CONTENT_METRICS, METRICS
from tagbench.evaluation.scorer import References, Scorer, Statistics
from tagbench.evaluation.segments import read_references, read_segments
from tagbench.evaluation.statistics.resampling import Floats, resample, score_of
from tagbench.evaluation.statistics.significance import Effect, effect_of, holm
from tagbench.evaluation.statistics.verdicts import Judgement, judge, nothing_learnt

LINES_FOR_A_PROCESS = 500

Texts = Sequence[Sequence[str]]  # [files, sentences]
OutputStatistics = list[dict[str, Statistics]]  # For each output, by metric.
Resampled = dict[str, Floats]  # One system's scores by metric: [seeds, 1 + resamples]


@dataclass(frozen=True)
class System:
    files: Sequence[Path]  # One for each seed.
    scores: dict[str, Effect]  # By metric: the score, with its uncertainty.
    effects: dict[str, Effect]  # Against the first system; empty for that one.
    judgement: Judgement | None = None  # By the first metric; None for the first system.


@dataclass(frozen=True)
class Scoreboard:
    systems: list[System]
    signatures: dict[str, str]
    references: Sequence[Path]
    forms: dict[Path, Form]  # Of every file of references or outputs.


def _statistics_of_part(
    given: References, outputs: Texts, metrics: Sequence[str], part: slice
) -> tuple[OutputStatistics, dict[str, str]]:
    first, *further = (text[part] for text in given.texts)
    scorer = Scorer(first, given.language, metrics, given.stopwords, further)
    return [scorer.statistics(output[part]) for output in outputs], scorer.signatures


def _statistics(
    given: References, outputs: Texts, metrics: Sequence[str], processes: int
) -> tuple[OutputStatistics, dict[str, str]]:
    """The outputs' statistics and the metrics' signatures. Each process takes a part of the sentences."""
    sentences = len(given.texts[0])
    processes = max(1, min(processes, sentences // LINES_FOR_A_PROCESS))
    size = math.ceil(sentences / processes)
    own_part, *other_parts = (slice(start, start + size) for start in range(0, sentences, size))
    with ProcessPoolExecutor(max(1, len(other_parts)), multiprocessing.get_context("fork")) as pool:
        futures = [pool.submit(_statistics_of_part, given, outputs, metrics, part) for part in other_parts]
        own, signatures = _statistics_of_part(given, outputs, metrics, own_part)
        parts = [own, *(future.result()[0] for future in futures)]
    statistics = [
        {name: np.vstack([part[number][name] for part in parts]) for name in metrics} for number in range(len(outputs))
    ]
    return statistics, signatures


def _resampled(statistics: OutputStatistics, sentences: int, seeds: int, resamples: int) -> list[Resampled]:
    """Each system's scores, all under the same resamples of the sentences."""
    tables = {(number, name): table for number, output in enumerate(statistics) for name, table in output.items()}
    sums = resample(tables, np.arange(sentences), resamples)
    systems = []
    for start in range(0, len(statistics), seeds):
        numbers = range(start, start + seeds)
        systems.append({name: np.array([score_of(name, sums[n, name]) for n in numbers]) for name in statistics[0]})
    return systems


def _marks(references: Sequence[Path], outputs: Sequence[Path], forms: dict[Path, Form]) -> str:
    """The end of a signature, such as `|tokenised:ref1,hyp2`. It is empty if all files are plain text."""
    labels: dict[str, list[str]] = {}
    for kind, paths in (("ref", references), ("hyp", outputs)):
        for number, path in enumerate(paths, 1):
            for mark in forms[path].marks:
                labels.setdefault(mark, []).append(f"{kind}{number}")
    return "".join(f"|{mark}:{','.join(files)}" for mark, files in labels.items())


def _with_judgements(board: Scoreboard, scores: Sequence[Resampled], language: str, metric: str) -> Scoreboard:
    """Each system is judged against the first, with Holm's correction over the systems."""
    baseline, *others = board.systems
    adjusted = holm([system.effects[metric].p for system in others])
    judged = []
    for system, own_scores, p in zip(others, scores[1:], adjusted, strict=True):
        files = [*system.files, *baseline.files, *board.references]
        objection = mismatch({str(path): board.forms[path] for path in files}, metric)
        if not objection and "bleu" in own_scores:
            objection = nothing_learnt([*scores[0]["bleu"][:, 0], *own_scores["bleu"][:, 0]], language)
        judged.append(replace(system, judgement=judge(system.effects[metric], p, metric, objection)))
    return replace(board, systems=[baseline, *judged])


def score(
    reference: Path | str | Sequence[Path | str],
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

    `reference` is a file, or several files that each hold one reference for every sentence.
    `sentence_scores` has a file for each of `hypotheses`, from a learned metric such as COMET.
    """
    reference_paths = [Path(reference)] if isinstance(reference, Path | str) else [Path(path) for path in reference]
    paths = [Path(path) for path in hypotheses]
    if not paths or len(paths) % seeds:
        raise UsageError(f"{len(paths)} output files do not make systems of {seeds} seeds each")
    if sentence_scores and len(sentence_scores) != len(paths):
        raise UsageError(f"give a file of sentence scores for each of the {len(paths)} output files")
    if not metrics and not sentence_scores:
        raise UsageError("there is nothing to compute: give a metric or sentence scores")
    scripts.check_names_a_language(language)
    languages.check_scorable(language, metrics)

    references, alignment = read_references(reference_paths)
    for path, text in zip(reference_paths, references, strict=True):
        scripts.check_script(language, text, str(path))
    outputs = [alignment.fit(path, read_segments(path)) for path in paths]
    learned = read_learned([Path(path) for path in sentence_scores], alignment) if sentence_scores else None
    forms = {path: form_of(text) for path, text in zip(reference_paths + paths, references + outputs, strict=True)}
    left_out = languages.stopwords(language, stopwords) if set(metrics) & set(CONTENT_METRICS) else ()

    computed = list(metrics)
    if 1 < seeds < len(paths) and "bleu" not in metrics:  # A verdict needs it, to tell whether anything was learnt.
        computed.append("bleu")
    statistics, all_signatures = _statistics(References(references, language, left_out), outputs, computed, processes)
    marks = _marks(reference_paths, paths, forms)
    signatures = {name: all_signatures[name] + marks for name in metrics}
    if learned:
        signatures[LEARNED] = learned.signature
        for output, table in zip(statistics, learned.statistics, strict=True):
            output[LEARNED] = table

    shown = list(signatures)
    scores = _resampled(statistics, alignment.size, seeds, resamples)
    systems = [
        System(
            files=paths[number * seeds : (number + 1) * seeds],
            scores={name: effect_of(system[name]) for name in shown},
            effects={name: effect_of(system[name] - scores[0][name]) for name in shown} if number else {},
        )
        for number, system in enumerate(scores)
    ]
    return _with_judgements(Scoreboard(systems, signatures, reference_paths, forms), scores, language, shown[0])
