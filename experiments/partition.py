"""A sweep across network namespaces, cut in two midway, must score as an undisturbed one does.

Run as root, with iproute2 and Mosquitto: `python experiments/partition.py`. It makes three namespaces on a
bridge of their own: a hub with the pool's services and the coordinator, and two workers.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from tagbench.cli.demo import write_demo
from tagpool.hosting import init_pool
from tagpool.ledger import Ledger

HUB, *WORKERS = HOSTS = [f"tagbench{os.getpid()}-{name}" for name in ("hub", "a", "b")]
NETWORK = "10.213.0"
SETTINGS = ["--set=pairs=qaa-en", "--set=seeds=[1, 2]", "--set=grid.learning_rate=0.01"]
TAGBENCH = str(Path(sys.executable).with_name("tagbench"))


def ip(command: str) -> None:
    subprocess.run(["ip", *command.split()], check=True)


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.1)


def build_network(stack: ExitStack) -> None:
    for host in HOSTS:
        ip(f"netns add {host}")
        stack.callback(ip, f"netns delete {host}")
        ip(f"-n {host} link set lo up")
    ip(f"-n {HUB} link add bridge0 up type bridge")
    ip(f"-n {HUB} address add {NETWORK}.1/24 dev bridge0")
    for number, host in enumerate(WORKERS, 2):
        ip(f"-n {HUB} link add port{number} up master bridge0 type veth peer name eth0 netns {host}")
        ip(f"-n {host} address add {NETWORK}.{number}/24 dev eth0")
        ip(f"-n {host} link set eth0 up")


def main(stack: ExitStack) -> int:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    build_network(stack)
    study, join = write_demo(folder / "corpus"), init_pool(folder / "pool", f"{NETWORK}.1", 8883, 5443)
    join.write_text(
        json.dumps(json.loads(join.read_text()) | {"pace": {"heartbeat": 0.2, "lease": 5, "snapshot": 0.5}})
    )

    def start(host: str, *arguments: object) -> subprocess.Popen[bytes]:
        """On one core, so that every worker has one thread, and in a work folder of the host's own."""
        (home := folder / host).mkdir(exist_ok=True)
        core = ["taskset", "-c", str(HOSTS.index(host) % (os.cpu_count() or 1))] if host != HUB else []
        command = ["ip", "netns", "exec", host, *core, TAGBENCH, *map(str, arguments)]
        log = stack.enter_context((home / "log").open("ab"))
        process = stack.enter_context(
            subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | {"TMPDIR": str(home)})
        )
        stack.callback(process.terminate)
        return process

    start(HUB, "pool", "serve", "--dir", join.parent)
    wait_for(lambda: "Serving" in (folder / HUB / "log").read_text())
    for host in WORKERS:
        start(host, "worker", "--pool", join)
    sweep = start(HUB, "run", study, "--out", folder / "cut", "--pool", join, *SETTINGS)
    wait_for((folder / "cut/status.json").exists)
    with closing(Ledger(folder / "cut/ledger.sqlite")) as ledger:
        wait_for(lambda: sum(bool(entry.snapshot) for entry in ledger.entries("running")) == len(WORKERS))
        ip(f"-n {HUB} link set port2 down")
        wait_for(ledger.failures)
        print("Cut off:", ledger.failures()[0].error)
        ip(f"-n {HUB} link set port2 up")
    sweep.wait()
    start(HUB, "run", study, "--out", folder / "whole", *SETTINGS).wait()
    cut, whole = ((folder / name / "results.csv").read_text() for name in ("cut", "whole"))
    print("Jobs finished by each worker:", [(folder / host / "log").read_text().count("Finished") for host in WORKERS])
    print(f"results.csv, {cut.count(chr(10))} lines, is {'identical' if cut == whole else 'DIFFERENT'}")
    return cut != whole


if __name__ == "__main__":
    with ExitStack() as cleanup:
        raise SystemExit(main(cleanup))
