"""Running Mosquitto and MLflow's server as child processes."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from tagpool.databases import is_damaged
from tagpool.errors import PoolError
from tagpool.lifetime import process_group

LOOPBACK = "127.0.0.1"
STOP_SECONDS = 10  # How long a server has to end after SIGTERM, before it is killed.
RELEASE_SECONDS = 1  # How long a server that has just been killed may still hold its port.

Service = subprocess.Popen[bytes]


def free_port() -> int:
    """A loopback port on which nothing listens at this moment."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        port: int = probe.getsockname()[1]
        return port


def _is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
        return True
    return False


def _check_port_is_free(port: int) -> None:
    deadline = time.monotonic() + RELEASE_SECONDS
    while _is_listening(port):
        if time.monotonic() > deadline:
            raise PoolError(f"port {port} is taken: choose another")
        time.sleep(0.1)


@contextmanager
def _service(
    command: Sequence[str], folder: Path, port: int, log: Path, variables: Mapping[str, str]
) -> Iterator[Service]:
    """Start a server and wait until it listens. It ends, with all its children, when the block or this process does."""
    _check_port_is_free(port)
    log.parent.mkdir(exist_ok=True)
    with process_group() as group:
        with log.open("ab") as output:
            service = subprocess.Popen(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **variables},
                process_group=group,
            )
        try:
            while not _is_listening(port):
                if service.poll() is not None:
                    raise PoolError(f"{log.stem} did not start: see {log}")
                time.sleep(0.1)
            yield service
        finally:
            for stop_signal in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(group, stop_signal)
                    service.wait(STOP_SECONDS)


def find_mosquitto() -> str | None:
    """The path of the Mosquitto program, if it is installed. Packages put it in sbin, which PATH often lacks."""
    on_path = shutil.which("mosquitto")
    if on_path:
        return on_path
    return shutil.which("mosquitto", path="/usr/sbin:/usr/local/sbin")


def mosquitto(folder: Path, port: int) -> AbstractContextManager[Service]:
    """Run Mosquitto for the length of a `with` block. The folder's `mosquitto.conf` must name this port."""
    program = find_mosquitto()
    if not program:
        raise PoolError("mosquitto is not on PATH: install it, as with `apt install mosquitto`")
    return _service([program, "-c", "mosquitto.conf"], folder, port, folder / "mosquitto.log", {})


def mlflow_store(folder: Path) -> str:
    """The URI of MLflow's database of experiments and runs in a folder."""
    path = (folder / "mlflow.sqlite").absolute()
    return f"sqlite:///{quote(str(path))}"


def mlflow_artifacts(folder: Path) -> Path:
    """Where MLflow keeps uploaded files in a folder."""
    return folder / "artifacts"


def check_database(path: Path) -> None:
    """Raise a `PoolError` if one of MLflow's SQLite files is damaged. MLflow makes a missing one again."""
    if is_damaged(path):
        raise PoolError(f"{path} is damaged: restore it, or move it away for MLflow to start a new one")


def mlflow_server(folder: Path, port: int, log: Path, settings: Mapping[str, str]) -> AbstractContextManager[Service]:
    """Run an MLflow server on the folder's database and artifacts, for the length of a `with` block.

    `settings` are its environment variables. It listens on loopback unless they say otherwise.
    """
    check_database(folder / "mlflow.sqlite")
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--port", str(port)]
    command += ["--backend-store-uri", mlflow_store(folder)]
    command += ["--artifacts-destination", mlflow_artifacts(folder).absolute().as_uri()]
    if "MLFLOW_AUTH_CONFIG_PATH" in settings:
        command += ["--app-name", "basic-auth"]
    defaults = {
        "MLFLOW_HOST": LOOPBACK,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        # With its own four workers and its job runner, it takes 2.6 GB.
        "MLFLOW_WORKERS": "1",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    return _service(command, folder, port, log, {**defaults, **settings})
