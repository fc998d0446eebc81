"""A worker process. A crew starts it as `python -m tagbench.runner.worker_process`."""

import gc
import logging
import os
import sys
import time
from collections.abc import Callable

import tagbench.engine  # noqa: F401 - It sets the environment, which NumPy and torch read as they load.
from tagpool.errors import PoolError
from tagpool.processes import CANNOT_START, read_config
from tagpool.worker import Worker

RETRY_SECONDS = 5


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    leave: list[Callable[[], None]] = [lambda: os._exit(0)]  # Until it serves, it has nothing to hand back.
    config = read_config(lambda: leave[0]())
    try:
        gc.disable()  # The libraries load a million lasting objects, which collections would only walk through.
        from tagbench.runner.job_runner import JobRunner

        runner = JobRunner(config)
        gc.freeze()
        gc.enable()
    except Exception:
        logging.exception("The worker cannot start")
        sys.exit(CANNOT_START)
    while True:
        try:
            worker = Worker(config.access, runner.profile, runner.run, config.pace)
            break
        except PoolError as error:  # The crew has reached this broker before, so it is down for now.
            logging.warning("Waiting: %s", error)
            time.sleep(RETRY_SECONDS)
    leave[0] = worker.leaving.set
    worker.serve()
    logging.shutdown()
    os._exit(0)  # Unloading torch in order takes a second.


if __name__ == "__main__":
    main()
