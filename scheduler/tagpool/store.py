"""Blobs shared through an MLflow server's artifact endpoint, so that a pool needs no shared disk."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal, TypeVar

import requests
from pydantic import Field
from requests.auth import HTTPBasicAuth

from tagpool.blobs import BlobError, Blobs, Digest, digest_of, digests_in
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


class RemoteFolder:
    """A folder of files under the server's `folder`. The server's authority is written to `scratch`."""

    def __init__(self, server: Server, name: str, scratch: Path) -> None:
        self._server, self._folder = server, f"{server.folder}/{name}"
        self._session, self._verify = requests.Session(), server.ca_file(scratch) or True
        self._session.auth = (
            HTTPBasicAuth(server.username.encode(), server.password.encode()) if server.password else None
        )

    def names(self) -> set[str]:
        with self._request("GET", None, params={"path": self._folder}) as response:
            if not response.ok:
                raise PoolError(f"{self._server.url} serves no artifacts: start MLflow with --serve-artifacts")
            return {file["path"] for file in response.json().get("files", [])}

    def upload(self, name: str, content: IO[bytes] | bytes) -> None:
        with self._request("PUT", name, data=content) as response:
            if not response.ok:
                raise PoolError(f"{self._server.url} did not store a file: status {response.status_code}")

    def download(self, name: str, file: IO[bytes]) -> bool:
        """Write the content of `name` to `file`. False if the server has no such file."""
        with self._request("GET", name, stream=True) as response:
            if response.ok:
                file.writelines(response.iter_content(2**20))
            return response.ok

    def delete(self, name: str) -> None:
        with self._request("DELETE", name):
            pass

    @contextmanager
    def _request(self, method: str, name: str | None, **options: Any) -> Iterator[requests.Response]:
        server = f"MLflow at {self._server.url}"
        url = f"{self._server.url}/api/2.0/mlflow-artifacts/artifacts"
        url += f"/{self._folder}/{name}" if name else ""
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


class RemoteBlobs(Blobs):
    """One named store on the server. The local directory is its cache, and holds what is yet to be sent."""

    def __init__(self, root: Path, server: Server, store: Name) -> None:
        super().__init__(root)
        root.mkdir(parents=True, exist_ok=True)
        self._server, self._folder = server, RemoteFolder(server, store, root)
        self._inherited: dict[Digest, RemoteFolder] = {}  # Those yet to be copied, each with the store that has it.
        self.remote: set[Digest] = set()  # Those known to be on the server.
        self.used: set[Digest] = set()
        self.pause: Callable[[str], None] | None = None  # If set, an outage is waited out, and this is told of it.

    def __contains__(self, digest: Digest) -> bool:
        return digest in self.remote or digest in self._inherited or self.is_cached(digest)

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
        self._inherited.pop(digest, None)
        if digest in self.remote:
            self._delete(digest)

    def keep_only(self, digests: set[Digest]) -> None:
        """Delete every other blob from the server. The cache stays as it is."""
        self.refresh()
        for digest in self.remote - digests:
            self._delete(digest)

    def inherit(self, store: Name, digests: set[Digest]) -> None:
        """Count those of these that only another store has as present. `copy_inherited` then fetches them."""
        folder = RemoteFolder(self._server, store, self.root)
        for digest in (folder.names() & digests) - self.remote:
            self._inherited[digest] = folder

    def copy_inherited(self, leaving_out: set[Digest]) -> None:
        """Copy the inherited blobs into this store. The stores that they come from are only read."""
        for digest in self._inherited.keys() - leaving_out:
            with self.scratch() as scratch:
                if self.is_cached(digest):
                    self._upload(digest)
                elif _fetch(self._inherited[digest], digest, scratch / "blob") == "whole":
                    with (scratch / "blob").open("rb") as file:
                        self._folder.upload(digest, file)
                    self.remote.add(digest)
                else:
                    self.remote.discard(digest)
            del self._inherited[digest]

    def uncache(self, digest: Digest) -> None:
        super().remove(digest)

    def trim(self) -> None:
        """Keep in the cache only what was used through this object."""
        for digest in self.listing() - self.used:
            self.uncache(digest)

    def refresh(self) -> None:
        """Learn what the server has."""
        self.remote = digests_in(list(self._patiently(self._folder.names)))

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
        with super().path(digest).open("rb") as file:
            self._folder.upload(digest, file)
        self.remote.add(digest)

    def _download(self, digest: Digest) -> None:
        with self.scratch() as scratch:
            state = _fetch(self._folder, digest, scratch / "blob")
            if state == "missing":
                self.remote.discard(digest)
                raise BlobError(f"blob {digest} is missing from {self._server.url}")
            if state == "damaged":
                self._delete(digest)
                raise BlobError(
                    f"blob {digest} on {self._server.url} was damaged: its content did not match its SHA-256"
                )
            self.remote.add(digest)
            self.take(scratch / "blob")

    def _delete(self, digest: Digest) -> None:
        self._folder.delete(digest)
        self.remote.discard(digest)


def _fetch(folder: RemoteFolder, digest: Digest, path: Path) -> Literal["whole", "missing", "damaged"]:
    """Download a blob to `path`. A wrong hash is the network's fault once, and the second time the stored file's."""
    for _ in range(2):
        with path.open("wb") as file:
            if not folder.download(digest, file):
                return "missing"
        if digest_of(path) == digest:
            return "whole"
    return "damaged"
