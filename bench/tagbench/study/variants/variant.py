"""What a variant consists of, and how it puts tags into sentences."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

BASELINE = "clean"  # The variant that the others are compared with, unless they name another.
PLACEBO = "shuffled"  # The variant whose tags tell nothing. Those whose tags do are compared with it as well.
SYNTHETIC = "@:synthetic:@"  # The tag of back-translated sentences. No domain can have it.

Channel = Literal["feature", "target"]  # A word feature on every source token, or the first token of the target.
End = Literal["first", "last"]  # A token of the source.
Placement = Callable[[list[str], str], list[str]]  # From a sentence's tokens and a tag to the tagged tokens.
Tags = Sequence[str | None]  # For each sentence; None where the domain is not known.

SAMPLE_LENGTHS = range(1, 201)  # The lengths of sentence on which `Variant.tag_ends` tries a placement.


def tag(domain: str) -> str:
    """The token that stands for a domain, such as `@EMEA@`."""
    return f"@{domain}@"


def in_front(tokens: list[str], tag: str) -> list[str]:
    """The placement that makes the tag the first token."""
    return [tag, *tokens]


def _with_tags(sentences: Sequence[list[str]], tags: Tags, place: Placement | None) -> list[list[str]]:
    """The sentences with their tags in place. One without a tag stays as it is, and so do all if `place` is None."""
    pairs = zip(sentences, tags, strict=True)
    return [place(tokens, tag) if place and tag else tokens for tokens, tag in pairs]


@dataclass(frozen=True)
class Variant:
    """The definition of a variant. With no field set, it is one model for all domains that gets no tags."""

    place: Placement | None = None  # How the tag is put among the source's tokens.
    channel: Channel | None = None  # How the model gets a tag that is not among them.
    shuffled: bool = False  # The tags are given to the sentences at random.
    per_domain: bool = False  # There is a model for each domain.
    parent: str | None = None  # The variant from whose trained weights it starts.
    baseline: str = BASELINE  # The variant that it is compared with.

    def __post_init__(self) -> None:
        if self.place and self.channel:
            raise ValueError("a variant takes `place` or `channel`, not both")
        if self.has_tags and not self.is_searched:
            raise ValueError("a variant with `per_domain` or `parent` reads the baseline's text, so cannot have tags")

    @property
    def has_tags(self) -> bool:
        return self.place is not None or self.channel is not None

    @property
    def knows_domain(self) -> bool:
        """Whether its tags tell the true domain."""
        return self.has_tags and not self.shuffled

    @property
    def is_searched(self) -> bool:
        """Whether it is trained at every cell of the search. The others are trained only at the cell that is chosen."""
        return not self.per_domain and self.parent is None

    @cached_property
    def tag_ends(self) -> tuple[End, ...]:
        """The ends of the source that hold the tag, if one tag at each of them is all that `place` adds.

        It is empty for any other placement, such as one inside the sentence. An export cannot describe such a
        placement, and attention is measured only at the ends.
        """
        if self.place is None:
            return ()
        samples = [[str(number) for number in range(length)] for length in SAMPLE_LENGTHS]
        placed = [self.place(list(tokens), "tag") for tokens in samples]
        if placed == [["tag", *tokens] for tokens in samples]:
            return ("first",)
        if placed == [[*tokens, "tag"] for tokens in samples]:
            return ("last",)
        if placed == [["tag", *tokens, "tag"] for tokens in samples]:
            return ("first", "last")
        return ()

    def tags(self, domains: Sequence[str], seed: str) -> list[str]:
        """A tag for each sentence, given each one's domain. The `seed` decides how they are shuffled, if they are."""
        tags = [tag(domain) for domain in domains]
        if self.shuffled:
            random.Random(seed).shuffle(tags)
        return tags

    def source_words(self, sentences: Sequence[list[str]], tags: Tags) -> list[list[str]]:
        """The source sentences as the model reads them."""
        return _with_tags(sentences, tags, self.place)

    def target_words(self, sentences: Sequence[list[str]], tags: Tags) -> list[list[str]]:
        """The target sentences as the model learns to write them."""
        place = in_front if self.channel == "target" else None
        return _with_tags(sentences, tags, place)
