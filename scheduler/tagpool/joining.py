"""The join file: the addresses, passwords and intervals that a worker or a coordinator needs to use a pool."""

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
from tagpool.link import ANSWER_SECONDS, BrokerAccess, BrokerConnection
from tagpool.protocol import Refusal, Value, worker_topic
from tagpool.store import RemoteBlobs, Server
from tagpool.worker import Pace


def is_loopback(host: str) -> bool:
    """Whether a host name or address stands for this machine's loopback interface."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class JoinFile(Value):
    """The content of a join file."""

    broker: BrokerAccess
    mlflow: Server
    pace: Pace = Pace()

    @model_validator(mode="after")
    def _check_remote_services_are_protected(self) -> Self:
        broker_is_protected = self.broker.tls and bool(self.broker.password)
        if not is_loopback(self.broker.host) and not broker_is_protected:
            raise ValueError("a broker on another machine needs tls and a password")
        url = urlparse(self.mlflow.url)
        mlflow_is_local = url.hostname is not None and is_loopback(url.hostname)
        mlflow_is_protected = url.scheme == "https" and bool(self.mlflow.password)
        if not mlflow_is_local and not mlflow_is_protected:
            raise ValueError("an MLflow server on another machine needs https and a password")
        return self

    @model_validator(mode="after")
    def _check_authorities_are_readable(self) -> Self:
        for name, authority in (("broker.ca", self.broker.ca), ("mlflow.ca", self.mlflow.ca)):
            if not authority:
                continue
            try:
                ssl.create_default_context(cadata=authority)
            except (ssl.SSLError, TypeError):  # The latter is for text that is not ASCII.
                raise ValueError(f"{name} is not a certificate in PEM") from None
        return self

    def check(self) -> None:
        """Use both services for real, so that a `PoolError` names any fault before work begins."""
        self._check_broker()
        with tempfile.TemporaryDirectory() as folder:
            RemoteBlobs(Path(folder), self.mlflow, "check").check()

    def _check_broker(self) -> None:
        """Send a message to a topic that no worker has, and expect to receive it."""
        topic = worker_topic(f"check-{secrets.token_hex(8)}")
        sent = Refusal(reason="only a check")
        with closing(BrokerConnection(self.broker, topic)) as link:
            link.send(topic, sent)
            received = link.receive(ANSWER_SECONDS)
        if received != sent:
            raise PoolError(f"the broker at {self.broker.host} does not pass on messages under tagpool/")


def read_join(path: Path | str) -> JoinFile:
    """Read and validate a join file. One that other users can read is refused."""
    path = Path(path)
    if not path.is_file():
        raise PoolError(f"{path}: no such join file; `tagbench pool init` writes one")
    if path.stat().st_mode & 0o077:
        raise PoolError(f"{path} holds passwords, but others may read it: run chmod 600 {path}")
    try:
        return JoinFile.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:  # Its own message would quote the passwords.
        detail = error.errors()[0]
        place = ".".join(map(str, detail["loc"]))
        if not place:
            place = "the file"
        problem = detail["msg"].removeprefix("Value error, ")
        raise PoolError(f"{path}: {place}: {problem}") from None
