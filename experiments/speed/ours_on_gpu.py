"""A training job by one worker of a GPU, and then by all at once: `python -m speed.ours_on_gpu JOB BLOBS WORKERS`."""

import gc
import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tagbench.engine  # noqa: F401 - It sets the environment, which NumPy and torch read as they load.

# isort: split
import torch

from tagbench.engine.device import claim_device, device_name
from tagbench.engine.gpu.streams import use_own_stream
from tagbench.engine.training_step import Trainer
from tagbench.jobs.train import Train
from tagbench.runner.worker_process import THREAD_SWITCH_SECONDS
from tagpool.blobs import Blobs

TIMED_PASSES = 3
WAIT_SECONDS = 300  # For the other workers, one of which may have failed.


def _timing(job: Train, blobs: Blobs, device: torch.device, workers: int) -> dict[str, float]:
    """Each worker has a model of its own. Its first two passes capture the graphs, and the clock runs after them."""
    moments = [time.perf_counter()]
    all_workers = threading.Barrier(workers, lambda: moments.append(time.perf_counter()), WAIT_SECONDS)

    def work(seed: int) -> tuple[int, int]:
        use_own_stream(device)
        trainer = Trainer(job.recipe.model_copy(update={"seed": seed}), None, blobs, device)
        if not trainer.graphs:
            raise RuntimeError("the tuned step failed its check")
        batches = trainer.begin_epoch(0)
        trainer.update(batches * 2, 0, job.rates[0])
        all_workers.wait()
        tally = trainer.update(batches * TIMED_PASSES, 0, job.rates[0])
        all_workers.wait()
        return tally.tokens, len(batches) * TIMED_PASSES

    with ThreadPoolExecutor(workers) as threads:
        tokens, steps = map(sum, zip(*threads.map(work, range(workers)), strict=True))
    began, captured, ended = moments
    seconds = ended - captured
    start = (captured - began - 2 * seconds / TIMED_PASSES) / workers
    return {"rate": tokens / seconds, "step": seconds / steps, "start": start}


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
