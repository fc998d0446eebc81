"""Moses: a file for each language, aligned line by line."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from tagbench.common.errors import UsageError
from tagbench.common.lines import File, tidy
from tagbench.data.corpus.formats.rows import Row


@dataclass(frozen=True)
class Moses:
    """A file for each language, and perhaps one that names each line's document in its first column."""

    files: tuple[File, ...]

    def rows(self) -> Iterator[Row]:
        streams = [file.lines() for file in self.files]
        for row in zip_longest(*streams):
            if None not in row:
                yield row[0], row[1], row[2].partition("\t")[0].strip() if row[2:] else ""
            elif any(tidy(line or "") for line in row[:2]):  # Blank lines at the end are harmless.
                raise self._misaligned()

    def _misaligned(self) -> UsageError:
        counts = [(file, sum(1 for _ in file.lines())) for file in self.files]
        first, size = counts[0]
        other, other_size = next(entry for entry in counts if entry[1] != size)
        return UsageError(f"{first} has {size:,} lines but {other} has {other_size:,}: the two must align line by line")
