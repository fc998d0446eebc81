"""Blobs shared through an MLflow server's artifact endpoint, so that a pool needs no shared disk."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import requests
from pydantic import Field
from requests.auth import HTTPBasicAuth

from tagpool.blobs import BlobError, Blobs, Digest, digest_of
from tagpool.errors import PoolError
from tagpool.protocol import Name, Value

log = logging.getLogger(__name__)

TIMEOUTS = (5, 60)  # To connect, and for each next byte.
RETRY_SECONDS = 2
PASSING = {429, 502, 503, 504}  # What a busy server says, or the proxy of one that is down.

Result = TypeVar("Result")


class Unreachable(PoolError):
    """The server cannot answer now, but may later."""


class Server(Value):
    """How to reach an MLflow server."""

    url: str = Field(pattern=r"^https?://[^/@\s]+(/\S*[^/\s])?$")
    username: str = ""
    password: str = Field("", repr=False)
    ca: str | None = Field(None, repr=False)  # PEM. Without it, the system's authorities are trusted.
    folder: Name = "tagpool"  # Among the server's artifacts.

    def ca_file(self, folder: Path) -> str | None:
        """HTTP clients take an authority only as a file."""
        if not self.ca:
            return None
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "ca.pem").write_text(self.ca)
        return str(folder / "ca.pem")


class RemoteBlobs(Blobs):
    """One named store on the server. The local directory is its cache, and holds what is yet to be sent."""

    def __init__(self, root: Path, server: Server, store: Name) -> None:
        super().__init__(root)
        root.mkdir(parents=True, exist_ok=True)
        self._server, self._folder = server, f"{server.folder}/{store}"
        self._session, self._verify = requests.Session(), server.ca_file(root) or True
        self._session.auth = (
            HTTPBasicAuth(server.username.encode(), server.password.encode()) if server.password else None
        )
        self.remote: set[Digest] = set()  # Those known to be on the server.
        self.used: set[Digest] = set()
        self.pause: Callable[[str], None] | None = None  # If set, an outage is waited out, and this is told of it.

    def __contains__(self, digest: Digest) -> bool:
        return digest in self.remote or self.is_cached(digest)

    def is_cached(self, digest: Digest) -> bool:
        return super().__contains__(digest)

    def path(self, digest: Digest) -> Path:
        self.used.add(digest)
        if not self.is_cached(digest):
            self._patiently(partial(self._download, digest))
        return super().path(digest)

    def take(self, path: Path) -> Digest:
        digest = super().take(path)
        self.used.add(digest)
        return digest

    def remove(self, digest: Digest) -> None:
        super().remove(digest)
        if digest in self.remote:
            with self._request("DELETE", digest):
                self.remote.discard(digest)

    def uncache(self, digest: Digest) -> None:
        super().remove(digest)

    def trim(self) -> None:
        """Keep in the cache only what was used through this object."""
        for digest in self.listing() - self.used:
            self.uncache(digest)

    def refresh(self) -> None:
        """Learn what the server has."""

        def ask() -> set[Digest]:
            with self._request("GET", None, params={"path": self._folder}) as response:
                if not response.ok:
                    raise PoolError(f"{self._server.url} serves no artifacts: start MLflow with --serve-artifacts")
                return {file["path"] for file in response.json().get("files", [])}

        self.remote = self._patiently(ask)

    def send(self, digests: Iterable[Digest], patiently: bool = True) -> None:
        """Upload those of these that only the cache has."""
        for digest in set(digests) - self.remote:
            if self.is_cached(digest):
                upload = partial(self._upload, digest)
                self._patiently(upload) if patiently else upload()

    def check(self) -> None:
        """Write, read and delete a blob. A health check would pass even where all else is refused."""
        self.refresh()
        digest = self.write(f"{time.time_ns()}".encode())
        self.send([digest])
        self.uncache(digest)
        self.path(digest)
        self.remove(digest)

    def _patiently(self, action: Callable[[], Result]) -> Result:
        while True:
            try:
                return action()
            except Unreachable as error:
                if not self.pause:
                    raise
                log.warning("Waiting: %s", error)
                self.pause(str(error))
                time.sleep(RETRY_SECONDS)

    def _upload(self, digest: Digest) -> None:
        with super().path(digest).open("rb") as file, self._request("PUT", digest, data=file) as response:
            if not response.ok:
                raise PoolError(f"{self._server.url} did not store a file: status {response.status_code}")
        self.remote.add(digest)

    def _download(self, digest: Digest) -> None:
        """A wrong hash is the network's fault once, and the second time the stored file's."""
        for _ in range(2):
            with self.scratch() as folder, self._request("GET", digest, stream=True) as response:
                if not response.ok:
                    self.remote.discard(digest)
                    raise BlobError(f"blob {digest} is missing from {self._server.url}")
                with (folder / "blob").open("wb") as file:
                    file.writelines(response.iter_content(2**20))
                self.remote.add(digest)
                if digest_of(folder / "blob") == digest:
                    self.take(folder / "blob")
                    return
        self.remove(digest)
        raise BlobError(f"blob {digest} on {self._server.url} was damaged: its content did not match its SHA-256")

    @contextmanager
    def _request(self, method: str, digest: Digest | None, **options: Any) -> Iterator[requests.Response]:
        server = f"MLflow at {self._server.url}"
        url = f"{self._server.url}/api/2.0/mlflow-artifacts/artifacts"
        url += f"/{self._folder}/{self._place(digest).name}" if digest else ""
        try:
            with self._session.request(method, url, timeout=TIMEOUTS, verify=self._verify, **options) as response:
                if response.status_code == requests.codes.unauthorized:
                    raise PoolError(f"{server} refused the user name or password")
                if response.status_code == requests.codes.forbidden:
                    raise PoolError(
                        f"{server} forbids the request: its --allowed-hosts must have this host name, "
                        f"and the user must be allowed to write artifacts under {self._server.folder}"
                    )
                if response.status_code in PASSING:
                    raise Unreachable(f"{server} answers with status {response.status_code}")
                if response.status_code >= requests.codes.internal_server_error:
                    raise PoolError(f"{server} fails with status {response.status_code}: is its disk full?")
                yield response
        except requests.RequestException as error:
            cause: BaseException = error
            while cause.__context__:
                cause = cause.__context__
            raise Unreachable(f"{server} cannot be reached: {cause}") from None
