"""Dividing sentences into batches of similar length, in an order that depends only on the seed and the epoch.

No tag has a bearing on it, so all variants of a seed get the same batches.
"""

from dataclasses import dataclass

import numpy as np

from tagbench.data.text.vocabulary import SPECIALS, Integers, Sequences
from tagbench.engine.batches import Dataset, split_rows
from tagbench.engine.seeds import random_stream
from tagbench.study.options import TYPICAL_TOKENS, Unit

# So many batches' sentences are sorted by length together: enough to leave little padding, and few enough that the
# batches differ every epoch.
BATCHES_PER_BUCKET = 100


@dataclass(frozen=True)
class Batching:
    """How large a batch is. Each method gives the rows of each batch.

    A size in tokens is OpenNMT's: the sentences times the longest source or target among them, with <s> and </s>.
    """

    size: int
    unit: Unit = "sents"
    tags: int = 0  # How many of the vocabulary's tokens are tags.

    def in_order(self, dataset: Dataset) -> list[Integers]:
        """Batches of all sentences, from the shortest to the longest."""
        rows = np.arange(len(dataset.source))
        if self.unit == "tokens":
            return self._fill_with_tokens(rows, self._lengths(dataset))
        return self._fill_with_sentences(rows, dataset)

    def epoch(self, dataset: Dataset, seed: int, epoch: int, sentences: int | None = None) -> list[Integers]:
        """The batches of one epoch, in random order.

        By default every sentence is in exactly one batch. If `sentences` is given, the epoch has that many: a sample
        of the corpus, or several passes over it.
        """
        random = random_stream(seed, "batches", epoch)
        epoch_size = len(dataset.source) if sentences is None else sentences
        if self.unit == "tokens":
            batches = self._passes_of_tokens(dataset, epoch_size, random)
        else:
            batches = self._passes_of_sentences(dataset, epoch_size, random)
        return [batches[index] for index in random.permutation(len(batches))]

    def _passes_of_sentences(self, dataset: Dataset, epoch_size: int, random: np.random.RandomState) -> list[Integers]:
        corpus_size = len(dataset.source)
        batches: list[Integers] = []
        while self.size * len(batches) < epoch_size:
            missing = epoch_size - self.size * len(batches)
            rows = random.permutation(corpus_size)[: _pass_size(missing, corpus_size, self.size)]
            for bucket in split_rows(rows, BATCHES_PER_BUCKET * self.size):
                batches += self._fill_with_sentences(bucket, dataset)
        return batches

    def _passes_of_tokens(self, dataset: Dataset, epoch_size: int, random: np.random.RandomState) -> list[Integers]:
        corpus_size = len(dataset.source)
        lengths = self._lengths(dataset)
        batches: list[Integers] = []
        for taken in range(0, epoch_size, corpus_size):
            rows = random.permutation(corpus_size)[: epoch_size - taken]
            for bucket in split_rows(rows, BATCHES_PER_BUCKET * self.size // TYPICAL_TOKENS):
                batches += self._fill_with_tokens(bucket, lengths)
        return batches

    def _fill_with_sentences(self, rows: Integers, dataset: Dataset) -> list[Integers]:
        """Sort rows by source length and then by target length, which a tag raises for every sentence alike."""
        order = np.lexsort((dataset.target.lengths[rows], dataset.source.lengths[rows]))
        return split_rows(rows[order], self.size)

    def _fill_with_tokens(self, rows: Integers, lengths: Integers) -> list[Integers]:
        """Sort rows by length, and put as many into each batch as fit. A sentence that fits none is one by itself."""
        rows = rows[np.argsort(lengths[rows], kind="stable")]
        starts = [0]
        for position, length in enumerate(lengths[rows].tolist()):
            sentences_so_far = position - starts[-1]
            if sentences_so_far and (sentences_so_far + 1) * length > self.size:
                starts.append(position)
        return np.split(rows, starts[1:])

    def _lengths(self, dataset: Dataset) -> Integers:
        """The tokens that each pair counts for: those of its longer side, without tags."""
        source = self._lengths_without_tags(dataset.source)
        target = self._lengths_without_tags(dataset.target) + 2  # With <s> and </s>.
        return np.maximum(source, target)

    def _lengths_without_tags(self, sentences: Sequences) -> Integers:
        is_tag = (sentences.ids >= len(SPECIALS)) & (sentences.ids < len(SPECIALS) + self.tags)
        sentence_of_token = np.arange(len(sentences)).repeat(sentences.lengths)
        return sentences.lengths - np.bincount(sentence_of_token[is_tag], minlength=len(sentences))


def _pass_size(missing: int, corpus_size: int, batch_size: int) -> int:
    """How many sentences to take in the next pass over the corpus, for an epoch that still lacks `missing`."""
    if missing <= corpus_size:
        return missing
    if corpus_size < batch_size:
        return corpus_size
    # A pass before the last gives whole batches only. Filling one from the next pass could put a sentence in it twice.
    return corpus_size - corpus_size % batch_size
