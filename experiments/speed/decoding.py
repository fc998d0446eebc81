"""Beam-5 decoding of 1,000 sentences, beside `onmt_translate`. Neither side's start-up is counted."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tagbench
from speed.processes import LAYOUTS, run_job, table, together
from speed.quality import trained
from speed.stock import Stock
from tagbench.common.lines import as_bytes, as_lines
from tagbench.data.text.vocabulary import Sequences, Vocabulary
from tagbench.jobs.decode import Decode
from tagbench.sweep.recipes import length_cap

SENTENCES = 1000


def run(folder: Path) -> Iterator[str]:
    results = trained(folder)
    translator, blobs = tagbench.Translator(results.layout.root), results.blobs
    translator.export(folder)
    model, data = translator.run, results.data.pairs[translator.run.pair]
    lines = as_lines(blobs.read(data.encoding(model.cell).corpora["clean"]["test"].text.source))[:SENTENCES]
    tokens, cap = (
        Vocabulary.model_validate_json(blobs.read(data.encoding(model.cell).vocabulary)).source,
        length_cap(model.cell, data),
    )

    def stock(share: list[str], threads: int) -> float:
        source = blobs.write(as_bytes(share))
        run = Stock(folder / source[:8], data, blobs).translate(folder / "model.pt", blobs.path(source), cap, threads)
        return float(re.findall(r"Total translation time \(s\): (\S+)", run.output)[0])

    def ours(share: list[str], threads: int) -> float:
        source = blobs.write(Sequences.encode([line.split(" ") for line in share], tokens).to_bytes())
        job = Decode(
            network=model.recipe.network,
            weights=model.checkpoint.best or "",
            source=source,
            beam_size=5,
            max_length=cap,
        )
        return float(run_job(job, blobs, threads)[0])

    theirs, mine = (
        min(
            max(together(partial(tool, threads=threads), [lines[n::processes] for n in range(processes)]))
            for processes, threads in LAYOUTS
        )
        for tool in (stock, ours)
    )
    yield table(
        ("Model", "Stock", "Ours", "Ratio"),
        [("1 × 256", f"{theirs:.1f} s", f"{mine:.1f} s", f"**{theirs / mine:.1f}×**")],
    )
