"""Which files are corpora, and of which pair. A corpus's place is its file, or the prefix of its two Moses files."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from tagbench.common.errors import UsageError
from tagbench.common.languages import is_language, labels_of
from tagbench.common.progress import silent
from tagbench.data.corpus import names
from tagbench.data.corpus.formats import NotParallel
from tagbench.data.corpus.sources import CORPUS_KINDS, DOCUMENT_SUFFIXES, KINDS, kind_of, locate
from tagbench.study.schema import languages, read_pair

# A file that might be anything is a corpus if its first rows have enough sentence pairs.
SAMPLE_ROWS = 20
MIN_SAMPLE_PAIRS = 10


def visible(folder: Path) -> list[Path]:
    """The files and folders in a folder, sorted, and without the hidden ones."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _known_pair(text: str) -> str | None:
    """The pair that a text such as `EN-DE` or `English-German` is, if both its languages are known."""
    if re.fullmatch("[a-z]{2,3}-[A-Z]{2}", text):  # That is one language with its region, as de-CH is.
        return None
    try:
        pair = read_pair(text)
    except ValueError:
        return None
    return pair if all(map(is_language, languages(pair))) else None


def _pairs_named_by(paths: Iterable[Path]) -> set[str]:
    """The pairs that stand between the dots of these names, as in `EMEA.de-en.de` or `English-German.csv`."""
    pairs = set()
    for path in paths:
        for position, part in enumerate(path.name.split(".")):
            is_codes_after_dot = position > 0 and re.fullmatch("[a-z]{2,3}-[a-z]{2,3}", part) is not None
            pair = part if is_codes_after_dot else _known_pair(part)
            if pair:
                pairs.add(pair)
    return pairs


def _contents(paths: Iterable[Path]) -> list[Path]:
    """The paths, with each folder replaced by what it holds."""
    contents = []
    for path in paths:
        contents += visible(path) if path.is_dir() else [path]
    return contents


def guess_pair(paths: Sequence[Path]) -> str:
    """The one pair that these files name, or the files of these folders, or else those of their subfolders."""
    contents = _contents(paths)
    pairs = _pairs_named_by(contents)
    if not pairs:
        pairs = _pairs_named_by([*paths, *_contents(contents)])
    if len(pairs) != 1:
        example = min(pairs, default="de-en")
        raise UsageError(f"say which languages with --pair, as in --pair {example}")
    return pairs.pop()


def is_of_another_pair(path: Path, pair: str) -> bool:
    """Whether a file or folder is named for a pair, but not for this one in either direction."""
    names_this_pair = names.source_comes_first(path.name, languages(pair)) is not None
    return bool(_pairs_named_by([path])) and not names_this_pair


def _moses_prefix(path: Path, pair: str) -> Path | None:
    """The prefix, if the file's suffix is one of the pair's languages, or that of a file of documents."""
    source, target = languages(pair)
    prefix, label = names.split_suffix(path.name)
    is_source = bool(labels_of(source, [label], target))
    is_target = bool(labels_of(target, [label], source))
    if prefix and (is_source or is_target or label in DOCUMENT_SUFFIXES):
        return path.with_name(prefix)
    return None


def _has_both_sides(prefix: Path, pair: str) -> bool:
    """Whether there is a file with this prefix for each of the two languages."""
    source, target = languages(pair)
    source_file = names.file_in_language(prefix, source, target)
    target_file = names.file_in_language(prefix, target, source)
    return source_file is not None and target_file is not None


def place_of(path: Path, pair: str) -> Path:
    """The place of a file that the user names. Either file of a Moses pair stands for both."""
    if _has_both_sides(path, pair) and not path.exists():  # It is a prefix already, whatever it ends in.
        return path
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
        elif kind_of(path) in KINDS and not is_of_another_pair(path, pair):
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
    pairs = [(source, target) for source, target, _ in rows if source and target]
    return len(pairs) >= MIN_SAMPLE_PAIRS
