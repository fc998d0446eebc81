"""The files in a pool's folder: writing them all or none, and naming one that is damaged."""

import configparser
import os
import re
import shutil
import ssl
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tagpool.errors import PoolError


def write_folder(folder: Path, files: Mapping[str, str]) -> None:
    """Fill a new or empty folder with files that only their owner can read. A failure leaves none of them."""
    try:
        if folder.exists():  # It may be a mount point or the current folder, so it is not replaced.
            _write_files(folder, files)
            return
        # The files are written next to the folder, and then appear all at once.
        folder.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=f".{folder.name}.", dir=folder.parent))
        try:
            _write_files(staging, files)
            staging.rename(folder)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise PoolError(f"{folder} could not be written, and is left as it was: {error.strerror}") from None


def _write_files(folder: Path, files: Mapping[str, str]) -> None:
    """Create the files in a folder that exists. No file is replaced, and an error removes those written so far."""
    with ExitStack() as undo:
        for name, content in files.items():
            descriptor = os.open(folder / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            undo.callback((folder / name).unlink)
            with os.fdopen(descriptor, "w", encoding="utf-8") as file:
                file.write(content)
                file.flush()
                os.fsync(descriptor)
        folder.chmod(0o700)
        undo.pop_all()  # All went well, so nothing is undone.


def _damaged(path: Path, problem: str) -> PoolError:
    """The error to raise for one of the pool's files."""
    return PoolError(f"{path} {problem}: restore it, or make a new pool with `tagbench pool init`")


def _read(path: Path) -> str:
    if not path.is_file():
        raise _damaged(path, "is missing")
    return path.read_text(encoding="utf-8-sig", errors="replace")


def read_mlflow_settings(folder: Path) -> dict[str, str]:
    """The environment variables of the pool's MLflow server."""
    path = folder / "mlflow.json"
    try:
        return TypeAdapter(dict[str, str]).validate_json(_read(path))
    except ValidationError:  # Its own message would quote the secret key.
        raise _damaged(path, "is damaged, since it is not a JSON object of strings") from None


def check_files(folder: Path) -> None:
    """Raise a `PoolError` that names the first of the services' files that is missing or damaged."""
    read_mlflow_settings(folder)
    _check_certificate(folder / "server.pem", folder / "server.key")
    _check_accounts(folder / "mlflow-users.ini")
    _check_has_line(folder / "mosquitto.conf", r"\s*listener\s+\d+", "listener")
    _check_has_line(folder / "mosquitto.passwords", r"[^:\n]+:\$", "password")


def _check_certificate(certificate: Path, key: Path) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_verify_locations(cadata=_read(certificate))
    except (ssl.SSLError, TypeError, ValueError):  # The last two are for text that is not ASCII, or is empty.
        raise _damaged(certificate, "is damaged, since it holds no certificate") from None
    try:
        context.load_cert_chain(certificate, key)
    except OSError:
        raise _damaged(key, f"is missing, or is not the key of {certificate.name}") from None


def _check_accounts(path: Path) -> None:
    accounts = configparser.ConfigParser()
    try:
        accounts.read_string(_read(path))
        for option in ("default_permission", "database_uri", "admin_username", "admin_password"):
            accounts.get("mlflow", option)
    except configparser.Error:
        raise _damaged(path, "is damaged, since it lacks MLflow's account settings") from None


def _check_has_line(path: Path, pattern: str, what: str) -> None:
    if not re.search(f"^{pattern}", _read(path), re.MULTILINE):
        raise _damaged(path, f"is damaged, since it has no {what}")
