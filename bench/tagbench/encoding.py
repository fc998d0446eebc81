"""A pair's slices as token ids: for each variant, each domain and each probe."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tagbench.corpus.slices import DomainSlice, Text
from tagbench.jobs import Examples
from tagbench.lines import as_bytes
from tagbench.study.options import Frozen
from tagbench.study.schema import SPLITS, Split
from tagbench.text.classifier import classify
from tagbench.text.subwords import Segmenter
from tagbench.text.variants import BASELINE, VARIANTS, Channel, Tags, Variant, tag
from tagbench.text.vocabulary import Sequences, Vocabulary
from tagpool.blobs import Blobs, Digest

NO_TAG, PREDICTED = "no tag", "predicted tag"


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


class Encoding(Frozen):
    codes: Digest
    vocabulary: Digest
    corpora: dict[str, dict[Split, Corpus]]  # By variant.
    by_domain: dict[str, dict[Split, Examples]]  # If some variant has a model for each.
    references: dict[Split, Digest]
    blanks: dict[str, dict[Split, Digest]]  # Each domain's output from a model that diverged.
    probes: Probes
    longest_target: int  # Of training and validation, in tokens.


@dataclass(frozen=True, eq=False)
class _Segmented:
    sources: list[list[str]]
    targets: list[list[str]]
    references: list[str]
    domains: list[str]

    def __add__(self, other: "_Segmented") -> "_Segmented":
        return _Segmented(
            *(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


_NOTHING = _Segmented([], [], [], [])


def encode_pair(
    domains: Mapping[str, DomainSlice],
    unseen: Mapping[str, DomainSlice],
    codes: Digest,
    variants: Sequence[str],
    blobs: Blobs,
) -> Encoding:
    segmenter = Segmenter(blobs.read(codes).decode())

    def segment(domain: str, text: Text) -> _Segmented:
        source, target = text.read(blobs)
        return _Segmented(
            [*map(segmenter.split, source)], [*map(segmenter.split, target)], target, [domain] * len(source)
        )

    parts = {name: {split: segment(name, domain.texts[split]) for split in SPLITS} for name, domain in domains.items()}
    pooled = {split: sum((part[split] for part in parts.values()), _NOTHING) for split in SPLITS}
    train = pooled["train"]
    vocabulary = Vocabulary.count(train.sources, train.targets, [*map(tag, domains)])
    store = _Store(vocabulary, blobs)
    has_parts = any(VARIANTS[name].per_domain for name in variants)
    probed = sum((segment(name, domain.texts["test"]) for name, domain in unseen.items()), pooled["test"])
    return Encoding(
        codes=codes,
        vocabulary=blobs.write(vocabulary.model_dump_json().encode()),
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
        references={split: blobs.write(as_bytes(pooled[split].references)) for split in SPLITS[1:]},
        blanks={
            name: {split: blobs.write(b"\n" * len(part[split].sources)) for split in SPLITS[1:]}
            for name, part in parts.items()
        },
        probes=store.probes(train, probed, variants),
        longest_target=max(map(len, train.targets + pooled["valid"].targets)),
    )


class _Store:
    def __init__(self, vocabulary: Vocabulary, blobs: Blobs) -> None:
        self.vocabulary, self.blobs = vocabulary, blobs
        self.target, self.untagged = cache(self._target), cache(self._untagged)  # Most variants share these.

    def source(self, variant: Variant, text: _Segmented, tags: Tags) -> Digest:
        return self.blobs.write(variant.encode(text.sources, tags, self.vocabulary.source).to_bytes())

    def _untagged(self, channel: Channel | None, text: _Segmented) -> Digest:
        return self.source(Variant(channel=channel), text, [None] * len(text.sources))

    def _target(self, channel: Channel | None, text: _Segmented) -> tuple[Digest, Digest]:
        """As ids, and as text."""
        words = Variant(channel=channel).target_words(text.targets, [*map(tag, text.domains)])
        return self.blobs.write(Sequences.encode(words, self.vocabulary.target).to_bytes()), self._as_text(words)

    def _as_text(self, sentences: list[list[str]]) -> Digest:
        return self.blobs.write(as_bytes(map(" ".join, sentences)))

    def corpus(self, variant: Variant, text: _Segmented, split: Split) -> Corpus:
        tags = [*map(tag, text.domains)]
        if variant.shuffled:
            random.Random(split).shuffle(tags)
        sources = variant.source_words(text.sources, tags)
        if variant.channel == "feature":
            sources = [[f"{word}￨{tag}" for word in words] for words, tag in zip(sources, tags, strict=True)]
        source = self.source(variant, text, tags) if variant.has_tags else self.untagged(None, text)
        target, target_text = self.target(variant.channel, text)
        can_drop = split == "train" and variant.has_tags and variant.channel != "target"
        return Corpus(
            ids=Examples(source=source, target=target),
            text=Examples(source=self._as_text(sources), target=target_text),
            untagged=self.untagged(variant.channel, text) if can_drop else None,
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
        return Probes(sources=sources, references=self.blobs.write(as_bytes(probed.references)), guesses=counts)
