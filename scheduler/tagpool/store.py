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

from tagpool.blobs import Blobs, Digest, digest_of, digests_in
from tagpool.errors import BlobError, PoolError
from tagpool.protocol import Name, Value

log = logging.getLogger(__name__)

TIMEOUTS = (5, 60)  # Seconds to connect, and to wait for each next byte.
RETRY_SECONDS = 2
TEMPORARY_STATUSES = {429, 502, 503, 504}  # What a busy server says, or the proxy of one that is down.

Result = TypeVar("Result")


class Unreachable(PoolError):
    """The server cannot answer now, but may later."""


class Server(Value):
    """The address of an MLflow server, and how to log in there."""

    url: str = Field(pattern=r"^https?://[^/@\s]+(/\S*[^/\s])?$")
    username: str = ""
    password: str = Field("", repr=False)
    ca: str | None = Field(None, repr=False)  # PEM. Without it, the system's authorities are trusted.
    folder: Name = "tagpool"  # The pool's folder among the server's artifacts.

    def ca_file(self, folder: Path) -> str | None:
        """Write the certificate authority to a file in `folder`, as HTTP clients need it, and give its path.

        Gives None if the server has no authority of its own.
        """
        if not self.ca:
            return None
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / "ca.pem"
        path.write_text(self.ca)
        return str(path)


class RemoteFolder:
    """The folder `name` inside the pool's folder on the server. Its certificate authority is written to `scratch`.

    A method raises `Unreachable` if trying again later may help, and `PoolError` if it will not.
    """

    def __init__(self, server: Server, name: str, scratch: Path) -> None:
        self._server = server
        self._folder = f"{server.folder}/{name}"
        ca_file = server.ca_file(scratch)
        self._verify: str | bool = True if ca_file is None else ca_file  # True trusts the system's authorities.
        self._session = requests.Session()
        if server.password:
            self._session.auth = HTTPBasicAuth(server.username.encode(), server.password.encode())

    def names(self) -> set[str]:
        """The names of the files in the folder."""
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
        """The response to a request about the file `name`, or without a name, about the server's artifacts."""
        url = f"{self._server.url}/api/2.0/mlflow-artifacts/artifacts"
        if name:
            url += f"/{self._folder}/{name}"
        try:
            with self._session.request(method, url, timeout=TIMEOUTS, verify=self._verify, **options) as response:
                self._check_status(response.status_code)
                yield response
        except requests.RequestException as error:
            raise Unreachable(f"MLflow at {self._server.url} cannot be reached: {_first_cause(error)}") from None

    def _check_status(self, status: int) -> None:
        """Raise for an HTTP status that means the same for every request. "Not found" is left to the caller."""
        server = f"MLflow at {self._server.url}"
        if status == requests.codes.unauthorized:
            raise PoolError(f"{server} refused the user name or password")
        if status == requests.codes.forbidden:
            raise PoolError(
                f"{server} forbids the request: its --allowed-hosts must have this host name, "
                f"and the user must be allowed to write artifacts under {self._server.folder}"
            )
        if status in TEMPORARY_STATUSES:
            raise Unreachable(f"{server} answers with status {status}")
        if status >= requests.codes.internal_server_error:
            raise PoolError(f"{server} fails with status {status}: is its disk full?")


def _first_cause(error: BaseException) -> BaseException:
    """The exception at the start of a chain, such as "Connection refused" under the wrappers of `requests`."""
    while error.__context__:
        error = error.__context__
    return error


