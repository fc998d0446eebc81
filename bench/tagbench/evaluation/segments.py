"""Reading files that have a segment on each line and must align."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tagbench.common.errors import UsageError
from tagbench.common.lines import File


def read_segments(path: Path) -> list[str]:
    """The lines as sacreBLEU reads them, with no Unicode normalisation, except that a byte-order mark is dropped."""
    return [line.removeprefix("\ufeff").rstrip() for line in File(path).lines()]


@dataclass(frozen=True)
class Alignment:
    """The number of segments, and the file of references that it comes from."""

    path: Path
    size: int

    def fit(self, path: Path, lines: Sequence[str]) -> Sequence[str]:
        """A file's lines without any blank ones past the last segment. Any other difference in length is refused."""
        if len(lines) < self.size or any(lines[self.size :]):
            raise UsageError(
                f"{path} has {len(lines):,} lines but {self.path} has {self.size:,}: the two must align line by line"
            )
        return lines[: self.size]


def _count_segments(lines: Sequence[str]) -> int:
    """The number of lines up to the last one that is not blank."""
    return max((number for number, line in enumerate(lines, 1) if line), default=0)


def read_references(paths: Sequence[Path]) -> tuple[list[Sequence[str]], Alignment]:
    """Each file's segments, up to the last one that any of the files has, and the length that outputs must have."""
    if not paths:
        raise UsageError("give at least one file of references")
    texts = [read_segments(path) for path in paths]
    sizes = [_count_segments(text) for text in texts]
    if 0 in sizes:
        raise UsageError(f"{paths[sizes.index(0)]} is empty")
    longest = sizes.index(max(sizes))
    alignment = Alignment(paths[longest], sizes[longest])
    return [alignment.fit(path, text) for path, text in zip(paths, texts, strict=True)], alignment
