"""One of tagbench's jobs in a process of its own, as a worker would run it: `python -m speed.ours KIND JOB BLOBS`."""

import gc
import json
import sys
import time
from pathlib import Path

from tagbench.data.text.vocabulary import Sequences
from tagbench.engine.checkpoint import Checkpoint
from tagbench.engine.device import claim_device
from tagbench.engine.loading import load_architecture
from tagbench.engine.search import Searcher
from tagbench.engine.training_loop import train
from tagbench.jobs.decode import Decode
from tagbench.jobs.train import Train
from tagpool.blobs import Blobs


class Unwatched:
    """A monitor that takes no snapshots and ignores progress."""

    wants_snapshot = False

    def report(self, progress: Checkpoint) -> None:
        pass

    def save(self, snapshot: Checkpoint) -> None:
        pass


def main(kind: str, payload: str, folder: str) -> object:
    """For training, each epoch's figures. For decoding, the seconds that it took without loading the model."""
    blobs = Blobs(Path(folder))
    device = claim_device()
    gc.freeze()
    if kind == Train.kind:
        began = time.time()
        result = train(Train.model_validate_json(payload), blobs, device, Unwatched())
        for digest in result.blobs:
            blobs.remove(digest)
        machine = result.machine
        path = f"{machine.step} step in {machine.precision} on {machine.device}" if machine else None
        return [point.train.model_dump() | {"ended": point.time - began, "path": path} for point in result.curve]
    job = Decode.model_validate_json(payload)
    searcher = Searcher(load_architecture(job.network, job.weights, blobs, device))
    began = time.perf_counter()
    searcher.translate(Sequences.from_bytes(blobs.read(job.source)), job.beam_size, job.max_length)
    return time.perf_counter() - began


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
