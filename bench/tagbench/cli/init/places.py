"""Which files of a folder are corpora, and of which pair."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from tagbench.common.errors import UsageError
from tagbench.common.languages import is_language, labels_of
from tagbench.common.progress import silent
from tagbench.data.corpus import names
from tagbench.data.corpus.formats import NotParallel
from tagbench.data.corpus.sources import CORPUS_KINDS, DOCUMENT_SUFFIXES, KINDS, kind_of, locate
from tagbench.study.schema import languages, read_pair

SAMPLE_ROWS = 20  # A file that might be anything is a corpus if it starts with half as many sentence pairs.


def visible(folder: Path) -> list[Path]:
    """What a folder holds, in order, but for what is hidden."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _pairs_in(name: str) -> Iterator[str]:
    """The pairs that stand between the dots of a name, as in `EMEA.de-en.de` or `English-German.csv`."""
    for position, part in enumerate(name.split(".")):
        if position and re.fullmatch("[a-z]{2,3}-[a-z]{2,3}", part):
            yield part
        elif not re.fullmatch("[a-z]{2,3}-[A-Z]{2}", part):  # That is one language, as de-CH is.
            try:
                pair = read_pair(part)
            except ValueError:
                continue
            if all(map(is_language, languages(pair))):
                yield pair


def guess_pair(paths: Sequence[Path]) -> str:
    """The one pair that these files name, or the files of these folders, or else those of their subfolders."""
    level = [inner for path in paths for inner in (visible(path) if path.is_dir() else [path])]
    found = {pair for path in level for pair in _pairs_in(path.name)}
    if not found:
        below = [inner for path in level if path.is_dir() for inner in visible(path)]
        found = {pair for path in [*paths, *below] for pair in _pairs_in(path.name)}
    if len(found) != 1:
        raise UsageError(f"say which languages with --pair, as in --pair {min(found, default='de-en')}")
    return found.pop()


def is_foreign(path: Path, pair: str) -> bool:
    """Whether a file or folder is named for another pair."""
    return any(_pairs_in(path.name)) and names.source_comes_first(path.name, languages(pair)) is None


def _moses_prefix(path: Path, pair: str) -> Path | None:
    """The prefix, if the file's suffix is one of the pair's languages, or that of a file of documents."""
    source, target = languages(pair)
    prefix, label = names.split_suffix(path.name)
    is_side = labels_of(source, [label], target) or labels_of(target, [label], source)
    if prefix and (is_side or label in DOCUMENT_SUFFIXES):
        return path.with_name(prefix)
    return None


def _has_both_sides(prefix: Path, pair: str) -> bool:
    source, target = languages(pair)
    return all([names.file_in_language(prefix, source, target), names.file_in_language(prefix, target, source)])


def place_of(path: Path, pair: str) -> Path:
    """The place of a file that the user names. Either file of a Moses pair stands for both."""
    prefix = _moses_prefix(path, pair)
    if prefix and (kind_of(path) not in KINDS or _has_both_sides(prefix, pair)):
        return prefix
    return path


def candidates_in(folder: Path, pair: str) -> list[Path]:
    """The places in a folder that are corpora of the pair, to judge by their names."""
    places = []
    for path in visible(folder):
        if not path.is_file():
            continue
        prefix = _moses_prefix(path, pair)
        if prefix and _has_both_sides(prefix, pair):
            places.append(prefix)
        elif kind_of(path) in KINDS and not is_foreign(path, pair):
            places.append(path)
    return list(dict.fromkeys(places))


def holds_pairs(place: Path, pair: str) -> bool:
    """Whether a candidate is a corpus. A `.txt`, `.csv` or `.json` may be notes or settings, so its start is read."""
    if not place.is_file() or kind_of(place) in CORPUS_KINDS:
        return True
    try:
        rows = list(islice(locate(str(place), pair, silent).rows(), SAMPLE_ROWS))
    except NotParallel:
        return False
    return sum(bool(source and target) for source, target, _ in rows) >= SAMPLE_ROWS / 2
