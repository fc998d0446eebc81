"""Text to train on beside the slices: monolingual sentences, and synthetic pairs that the user brings."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from hashlib import blake2s
from pathlib import Path

from tagbench.corpus.index import WORD_LENGTH, fold
from tagbench.errors import UsageError
from tagbench.lines import File, as_bytes, tidy
from tagbench.study.options import Frozen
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
    if place.removesuffix(".gz").endswith(f".{languages[0]}") and Path(place).is_file():
        raise UsageError(f"{place} is named for the source language, but back-translation starts from {languages[1]}")
    if targets > 1 and Path(place).is_file():
        raise UsageError(
            f"{place} cannot be the text of {targets} target languages: give a prefix, or use {{language}}"
        )
    files = {}
    for side, code in zip(("source", "target"), languages, strict=True):
        paths = (
            [place.replace("{language}", code)] if "{language}" in place else [f"{place}.{code}", f"{place}.{code}.gz"]
        )
        if found := [path for path in map(Path, [*paths, place] if side == "target" else paths) if path.is_file()]:
            files[side] = File(found[0])
        elif side == "target" or needs_source:
            hint = "; usmt needs both languages, so give a prefix, or a path with {language}" * (side == "source")
            raise UsageError(f"{paths[0]}: no such file of monolingual text{hint}")
    return files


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
