"""The steps of a training job on a GPU, once its graphs are captured: `python -m speed.ours_on_gpu JOB BLOBS`."""

import gc
import json
import sys
import time
from pathlib import Path

import tagbench.engine  # noqa: F401 - It sets the environment, which NumPy and torch read as they load.

# isort: split
import torch

from tagbench.engine.device import claim_device, device_name
from tagbench.engine.training_step import Trainer
from tagbench.jobs.train import Train
from tagpool.blobs import Blobs

WARM_UP_PASSES = 2  # A shape's second step is captured.
TIMED_PASSES = 3


def main(payload: str, folder: str) -> object:
    job = Train.model_validate_json(payload)
    device = claim_device(threads=1)
    gc.freeze()
    began = time.perf_counter()
    trainer = Trainer(job.recipe, None, Blobs(Path(folder)), device)
    if not trainer.graphs:
        raise RuntimeError("the tuned step failed its check")
    batches = trainer.begin_epoch(0)
    trainer.update(batches * WARM_UP_PASSES, 0, job.rates[0])
    warm_up_seconds = time.perf_counter() - began
    tally = trainer.update(batches * TIMED_PASSES, 0, job.rates[0])
    step = tally.seconds / (TIMED_PASSES * len(batches))
    return {
        "rate": tally.tokens / tally.seconds,
        "step": step,
        "start": warm_up_seconds - WARM_UP_PASSES * len(batches) * step,
        "gigabytes": torch.cuda.max_memory_reserved() / 1e9,
        "device": device_name(device),
    }


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
