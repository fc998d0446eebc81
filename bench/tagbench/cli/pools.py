"""Commands for a pool of machines: pool init, pool serve and worker."""

import time
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress

from tagpool import hosting
from tagpool.errors import PoolError
from tagpool.joining import read_join
from tagpool.services import Service


def _say(text: str) -> None:
    """Print at once, even when the output is a pipe or a log file."""
    print(text, flush=True)


def init(options: Namespace) -> None:
    """`tagbench pool init`: write a new pool's files, and print the commands that come next."""
    join_file = hosting.init_pool(options.dir, options.host, options.broker_port, options.mlflow_port)
    name = join_file.name
    _say(f"Wrote {options.dir}. Next:")
    _say(f"  here:             tagbench pool serve --dir {options.dir}")
    _say(f"  on each machine:  tagbench worker --pool {name}    (copy {join_file} there; it holds the passwords)")
    _say(f"  anywhere:         tagbench run STUDY --out DIR --pool {name}")


def serve(options: Namespace) -> None:
    """`tagbench pool serve`: run the broker and the MLflow server until Ctrl-C, or until one of them stops."""
    join = read_join(options.dir / hosting.JOIN_FILE)
    _say("Starting Mosquitto and MLflow")
    with suppress(KeyboardInterrupt), hosting.serve_pool(options.dir) as services:
        _say(f"Serving: the broker at {join.broker.host}:{join.broker.port}, and MLflow at {join.mlflow.url}")
        stopped = _wait_until_one_stops(services)
        raise PoolError(f"{stopped} has stopped: see {options.dir / stopped}.log")


def _wait_until_one_stops(services: Mapping[str, Service]) -> str:
    """Wait for one of the services to end, and give its name."""
    while True:
        for name, service in services.items():
            if service.poll() is not None:
                return name
        time.sleep(0.5)


def worker(options: Namespace) -> None:
    """`tagbench worker`: run a pool's jobs on this machine until Ctrl-C."""
    from tagbench.runner.pool_workers import run_workers

    with suppress(KeyboardInterrupt):
        join = read_join(options.pool)
        run_workers(join, options.workers, options.gpus, _say)
