"""Commands for a pool of machines: pool init, pool serve and worker."""

import time
from argparse import Namespace
from contextlib import suppress

from tagpool import hosting
from tagpool.errors import PoolError
from tagpool.joining import read_join


def _say(text: str) -> None:
    print(text, flush=True)


def init(options: Namespace) -> None:
    join = hosting.init_pool(options.dir, options.host, options.broker_port, options.mlflow_port)
    _say(f"Wrote {options.dir}. Next:")
    _say(f"  here:             tagbench pool serve --dir {options.dir}")
    _say(f"  on each machine:  tagbench worker --pool {join.name}    (copy {join} there; it holds the passwords)")
    _say(f"  anywhere:         tagbench run STUDY --out DIR --pool {join.name}")


def serve(options: Namespace) -> None:
    join = read_join(options.dir / hosting.JOIN_FILE)
    _say("Starting Mosquitto and MLflow")
    with suppress(KeyboardInterrupt), hosting.serve_pool(options.dir) as services:
        _say(f"Serving: the broker at {join.broker.host}:{join.broker.port}, and MLflow at {join.mlflow.url}")
        while not (ended := [name for name, service in services.items() if service.poll() is not None]):
            time.sleep(0.5)
        raise PoolError(f"{ended[0]} has stopped: see {options.dir / ended[0]}.log")


def worker(options: Namespace) -> None:
    from tagbench.runner.pool_workers import work_for

    with suppress(KeyboardInterrupt):
        work_for(read_join(options.pool), options.workers, options.gpus, _say)
