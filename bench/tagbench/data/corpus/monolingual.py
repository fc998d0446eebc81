"""Text to train on beside the slices: monolingual sentences, and synthetic pairs that the user brings."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from hashlib import blake2s
from pathlib import Path

from tagbench.common.errors import UsageError
from tagbench.common.languages import labels_of
from tagbench.common.lines import File, as_bytes, tidy
from tagbench.common.values import Frozen
from tagbench.data.corpus import names
from tagbench.data.corpus.index import WORD_LENGTH, fold
from tagbench.study.schema import Slice
from tagpool.blobs import Blobs, Digest


class Sample(Frozen):
    """Usable lines in a seeded random order, so that any first part of them is a fair sample."""

    sides: tuple[Digest, ...]  # One, or a source and a target.
    size: int
    read: int
    held_out: int  # Dropped for matching a validation or test sentence.


class Supplement(Frozen):
    """Of one domain."""

    source: Sample | None = None
    target: Sample | None = None
    synthetic: Sample | None = None

    def side(self, side: int) -> list[Digest]:
        """All its text in the source's language for 0, or the target's for 1."""
        alone = (self.source, self.target)[side]
        return [*(alone.sides if alone else ()), *(self.synthetic.sides[side : side + 1] if self.synthetic else ())]


def locate_monolingual(place: str, languages: tuple[str, str], needs_source: bool, targets: int) -> dict[str, File]:
    """By side. `place` has `{language}` in it, or is a prefix as for Moses, or else is the one target's file."""
    source, target = languages
    is_file = Path(place).is_file()
    if is_file and labels_of(source, [names.split_suffix(Path(place).name)[1]], target):
        raise UsageError(f"{place} is named for the source language, but back-translation starts from {target}")
    if is_file and targets > 1:
        raise UsageError(
            f"{place} cannot be the text of {targets} target languages: give a prefix, or use {{language}}"
        )

    files = {}
    if file := _file_of(place, source, target):
        files["source"] = file
    elif needs_source:
        raise UsageError(f"{_missing(place, source)}; usmt needs both languages, so give a prefix, or use {{language}}")
    if file := _file_of(place, target, source):
        files["target"] = file
    elif is_file:
        files["target"] = File(Path(place))
    else:
        raise UsageError(_missing(place, target))
    return files


def _file_of(place: str, language: str, other: str) -> File | None:
    if "{language}" in place:
        return names.file_with_language(place, language)
    return names.file_in_language(Path(place), language, other)


def _missing(place: str, language: str) -> str:
    path = place.replace("{language}", language) if "{language}" in place else f"{place}.{language}"
    return f"{path}: no such file of monolingual text"


def sample(rows: Iterable[tuple[str, ...]], held_out: Collection[str], limits: Slice, blobs: Blobs) -> Sample:
    """`held_out` is folded. Memory holds only the sample, and a number for each distinct row."""
    counts: Counter[str] = Counter()
    seen, seed = set[int](), str(limits.seed)

    def usable() -> Iterator[tuple[str, ...]]:
        for row in (tuple(map(tidy, row)) for row in rows):
            counts["read"] += 1
            if not all(0 < len(s) <= WORD_LENGTH * limits.max_words and s.count(" ") < limits.max_words for s in row):
                continue
            if any(fold(side) in held_out for side in row):
                counts["held_out"] += 1
            elif hash(row) not in seen:
                seen.add(hash(row))
                yield row

    kept = heapq.nsmallest(limits.monolingual, usable(), key=lambda row: blake2s(as_bytes([*row, seed])).digest())
    sides = tuple(blobs.write(as_bytes(side)) for side in zip(*kept, strict=True))
    return Sample(sides=sides, size=len(kept), read=counts["read"], held_out=counts["held_out"])
