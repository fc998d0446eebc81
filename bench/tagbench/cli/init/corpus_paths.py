"""What the path of a corpus says about it: its split, its title and the folder of its domain."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tagbench.data.corpus import names
from tagbench.data.corpus.sources import KINDS, kind_of
from tagbench.study.schema import Split, languages

NamedSplit = Split | Literal["eval"]  # `eval` is held out, but people use it for both validation and test sets.

SPLIT_WORDS: dict[NamedSplit, str] = {  # As regular expressions. A number may follow, as in `newstest2014`.
    "train": "train|training",
    "valid": "valid|validation|val|dev|devel|development|newsdev|tune|tuning",
    "test": "test|testing|tst|devtest|newstest",
    "eval": "eval|evaluation|heldout|holdout",
}

_WORD_BREAK = re.compile(r"[-_. ]+")
_FILE_NUMBER = re.compile(r"-\d+-of-\d+(-[0-9a-f]+)?")  # As in Hugging Face's `train-00000-of-00001.parquet`.


@dataclass(frozen=True)
class CorpusPath:
    """The place of a corpus, with what its name and its folder's name mean."""

    place: Path
    folder: Path  # The one that it is in, or the one above if that is named for a split or the pair.
    split: NamedSplit | None
    title: str  # The rest of its name: `EMEA` for `EMEA.train.de-en`, and nothing for `train.tsv`.

    @property
    def starts_with_split(self) -> bool:
        """Whether the name starts with a split, as `dev.tok` does. Its title then need not be that of a domain."""
        first_word = _WORD_BREAK.split(self.place.name)[0]
        return split_of(first_word) is not None


def read_path(place: Path, pair: str) -> CorpusPath:
    """The meaning of a place: `data/EMEA.dev.de-en.tsv` is in `data`, has the split `valid` and the title `EMEA`."""
    split = None
    other_words = []
    for word in _WORD_BREAK.split(_bare_name(place)):
        if split_of(word):
            split = split_of(word)
        else:
            other_words.append(word)
    title = "_".join(names.without_pair(other_words, languages(pair)))

    folder = place.parent.resolve()
    if split is None:
        split = split_of(folder.name)
    if is_split_or_pair(folder, pair):
        folder = folder.parent
    return CorpusPath(place, folder, split, title)


def split_of(word: str) -> NamedSplit | None:
    """The split that a word names: `valid` for `dev`, `devset` or `newsdev2013`."""
    for split, words in SPLIT_WORDS.items():
        if re.fullmatch(rf"({words})(set)?\d*", word, re.IGNORECASE):
            return split
    return None


def is_split_or_pair(folder: Path, pair: str) -> bool:
    """Whether a folder is named for a split or the pair, as `train` and `de-en` are, and so not for a domain."""
    return split_of(folder.name) is not None or names.is_pair(folder.name, languages(pair))


def _bare_name(place: Path) -> str:
    """The name without a file's number and the suffixes of its format: `train` for `train.tmx.zip`."""
    name = _FILE_NUMBER.sub("", place.name).removesuffix(".gz")
    if place.is_file():
        while kind_of(Path(name)) in KINDS:
            name = Path(name).stem
    return name
