"""A pair's slices as token ids under one segmentation: for each variant, each domain and each probe."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np

from tagbench.common.lines import as_bytes
from tagbench.common.values import Frozen
from tagbench.data.examples import Examples
from tagbench.data.text.classifier import classify
from tagbench.data.text.segmenter import Segmentation, Segmenter
from tagbench.data.text.tagging import encode_sources
from tagbench.data.text.vocabulary import UNK, Sequences, Vocabulary
from tagbench.study.schema import SPLITS, Split
from tagbench.study.text_options import Subwords
from tagbench.study.variants import BASELINE, SYNTHETIC, VARIANTS, Channel, Tags, Variant, tag
from tagpool.blobs import Blobs, Digest

NO_TAG, PREDICTED = "no tag", "predicted tag"

Sides = tuple[list[str], list[str]]  # Source and target sentences.
Tokens = list[list[str]]


class Corpus(Frozen):
    """One split of one variant, with the domains one after another."""

    ids: Examples
    text: Examples  # The same as subwords, for other tools.
    untagged: Digest | None = None  # The source without tags, for tag dropout.


class Probes(Frozen):
    """The test sets, and then those of unseen domains, under other tags than their own."""

    sources: dict[str, dict[str, Digest]]  # By variant, then probe.
    references: Digest
    guesses: dict[str, dict[str, int]]  # For each domain, how often the classifier named each.


class Coverage(Frozen):
    """How one side of a domain's test set is cut."""

    types: int  # Distinct tokens in the domain's training slice.
    words: int  # Between spaces, and so the same for every segmentation.
    tokens: int
    unknown: int


class Encoding(Frozen):
    segmentation: Digest
    vocabulary: Digest
    reverse_vocabulary: Digest  # For a model of the other direction.
    vocabulary_sizes: tuple[int, int]
    corpora: dict[str, dict[Split, Corpus]]  # By variant.
    by_domain: dict[str, dict[Split, Examples]]  # If some variant has a model for each.
    draws: Examples | None  # If subwords are sampled. Training ids then stand for words.
    probes: Probes
    coverage: dict[str, tuple[Coverage, Coverage]]
    longest: tuple[int, int]  # Source and target of training and validation, in tokens.


