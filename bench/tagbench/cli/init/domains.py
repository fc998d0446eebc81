"""Grouping corpora into domains, so that `train`, `dev` and `test` files make one domain with its own held-out sets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tagbench.cli.init.places import candidates_in, holds_pairs, is_foreign, place_of, visible
from tagbench.common.errors import UsageError
from tagbench.data.corpus import names
from tagbench.data.corpus.sources import KINDS, kind_of
from tagbench.study.schema import SPLITS, Split, languages

SPLIT_WORDS: dict[Split, str] = {  # As regular expressions. A number may follow, as in `newstest2014`.
    "train": "train|training",
    "valid": "valid|validation|val|dev|devel|development|newsdev",
    "test": "test|testing|tst|devtest|newstest",
}

_WORD_BREAK = re.compile(r"[-_. ]+")
_SHARD = re.compile(r"-\d+-of-\d+(-[0-9a-f]+)?")  # As in Hugging Face's `train-00000-of-00001.parquet`.


@dataclass(frozen=True)
class Domain:
    name: str  # As the files or their folder spell it.
    places: dict[Split, Path]  # Always has `train`.


@dataclass(frozen=True)
class _Corpus:
    """What the path of a corpus says about it."""

    place: Path
    folder: Path  # The nearest one above it that is not named for a split or the pair.
    split: Split | None
    title: str  # The rest of its name: `EMEA` for `EMEA.train.de-en`, and nothing for `train.tsv`.

    @property
    def starts_with_split(self) -> bool:
        """As `dev.tok` does, whose title says how the text was prepared and not what its domain is."""
        return _split_of(_WORD_BREAK.split(self.place.name)[0]) is not None


def find_domains(paths: Sequence[Path], pair: str) -> list[Domain]:
    """The domains that these files and folders hold."""
    places = []
    for path in paths:
        places += _places_under(path, pair) if path.is_dir() else [place_of(path, pair)]
    by_folder: dict[Path, list[_Corpus]] = {}
    for place in dict.fromkeys(places):
        corpus = _describe(place, pair)
        by_folder.setdefault(corpus.folder, []).append(corpus)

    if len(paths) == 1 and paths[0].is_file():  # A file that is named alone is the corpus, even as `test.tsv`.
        [[corpus]] = by_folder.values()
        if corpus.split != "train":
            return [_whole(corpus)]

    given = {path.resolve() if path.is_dir() else path.parent.resolve() for path in paths}
    domains = []
    for folder, corpora in by_folder.items():
        found = _domains_of(corpora)
        is_subfolder = folder.parent in given and folder not in given
        if is_subfolder and len(found) == 1:
            found = [Domain(folder.name, found[0].places)]
        domains += found
    return domains


def _places_under(folder: Path, pair: str) -> list[Path]:
    """The corpora of a folder and its subfolders. Beside corpora, a subfolder counts only if it has a `train` set."""
    places = _corpora_among(_candidates(folder, pair), pair)
    has_own = bool(places)
    for subfolder in visible(folder):
        if not subfolder.is_dir() or _is_part_of_parent(subfolder, pair) or is_foreign(subfolder, pair):
            continue
        candidates = _candidates(subfolder, pair)
        if not has_own or any(_describe(place, pair).split == "train" for place in candidates):
            places += _corpora_among(candidates, pair)
    return places


def _candidates(folder: Path, pair: str) -> list[Path]:
    """The places in a folder, and in those of its subfolders that are named for a split or the pair."""
    places = candidates_in(folder, pair)
    for subfolder in visible(folder):
        if subfolder.is_dir() and _is_part_of_parent(subfolder, pair):
            places += candidates_in(subfolder, pair)
    return places


def _corpora_among(candidates: Sequence[Path], pair: str) -> list[Path]:
    """A held-out set may be small, so beside a corpus its name is enough."""
    corpora = [place for place in candidates if holds_pairs(place, pair)]
    described = [_describe(place, pair) for place in candidates]
    taken = {(corpus.title, corpus.split) for corpus in described if corpus.place in corpora}
    kinds = {kind_of(place) for place in corpora if place.is_file()}
    return [
        corpus.place
        for corpus in described
        if corpus.place in corpora
        or (corpus.split and (corpus.title, corpus.split) not in taken and kind_of(corpus.place) in kinds)
    ]


def _is_part_of_parent(folder: Path, pair: str) -> bool:
    return _split_of(folder.name) is not None or names.is_pair(folder.name, languages(pair))


def _split_of(word: str) -> Split | None:
    for split, words in SPLIT_WORDS.items():
        if re.fullmatch(rf"({words})(set)?\d*", word, re.IGNORECASE):
            return split
    return None


def _describe(place: Path, pair: str) -> _Corpus:
    name = _SHARD.sub("", place.name).removesuffix(".gz")
    if place.is_file():
        while kind_of(Path(name)) in KINDS:  # As in `train.tmx.zip`.
            name = Path(name).stem
    split = None
    words = []
    for word in _WORD_BREAK.split(name):
        if _split_of(word):
            split = _split_of(word)
        else:
            words.append(word)
    title = "_".join(names.without_pair(words, languages(pair)))

    folder = place.parent.resolve()
    if _is_part_of_parent(folder, pair):
        split = split or _split_of(folder.name)
        folder = folder.parent
    return _Corpus(place, folder, split, title)


def _domains_of(corpora: Sequence[_Corpus]) -> list[Domain]:
    """The domains of one folder. Corpora of one title are one domain if any of them is named for a split."""
    if _are_whole_corpora(corpora):
        return [_whole(corpus) for corpus in corpora]
    titles = {corpus.title.lower() for corpus in corpora if corpus.split in (None, "train")}
    groups: dict[str, list[_Corpus]] = {}
    for corpus in corpora:
        title = corpus.title.lower()
        if corpus.starts_with_split and len(titles) == 1:  # As `dev` and `test` beside `corpus`.
            title = min(titles)
        groups.setdefault(title, []).append(corpus)

    domains: list[Domain] = []
    for group in groups.values():
        if not any(corpus.split for corpus in group):
            domains += map(_whole, group)
            continue
        first = group[0]
        name = first.title if first.title and len(groups) > 1 else _name_of_only_domain(group)
        domains.append(Domain(name, _by_split(group)))
    return domains


def _are_whole_corpora(corpora: Sequence[_Corpus]) -> bool:
    """Whether a word such as `test` is only part of a name, as in `Blood-test.tsv` beside `Law.tmx` and `News.tmx`."""
    named = [corpus for corpus in corpora if corpus.split]
    if len(named) != 1:
        return not named
    titles = [corpus.title.lower() for corpus in corpora]
    return bool(named[0].title) and titles.count(named[0].title.lower()) == 1 and named[0].split != "train"


def _whole(corpus: _Corpus) -> Domain:
    return Domain(corpus.place.name.partition(".")[0], {"train": corpus.place})


def _name_of_only_domain(group: Sequence[_Corpus]) -> str:
    """`EMEA` for both `EMEA.train` and `EMEA/train.tok`."""
    first = group[0]
    starts_with_title = all(corpus.title and not corpus.starts_with_split for corpus in group)
    return first.title if starts_with_title else first.folder.name


def _by_split(group: Sequence[_Corpus]) -> dict[Split, Path]:
    places: dict[Split, Path] = {}
    for split in SPLITS:
        found = [corpus.place for corpus in group if (corpus.split or "train") == split]
        if len(found) > 1:
            raise UsageError(
                f"{' and '.join(map(str, found))} could each be the {split} set of one domain: "
                "name the files to use, or join them"
            )
        if found:
            places[split] = found[0]
    if "train" not in places:
        raise UsageError(
            f"{group[0].place} is named as a held-out set, but no training corpus of its name is beside it: "
            "name the files to use, or rename it"
        )
    return places
