"""`results.csv`, and the translations that it points to."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from tagbench.common.lines import as_bytes
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import POOLED, SPLITS, languages


def as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def inert(cell: object) -> object:
        is_formula = isinstance(cell, str) and re.match(r"\s*(?:[=@]|[-+](?![\d.]*(?:\Z| \[[-+\d., ]+\]\Z)))", cell)
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue().encode()


def _file_name(run: Run, split: str, domain: str) -> str:
    return f"{split}.{domain}.{languages(run.pair)[1]}"


def hypotheses(run: Run, results: Results) -> dict[str, bytes]:
    """A run's detokenised outputs, by file name."""
    files = {}
    for split, evaluation in run.evaluations.items():
        lines = evaluation.lines(results.blobs)
        for domain, part in (results.data.pairs[run.pair].lines(split) | {POOLED: range(len(lines))}).items():
            files[_file_name(run, split, domain)] = as_bytes(lines[part.start : part.stop])
    return files


def results_csv(results: Results) -> bytes:
    """A run without scores still has its validation rows, with the status that says why."""
    axes, metrics = results.study.axes, [name for name in results.metrics if name != "ter"]
    rows: list[Sequence[object]] = [
        ("run", "pair", "variant", "seed", *axes, "status", "split", "domain", *metrics, "hypotheses")
    ]
    for run in results.runs:
        start = (run.name, run.pair, run.variant, run.seed, *map(run.cell.shown, axes), run.status)
        for split in run.evaluations or SPLITS[1:2]:
            for domain in (*results.study.domains, POOLED):
                rest = [""] * (len(metrics) + 1)
                if run.evaluations:
                    known = run.evaluations[split].scored.scores[domain]
                    scores = [f"{known[metric]:.4f}" if metric in known else "" for metric in metrics]
                    rest = [*scores, f"{results.layout.outputs.name}/{run.name}/{_file_name(run, split, domain)}"]
                rows.append((*start, split, domain, *rest))
    return as_csv(rows)