class RemoteBlobs(Blobs):
    """A store of blobs on the server, with the local directory `root` as its cache.

    Reading a blob downloads it if the cache lacks it. A new blob is only in the cache, until `send` uploads it.
    """

    def __init__(self, root: Path, server: Server, store: Name) -> None:
        super().__init__(root)
        root.mkdir(parents=True, exist_ok=True)
        self.on_server: set[Digest] = set()  # The blobs that are known to be on the server.
        # If this is set, a transfer waits for an unreachable server, and calls this with the reason after each try.
        # It may raise to end the wait.
        self.on_outage: Callable[[str], None] | None = None
        self._server = server
        self._folder = RemoteFolder(server, store, root)
        self._used: set[Digest] = set()  # The blobs that were read or written through this object.
        self._inherited: dict[Digest, RemoteFolder] = {}  # The blobs yet to be copied, each with the store that has it.

    def __contains__(self, digest: Digest) -> bool:
        return digest in self.on_server or digest in self._inherited or self.is_cached(digest)

    def is_cached(self, digest: Digest) -> bool:
        return super().__contains__(digest)

    def path(self, digest: Digest) -> Path:
        """The blob's file in the cache, after downloading it if need be."""
        self._used.add(digest)
        if not self.is_cached(digest):
            self._retry_during_outage(partial(self._download, digest))
        return super().path(digest)

    def take(self, path: Path) -> Digest:
        """Move a file from a scratch folder into the cache, and give its digest."""
        digest = super().take(path)
        self._used.add(digest)
        return digest

    def remove(self, digest: Digest) -> None:
        """Delete a blob from both the cache and the server."""
        super().remove(digest)
        self._inherited.pop(digest, None)
        if digest in self.on_server:
            self._delete(digest)

    def keep_only(self, digests: set[Digest]) -> None:
        """Delete every other blob from the server. The cache stays as it is."""
        self.refresh()
        for digest in self.on_server - digests:
            self._delete(digest)

    def inherit(self, store: Name, digests: set[Digest]) -> None:
        """Count as present those of these blobs that this store lacks and the other `store` has.

        This is for a copy of a study, whose blobs are in the original's store. `copy_inherited` then fetches them.
        """
        folder = RemoteFolder(self._server, store, self.root)
        available = folder.names() & digests
        for digest in available - self.on_server:
            self._inherited[digest] = folder

    def copy_inherited(self, leaving_out: set[Digest]) -> None:
        """Copy the inherited blobs into this store. The stores that they come from are only read."""
        for digest in self._inherited.keys() - leaving_out:
            if self.is_cached(digest):
                self._upload(digest)
            else:
                self._copy_from(self._inherited[digest], digest)
            del self._inherited[digest]

    def uncache(self, digest: Digest) -> None:
        """Delete a blob from the cache alone."""
        super().remove(digest)

    def drop_unused_from_cache(self) -> None:
        """Keep in the cache only the blobs that were read or written through this object."""
        for digest in self.listing() - self._used:
            self.uncache(digest)

    def refresh(self) -> None:
        """Set `remote` to the blobs that the server has now."""
        names = self._retry_during_outage(self._folder.names)
        self.on_server = digests_in(list(names))

    def upload(self, digests: Iterable[Digest], wait_for_server: bool = True) -> None:
        """Upload those of these blobs that only the cache has.

        With `wait_for_server` off, an outage raises `Unreachable` at once, even if `on_outage` is set.
        """
        for digest in set(digests) - self.on_server:
            if not self.is_cached(digest):
                continue
            if wait_for_server:
                self._retry_during_outage(partial(self._upload, digest))
            else:
                self._upload(digest)

    def check(self) -> None:
        """Upload, download and delete a blob. MLflow's health check would pass even where all else is refused."""
        self.refresh()
        digest = self.write(f"{time.time_ns()}".encode())
        self.upload([digest])
        self.uncache(digest)
        self.path(digest)
        self.remove(digest)

    def _retry_during_outage(self, action: Callable[[], Result]) -> Result:
        """Call `action` until the server answers. If `on_outage` is not set, it is called only once."""
        while True:
            try:
                return action()
            except Unreachable as error:
                if self.on_outage is None:
                    raise
                log.warning("Waiting: %s", error)
                self.on_outage(str(error))
                time.sleep(RETRY_SECONDS)

    def _copy_from(self, other_store: RemoteFolder, digest: Digest) -> None:
        """Copy a blob from another store into this one, without keeping it in the cache."""
        with self.scratch() as scratch:
            state = _fetch(other_store, digest, scratch / "blob")
            if state != "whole":  # The other store's study may have deleted it since `inherit` saw it.
                self.on_server.discard(digest)
                return
            self._upload_file(digest, scratch / "blob")

    def _upload(self, digest: Digest) -> None:
        self._upload_file(digest, super().path(digest))

    def _upload_file(self, digest: Digest, path: Path) -> None:
        with path.open("rb") as file:
            self._folder.upload(digest, file)
        self.on_server.add(digest)

    def _download(self, digest: Digest) -> None:
        """Fetch a blob into the cache. A damaged one is deleted from the server, so that it can be made again."""
        with self.scratch() as scratch:
            state = _fetch(self._folder, digest, scratch / "blob")
            if state == "missing":
                self.on_server.discard(digest)
                raise BlobError(f"blob {digest} is missing from {self._server.url}")
            if state == "damaged":
                self._delete(digest)
                raise BlobError(
                    f"blob {digest} on {self._server.url} was damaged: its content did not match its SHA-256"
                )
            self.on_server.add(digest)
            self.take(scratch / "blob")

    def _delete(self, digest: Digest) -> None:
        self._folder.delete(digest)
        self.on_server.discard(digest)


def _fetch(folder: RemoteFolder, digest: Digest, path: Path) -> Literal["whole", "missing", "damaged"]:
    """Download a blob to `path`, and say how it arrived.

    A wrong hash may be the network's fault, so the stored file counts as damaged only after a second download.
    """
    for _ in range(2):
        with path.open("wb") as file:
            found = folder.download(digest, file)
        if not found:
            return "missing"
        if digest_of(path) == digest:
            return "whole"
    return "damaged"
