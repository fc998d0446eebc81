"""Setting up and serving a pool: a broker and an MLflow server, behind passwords and TLS."""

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
from tagpool.certificates import issue
from tagpool.errors import PoolError
from tagpool.folder import check_files, read_mlflow_settings, write_folder
from tagpool.joining import Join, is_loopback, read_join
from tagpool.link import Access
from tagpool.protocol import MAX_BYTES
from tagpool.store import Server

JOIN_FILE = "join.json"
USER = "tagpool"


def _mosquitto_hash(password: str) -> str:
    """As `mosquitto_passwd` makes it, which would want the password as an argument."""
    salt, rounds = secrets.token_bytes(12), 101
    parts = salt, hashlib.pbkdf2_hmac("sha512", password.encode(), salt, rounds)
    return "$".join(["", "7", str(rounds), *(base64.b64encode(part).decode() for part in parts)])


def init_pool(folder: Path, host: str, broker_port: int, mlflow_port: int) -> Path:
    """Write a pool's files, readable by their owner alone, and give the path of its join file."""
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,250}[a-z0-9])?", host := host.lower()):
        raise PoolError(f"{host} is not a host name or an IPv4 address")
    if broker_port == mlflow_port or not all(0 < port < 2**16 for port in (broker_port, mlflow_port)):
        raise PoolError(f"ports {broker_port} and {mlflow_port} cannot serve: give two different ones from 1 to 65535")
    if folder.exists() and not folder.is_dir():
        raise PoolError(f"{folder} is a file: a pool needs a new or empty folder")
    if folder.exists() and any(folder.iterdir()):
        raise PoolError(f"{folder} is not empty, and new passwords would lock out an existing pool: choose another")
    address = services.LOOPBACK if is_loopback(host) else "0.0.0.0"
    certificates = issue(host)
    join = Join(
        broker=Access(
            host=host,
            port=broker_port,
            username=USER,
            password=secrets.token_hex(24),
            tls=True,
            ca=certificates.authority,
        ),
        mlflow=Server(
            url=f"https://{host}:{mlflow_port}",
            username=USER,
            password=secrets.token_hex(24),
            ca=certificates.authority,
        ),
    )
    broker = {
        "listener": f"{broker_port} {address}",
        "certfile": "server.pem",
        "keyfile": "server.key",
        "password_file": "mosquitto.passwords",
        "allow_anonymous": "false",
        "set_tcp_nodelay": "true",
        "max_packet_size": MAX_BYTES + 1024,
        "user": getpass.getuser(),  # Started as root, it would become a user who cannot read these files.
    }
    accounts = {
        "default_permission": "NO_PERMISSIONS",
        "database_uri": "sqlite:///mlflow-users.sqlite",
        "admin_username": USER,
        "admin_password": join.mlflow.password,
        "auth_cache_ttl_seconds": 60,  # Or every request pays for a password hash.
    }
    settings = {
        "MLFLOW_HOST": address,
        "MLFLOW_UVICORN_OPTS": "--ssl-certfile server.pem --ssl-keyfile server.key --no-access-log",
        "MLFLOW_SERVER_ALLOWED_HOSTS": ",".join(f"{name},{name}:*" for name in (host, "localhost", services.LOOPBACK)),
        "MLFLOW_SERVER_CORS_ALLOWED_ORIGINS": join.mlflow.url,
        "MLFLOW_AUTH_CONFIG_PATH": "mlflow-users.ini",
        "MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_hex(24),
    }
    files = {
        "ca.pem": certificates.authority,
        "server.pem": certificates.server,
        "server.key": certificates.key,
        "mosquitto.conf": "".join(f"{key} {value}\n" for key, value in broker.items()),
        "mosquitto.passwords": f"{USER}:{_mosquitto_hash(join.broker.password)}\n",
        "mlflow-users.ini": "[mlflow]\n" + "".join(f"{key} = {value}\n" for key, value in accounts.items()),
        "mlflow.json": json.dumps(settings, indent=2) + "\n",
        JOIN_FILE: join.model_dump_json(indent=2) + "\n",
    }
    write_folder(folder, files)
    return folder / JOIN_FILE


def serve_broker(folder: Path) -> AbstractContextManager[services.Service]:
    return services.mosquitto(folder, read_join(folder / JOIN_FILE).broker.port)


def serve_mlflow(folder: Path) -> AbstractContextManager[services.Service]:
    port = urlparse(read_join(folder / JOIN_FILE).mlflow.url).port or 443
    services.check_database(folder / "mlflow-users.sqlite")
    return services.mlflow_server(folder, port, folder / "mlflow.log", read_mlflow_settings(folder))


def _remove_partial_uploads(folder: Path) -> None:
    """Remove the hidden files that MLflow was writing when it was killed. It must not be running."""
    for path in services.mlflow_artifacts(folder).rglob(".artifact.uploading.*"):
        path.unlink()


@contextmanager
def serve_pool(folder: Path) -> Iterator[dict[str, services.Service]]:
    """Both services, by name, once both answer."""
    check_files(folder)
    with serve_broker(folder) as broker:  # This fails if the pool is being served already.
        _remove_partial_uploads(folder)
        with serve_mlflow(folder) as mlflow:
            read_join(folder / JOIN_FILE).check()
            yield {"mosquitto": broker, "mlflow": mlflow}
