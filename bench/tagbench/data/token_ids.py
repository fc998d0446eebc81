"""Storing segmented text as the token ids that a variant's models read, with the domain tags in their places."""

from collections.abc import Sequence
from functools import cache

from tagbench.common.lines import as_bytes
from tagbench.data.encoding import Corpus
from tagbench.data.examples import Examples
from tagbench.data.segmented import SOURCE, TARGET, SegmentedText, Tokens
from tagbench.data.text.segmenter import Segmenter
from tagbench.data.text.tagging import encode_sources
from tagbench.data.text.vocabulary import Sequences, Vocabulary
from tagbench.study.schema import Split
from tagbench.study.variants import Channel, Tags, Variant, tag
from tagpool.blobs import Blobs, Digest

FEATURE_SEPARATOR = "￨"  # OpenNMT's mark between a token and its feature.


class IdWriter:
    """Writes text to the store of blobs as ids of one vocabulary.

    If subwords are sampled, training text is stored as whole words, which training cuts afresh in every epoch. The
    ids of those words follow the ids of the vocabulary.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        segmenters: Sequence[Segmenter],
        sampled_words: Sequence[list[str]] | None,
        blobs: Blobs,
    ) -> None:
        """`segmenters` and `sampled_words` are the source's and the target's. The latter is None without sampling."""
        self.vocabulary = vocabulary
        self.blobs = blobs
        self._segmenters = segmenters
        self._sampled_words = sampled_words
        # Most variants share these results, so each is made only once.
        self.untagged_source = cache(self._write_untagged_source)
        self._target = cache(self._write_target)
        self._units = cache(self._find_units)

    def corpus(self, variant: Variant, text: SegmentedText, split: Split) -> Corpus:
        """One split as a variant reads it."""
        tags = variant.tags(text.domains, split)
        if variant.has_tags:
            source_ids = self.source(variant, text, tags, split)
        else:
            source_ids = self.untagged_source(None, text, split)
        target_ids, target_text = self._target(variant.channel, text, split)
        can_drop_tags = split == "train" and variant.has_tags and variant.channel != "target"
        return Corpus(
            ids=Examples(source=source_ids, target=target_ids),
            text=Examples(source=self._write_source_text(variant, text, tags), target=target_text),
            untagged=self.untagged_source(variant.channel, text, split) if can_drop_tags else None,
        )

    def source(self, variant: Variant, text: SegmentedText, tags: Tags, split: Split) -> Digest:
        """The ids of the source, with the given tag for each sentence where the variant puts it."""
        sentences, tokens = self._units(text, SOURCE, split)
        return self.blobs.write(encode_sources(variant, sentences, tags, tokens).to_bytes())

    def without_tags(self, sources: Tokens, targets: Tokens) -> Examples:
        """The ids of these subwords as they are."""
        return Examples(
            source=self.blobs.write(Sequences.encode(sources, self.vocabulary.source).to_bytes()),
            target=self.blobs.write(Sequences.encode(targets, self.vocabulary.target).to_bytes()),
        )

    def _write_untagged_source(self, channel: Channel | None, text: SegmentedText, split: Split) -> Digest:
        """The ids of the source with no tag, in the shape that a model with this channel reads."""
        return self.source(Variant(channel=channel), text, [None] * len(text), split)

    def _write_target(self, channel: Channel | None, text: SegmentedText, split: Split) -> tuple[Digest, Digest]:
        """The target as ids and as lines of subwords. With the channel `target`, each sentence starts with its tag."""
        variant = Variant(channel=channel)
        tags = [tag(domain) for domain in text.domains]
        sentences, tokens = self._units(text, TARGET, split)
        ids = Sequences.encode(variant.target_words(sentences, tags), tokens)
        subwords = variant.target_words(text.tokens[TARGET], tags)
        return self.blobs.write(ids.to_bytes()), self._write_lines(subwords)

    def _write_source_text(self, variant: Variant, text: SegmentedText, tags: Sequence[str]) -> Digest:
        """The source as lines of subwords with their tags, as OpenNMT reads them."""
        sentences = variant.source_words(text.tokens[SOURCE], tags)
        if variant.channel == "feature":
            tagged = zip(sentences, tags, strict=True)
            sentences = [[token + FEATURE_SEPARATOR + feature for token in tokens] for tokens, feature in tagged]
        return self._write_lines(sentences)

    def _write_lines(self, sentences: Tokens) -> Digest:
        return self.blobs.write(as_bytes(map(" ".join, sentences)))

    def _find_units(self, text: SegmentedText, side: int, split: Split) -> tuple[Tokens, Sequence[str]]:
        """One side's sentences as the subwords or words that get ids, and all such tokens in the order of their ids."""
        tokens = self.vocabulary.source if side == SOURCE else self.vocabulary.target
        if split != "train" or self._sampled_words is None:
            return text.tokens[side], tokens
        words = list(map(self._segmenters[side].words, text.sentences[side]))
        return words, [*tokens, *self._sampled_words[side]]
