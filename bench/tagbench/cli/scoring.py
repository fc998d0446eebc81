"""The score command: scoring output files, and printing the result as a table or as JSON."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from tagbench.common.errors import UsageError, suggest
from tagbench.evaluation.files import Scoreboard, System
from tagbench.evaluation.files import score as score_files
from tagbench.evaluation.metrics.names import CONTENT_METRICS, METRICS, TITLES, needs_content_words
from tagbench.evaluation.statistics.significance import Effect
from tagbench.evaluation.statistics.verdicts import CORRECTION_NOTE, ONE_SEED
from tagbench.evaluation.statistics.wording import bracketed, probability, signed


def _metrics(options: Namespace) -> list[str]:
    """The metrics that were asked for, or else the usual ones. A list of stopwords adds those that read it."""
    known = {name.lower(): name for name in TITLES}
    for name in options.metrics:
        if name.lower() not in known:
            raise UsageError(f"there is no metric {name}: {suggest(name, TITLES)}")
    metrics = list(METRICS)
    if options.metrics:
        metrics = list(dict.fromkeys(known[name.lower()] for name in options.metrics))
    if options.stopwords and not needs_content_words(metrics):
        metrics += CONTENT_METRICS
    return metrics


def _effect_as_json(effect: Effect) -> dict[str, object]:
    return {"mean": effect.mean, "interval": effect.interval, "by_seed": effect.by_seed}


def _system_as_json(system: System) -> dict[str, object]:
    return {
        "files": [str(path) for path in system.files],
        "scores": {name: _effect_as_json(value) for name, value in system.scores.items()},
        "effects": {name: _effect_as_json(value) | {"p": value.p} for name, value in system.effects.items()},
        "verdict": system.judgement.verdict if system.judgement else None,
    }


def _objections(board: Scoreboard) -> Iterator[str]:
    """Why systems have no verdict, unless that is for the number of seeds, or have lost one to the correction."""
    if any(system.judgement and system.judgement.is_lost_to_correction for system in board.systems):
        yield f"{CORRECTION_NOTE}."
    for system in board.systems:
        if system.judgement and system.judgement.reason not in (None, ONE_SEED):
            yield f"There is no verdict on {system.files[0]}, because {system.judgement.reason}."


def _with_marks(paths: Sequence[Path], board: Scoreboard) -> str:
    """The files' names, each with its marks, as in `base.en new.en (tokenised)`."""
    names = []
    for path in paths:
        marks = board.forms[path].marks
        names.append(f"{path} ({', '.join(marks)})" if marks else str(path))
    return " ".join(names)


def _rows(system: System, primary: str) -> Iterator[str]:
    """A line for each metric: the score, any difference from the first system, and for `primary` the verdict."""
    width = max(8, *(len(TITLES.get(name, name)) for name in system.scores))
    for name, value in system.scores.items():
        low, high = value.interval
        row = f"  {TITLES.get(name, name):{width}} {value.mean:6.2f}  [{low:.2f}, {high:.2f}]"
        if effect := system.effects.get(name):
            row = f"{row:{width + 28}}{signed(effect.mean)} {bracketed(effect.interval)}  p {probability(effect.p)}"
        if system.judgement and name == primary:
            row += f"  {system.judgement.label}"
        yield row


def _table(board: Scoreboard, primary: str) -> Iterator[str]:
    """The lines that the command prints: the systems, notes on how to read them, and the signatures."""
    if any(board.forms[path].marks for path in board.references):
        yield f"References: {_with_marks(board.references, board)}"
    for system in board.systems:
        yield _with_marks(system.files, board)
        yield from _rows(system, primary)

    is_comparison = len(board.systems) > 1
    yield ""
    if is_comparison:
        yield "Intervals are 95%. Differences are from the first system."
    else:
        yield "Intervals are 95%."
    if is_comparison and len(board.systems[0].files) == 1:
        yield "With one seed they compare these outputs, not the methods: run-to-run noise is unmeasured."
    if any(form.marks for form in board.forms.values()):
        yield "Scores of marked files cannot be compared with published scores, which are taken on plain text."
    yield from _objections(board)
    for name, signature in board.signatures.items():
        yield f"{TITLES.get(name, name)}: {signature}"


def score(options: Namespace) -> None:
    metrics = _metrics(options)
    cores = os.cpu_count()
    board = score_files(
        options.ref,
        options.hyp,
        options.lang,
        metrics=metrics,
        stopwords=options.stopwords,
        seeds=options.seeds,
        sentence_scores=options.sentence_scores,
        resamples=options.resamples,
        processes=1 if cores is None else cores,
    )
    if options.json:
        systems = [_system_as_json(system) for system in board.systems]
        print(json.dumps({"systems": systems, "signatures": board.signatures}, indent=2))
        for objection in _objections(board):
            print(objection, file=sys.stderr)
    else:
        print(*_table(board, primary=metrics[0]), sep="\n")
