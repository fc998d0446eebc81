"""The ways of telling a model a sentence's domain, and their rivals."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

BASELINE = "clean"
SYNTHETIC = "@:synthetic:@"  # No domain can have this tag.

Channel = Literal["feature", "target"]
Tags = Sequence[str | None]  # For each sentence; None where the domain is not known.


def tag(domain: str) -> str:
    return f"@{domain}@"


@dataclass(frozen=True)
class Variant:
    place: Callable[[list[str], str], list[str]] | None = None  # Puts a tag among the source's subwords.
    channel: Channel | None = None  # Or else how the model gets it.
    shuffled: bool = False  # The tags are dealt out at random.
    per_domain: bool = False  # There is a model for each domain.
    parent: str | None = None  # It goes on from that variant's model.
    baseline: str = BASELINE

    @property
    def has_tags(self) -> bool:
        return bool(self.place or self.channel)

    @property
    def is_in_front(self) -> bool:
        return bool(self.place and self.place([""], "tag")[0])

    @property
    def knows_domain(self) -> bool:
        return self.has_tags and not self.shuffled

    @property
    def is_searched(self) -> bool:
        """The others are trained only at the cell that these choose."""
        return not (self.per_domain or self.parent)

    def tags(self, domains: Sequence[str], seed: str) -> list[str]:
        tags = [*map(tag, domains)]
        if self.shuffled:
            random.Random(seed).shuffle(tags)
        return tags

    def source_words(self, sentences: Sequence[list[str]], tags: Tags) -> list[list[str]]:
        pairs = zip(sentences, tags, strict=True)
        return [self.place(words, tag) if self.place and tag else words for words, tag in pairs]

    def target_words(self, sentences: Sequence[list[str]], tags: Tags) -> list[list[str]]:
        return (_IN_FRONT if self.channel == "target" else Variant()).source_words(sentences, tags)


_IN_FRONT = Variant(place=lambda words, tag: [tag, *words])

VARIANTS = {
    "clean": Variant(),
    "tagged": _IN_FRONT,
    "suffix": Variant(place=lambda words, tag: [*words, tag]),  # Kobus et al. 2017
    "feature": Variant(channel="feature"),  # Kobus et al. 2017
    "target": Variant(channel="target"),  # Britz et al. 2017; Takeno et al. 2017
    "shuffled": replace(_IN_FRONT, shuffled=True),
    "finetuned": Variant(per_domain=True, parent="clean", baseline="continued"),
    "continued": Variant(parent="clean"),  # As many further updates as a fine-tuned model, on all domains.
    "single": Variant(per_domain=True),
}


def corpus_of(variant: str) -> str:
    """The variant whose text this one reads."""
    return variant if VARIANTS[variant].is_searched else BASELINE
