"""What it takes to reproduce the study."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from tagbench.directory.results import Results
from tagbench.progress import duration
from tagbench.report.document import Block, Listing, Paragraph, Table, counted
from tagbench.scoring.names import TITLES
from tagbench.sweep.evaluation import length_cap


def _span(numbers: set[int]) -> str:
    return f"{min(numbers)} to {max(numbers)}" if len(numbers) > 1 else str(*numbers)


def _set(values: dict[str, Any]) -> dict[str, Any]:
    return {key: _set(v) if isinstance(v, dict) else v for key, v in values.items() if v not in (None, "", {})}


def blocks(results: Results) -> Iterator[Block]:
    study, runs = results.study, results.plan.runs
    caps = {length_cap(cell, data) for cell in study.cells for data in results.data.pairs.values()}
    beams = {cell.decode.beam_size for cell in study.cells}
    yield Paragraph(
        f"Workers spent {duration(results.seconds)} in this directory, which holds {counted(len(runs), 'run')}. "
        f"Each run is scored at its epoch of lowest validation loss, with a beam of {_span(beams)}. "
        f"The cap on output tokens is {_span(caps)}."
    )
    machines = Counter(
        (m.device, m.precision, m.step, str(m.threads), ", ".join(map(" ".join, m.versions.items())))
        for run in results.plan.everything
        if (m := run.latest.machine)
    )
    heading = ("Device", "Precision", "Step", "Threads", "Versions", "Runs")
    yield Table("devices", "Where the runs were trained", heading, [(*key, str(n)) for key, n in machines.items()])
    signatures = dict.fromkeys(
        (run.pair, TITLES[metric], signature)
        for run in runs
        for evaluation in run.evaluations.values()
        for metric, signature in evaluation.scored.signatures.items()
    )
    yield Table("signatures", "How the scores were computed", ("Pair", "Metric", "Signature"), list(signatures))
    files = [("/".join(Path(path).parts[-2:]), digest) for path, digest in results.data.sources.items()]
    yield Table("sources", "The corpus files", ("File", "SHA-256"), files, folded=True)

    settings = _set(study.with_places(lambda place: Path(place).name))  # A report is for sharing, and folders are not.
    settings.pop("note", None)
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None)
    yield Listing("The study, with its defaults filled in", text)
