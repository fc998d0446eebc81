"""The program of a worker process: load the engine, connect to the broker, and run jobs until told to leave.

`WorkerProcesses` starts it as `python -m tagbench.runner.worker_process`, and writes its config to standard input.
"""

import gc
import logging
import os
import sys
import time

import tagbench.engine  # noqa: F401 - It sets the environment, which NumPy and torch read as they load.
from tagpool.errors import PoolError
from tagpool.processes import CANNOT_START, WorkerConfig, read_config
from tagpool.protocol import Profile
from tagpool.worker import Handler, Worker

RETRY_SECONDS = 5


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    worker: Worker | None = None

    def leave() -> None:
        # SIGTERM can come while the engine still loads. There is then no job to hand back.
        if worker is None:
            os._exit(0)
        worker.leaving.set()

    config = read_config(leave)
    try:
        profile, handler = _load_engine(config)
    except Exception:
        logging.exception("The worker cannot start")
        sys.exit(CANNOT_START)
    worker = _connect(config, profile, handler)
    worker.serve()
    logging.shutdown()
    os._exit(0)  # A normal exit would spend a second on unloading torch.


def _load_engine(config: WorkerConfig) -> tuple[Profile, Handler]:
    """Import torch and claim the device. Gives the worker's profile, and the function that runs a job."""
    gc.disable()  # The libraries load a million lasting objects, which collections would only walk through.
    from tagbench.runner.job_runner import JobRunner

    runner = JobRunner(config)
    gc.freeze()
    gc.enable()
    return runner.profile, runner.run


def _connect(config: WorkerConfig, profile: Profile, handler: Handler) -> Worker:
    """A worker that is connected to the broker, however long that takes."""
    while True:
        try:
            return Worker(config.access, profile, handler, config.pace)
        except PoolError as error:  # The parent process has reached this broker before, so it is only down for now.
            logging.warning("Waiting: %s", error)
            time.sleep(RETRY_SECONDS)


if __name__ == "__main__":
    main()
