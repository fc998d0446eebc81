"""Searching a folder and its subfolders for corpora."""

from collections.abc import Sequence
from pathlib import Path

from tagbench.cli.init.corpus_paths import CorpusPath, is_split_or_pair, read_path
from tagbench.cli.init.places import candidates_in, holds_pairs, is_of_another_pair, visible
from tagbench.data.corpus import names
from tagbench.data.corpus.sources import kind_of
from tagbench.study.schema import languages


def corpora_under(folder: Path, pair: str) -> list[CorpusPath]:
    """The corpora of a folder and its subfolders. Beside corpora, a subfolder counts only if it has a `train` set."""
    corpora = _corpora_among(_candidates(folder, pair), pair)
    has_own_corpora = bool(corpora)
    for subfolder in domain_folders(folder, pair):
        candidates = _candidates(subfolder, pair)
        has_train = any(candidate.split == "train" for candidate in candidates)
        if has_train or not has_own_corpora:
            corpora += _corpora_among(candidates, pair)
    return corpora


def domain_folders(folder: Path, pair: str) -> list[Path]:
    """The folders within a folder that may each be a domain, as `data/EMEA` and `data/de-en/EMEA` may."""
    subfolders = _subfolders(folder)
    if pair_folder := _pair_folder(folder, pair):
        subfolders += _subfolders(pair_folder)
    return [each for each in subfolders if not is_split_or_pair(each, pair) and not is_of_another_pair(each, pair)]


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in visible(folder) if path.is_dir()]


def _pair_folder(folder: Path, pair: str) -> Path | None:
    """The subfolder that is named for the pair. Of `de-en` and `en-de`, it is the one in the pair's direction."""
    sides = languages(pair)
    named = [subfolder for subfolder in _subfolders(folder) if names.is_pair(subfolder.name, sides)]
    for subfolder in named:
        if names.source_comes_first(subfolder.name, sides):
            return subfolder
    return named[0] if named else None


def _candidates(folder: Path, pair: str) -> list[CorpusPath]:
    """What may be corpora in a folder, and in those of its subfolders that are named for a split or the pair."""
    places = candidates_in(folder, pair)
    for subfolder in _subfolders(folder):
        if is_split_or_pair(subfolder, pair):
            places += candidates_in(subfolder, pair)
    return [read_path(place, pair) for place in places]


def _corpora_among(candidates: Sequence[CorpusPath], pair: str) -> list[CorpusPath]:
    """The candidates that start with sentence pairs, and the held-out sets that are too short to show that.

    A short file is taken if it is named for a split that its domain lacks, and has the format of one of the corpora.
    """
    with_pairs = [candidate for candidate in candidates if holds_pairs(candidate.place, pair)]
    splits_found = {(corpus.title, corpus.split) for corpus in with_pairs}
    formats = {kind_of(corpus.place) for corpus in with_pairs if corpus.place.is_file()}

    corpora = []
    for candidate in candidates:
        is_missing_split = candidate.split is not None and (candidate.title, candidate.split) not in splits_found
        if candidate in with_pairs or (is_missing_split and kind_of(candidate.place) in formats):
            corpora.append(candidate)
    return corpora
