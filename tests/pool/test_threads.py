"""How a process's threads wait. OpenMP itself is asked, so a setting that is made too late fails."""

import os
import re
import subprocess
import sys

import pytest

SETTINGS = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME", "OPENBLAS_THREAD_TIMEOUT")


def run_python(script, **settings):
    environment = {name: value for name, value in os.environ.items() if name not in SETTINGS} | settings
    return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="only there does torch use GNU OpenMP")
@pytest.mark.parametrize(
    "script",
    ["import tagbench.runner.worker_process, tagbench.runner.job_runner", "from tagbench import Translator"],
    ids=["worker", "translator"],
)
def test_idle_threads_sleep_after_a_short_spin(script):
    shown = run_python(script, OMP_DISPLAY_ENV="verbose").stderr
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", shown)) == {"1000"}


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ({"OMP_WAIT_POLICY": "ACTIVE"}, "ACTIVE None None 16"),
        ({"GOMP_SPINCOUNT": "7", "OPENBLAS_THREAD_TIMEOUT": "28"}, "None 7 None 28"),
        ({"KMP_BLOCKTIME": "200"}, "None None 200 16"),
    ],
)
def test_a_users_own_setting_decides_how_threads_wait(own, expected):
    printed = run_python(f"import os, tagbench.engine; print(*map(os.environ.get, {SETTINGS}))", **own).stdout
    assert printed.strip() == expected