@dataclass(frozen=True, eq=False)
class _Segmented:
    sources: Tokens
    targets: Tokens
    lines: list[tuple[str, str]]
    domains: list[str]

    def __add__(self, other: "_Segmented") -> "_Segmented":
        return _Segmented(
            *(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


_NOTHING = _Segmented([], [], [], [])


def encode_pair(
    texts: Mapping[str, Mapping[Split, Sides]],
    further: Sides,
    segmentation: Digest,
    options: Subwords,
    variants: Sequence[str],
    blobs: Blobs,
    kept_draws: list[Tokens] | None = None,
) -> Encoding:
    """An unseen domain has only a test set. The vocabulary also covers the `further` text.

    `kept_draws` takes the place of sampling each side's words anew.
    """
    stored = Segmentation.model_validate_json(blobs.read(segmentation))
    left = Segmenter(stored.source)
    segmenters = left, left if stored.source == stored.target else Segmenter(stored.target)

    def segment(domain: str, sides: Sides) -> _Segmented:
        sources, targets = ([*map(each.split, side)] for each, side in zip(segmenters, sides, strict=True))
        return _Segmented(sources, targets, [*zip(*sides, strict=True)], [domain] * len(sources))

    everything = {name: {split: segment(name, sides) for split, sides in text.items()} for name, text in texts.items()}
    parts = {name: part for name, part in everything.items() if "train" in part}
    pooled = {split: sum((part[split] for part in parts.values()), _NOTHING) for split in SPLITS}
    train = pooled["train"]

    words = [_words(each, train, side) if options.sampling else [] for side, each in enumerate(segmenters)]
    draws = kept_draws or [
        [*each.draws(own, options.sampling)] if own else [] for each, own in zip(segmenters, words, strict=True)
    ]

    def known(side: int) -> Iterator[list[str]]:
        return chain((train.sources, train.targets)[side], map(segmenters[side].split, further[side]), draws[side])

    tags = [*map(tag, parts), *[SYNTHETIC][: any(further)]]
    vocabulary = Vocabulary.count(known(0), known(1), tags, options.size if options.method == "whole" else None)
    store = _Store(vocabulary, blobs, segmenters, words)
    has_parts = any(VARIANTS[name].per_domain for name in variants)
    return Encoding(
        segmentation=segmentation,
        vocabulary=blobs.write(vocabulary.model_dump_json().encode()),
        reverse_vocabulary=blobs.write(
            Vocabulary(source=vocabulary.target, target=vocabulary.source).model_dump_json().encode()
        ),
        vocabulary_sizes=(len(vocabulary.source), len(vocabulary.target)),
        corpora={
            name: {split: store.corpus(VARIANTS[name], text, split) for split, text in pooled.items()}
            for name in dict.fromkeys([BASELINE, *variants])
            if VARIANTS[name].is_searched
        },
        by_domain={
            name: {split: store.corpus(Variant(), text, split).ids for split, text in part.items()}
            for name, part in parts.items()
            if has_parts
        },
        draws=store.plain(*draws) if options.sampling else None,
        probes=store.probes(train, sum((part["test"] for part in everything.values()), _NOTHING), variants),
        coverage={name: _coverage(part["train"], part["test"], vocabulary) for name, part in parts.items()},
        longest=(
            max(map(len, train.sources + pooled["valid"].sources)),
            max(map(len, train.targets + pooled["valid"].targets)),
        ),
    )


def _words(segmenter: Segmenter, text: _Segmented, side: int) -> list[str]:
    return list(dict.fromkeys(word for pair in text.lines for word in segmenter.words(pair[side])))


def _coverage(train: _Segmented, test: _Segmented, vocabulary: Vocabulary) -> tuple[Coverage, Coverage]:
    def side(number: int, trained: Tokens, tested: Tokens, tokens: Sequence[str]) -> Coverage:
        ids = Sequences.encode(tested, tokens).ids
        words = sum(pair[number].count(" ") + 1 for pair in test.lines)
        return Coverage(types=len(set().union(*trained)), words=words, tokens=len(ids), unknown=(ids == UNK).sum())

    return (
        side(0, train.sources, test.sources, vocabulary.source),
        side(1, train.targets, test.targets, vocabulary.target),
    )


class _Store:
    def __init__(
        self, vocabulary: Vocabulary, blobs: Blobs, segmenters: Sequence[Segmenter], words: Sequence[list[str]]
    ) -> None:
        self.vocabulary, self.blobs, self.segmenters = vocabulary, blobs, segmenters
        self.sampled = [*vocabulary.source, *words[0]], [*vocabulary.target, *words[1]]
        self.is_sampling = bool(words[0])
        # Most variants share these.
        self.target, self.untagged, self.units = cache(self._target), cache(self._untagged), cache(self._units)

    def plain(self, sources: Tokens, targets: Tokens) -> Examples:
        return Examples(
            source=self.blobs.write(Sequences.encode(sources, self.vocabulary.source).to_bytes()),
            target=self.blobs.write(Sequences.encode(targets, self.vocabulary.target).to_bytes()),
        )

    def _units(self, text: _Segmented, side: int, split: Split) -> tuple[Tokens, Sequence[str]]:
        """What gets ids, and the table that gives them: subwords, or the words that training cuts afresh."""
        if split == "train" and self.is_sampling:
            return [self.segmenters[side].words(pair[side]) for pair in text.lines], self.sampled[side]
        return (text.targets, self.vocabulary.target) if side else (text.sources, self.vocabulary.source)

    def source(self, variant: Variant, text: _Segmented, tags: Tags, split: Split = "test") -> Digest:
        sentences, tokens = self.units(text, 0, split)
        return self.blobs.write(encode_sources(variant, sentences, tags, tokens).to_bytes())

    def _untagged(self, channel: Channel | None, text: _Segmented, split: Split = "test") -> Digest:
        return self.source(Variant(channel=channel), text, [None] * len(text.sources), split)

    def _target(self, channel: Channel | None, text: _Segmented, split: Split) -> tuple[Digest, Digest]:
        """As ids, and as text."""
        variant, tags = Variant(channel=channel), [*map(tag, text.domains)]
        sentences, tokens = self.units(text, 1, split)
        ids = Sequences.encode(variant.target_words(sentences, tags), tokens)
        return self.blobs.write(ids.to_bytes()), self._as_text(variant.target_words(text.targets, tags))

    def _as_text(self, sentences: Tokens) -> Digest:
        return self.blobs.write(as_bytes(map(" ".join, sentences)))

    def corpus(self, variant: Variant, text: _Segmented, split: Split) -> Corpus:
        tags = variant.tags(text.domains, split)
        sources = variant.source_words(text.sources, tags)
        if variant.channel == "feature":
            sources = [[f"{word}￨{tag}" for word in words] for words, tag in zip(sources, tags, strict=True)]
        source = self.source(variant, text, tags, split) if variant.has_tags else self.untagged(None, text, split)
        target, target_text = self.target(variant.channel, text, split)
        can_drop = split == "train" and variant.has_tags and variant.channel != "target"
        return Corpus(
            ids=Examples(source=source, target=target),
            text=Examples(source=self._as_text(sources), target=target_text),
            untagged=self.untagged(variant.channel, text, split) if can_drop else None,
        )

    def probes(self, train: _Segmented, probed: _Segmented, variants: Sequence[str]) -> Probes:
        names, size, tokens = list(dict.fromkeys(train.domains)), len(probed.sources), self.vocabulary.source
        known, asked = (Sequences.encode(text.sources, tokens) for text in (train, probed))
        guesses = [names[n] for n in classify(known, np.array([*map(names.index, train.domains)]), len(tokens), asked)]
        probes: dict[str, Tags] = {tag(name): [tag(name)] * size for name in names}
        probes |= {PREDICTED: [*map(tag, guesses)], NO_TAG: [None] * size}
        sources = {
            name: {probe: self.source(VARIANTS[name], probed, tags) for probe, tags in probes.items()}
            for name in variants
            if VARIANTS[name].knows_domain
        }
        if set(probed.domains) - set(names):
            sources[BASELINE] = {NO_TAG: self.untagged(None, probed)}
        counts = {domain: dict.fromkeys(names, 0) for domain in probed.domains}
        for domain, guess in zip(probed.domains, guesses, strict=True):
            counts[domain][guess] += 1
        references = self.blobs.write(as_bytes(target for _, target in probed.lines))
        return Probes(sources=sources, references=references, guesses=counts)
