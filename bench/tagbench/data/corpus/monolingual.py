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
    """Usable lines of a text in a seeded random order, so that any first part of them is a fair sample."""

    sides: tuple[Digest, ...]  # One file of lines for monolingual text, or a source and a target for synthetic pairs.
    size: int
    read: int  # The lines of the whole text.
    held_out: int  # The lines that were dropped for matching a validation or test sentence.


class Supplement(Frozen):
    """One domain's samples: monolingual text in the source and the target language, and synthetic pairs."""

    source: Sample | None = None
    target: Sample | None = None
    synthetic: Sample | None = None

    def side(self, side: int) -> list[Digest]:
        """The files of all its text in the source language for side 0, or in the target language for side 1."""
        monolingual = self.target if side else self.source
        files: list[Digest] = []
        if monolingual:
            files += monolingual.sides
        if self.synthetic and self.synthetic.sides:
            files.append(self.synthetic.sides[side])
        return files


def sample_files(supplements: Iterable[Supplement]) -> list[Digest]:
    """The files of all text of these supplements, in both languages."""
    return [digest for supplement in supplements for side in (0, 1) for digest in supplement.side(side)]


def locate_monolingual(place: str, languages: tuple[str, str], needs_source: bool, targets: int) -> dict[str, File]:
    """The files of monolingual text at a place, under the keys `source` and `target`. The source's may be absent.

    `place` has `{language}` in it, or is a prefix as for Moses, or else is the target's file itself. `targets` is the
    number of target languages in the study.
    """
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
    """Store up to `limits.monolingual` distinct rows, leaving out long ones and those with a side in `held_out`.

    A row is one sentence or a pair, and `held_out` has folded sentences. The rows with the lowest seeded hashes are
    kept, so memory holds only the sample and a number for each distinct row.
    """
    counts: Counter[str] = Counter()
    seen: set[int] = set()
    seed = str(limits.seed)
    max_words = limits.max_words
    max_characters = WORD_LENGTH * max_words

    def has_usable_length(sentence: str) -> bool:
        return 0 < len(sentence) <= max_characters and sentence.count(" ") < max_words

    def usable_rows() -> Iterator[tuple[str, ...]]:
        for raw_row in rows:
            row = tuple(map(tidy, raw_row))
            counts["read"] += 1
            if not all(map(has_usable_length, row)):
                continue
            if any(fold(side) in held_out for side in row):
                counts["held_out"] += 1
            elif hash(row) not in seen:
                seen.add(hash(row))
                yield row

    def seeded_hash(row: tuple[str, ...]) -> bytes:
        return blake2s(as_bytes([*row, seed])).digest()

    kept = heapq.nsmallest(limits.monolingual, usable_rows(), key=seeded_hash)
    sides = tuple(blobs.write(as_bytes(side)) for side in zip(*kept, strict=True))
    return Sample(sides=sides, size=len(kept), read=counts["read"], held_out=counts["held_out"])
