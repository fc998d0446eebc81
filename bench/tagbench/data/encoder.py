"""Making an encoding: segmenting a pair's slices, counting the vocabulary, and storing each variant's token ids."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from tagbench.data.encoding import Corpus, Coverage, Encoding
from tagbench.data.examples import Examples
from tagbench.data.probes import write_probes
from tagbench.data.segmented import SOURCE, TARGET, SegmentedText, Sides, Tokens
from tagbench.data.text.segmenter import Segmentation, Segmenter
from tagbench.data.text.vocabulary import UNK, Sequences, Vocabulary
from tagbench.data.token_ids import IdWriter
from tagbench.study.schema import SPLITS, Split
from tagbench.study.text_options import Subwords
from tagbench.study.variants import BASELINE, SYNTHETIC, VARIANTS, Variant, tag
from tagpool.blobs import Blobs, Digest

Domains = Mapping[str, Mapping[Split, SegmentedText]]  # Each domain's sets.


@dataclass(frozen=True)
class PairText:
    """The sentences of one language pair that are to be encoded."""

    domains: Mapping[str, Mapping[Split, Sides]]  # An unseen domain has only a test set.
    samples: Sides  # Monolingual and synthetic text. It gets no ids here, but the vocabulary covers it.
    first_valid_sizes: Mapping[str, int]  # For each validation set that has grown, its size at the first cut.


def encode_pair(
    text: PairText,
    segmentation: Digest,
    options: Subwords,
    variants: Sequence[str],
    blobs: Blobs,
    kept_draws: list[Tokens] | None = None,
    share_vocabulary: bool = False,
) -> Encoding:
    """Encode a pair's text. If subwords are sampled, `kept_draws` takes the place of sampling each side anew."""
    segmenters = _load_segmenters(segmentation, blobs)
    domains = {
        name: {split: SegmentedText.of(name, sides, segmenters) for split, sides in sets.items()}
        for name, sets in text.domains.items()
    }
    trained = {name: sets for name, sets in domains.items() if "train" in sets}
    pooled = {split: SegmentedText.joined(sets[split] for sets in trained.values()) for split in SPLITS}
    train = pooled["train"]

    sampled_words = None
    draws: list[Tokens] = [[], []]
    if options.sampling:
        sampled_words = [_distinct_words(segmenters[side], train.sentences[side]) for side in (SOURCE, TARGET)]
        if kept_draws:
            draws = kept_draws
        else:
            draws = [segmenters[side].draws(sampled_words[side], options.sampling) for side in (SOURCE, TARGET)]

    def vocabulary_text(side: int) -> Iterator[list[str]]:
        samples = map(segmenters[side].split, text.samples[side])
        return chain(train.tokens[side], samples, draws[side])

    tags = [tag(name) for name in trained]
    if any(text.samples):
        tags.append(SYNTHETIC)
    limit = options.size if options.method == "whole" else None
    vocabulary = Vocabulary.count(vocabulary_text(SOURCE), vocabulary_text(TARGET), tags, limit)
    if share_vocabulary:
        vocabulary = vocabulary.shared()
    reverse_vocabulary = Vocabulary(source=vocabulary.target, target=vocabulary.source)

    writer = IdWriter(vocabulary, segmenters, sampled_words, blobs)
    all_tests = SegmentedText.joined(sets["test"] for sets in domains.values())
    needs_each_domain = any(VARIANTS[name].per_domain for name in variants)
    return Encoding(
        segmentation=segmentation,
        vocabulary=blobs.write(vocabulary.model_dump_json().encode()),
        reverse_vocabulary=blobs.write(reverse_vocabulary.model_dump_json().encode()),
        vocabulary_sizes=(len(vocabulary.source), len(vocabulary.target)),
        corpora=_write_corpora(pooled, variants, writer),
        by_domain=_write_each_domain(trained, writer) if needs_each_domain else {},
        draws=writer.without_tags(draws[SOURCE], draws[TARGET]) if options.sampling else None,
        probes=write_probes(train, all_tests, variants, writer),
        coverage={
            name: (_coverage(sets, SOURCE, vocabulary.source), _coverage(sets, TARGET, vocabulary.target))
            for name, sets in trained.items()
        },
        longest=(_longest(trained, SOURCE, text.first_valid_sizes), _longest(trained, TARGET, text.first_valid_sizes)),
    )


def _load_segmenters(digest: Digest, blobs: Blobs) -> tuple[Segmenter, Segmenter]:
    """The source's and the target's segmenter. They are one object, with one cache, if the sides are cut alike."""
    segmentation = Segmentation.model_validate_json(blobs.read(digest))
    source = Segmenter(segmentation.source)
    if segmentation.source == segmentation.target:
        return source, source
    return source, Segmenter(segmentation.target)


def _distinct_words(segmenter: Segmenter, sentences: Sequence[str]) -> list[str]:
    """The words of the sentences, in the order in which they first occur."""
    return list(dict.fromkeys(word for sentence in sentences for word in segmenter.words(sentence)))


def _write_corpora(
    pooled: Mapping[Split, SegmentedText], variants: Sequence[str], writer: IdWriter
) -> dict[str, dict[Split, Corpus]]:
    """The splits of the baseline and of each variant that is searched. The other variants read the baseline's."""
    corpora = {}
    for name in dict.fromkeys([BASELINE, *variants]):
        variant = VARIANTS[name]
        if variant.is_searched:
            corpora[name] = {split: writer.corpus(variant, text, split) for split, text in pooled.items()}
    return corpora


def _write_each_domain(domains: Domains, writer: IdWriter) -> dict[str, dict[Split, Examples]]:
    """The ids of each domain's splits, without tags."""
    return {
        name: {split: writer.corpus(Variant(), text, split).ids for split, text in sets.items()}
        for name, sets in domains.items()
    }


def _coverage(sets: Mapping[Split, SegmentedText], side: int, tokens: Sequence[str]) -> Coverage:
    """How well a side's vocabulary, which is `tokens`, covers one domain."""
    test_ids = Sequences.encode(sets["test"].tokens[side], tokens).ids
    return Coverage(
        types=len(set().union(*sets["train"].tokens[side])),
        words=sum(sentence.count(" ") + 1 for sentence in sets["test"].sentences[side]),
        tokens=len(test_ids),
        unknown=(test_ids == UNK).sum(),
    )


def _longest(domains: Domains, side: int, first_valid_sizes: Mapping[str, int]) -> int:
    """The tokens of a side's longest training or validation sentence.

    It sets the cap on the length of outputs. Lines that a validation set gained do not count, so the cap stays.
    """
    sentences: Tokens = []
    for name, sets in domains.items():
        valid = sets["valid"]
        sentences += sets["train"].tokens[side]
        sentences += valid.tokens[side][: first_valid_sizes.get(name, len(valid))]
    return max(map(len, sentences))
