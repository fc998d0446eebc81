"""The options that decide which tokens a model is trained on."""

from typing import Annotated, Any, Literal, Self

import regex
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tagbench.common.values import Frozen
from tagbench.study.mistakes import one_of
from tagbench.study.options import Count, Lower

Place = Annotated[str, Field(min_length=1)]
WordMethod = Literal["default", "none", "regex", "kiwi", "soynlp"]
KOREAN_METHODS = ("kiwi", "soynlp")
SUBWORD_METHODS = ("bpe", "sentencepiece-bpe", "unigram", "wordpiece", "whole")
SAMPLING_METHODS = ("bpe", "unigram")  # Those that can cut a word in several ways.
_OFF = {"off", "no", "false"}


class _WithMethod(Frozen):
    @model_validator(mode="before")
    @classmethod
    def _from_method_alone(cls, value: Any) -> Any:
        return {"method": value} if isinstance(value, str) else value


class Subwords(_WithMethod):
    method: Annotated[str, one_of("subword method", SUBWORD_METHODS)] = "bpe"
    size: Count = 32000
    joint: bool = True
    sampling: Annotated[float, BeforeValidator(lambda v: 0 if str(v).lower() in _OFF else v), Field(ge=0, lt=1)] = 0

    @model_validator(mode="after")
    def _can_sample(self) -> Self:
        if self.sampling and self.method not in SAMPLING_METHODS:
            raise ValueError(f"sampling is for bpe and unigram, not for {self.method}")
        return self


def _pattern(text: str) -> str:
    try:
        regex.compile(text)
    except regex.error as error:
        raise ValueError(f"it is not a regular expression: {error}") from None
    return text


class Tokenizer(_WithMethod):
    method: Annotated[WordMethod, Lower] = "default"
    pattern: Annotated[str, Field(max_length=1000), AfterValidator(_pattern)] = ""
    dictionary: Place | None = None
    spacing: bool = False
    typos: bool = False

    @model_validator(mode="after")
    def _has_its_pattern(self) -> Self:
        if self.method == "regex" and not self.pattern:
            raise ValueError("regex needs tokenizer.pattern, which matches a word")
        return self


class Backtranslation(_WithMethod):
    method: Annotated[
        Literal["none", "nmt", "usmt", "own"], Lower, BeforeValidator(lambda v: "none" if str(v).lower() in _OFF else v)
    ] = "none"
    ratio: float = Field(1, gt=0, le=1000)
    tag: bool = False
    rounds: int = Field(2, ge=0, le=10)
    embeddings: Place | None = None

    def pairs(self, real: int) -> int:
        """How many synthetic pairs go with so many real ones."""
        return 0 if self.method == "none" else max(1, round(self.ratio * real))
