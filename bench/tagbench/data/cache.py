"""A cache of prepared data. Each entry is a small JSON file, named by a hash of the inputs that it was made from.

The text and the token ids themselves are in the store of blobs, and an entry names them by their digests.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from tagbench.common.files import write_file
from tagbench.common.lines import File
from tagbench.common.values import Frozen, fingerprint
from tagpool.blobs import Blobs, Digest, digest_of, digests_in

Made = TypeVar("Made", bound=Frozen)


class Stored(Frozen):
    """The entry for a single blob."""

    digest: Digest


class Cache:
    """Inputs are hashed by their `str`, so a change to an input's `repr` makes its entries unreachable."""

    def __init__(self, folder: Path, blobs: Blobs) -> None:
        self.folder = folder
        self.blobs = blobs
        self.sources: dict[Path, Digest] = {}  # The user's files that have been hashed so far.

    def digest(self, file: File) -> Digest:
        """The SHA-256 of one of the user's files, which is read only once."""
        if file.path not in self.sources:
            self.sources[file.path] = digest_of(file.path)
        return self.sources[file.path]

    def contents(self, files: Sequence[File], named_by: int = 1) -> list[tuple[tuple[str, ...], Digest]]:
        """The user's files as an input: for each, the last `named_by` parts of its path, and its SHA-256.

        The name counts because it can give the order of a table's columns.
        """
        return [(file.path.parts[-named_by:], self.digest(file)) for file in files]

    def find(self, kind: type[Made], inputs: Iterable[object]) -> Made | None:
        """What was made from these inputs. None if it never was, or if its entry or one of its blobs is lost."""
        try:
            made = kind.model_validate_json(self._path(kind, inputs).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        return made if self.is_whole(made) else None

    def is_whole(self, made: Frozen) -> bool:
        """Whether the store has every blob that a value names."""
        return all(digest in self.blobs for digest in digests_in(made.model_dump()))

    def get(self, kind: type[Made], inputs: Iterable[object], make: Callable[[], Made]) -> Made:
        """What was made from these inputs, or else what `make` gives now."""
        inputs = list(inputs)
        made = self.find(kind, inputs)
        if made is None:
            made = make()
            write_file(self._path(kind, inputs), made.model_dump_json().encode())
        return made

    def blob(self, inputs: Iterable[object], make: Callable[[], bytes]) -> Digest:
        """The digest of the blob that was made from these inputs, or else of the bytes that `make` gives now."""
        return self.get(Stored, inputs, lambda: Stored(digest=self.blobs.write(make()))).digest

    def _path(self, kind: type[Frozen], inputs: Iterable[object]) -> Path:
        return self.folder / f"{fingerprint(kind.__name__, *map(str, inputs))}.json"
