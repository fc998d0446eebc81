"""Blobs: files that are named by their SHA-256 digest. They hold the data that is too large for a message."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from pydantic import StringConstraints

from tagpool.errors import BlobError

_PATTERN = "^[0-9a-f]{64}$"
Digest = Annotated[str, StringConstraints(pattern=_PATTERN)]


def digests_in(value: object) -> set[Digest]:
    """The digests of the blobs that a JSON value names, at any depth."""
    return set(re.findall(r'"([0-9a-f]{64})"', json.dumps(value)))


def digest_of(path: Path) -> Digest:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Blobs:
    """A directory of blobs. A blob appears whole or not at all, so any process may read or add one."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def __contains__(self, digest: Digest) -> bool:
        return self._path_of(digest).exists()

    def listing(self) -> set[Digest]:
        """The digests of all the blobs in the directory."""
        return digests_in([path.name for path in self.root.glob("*")])

    def path(self, digest: Digest) -> Path:
        """The blob's file, after checking its content. A damaged one is removed, so that it can be made again."""
        path = self._path_of(digest)
        if not path.exists():
            raise BlobError(f"{path} is missing")
        if digest_of(path) != digest:
            with suppress(OSError):  # The store may be read-only.
                path.unlink()
            raise BlobError(f"{path} was damaged: its content did not match its SHA-256")
        return path

    def read(self, digest: Digest) -> bytes:
        return self.path(digest).read_bytes()

    def write(self, content: bytes) -> Digest:
        """Store these bytes as a blob, and give its digest."""
        with self.scratch() as folder:
            (folder / "blob").write_bytes(content)
            return self.take(folder / "blob")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on the store's own disk, from which `take` need not copy."""
        self.root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=self.root) as folder:
            yield Path(folder)

    def take(self, path: Path) -> Digest:
        """Move a file from a scratch folder into the store, and give its digest."""
        digest = digest_of(path)
        with path.open("rb") as file:
            os.fsync(file.fileno())  # The ledger must never name a blob that a power cut can lose.
        path.replace(self._path_of(digest))
        return digest

    def remove(self, digest: Digest) -> None:
        self._path_of(digest).unlink(missing_ok=True)

    def _path_of(self, digest: Digest) -> Path:
        """Where a blob belongs. A digest may come from another machine, so it is checked not to be a path."""
        if not re.fullmatch(_PATTERN, digest):
            raise ValueError(f"{digest!r} is not a SHA-256 digest")
        return self.root / digest
