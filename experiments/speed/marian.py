"""Transformers trained by Marian, beside stock and ours. `pymarian` is no dependency: install it for this alone."""

import re
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from speed.cpus import cpus
from speed.processes import CORES, measure, table
from speed.training import CASES, Case, Pace, Race, at_best, compile_kernels
from tagbench.common.lines import as_bytes
from tagbench.data.text.vocabulary import SPECIALS

PROGRAM = "import sys, pymarian; pymarian.Trainer(' '.join(sys.argv[1:])).train()"


def _marian(race: Race, case: Case, threads: int, number: int) -> Pace:
    """Marian's second pass over the race's batches, with the same sizes, dropout and loss."""
    folder = race.folder / f"marian-{case.name.replace(' ', '')}-{number}"
    folder.mkdir(exist_ok=True)
    for side, tokens in race.vocabulary:
        (folder / side).write_bytes(as_bytes(["</s>", "<unk>", *tokens[len(SPECIALS) :]]))
    model = race.cell.model.effective
    train = race.cell.train
    options = {
        "train-sets": f"{race.blobs.path(race.text.source)} {race.blobs.path(race.text.target)}",
        "vocabs": f"{folder / 'source'} {folder / 'target'}",
        "model": folder / "model.npz",
        "no-reload": "",
        "type": "transformer",
        "enc-depth": model.layers,
        "dec-depth": model.layers,
        "dim-emb": model.hidden_size,
        "transformer-heads": model.heads,
        "transformer-dim-ffn": model.transformer_ff,
        "transformer-ffn-activation": "relu",
        "transformer-preprocess": "n",
        "transformer-postprocess": "da",
        "transformer-postprocess-top": "n",
        "transformer-dropout": model.dropout,
        "transformer-dropout-ffn": model.dropout,
        "label-smoothing": train.label_smoothing or 0,
        "max-length": 1000,
        "mini-batch": train.batch_size,
        "maxi-batch": case.batches,
        "maxi-batch-sort": "src",
        "disp-freq": case.batches,
        "after": f"{case.passes}e",
        "cpu-threads": threads,
    }
    run = measure("python", "-c", PROGRAM, *(f"--{name} {value}" for name, value in options.items()), threads=threads)
    return Pace(float(re.findall(r"(\S+) words/s", run.output)[1]), run.megabytes)


def run(folder: Path) -> Iterator[str]:
    if not find_spec("pymarian"):
        yield "pymarian is not installed, so nothing was measured."
        return
    compile_kernels(folder)
    cpu = cpus()[0]
    rows = []
    for case in CASES:
        if case.name.startswith("Transformer"):
            race = Race(case, folder)
            tools = partial(race.stock, cpu), partial(_marian, race, case), partial(race.ours, cpu, "fp32")
            stock, marian, ours = (at_best(tool, ((CORES, 1),)).rate for tool in tools)
            rows.append((case.name, f"{stock:,.0f}", f"{marian:,.0f}", f"{ours:,.0f}", f"**{ours / marian:.1f}×**"))
    yield table(("Model", "Stock tokens/s", "Marian", "Ours in fp32", "Ours over Marian"), rows)
