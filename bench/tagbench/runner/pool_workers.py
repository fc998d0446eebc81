"""Lending this machine to a pool."""

import time
from collections.abc import Callable, Sequence

from tagbench.runner import worker_process
from tagpool.devices import slots
from tagpool.joining import Join
from tagpool.lifetime import temporary_folder
from tagpool.processes import WorkerProcesses


def work_for(join: Join, workers: int | None, gpus: Sequence[int] | None, say: Callable[[str], None]) -> None:
    """Keep workers running until interrupted, and then hand their jobs back."""
    places = slots(workers, gpus)
    join.check()
    with temporary_folder(prefix="tagbench-") as cache:
        settings = {"blobs": str(cache.path), "server": join.mlflow.model_dump()}
        with WorkerProcesses(
            worker_process.__name__, places, join.broker, join.pace, settings, logs=None, descriptors=cache.descriptors
        ) as processes:
            say(f"Starting {len(places)} workers for the pool at {join.broker.host}")
            waiting: set[int | None] = set()
            try:
                while True:
                    for name, error in processes.replace_ended():
                        say(f"Replacing worker {name}: {error or 'it left'}")
                    for gpu in (now := {slot.gpu for slot in processes.waiting}) - waiting:
                        say(f"GPU {gpu} is in use by someone else, and will be taken when it is free")
                    waiting = now
                    time.sleep(1)
            finally:
                processes.stop()
