"""Setting up and serving a pool: a Mosquitto broker and an MLflow server, both behind passwords and TLS."""

import base64
import getpass
import hashlib
import json
import re
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from urllib.parse import urlparse

from tagpool import services
from tagpool.certificates import issue_certificates
from tagpool.errors import PoolError
from tagpool.folder import check_files, read_mlflow_settings, write_folder
from tagpool.joining import JoinFile, is_loopback, read_join
from tagpool.link import BrokerAccess
from tagpool.protocol import MAX_BYTES
from tagpool.store import Server

JOIN_FILE = "join.json"
USER = "tagpool"
HTTPS_PORT = 443


def init_pool(folder: Path, host: str, broker_port: int, mlflow_port: int) -> Path:
    """Write a pool's files, readable by their owner alone, and give the path of its join file.

    `host` is the name by which workers and coordinators will reach this machine.
    """
    host = host.lower()
    _check_address(host, broker_port, mlflow_port)
    _check_folder_is_unused(folder)
    listen_address = services.LOOPBACK if is_loopback(host) else "0.0.0.0"
    certificates = issue_certificates(host)
    broker = BrokerAccess(
        host=host,
        port=broker_port,
        username=USER,
        password=secrets.token_hex(24),
        tls=True,
        ca=certificates.authority,
    )
    mlflow = Server(
        url=f"https://{host}:{mlflow_port}",
        username=USER,
        password=secrets.token_hex(24),
        ca=certificates.authority,
    )
    files = {
        "ca.pem": certificates.authority,
        "server.pem": certificates.server,
        "server.key": certificates.server_key,
        "mosquitto.conf": _mosquitto_config(listen_address, broker_port),
        "mosquitto.passwords": f"{USER}:{_mosquitto_hash(broker.password)}\n",
        "mlflow-users.ini": _mlflow_accounts(mlflow.password),
        "mlflow.json": _mlflow_settings(listen_address, host, mlflow.url),
        JOIN_FILE: JoinFile(broker=broker, mlflow=mlflow).model_dump_json(indent=2) + "\n",
    }
    write_folder(folder, files)
    return folder / JOIN_FILE


def _check_address(host: str, broker_port: int, mlflow_port: int) -> None:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,250}[a-z0-9])?", host):
        raise PoolError(f"{host} is not a host name or an IPv4 address")
    are_in_range = all(0 < port < 2**16 for port in (broker_port, mlflow_port))
    if broker_port == mlflow_port or not are_in_range:
        raise PoolError(f"ports {broker_port} and {mlflow_port} cannot serve: give two different ones from 1 to 65535")


def _check_folder_is_unused(folder: Path) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise PoolError(f"{folder} is a file: a pool needs a new or empty folder")
    if any(folder.iterdir()):
        raise PoolError(f"{folder} is not empty, and new passwords would lock out an existing pool: choose another")


def _mosquitto_config(listen_address: str, port: int) -> str:
    """The text of mosquitto.conf."""
    options = {
        "listener": f"{port} {listen_address}",
        "certfile": "server.pem",
        "keyfile": "server.key",
        "password_file": "mosquitto.passwords",
        "allow_anonymous": "false",
        "set_tcp_nodelay": "true",
        "max_packet_size": MAX_BYTES + 1024,
        "user": getpass.getuser(),  # Started as root, it would become a user who cannot read these files.
    }
    return "".join(f"{key} {value}\n" for key, value in options.items())


def _mosquitto_hash(password: str) -> str:
    """A password's hash, in the format of `mosquitto_passwd`.

    That program is not called, because it takes the password as an argument, which other users can see.
    """
    rounds = 101
    salt = secrets.token_bytes(12)
    hashed = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, rounds)
    salt_text = base64.b64encode(salt).decode()
    hashed_text = base64.b64encode(hashed).decode()
    return f"$7${rounds}${salt_text}${hashed_text}"


def _mlflow_accounts(password: str) -> str:
    """The text of mlflow-users.ini, which gives MLflow its one user."""
    options = {
        "default_permission": "NO_PERMISSIONS",
        "database_uri": "sqlite:///mlflow-users.sqlite",
        "admin_username": USER,
        "admin_password": password,
        "auth_cache_ttl_seconds": 60,  # Without the cache, every request computes a password hash.
    }
    return "[mlflow]\n" + "".join(f"{key} = {value}\n" for key, value in options.items())


def _mlflow_settings(listen_address: str, host: str, url: str) -> str:
    """The text of mlflow.json, which holds the environment variables of the MLflow server."""
    allowed_hosts = [f"{name},{name}:*" for name in (host, "localhost", services.LOOPBACK)]
    variables = {
        "MLFLOW_HOST": listen_address,
        "MLFLOW_UVICORN_OPTS": "--ssl-certfile server.pem --ssl-keyfile server.key --no-access-log",
        "MLFLOW_SERVER_ALLOWED_HOSTS": ",".join(allowed_hosts),
        "MLFLOW_SERVER_CORS_ALLOWED_ORIGINS": url,
        "MLFLOW_AUTH_CONFIG_PATH": "mlflow-users.ini",
        "MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_hex(24),
    }
    return json.dumps(variables, indent=2) + "\n"


def serve_broker(folder: Path) -> AbstractContextManager[services.Service]:
    """Run the Mosquitto broker of the pool in `folder`, for the length of a `with` block."""
    join = read_join(folder / JOIN_FILE)
    return services.mosquitto(folder, join.broker.port)


def serve_mlflow(folder: Path) -> AbstractContextManager[services.Service]:
    """Run the MLflow server of the pool in `folder`, for the length of a `with` block."""
    join = read_join(folder / JOIN_FILE)
    port = urlparse(join.mlflow.url).port
    if not port:
        port = HTTPS_PORT
    services.check_database(folder / "mlflow-users.sqlite")
    return services.mlflow_server(folder, port, folder / "mlflow.log", read_mlflow_settings(folder))


def _remove_partial_uploads(folder: Path) -> None:
    """Remove the hidden files that MLflow was writing when it was killed. It must not be running."""
    for path in services.mlflow_artifacts(folder).rglob(".artifact.uploading.*"):
        path.unlink()


@contextmanager
def serve_pool(folder: Path) -> Iterator[dict[str, services.Service]]:
    """Run the broker and the MLflow server, and give their processes by name once both have been tried out."""
    check_files(folder)
    with serve_broker(folder) as broker:
        # The broker would not have started if this pool were being served already, so no upload is under way.
        _remove_partial_uploads(folder)
        with serve_mlflow(folder) as mlflow:
            read_join(folder / JOIN_FILE).check()
            yield {"mosquitto": broker, "mlflow": mlflow}
