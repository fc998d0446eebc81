import subprocess
import sys
import time
from contextlib import suppress

import psutil

SCORING_FOR_EVER = """
import os, time
from tagbench.evaluation.metrics.metric import BoundMetric, Metric, References
from tagbench.evaluation.metrics.registry import REGISTRY
from tagbench.evaluation.parallel import compute_statistics

def statistics(hypotheses):
    os.write(1, b"scoring\\n")
    time.sleep(600)

REGISTRY["slow"] = Metric(title="Slow", computed="on request", bind=lambda _: BoundMetric("", statistics))
compute_statistics(References([["a"] * 3], "en", ()), [["a"] * 3], ["slow"], processes=3)
"""


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_scoring_processes_end_when_their_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", SCORING_FOR_EVER], stdout=subprocess.PIPE) as parent:
        try:
            assert [parent.stdout.readline() for _ in range(3)] == [b"scoring\n"] * 3
            children = psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    deadline = time.monotonic() + 20
    while any(map(is_alive, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    survivors = [child for child in children if is_alive(child)]
    for child in survivors:
        child.kill()
    assert (len(children), survivors) == (2, [])
