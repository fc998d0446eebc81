"""A run's training sentences, epoch by epoch. Sampled subwords and tag dropout make them differ between epochs."""

from dataclasses import replace
from typing import Literal

from tagbench.data.text.vocabulary import Integers, Sequences, Vocabulary
from tagbench.engine.batches import Dataset
from tagbench.engine.batching import Batching
from tagbench.engine.recipe import Recipe
from tagbench.engine.seeds import random_stream
from tagpool.blobs import Blobs


class TrainingData:
    """Gives each epoch's sentences and batches, which depend only on the recipe and the epoch's number."""

    def __init__(self, recipe: Recipe, vocabulary: Vocabulary, blobs: Blobs) -> None:
        self._recipe = recipe
        self._vocabulary = vocabulary
        self.batching = Batching(recipe.batch_size, recipe.batch_type, len(vocabulary.tags))
        # As stored. If subwords are sampled, it holds whole words, with ids past the vocabulary's.
        self.stored = Dataset.load(recipe.train, blobs, recipe.network.channel)
        self._segmentations = Dataset.load(recipe.draws, blobs, None) if recipe.draws else None
        self._untagged_source = None
        if recipe.tag_dropout:
            self._untagged_source = Sequences.from_bytes(blobs.read(recipe.tag_dropout.untagged))

    def epoch(self, number: int) -> tuple[Dataset, list[Integers]]:
        """An epoch's sentences, and the rows of each of its batches. Epochs count from 0."""
        recipe = self._recipe
        source = self._sample_subwords(self.stored.source, "source", number)
        target = self._sample_subwords(self.stored.target, "target", number)
        dataset = replace(self.stored, source=source, target=target)
        # Batches are made before tags are dropped, so that they are the same with and without tag dropout.
        batches = self.batching.epoch(dataset, recipe.seed, number, recipe.epoch_size)
        return replace(dataset, source=self._drop_tags(source, number)), batches

    def _sample_subwords(self, sentences: Sequences, side: Literal["source", "target"], epoch: int) -> Sequences:
        """The sentences with their words cut into this epoch's subwords, if those are sampled."""
        if self._segmentations is None:
            return sentences
        segmentations = getattr(self._segmentations, side)
        vocabulary_size = len(getattr(self._vocabulary, side))
        random = random_stream(self._recipe.seed, "subwords", side, epoch)
        return sentences.sampled(segmentations, vocabulary_size, random)

    def _drop_tags(self, source: Sequences, epoch: int) -> Sequences:
        """The source with a random share of its sentences untagged, if the recipe has tag dropout."""
        tag_dropout = self._recipe.tag_dropout
        if tag_dropout is None or self._untagged_source is None:
            return source
        random = random_stream(self._recipe.seed, "tags", epoch)
        is_dropped = random.random_sample(len(source)) < tag_dropout.rate
        untagged = self._sample_subwords(self._untagged_source, "source", epoch)
        return source.replacing(is_dropped, untagged)
