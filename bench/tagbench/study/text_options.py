"""The options that decide which tokens a model is trained on."""

from typing import Annotated, Any, Literal, Self

import regex
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tagbench.common.values import Frozen
from tagbench.study.mistakes import one_of
from tagbench.study.options import Count, Lower, OffIsNone

Place = Annotated[str, Field(min_length=1)]  # A path, or the name of a corpus such as `opus:ECB/v1`.
PATH_OPTIONS = (("tokenizer", "dictionary"), ("backtranslation", "embeddings"))  # Each with its section.
WordMethod = Literal["default", "none", "regex", "kiwi", "soynlp"]
KOREAN_METHODS = ("kiwi", "soynlp")
SUBWORD_METHODS = ("bpe", "sentencepiece-bpe", "unigram", "wordpiece", "whole")
SAMPLING_METHODS = ("bpe", "unigram")  # Those that can cut a word in several ways.
_OFF = {"off", "no", "false"}


def _off_is_zero(value: Any) -> Any:
    return 0 if str(value).lower() in _OFF else value


class _WithMethod(Frozen):
    """A section that may be written as its method alone: `subwords: bpe` for `subwords: {method: bpe}`."""

    @model_validator(mode="before")
    @classmethod
    def _from_method_alone(cls, value: Any) -> Any:
        return {"method": value} if isinstance(value, str) else value


class Subwords(_WithMethod):
    """The section `subwords`: how words are cut into the model's tokens."""

    method: Annotated[str, one_of("subword method", SUBWORD_METHODS)] = "bpe"
    size: Count = 32000
    joint: bool = True
    sampling: Annotated[float, BeforeValidator(_off_is_zero), Field(ge=0, lt=1)] = 0

    @model_validator(mode="after")
    def _check_sampling(self) -> Self:
        if self.sampling and self.method not in SAMPLING_METHODS:
            raise ValueError(f"sampling is for bpe and unigram, not for {self.method}")
        return self


def _check_pattern(text: str) -> str:
    try:
        regex.compile(text)
    except regex.error as error:
        raise ValueError(f"it is not a regular expression: {error}") from None
    return text


class Tokenizer(_WithMethod):
    """The section `tokenizer`: how a sentence is split into words, before those are cut into subwords."""

    method: Annotated[WordMethod, Lower] = "default"
    pattern: Annotated[str, Field(max_length=1000), AfterValidator(_check_pattern)] = ""
    dictionary: Place | None = None
    spacing: bool = False
    typos: bool = False

    @model_validator(mode="after")
    def _has_its_pattern(self) -> Self:
        if self.method == "regex" and not self.pattern:
            raise ValueError("regex needs tokenizer.pattern, which matches a word")
        return self


class Backtranslation(_WithMethod):
    """The section `backtranslation`: which synthetic pairs are added to the real ones."""

    method: Annotated[Literal["none", "nmt", "usmt", "own"], Lower, OffIsNone] = "none"
    ratio: float = Field(1, gt=0, le=1000)
    tag: bool = False
    rounds: int = Field(2, ge=0, le=10)
    embeddings: Place | None = None

    @property
    def corpus_key(self) -> str:
        """The key of a domain's corpus that names the text which the method reads."""
        return "synthetic" if self.method == "own" else "monolingual"

    def pairs(self, real: int) -> int:
        """How many synthetic pairs go with so many real ones."""
        if self.method == "none":
            return 0
        return max(1, round(self.ratio * real))
