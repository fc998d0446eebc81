"""A training job by one worker of a GPU, and then by all at once: `python -m speed.ours_on_gpu JOB BLOBS WORKERS`."""

import gc
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import tagbench.engine  # noqa: F401 - It sets the environment, which NumPy and torch read as they load.

# isort: split
import torch

from tagbench.data.text.vocabulary import Integers
from tagbench.engine.device import claim_device, device_name
from tagbench.engine.training_step import Trainer
from tagbench.jobs.train import Train
from tagbench.runner.worker_process import THREAD_SWITCH_SECONDS
from tagpool.blobs import Blobs

TIMED_PASSES = 3
WARM_UP_PASSES = 2  # A shape's second step is captured.


def _timing(job: Train, blobs: Blobs, device: torch.device, workers: int) -> dict[str, float]:
    """Each worker has a model of its own. The clock runs once all have captured their graphs."""

    def captured(seed: int) -> tuple[Trainer, list[Integers]]:
        trainer = Trainer(job.recipe.model_copy(update={"seed": seed}), None, blobs, device)
        if not trainer.graphs:
            raise RuntimeError("the tuned step failed its check")
        batches = trainer.begin_epoch(0)
        trainer.update(batches * WARM_UP_PASSES, 0, job.rates[0])
        return trainer, batches * TIMED_PASSES

    with ExitStack() as stack:
        threads = [stack.enter_context(ThreadPoolExecutor(1)) for _ in range(workers)]  # A run stays in its thread.
        began = time.perf_counter()
        starting = [thread.submit(captured, seed) for seed, thread in enumerate(threads)]
        runs = [each.result() for each in starting]
        warm = time.perf_counter()
        training = [
            thread.submit(trainer.update, batches, 0, job.rates[0])
            for thread, (trainer, batches) in zip(threads, runs, strict=True)
        ]
        tokens = sum(each.result().tokens for each in training)
        seconds = time.perf_counter() - warm
    steps = sum(len(batches) for _, batches in runs)
    beyond_replays = warm - began - seconds * WARM_UP_PASSES / TIMED_PASSES
    return {"rate": tokens / seconds, "step": seconds / steps, "start": beyond_replays / workers}


def main(payload: str, folder: str, workers: str) -> object:
    job = Train.model_validate_json(payload)
    device = claim_device(threads=1)
    gc.freeze()
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    alone = _timing(job, Blobs(Path(folder)), device, 1)
    gigabytes = torch.cuda.max_memory_reserved() / 1e9
    shared = _timing(job, Blobs(Path(folder)), device, int(workers))
    return {"alone": alone, "shared": shared, "gigabytes": gigabytes, "device": device_name(device)}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
