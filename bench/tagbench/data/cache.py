"""Descriptions of the data that has been made, by a hash of what it was made from."""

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
    digest: Digest


class Cache:
    def __init__(self, folder: Path, blobs: Blobs) -> None:
        self.folder, self.blobs = folder, blobs
        self.sources: dict[Path, Digest] = {}  # The files that have been hashed.

    def contents(self, files: Sequence[File], named_by: int = 1) -> list[tuple[tuple[str, ...], Digest]]:
        """A file's name is part of its content: it can give a TSV's column order."""
        for file in files:
            self.sources[file.path] = self.sources.get(file.path) or digest_of(file.path)
        return [(file.path.parts[-named_by:], self.sources[file.path]) for file in files]

    def find(self, kind: type[Made], inputs: Iterable[object]) -> Made | None:
        """What was made from these inputs. None if it never was, or if its description or a file of it is lost."""
        try:
            made = kind.model_validate_json(self._path(kind, inputs).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        return made if self.is_whole(made) else None

    def is_whole(self, made: Frozen) -> bool:
        """Whether every file that it names is there."""
        return all(digest in self.blobs for digest in digests_in(made.model_dump()))

    def get(self, kind: type[Made], inputs: Iterable[object], make: Callable[[], Made]) -> Made:
        """What was made from these inputs, or else what `make` gives now."""
        inputs = list(inputs)
        made = self.find(kind, inputs)
        if made is None:
            made = make()
            write_file(self._path(kind, inputs), made.model_dump_json().encode())
        return made

    def _path(self, kind: type[Frozen], inputs: Iterable[object]) -> Path:
        return self.folder / f"{fingerprint(kind.__name__, *map(str, inputs))}.json"

    def blob(self, inputs: Iterable[object], make: Callable[[], bytes]) -> Digest:
        return self.get(Stored, inputs, lambda: Stored(digest=self.blobs.write(make()))).digest
