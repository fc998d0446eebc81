"""Mapping two languages' embeddings into one space, by self-learning (VecMap: Artetxe, Labaka and Agirre 2018).

A rotation is fitted to a dictionary, and the next dictionary is read off the rotated vectors. With little text only
frequent words and leading axes are alike in both languages, so the loop starts with those and then takes in more.

A dictionary is an array of [pairs, 2]: a row of the source embeddings and a row of the target embeddings. A pair that
is there twice counts double.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import normalize

from tagbench.usmt.arrays import Floats, Indices, Tick
from tagbench.usmt.embeddings import Embeddings
from tagbench.usmt.neighbours import hubness, nearest


class Stage(NamedTuple):
    """Some iterations of self-learning, on the most frequent words and the leading axes."""

    words: int
    dimensions: int
    iterations: int


class Matching(NamedTuple):
    """A dictionary, and how well the two languages fit under the rotation that it was read from."""

    dictionary: Indices
    similarity: float  # The mean similarity of a word to its best match, summed over the two directions.


FIRST_DICTIONARY_WORDS = 200
FIRST_DICTIONARY_DIMENSIONS = 40
SEARCH_STAGES = (Stage(200, 12, 20), Stage(400, 20, 20))  # Every restart goes through these.
FINAL_STAGES = (Stage(800, 32, 15), Stage(1500, 48, 10), Stage(2000, 80, 6), Stage(3000, 128, 3))  # Only the best does.
RESTARTS = 8  # From each of the two first dictionaries.
IDENTICAL_COPIES = 8  # How many times a pair of words that are spelled the same counts in a first dictionary.
KEPT_SHARE = 0.3  # Of the dictionary, at each iteration. Having to find the rest again is what escapes poor optima.
FREQUENCY_PENALTY = 0.05  # A similarity loses this times the squared log ratio of the two frequencies.
RIDGE = 3.0  # Damps the whitening, which would otherwise raise the last axes. Those are mostly noise.


def find_dictionary(
    source: Embeddings, target: Embeddings, identical: Indices, random: np.random.Generator, tick: Tick
) -> Indices:
    """A dictionary of the frequent words, found without any known translation.

    `identical` is the dictionary of the words that are spelled the same. These may mislead, so the search is started
    both with and without them, and the start that ends in the closest fit is taken further.
    """
    without_identical = _first_dictionary(source, target, tick)
    with_identical = np.concatenate([without_identical, np.repeat(identical, IDENTICAL_COPIES, axis=0)])
    matchings = []
    for _ in range(RESTARTS):
        for start in (without_identical, with_identical):
            matchings.append(_self_learn(source, target, start, SEARCH_STAGES, random, tick))
    best = max(matchings, key=lambda matching: matching.similarity)
    return _self_learn(source, target, best.dictionary, FINAL_STAGES, random, tick).dictionary


def shared_space(source: Embeddings, target: Embeddings, dictionary: Indices, tick: Tick) -> tuple[Floats, Floats]:
    """Vectors for every word and phrase of the source and the target, whose dot products are their similarities.

    Both sides are whitened and rotated, and each axis is weighted by how well the languages agree on it.
    """
    source_rows, target_rows = dictionary.T
    source_vectors = _whitened(source, source_rows)
    target_vectors = _whitened(target, target_rows)
    source_axes, agreement, target_axes = _common_axes(source_vectors[source_rows], target_vectors[target_rows])
    source_vectors = normalize(source_vectors @ (source_axes * agreement))
    target_vectors = normalize(target_vectors @ (target_axes * agreement))
    return _with_penalties(source_vectors, target_vectors, source, target, tick)


def _first_dictionary(source: Embeddings, target: Embeddings, tick: Tick) -> Indices:
    """A dictionary of the most frequent words that needs no rotation.

    A word and its translation have much the same similarities to the other words of their own languages. Once those
    are sorted, they can be compared between the languages.
    """
    words = min(FIRST_DICTIONARY_WORDS, source.word_count, target.word_count)
    source_vectors = _sorted_similarities(source, words)
    target_vectors = _sorted_similarities(target, words)
    return _match(source_vectors, target_vectors, source, target, tick).dictionary


def _sorted_similarities(embeddings: Embeddings, words: int) -> Floats:
    """[words, words]: each frequent word's similarities to all of them, in rising order, centred."""
    vectors = _frequent_word_vectors(embeddings, words, FIRST_DICTIONARY_DIMENSIONS)
    similarities = vectors @ vectors.T
    return _centred(np.sort(similarities), words)


