"""What it takes to reproduce the study."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import yaml

from tagbench.directory import Results
from tagbench.progress import duration
from tagbench.report.document import Block, Listing, Paragraph, Table, counted
from tagbench.scoring.names import TITLES
from tagbench.sweep.evaluation import length_cap


def blocks(results: Results) -> Iterator[Block]:
    study, runs = results.study, results.plan.runs
    caps = ", ".join(f"{length_cap(study, results.data.pairs[pair])} for {pair}" for pair in study.pairs)
    yield Paragraph(
        f"Workers spent {duration(results.seconds)} in this directory, which holds {counted(len(runs), 'run')}. "
        f"Each run is scored at its epoch of lowest validation loss, with a beam of {study.decode.beam_size}. "
        f"The cap on output subwords is {caps}."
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

    settings = study.model_dump(mode="json", exclude={"note"}, exclude_none=True)
    for corpus in (
        settings["domains"] | settings["unseen"]
    ).values():  # A report is for sharing, and folders are private.
        corpus |= {split: place if place.startswith("opus:") else Path(place).name for split, place in corpus.items()}
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None)
    yield Listing("The study, with its defaults filled in", text)
