"""The join file: all that a worker or a coordinator needs to use a pool."""

import ipaddress
import secrets
import ssl
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Self
from urllib.parse import urlparse

from pydantic import ValidationError, model_validator

from tagpool.errors import PoolError
from tagpool.link import PATIENCE, Access, Link
from tagpool.protocol import Refusal, Value, orders
from tagpool.store import RemoteBlobs, Server
from tagpool.worker import Pace


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Join(Value):
    broker: Access
    mlflow: Server
    pace: Pace = Pace()

    @model_validator(mode="after")
    def _is_private(self) -> Self:
        url = urlparse(self.mlflow.url)
        if not is_loopback(self.broker.host) and not (self.broker.tls and self.broker.password):
            raise ValueError("a broker on another machine needs tls and a password")
        if not is_loopback(url.hostname or "") and not (url.scheme == "https" and self.mlflow.password):
            raise ValueError("an MLflow server on another machine needs https and a password")
        return self

    @model_validator(mode="after")
    def _has_readable_authorities(self) -> Self:
        for name, authority in (("broker.ca", self.broker.ca), ("mlflow.ca", self.mlflow.ca)):
            try:
                if authority:
                    ssl.create_default_context(cadata=authority)
            except (ssl.SSLError, TypeError):  # The latter is for text that is not ASCII.
                raise ValueError(f"{name} is not a certificate in PEM") from None
        return self

    def check(self) -> None:
        """Use both services for real, so that a fault is named before any work begins."""
        topic, echo = orders(f"check-{secrets.token_hex(8)}"), Refusal(reason="only a check")
        with closing(Link(self.broker, topic)) as link:
            link.send(topic, echo)
            if link.receive(PATIENCE) != echo:
                raise PoolError(f"the broker at {self.broker.host} does not pass on messages under tagpool/")
        with tempfile.TemporaryDirectory() as folder:
            RemoteBlobs(Path(folder), self.mlflow, "check").check()


def read_join(path: Path | str) -> Join:
    path = Path(path)
    if not path.is_file():
        raise PoolError(f"{path}: no such join file; `tagbench pool init` writes one")
    if path.stat().st_mode & 0o077:
        raise PoolError(f"{path} holds passwords, but others may read it: run chmod 600 {path}")
    try:
        return Join.model_validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:  # Its own message would quote the passwords.
        detail = error.errors()[0]
        place = ".".join(map(str, detail["loc"])) or "the file"
        raise PoolError(f"{path}: {place}: {detail['msg'].removeprefix('Value error, ')}") from None