def _self_learn(
    source: Embeddings,
    target: Embeddings,
    dictionary: Indices,
    stages: Sequence[Stage],
    random: np.random.Generator,
    tick: Tick,
) -> Matching:
    """Improve a dictionary, by fitting a rotation to it and matching the rotated words, again and again."""
    for stage in stages:
        source_vectors = _frequent_word_vectors(source, stage.words, stage.dimensions)
        target_vectors = _frequent_word_vectors(target, stage.words, stage.dimensions)
        is_in_stage = (dictionary[:, 0] < len(source_vectors)) & (dictionary[:, 1] < len(target_vectors))
        dictionary = dictionary[is_in_stage]
        for iteration in range(1, stage.iterations + 1):
            if iteration < stage.iterations:  # The last iteration uses the whole dictionary.
                is_kept = random.random(len(dictionary)) < KEPT_SHARE
                dictionary = dictionary[is_kept]
            source_rows, target_rows = dictionary.T
            source_axes, _, target_axes = _common_axes(source_vectors[source_rows], target_vectors[target_rows])
            matching = _match(source_vectors @ source_axes, target_vectors @ target_axes, source, target, tick)
            dictionary = matching.dictionary
    return matching


def _common_axes(source_vectors: Floats, target_vectors: Floats) -> tuple[Floats, Floats, Floats]:
    """The rotations that bring paired rows closest to each other (the orthogonal Procrustes solution).

    Gives the source's rotation [dimensions, axes], how well the sides agree on each axis, and the target's rotation.
    """
    u, singular_values, vt = np.linalg.svd(source_vectors.T @ target_vectors, full_matrices=False)
    return u, singular_values, vt.T


def _match(
    source_vectors: Floats, target_vectors: Floats, source: Embeddings, target: Embeddings, tick: Tick
) -> Matching:
    """Pair each word of either language with the most similar word of the other. Mutual matches count most."""
    source_vectors, target_vectors = _with_penalties(source_vectors, target_vectors, source, target, tick)
    best_targets, forward_similarities = nearest(source_vectors, target_vectors, 1, tick)  # [source words, 1]
    best_sources, backward_similarities = nearest(target_vectors, source_vectors, 1, tick)  # [target words, 1]
    source_rows = np.arange(len(source_vectors))
    target_rows = np.arange(len(target_vectors))
    forward = np.column_stack([source_rows, best_targets])
    backward = np.column_stack([best_sources, target_rows])
    there_and_back = best_sources[best_targets[:, 0], 0]  # [source words]
    mutual = forward[there_and_back == source_rows]
    dictionary = np.concatenate([forward, backward, mutual, mutual])
    return Matching(dictionary, float(forward_similarities.mean() + backward_similarities.mean()))


def _with_penalties(
    source_vectors: Floats, target_vectors: Floats, source: Embeddings, target: Embeddings, tick: Tick
) -> tuple[Floats, Floats]:
    """[rows, dimensions + 3] for each side: vectors whose plain dot product includes two penalties.

    With a and b for the scaled log frequencies, the source gains the axes (2a, -a², 1) and the target (b, 1, -b²).
    They add -(a - b)² to a dot product, which penalises a difference in frequency. Each side's hubness, its mean
    similarity to its nearest neighbours, is then taken from the axis that meets the other side's 1.
    """
    scale = FREQUENCY_PENALTY**0.5
    a = scale * source.log_frequencies[: len(source_vectors)]
    b = scale * target.log_frequencies[: len(target_vectors)]
    source_vectors = np.column_stack([source_vectors, 2 * a, -(a**2), np.ones_like(a)])
    target_vectors = np.column_stack([target_vectors, b, np.ones_like(b), -(b**2)])
    source_hubness = hubness(source_vectors, target_vectors, tick)
    target_hubness = hubness(target_vectors, source_vectors, tick)
    source_vectors[:, -2] -= source_hubness
    target_vectors[:, -1] -= target_hubness
    return source_vectors, target_vectors


def _whitened(embeddings: Embeddings, rows: Indices) -> Floats:
    """All the vectors, centred, and scaled so that these rows vary more equally in all directions."""
    frequent_words = min(embeddings.word_count, FINAL_STAGES[-1].words)
    vectors = _centred(embeddings.vectors, frequent_words)
    variances, axes = np.linalg.eigh(vectors[rows].T @ vectors[rows])
    deviations = np.sqrt(variances + RIDGE * variances.mean() + 1e-6)
    return np.asarray(vectors @ (axes / deviations))


def _frequent_word_vectors(embeddings: Embeddings, words: int, dimensions: int) -> Floats:
    """[words, dimensions] at most: the leading axes of the most frequent words, centred."""
    words = min(words, embeddings.word_count)
    return _centred(embeddings.vectors[:words, :dimensions], words)


def _centred(vectors: Floats, rows: int) -> Floats:
    """The vectors at unit length, less the mean of the first `rows` of them, and at unit length again."""
    unit = normalize(vectors)
    centre = unit[:rows].mean(axis=0)
    return np.asarray(normalize(unit - centre))
