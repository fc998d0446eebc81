"""Recognising the files that a directory's data was prepared from, even after they were moved to another folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tagbench.common.lines import File
from tagbench.data.cache import Cache
from tagbench.data.corpus import names
from tagbench.data.corpus.formats import Format, Records, Table
from tagpool.blobs import Digest


@dataclass(frozen=True)
class EarlierFiles:
    """Compares the files at a place in today's study with those that were read at the place in the earlier study."""

    digests: Mapping[str, Digest]  # The SHA-256 of each file that was read, by the path that it had.
    cache: Cache

    def has_file(self, file: File, place: str, earlier_place: str) -> bool:
        """Whether a file has the name and the content that it had."""
        digest = self.cache.digest(file)
        if place.startswith("opus:"):  # The study does not say where downloads are kept.
            return place == earlier_place and digest in self.digests.values()
        path = _earlier_path(file.path, place, earlier_place)
        return path.name == file.path.name and self.digests.get(str(path)) == digest

    def has_corpus(self, corpus: Format, place: str, earlier_place: str) -> bool:
        """Whether a corpus has the files that it had, and the same column is its source."""
        if not all(self.has_file(file, place, earlier_place) for file in corpus.files):
            return False
        if not isinstance(corpus, Table | Records) or corpus.order.columns:
            return True
        # The name of its folder can give the order of its columns.
        file, sides = corpus.files[0], corpus.order.languages
        earlier_file = File(_earlier_path(file.path, place, earlier_place), file.member)
        return names.file_has_source_first(file, sides) == names.file_has_source_first(earlier_file, sides)


def _earlier_path(path: Path, place: str, earlier_place: str) -> Path:
    """Where a file would have been under the earlier place. The path is empty if the place was renamed, not moved.

    If `/old/{pair}/EMEA` has become `/new/{pair}/EMEA`, then `/new/de-en/EMEA.de` was `/old/de-en/EMEA.de`.
    """
    if place == earlier_place:
        return path
    folder, earlier_folder = Path(place), Path(earlier_place)
    while folder.name and folder.name == earlier_folder.name:
        folder, earlier_folder = folder.parent, earlier_folder.parent
    if not path.is_relative_to(folder):
        return Path()
    return earlier_folder / path.relative_to(folder)
