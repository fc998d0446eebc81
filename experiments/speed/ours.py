"""One of tagbench's jobs in a process of its own, as a worker would run it: `python -m speed.ours KIND JOB BLOBS`."""

import gc
import json
import os
import resource
import sys
import time
import timeit
from contextlib import suppress
from pathlib import Path
from statistics import median

import tagbench.engine  # noqa: F401 - It sets the environment, which NumPy and torch read as they load.

# isort: split
import torch

from speed.processes import WARM_UP_LINES
from tagbench.data.text.vocabulary import Sequences
from tagbench.engine.checkpoint import Checkpoint
from tagbench.engine.device import DTYPES, claim_device, keep_freed_memory
from tagbench.engine.loading import load_architecture
from tagbench.engine.search import Searcher
from tagbench.engine.training_loop import train
from tagbench.engine.tuned.products import product
from tagbench.jobs.decode import Decode
from tagbench.jobs.train import Train
from tagpool.blobs import Blobs

MATRIX_SIZE = 2048
MATRIX_REPEATS = 5


class GoodEnough(Exception):
    """The run has reached the perplexity that was asked for."""


class Watcher:
    """A monitor that takes no snapshots. If `ENOUGH_PERPLEXITY` is set, it ends a run that has reached that."""

    wants_snapshot = False

    def __init__(self) -> None:
        self._enough = float(os.environ.get("ENOUGH_PERPLEXITY", 0))
        self.progress = Checkpoint()

    def report(self, progress: Checkpoint) -> None:
        self.progress = progress
        if progress.curve and progress.curve[-1].valid.perplexity <= self._enough:
            raise GoodEnough

    def save(self, snapshot: Checkpoint) -> None:
        pass


def _matrix_rate(dtype: torch.dtype) -> float:
    """The operations a second in a large square product on the CPU: by torch or by oneDNN, whichever is faster."""
    left, right = torch.randn(2, MATRIX_SIZE, MATRIX_SIZE, dtype=dtype)
    routes = (lambda: left @ right), (lambda: product(left, right.T))
    seconds = min(median(timeit.repeat(route, number=1, repeat=MATRIX_REPEATS)) for route in routes)
    return 2 * MATRIX_SIZE**3 / seconds


def _train(job: Train, blobs: Blobs, device: torch.device) -> object:
    """Each epoch's figures, the peak memory, and the CPU's matrix rate straight afterwards."""
    began = time.time()
    watcher = Watcher()
    with suppress(GoodEnough):
        watcher.progress = train(job, blobs, device, watcher)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    matrix_rate = _matrix_rate(DTYPES[job.recipe.network.precision])
    result = watcher.progress
    for digest in result.blobs:
        blobs.remove(digest)
    assert result.machine
    return {
        "curve": [point.model_dump() for point in result.curve],
        "began": began,
        "path": f"{result.machine.step} step in {result.machine.precision} on {result.machine.device}",
        "megabytes": megabytes,
        "matrix_rate": matrix_rate,
    }


def _decode(job: Decode, blobs: Blobs, device: torch.device) -> object:
    """The translations, and the seconds that they took once the model was loaded and warmed up."""
    searcher = Searcher(load_architecture(job.network, job.weights, blobs, device))
    source = Sequences.from_bytes(blobs.read(job.source))
    lengths = source.lengths[:WARM_UP_LINES]
    searcher.translate(Sequences(source.ids[: lengths.sum()], lengths), job.beam_size, job.max_length)
    began = time.perf_counter()
    translations = searcher.translate(source, job.beam_size, job.max_length)
    return {"seconds": time.perf_counter() - began, "lines": [" ".join(each.tokens) for each in translations]}


def main(kind: str, payload: str, folder: str) -> object:
    blobs = Blobs(Path(folder))
    device = claim_device()
    keep_freed_memory()
    gc.freeze()
    if kind == Train.kind:
        return _train(Train.model_validate_json(payload), blobs, device)
    return _decode(Decode.model_validate_json(payload), blobs, device)


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
