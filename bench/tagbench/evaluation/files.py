"""Scoring and comparing anyone's output files, with the tests that a study's report uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tagbench.common.errors import UsageError
from tagbench.evaluation.forms import Form, form_of, mismatch
from tagbench.evaluation.learned import LEARNED, read_learned
from tagbench.evaluation.metrics import languages, scripts
from tagbench.evaluation.metrics.metric import References
from tagbench.evaluation.metrics.names import METRICS, needs_content_words
from tagbench.evaluation.parallel import OutputStatistics, compute_statistics
from tagbench.evaluation.segments import read_references, read_segments
from tagbench.evaluation.statistics.resampling import Floats, resample, score_of
from tagbench.evaluation.statistics.significance import Effect, effect_of, holm
from tagbench.evaluation.statistics.verdicts import Judgement, judge, nothing_learnt

LINES_FOR_A_PROCESS = 500  # Fewer are not worth starting one for.

Resampled = dict[str, Floats]  # One system's scores by metric: [seeds, 1 + resamples]


@dataclass(frozen=True)
class System:
    """The outputs of one method, with their scores."""

    files: Sequence[Path]  # One for each seed.
    scores: dict[str, Effect]  # By metric: the score, with its uncertainty.
    effects: dict[str, Effect]  # Against the first system; empty for that one.
    judgement: Judgement | None = None  # By the first metric; None for the first system.


@dataclass(frozen=True)
class Scoreboard:
    """All that `score` found."""

    systems: list[System]
    signatures: dict[str, str]  # By metric.
    references: Sequence[Path]
    forms: dict[Path, Form]  # Of every file of references or outputs.


def _resampled_scores(statistics: OutputStatistics, sentences: int, seeds: int, resamples: int) -> list[Resampled]:
    """Each system's scores, all under the same resamples of the sentences."""
    tables = {}
    for output, by_metric in enumerate(statistics):
        for metric, table in by_metric.items():
            tables[output, metric] = table
    sums = resample(tables, np.arange(sentences), resamples)

    systems = []
    for first_output in range(0, len(statistics), seeds):
        outputs = range(first_output, first_output + seeds)
        scores = {}
        for metric in statistics[0]:
            scores[metric] = np.array([score_of(metric, sums[output, metric]) for output in outputs])
        systems.append(scores)
    return systems


def _signature_marks(references: Sequence[Path], outputs: Sequence[Path], forms: dict[Path, Form]) -> str:
    """The end of a signature, such as `|tokenised:ref1,hyp2`. It is empty if all files are plain text."""
    labels: dict[str, list[str]] = {}
    for kind, paths in (("ref", references), ("hyp", outputs)):
        for number, path in enumerate(paths, 1):
            for mark in forms[path].marks:
                labels.setdefault(mark, []).append(f"{kind}{number}")
    return "".join(f"|{mark}:{','.join(files)}" for mark, files in labels.items())


def _systems(paths: Sequence[Path], scores: Sequence[Resampled], metrics: Sequence[str]) -> list[System]:
    """Each system with its scores and its differences from the first, but without a judgement."""
    seeds = len(paths) // len(scores)
    baseline = scores[0]
    systems = []
    for number, own in enumerate(scores):
        files = paths[number * seeds : (number + 1) * seeds]
        own_scores = {name: effect_of(own[name]) for name in metrics}
        effects = {}
        if number > 0:
            effects = {name: effect_of(own[name] - baseline[name]) for name in metrics}
        systems.append(System(files, own_scores, effects))
    return systems


def _with_judgements(board: Scoreboard, scores: Sequence[Resampled], language: str, metric: str) -> Scoreboard:
    """The board with each system judged against the first, under Holm's correction over the systems."""
    baseline, *others = board.systems
    adjusted = holm([system.effects[metric].p for system in others])
    judged = []
    for system, own_scores, p in zip(others, scores[1:], adjusted, strict=True):
        files = [*system.files, *baseline.files, *board.references]
        objection = mismatch({str(path): board.forms[path] for path in files}, metric)
        if not objection and "bleu" in own_scores:
            bleu_of_every_seed = [*scores[0]["bleu"][:, 0], *own_scores["bleu"][:, 0]]
            objection = nothing_learnt(bleu_of_every_seed, language)
        judgement = judge(system.effects[metric], p, metric, objection)
        judged.append(replace(system, judgement=judgement))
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
    """Score output files, and compare every system with the first.

    Each `seeds` files in a row are one system.
    `reference` is a file, or several files that each hold one reference for every sentence.
    `sentence_scores` has a file for each of `hypotheses`, from a learned metric such as COMET.
    """
    if isinstance(reference, Path | str):
        reference = [reference]
    reference_paths = [Path(path) for path in reference]
    paths = [Path(path) for path in hypotheses]
    if not paths or len(paths) % seeds:
        raise UsageError(f"{len(paths)} output files do not make systems of {seeds} seeds each")
    if sentence_scores and len(sentence_scores) != len(paths):
        raise UsageError(f"give a file of sentence scores for each of the {len(paths)} output files")
    if not metrics and not sentence_scores:
        raise UsageError("there is nothing to compute: give a metric or sentence scores")
    scripts.check_names_a_language(language, "--lang")
    languages.check_scorable(language, metrics)

    references, alignment = read_references(reference_paths)
    for path, text in zip(reference_paths, references, strict=True):
        scripts.check_script(language, text, str(path))
    outputs = [alignment.fit(path, read_segments(path)) for path in paths]
    learned = None
    if sentence_scores:
        learned = read_learned([Path(path) for path in sentence_scores], alignment)
    forms = {path: form_of(text) for path, text in zip(reference_paths + paths, references + outputs, strict=True)}
    stopword_list = languages.stopwords(language, stopwords) if needs_content_words(metrics) else ()

    computed = list(metrics)
    can_have_verdicts = seeds > 1 and len(paths) > seeds
    if can_have_verdicts and "bleu" not in metrics:  # A verdict needs it, to tell whether anything was learnt.
        computed.append("bleu")
    processes = max(1, min(processes, alignment.size // LINES_FOR_A_PROCESS))
    statistics, all_signatures = compute_statistics(
        References(references, language, stopword_list), outputs, computed, processes
    )
    marks = _signature_marks(reference_paths, paths, forms)
    signatures = {name: all_signatures[name] + marks for name in metrics}
    if learned:
        signatures[LEARNED] = learned.signature
        for by_metric, table in zip(statistics, learned.statistics, strict=True):
            by_metric[LEARNED] = table

    shown = list(signatures)
    scores = _resampled_scores(statistics, alignment.size, seeds, resamples)
    board = Scoreboard(_systems(paths, scores, shown), signatures, reference_paths, forms)
    return _with_judgements(board, scores, language, metric=shown[0])
