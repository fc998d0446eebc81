"""MLflow's server."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tagbench.directory import load_results
from tagbench.errors import UsageError
from tagbench.tracking.mirror import Mirror, artifact_folder, store_uri

LOOPBACK = "127.0.0.1"


def _is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
        return True
    return False


@contextmanager
def mlflow_server(
    store: str, artifacts: Path, port: int, log: Path, options: Sequence[str], variables: Mapping[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """One worker and no job runner: the defaults take 2.6 GB."""
    if _is_listening(port):
        raise UsageError(f"port {port} is taken: choose another")
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1", "--port", str(port)]
    command += ["--backend-store-uri", store, "--artifacts-destination", str(artifacts), *options]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **variables}
    log.parent.mkdir(exist_ok=True)
    with log.open("ab") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output, env=environment, start_new_session=True)
    try:
        while not _is_listening(port):
            if server.poll() is not None:
                raise UsageError(f"MLflow's server did not start: see {log}")
            time.sleep(0.2)
        yield server
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


@contextmanager
def dashboard(directory: Path | str, port: int) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Serve a study's runs on loopback. Gives the address of its experiment, and the server."""
    results = load_results(directory)
    layout = results.layout
    if layout.is_busy and not layout.mlflow.exists():
        raise UsageError("the study has not begun to train, so MLflow has nothing yet: try again in a moment")
    mirror = Mirror(layout, results.study.name)
    if not layout.is_busy:
        with layout.exclusive():
            mirror.sync(results, stopped=True)
    log = layout.logs / "mlflow.log"
    with mlflow_server(store_uri(layout), artifact_folder(layout), port, log, ["--host", LOOPBACK], {}) as server:
        yield f"http://{LOOPBACK}:{port}/#/experiments/{mirror.experiment}/runs", server
