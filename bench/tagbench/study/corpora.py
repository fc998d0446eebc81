"""The keys of a study that describe its text: each domain's name and corpus, and the slice that is taken from it."""

from typing import Annotated, Any, Literal

import regex
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tagbench.common.values import Frozen, unhashed_default
from tagbench.study.options import Count
from tagbench.study.pairs import languages, read_pair
from tagbench.study.text_options import Place

POOLED = "all"  # In results, the name of the domains taken together.
Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = ("train", "valid", "test")
CORPUS_PLACES = (*SPLITS, "monolingual", "synthetic")  # The keys of a corpus that are paths.


def _check_domain_name(name: str) -> str:
    if not regex.fullmatch(r"\w[\w.+-]{0,39}", name):
        raise ValueError("a domain names a tag and files, so use up to 40 letters, digits and . + - _")
    if name.lower() == POOLED:
        raise ValueError(f"{POOLED} stands for the pooled domains in results: choose another name")
    return name


DomainName = Annotated[str, AfterValidator(_check_domain_name)]


def file_pair(place: str) -> tuple[str, str] | None:
    """The source's and the target's path, if the place names two files as a shell does: `{src,tgt}-train.txt`."""
    parts = regex.fullmatch(r"(.*)\{([^{},]*),([^{},]*)\}(.*)", place)
    if parts is None:
        return None
    before, source, target, after = parts.groups()
    return f"{before}{source}{after}", f"{before}{target}{after}"


def _read_columns(columns: Any) -> Any:
    """The names of a table's columns, which may be written as a list or as a pair such as `en-de`."""
    if isinstance(columns, str):
        return languages(read_pair(columns))
    if isinstance(columns, list | tuple) and len(columns) < 2:
        raise ValueError("name each column in order, as in [en, de]")
    return columns


class Corpus(Frozen):
    """Where a domain's text is. Validation and test sets are cut from `train` unless given."""

    train: Place
    valid: Place | None = None
    test: Place | None = None
    monolingual: Place | None = None
    synthetic: Place | None = None
    columns: Annotated[tuple[str, ...] | None, BeforeValidator(_read_columns)] = None  # Of a table with no header.

    @model_validator(mode="before")
    @classmethod
    def _from_one_place(cls, value: Any) -> Any:
        """A corpus may be written as its `train` alone."""
        return {"train": value} if isinstance(value, str) else value


def _read_all(size: Any) -> Any:
    if not isinstance(size, str) or not size.isalpha():
        return size
    if size.lower() != "all":
        raise ValueError(f"{size} is no size: give a number of sentence pairs, or all")
    return "all"


class Slice(Frozen):
    """How many sentence pairs are taken from each domain's corpus, and which pairs are usable."""

    # One size for all domains, a size for each, or all that is left.
    train: Annotated[Count | dict[str, Count] | Literal["all"], BeforeValidator(_read_all)]
    valid: Count | dict[str, Count] = 1000
    test: Count | dict[str, Count] = 1000
    reserve: Annotated[int, Field(ge=0)] | dict[str, Annotated[int, Field(ge=0)]] = unhashed_default(0)
    monolingual: Count = 1_000_000  # At most, in each language.
    max_words: int = Field(80, gt=0, le=1000)
    max_ratio: float = Field(3, ge=1)
    seed: int = 1

    @property
    def takes_all(self) -> bool:
        """Whether the size of a training slice is known only once its corpus has been cut."""
        return self.train == "all"

    def reserve_of(self, domain: str) -> int:
        """The sentence pairs of a domain that `train: all` leaves unused, so that its test set can grow."""
        return self.reserve if isinstance(self.reserve, int) else self.reserve[domain]

    def size(self, split: Split, domain: str) -> int:
        """The number of sentence pairs that the study asks for in one split of one domain."""
        assert not (split == "train" and self.takes_all), "Study.with_train_sizes gives a study that knows it"
        size: int | dict[str, int] = getattr(self, split)
        return size if isinstance(size, int) else size[domain]
