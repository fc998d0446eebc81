"""Running workers on this machine for a pool of several machines, as `tagbench worker` does."""

import time
from collections.abc import Callable, Sequence

from tagbench.runner import worker_process
from tagpool.devices import slots
from tagpool.joining import JoinFile
from tagpool.lifetime import temporary_folder
from tagpool.processes import WorkerProcesses


def run_workers(join: JoinFile, workers: int | None, gpus: Sequence[int] | None, say: Callable[[str], None]) -> None:
    """Keep worker processes running until this one is interrupted, and then have them hand their jobs back.

    By default there is a worker for each GPU, or for each core if there is no GPU. `say` shows a line to the user.
    """
    worker_slots = slots(workers, gpus)
    join.check()
    with temporary_folder(prefix="tagbench-") as cache:
        settings = {"blobs": str(cache.path), "server": join.mlflow.model_dump()}
        processes = WorkerProcesses(
            worker_process.__name__,
            worker_slots,
            join.broker,
            join.pace,
            settings,
            logs=None,
            descriptors=cache.descriptors,  # If this process is killed, the cache stays until the workers have saved.
        )
        with processes:
            say(f"Starting {len(worker_slots)} workers for the pool at {join.broker.host}")
            try:
                _keep_running(processes, say)
            finally:
                processes.stop()


def _keep_running(processes: WorkerProcesses, say: Callable[[str], None]) -> None:
    """Start the workers, and replace each one that ends. Only an exception ends this."""
    were_busy: set[int | None] = set()
    while True:
        for name, error in processes.replace_ended():
            reason = "it left" if error is None else error
            say(f"Replacing worker {name}: {reason}")
        busy_gpus = {slot.gpu for slot in processes.waiting}
        for gpu in busy_gpus - were_busy:
            say(f"GPU {gpu} is in use by someone else, and will be taken when it is free")
        were_busy = busy_gpus
        time.sleep(1)
