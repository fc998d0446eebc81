"""Vectors for words and phrases, from the words around them.

Each word or phrase gets a sparse row of its mutual information with the frequent words near it, and an SVD reduces the
rows to dense vectors. That factorisation is what skip-gram approximates (Levy and Goldberg 2014). Done directly it
takes one pass, and has no training noise for the mapping between languages to overcome.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from tagbench.usmt.arrays import Floats, Ids, Indices, Tick
from tagbench.usmt.language import EDGE, MAX_LENGTH, RESERVED, Language, phrase_keys

DIMENSIONS = 256
MAX_WORDS = 50_000
MAX_PHRASES = 15_000  # Of each length.
MIN_WORD_COUNT = 2
MIN_PHRASE_COUNT = 10
# Only frequent words serve as contexts and decide the axes. They are those seen MIN_CONTEXT_COUNT times, but their
# number is kept between MIN_CONTEXT_WORDS and MAX_CONTEXT_WORDS.
MIN_CONTEXT_COUNT = 12
MIN_CONTEXT_WORDS = 1_500
MAX_CONTEXT_WORDS = 10_000
MAX_OCCURRENCES = 20_000  # Of one word or phrase: more would not change its vector.
TOKENS_AT_ONCE = 500_000  # When counting contexts.
ROWS_AT_ONCE = 5_000  # When reducing rows to vectors.
SMOOTHING = 0.5  # An exponent on context counts, so that rare contexts weigh less (Levy, Goldberg and Dagan 2015).


class _WindowPosition(NamedTuple):
    """How a context word at one distance from a phrase is counted. Each group has its own block of columns."""

    left_group: int
    right_group: int
    weight: float


# The two nearest words on each side have a group each. The next four on both sides share one, at half the weight.
WINDOW = (_WindowPosition(0, 1, 1.0), _WindowPosition(2, 3, 1.0), *[_WindowPosition(4, 4, 0.5)] * 4)
GROUPS = 5


@dataclass(frozen=True)
class Embeddings:
    """The vectors of one language. The first `word_count` rows are words, the most frequent first. Phrases follow."""

    keys: Indices  # [rows]: each word or phrase as one number. A word's key is its number in the vocabulary.
    log_frequencies: Floats  # [rows]: the logarithm of its share of the text.
    vectors: Floats  # [rows, dimensions], the axis of most variance first.
    word_count: int


def embed(language: Language, seed: int, tick: Tick) -> Embeddings:
    """Vectors for the repeated words and the frequent phrases of a text, which must have some repeated word."""
    word_counts = language.counts
    context_words = int(np.clip((word_counts >= MIN_CONTEXT_COUNT).sum(), MIN_CONTEXT_WORDS, MAX_CONTEXT_WORDS))
    context_counts = word_counts[:context_words]
    keys, counts, vectors = [], [], []  # Each gets an array for the words, and one for each longer length.
    for length in range(1, MAX_LENGTH + 1):
        text_keys = phrase_keys(language.text, length)
        if length == 1:
            chosen, chosen_counts = _repeated_words(word_counts)
        else:
            chosen, chosen_counts = _frequent_phrases(text_keys)
        if len(chosen) == 0:
            continue
        contexts = _count_contexts(language.text, text_keys, chosen, length, len(context_counts), tick)
        rows = _mutual_information(contexts, context_counts)  # [chosen, groups × context words]
        if length == 1:  # The most frequent words decide the axes, for phrases too.
            axes = _principal_axes(rows[:context_words], chosen_counts[:context_words], seed)
        keys.append(chosen)
        counts.append(chosen_counts)
        for start in range(0, len(chosen), ROWS_AT_ONCE):
            tick()
            vectors.append(rows[start : start + ROWS_AT_ONCE] @ axes)  # [rows, dimensions]
    frequencies = np.concatenate(counts) / len(language.text)
    return Embeddings(
        keys=np.concatenate(keys),
        log_frequencies=np.log(frequencies).astype(np.float32),
        vectors=np.concatenate(vectors),
        word_count=len(keys[0]),
    )


def count_repeated_words(word_counts: Indices) -> int:
    """How many words of a vocabulary occur often enough to get a vector."""
    is_repeated = word_counts[len(RESERVED) :] >= MIN_WORD_COUNT
    return int(is_repeated.sum())


def _repeated_words(word_counts: Indices) -> tuple[Indices, Indices]:
    """The keys of the words that get a vector, and their counts. The vocabulary is sorted by count."""
    number = min(MAX_WORDS, count_repeated_words(word_counts))
    keys = np.arange(number) + len(RESERVED)
    return keys, word_counts[keys]


def _frequent_phrases(text_keys: Indices) -> tuple[Indices, Indices]:
    """The sorted keys of the phrases that get a vector, and their counts."""
    keys, counts = np.unique(text_keys[text_keys > 0], return_counts=True)
    number = min(MAX_PHRASES, (counts >= MIN_PHRASE_COUNT).sum())
    by_count = np.argsort(-counts, kind="stable")
    chosen = np.sort(by_count[:number])
    return keys[chosen], counts[chosen]


def _count_contexts(
    text: Ids, text_keys: Indices, chosen: Indices, length: int, context_words: int, tick: Tick
) -> sparse.csr_array:
    """[chosen, groups × context words]: how often each context word is near each chosen phrase.

    `text_keys` has the key of the phrase of this `length` that starts at each position. `chosen` are sorted keys.
    """
    counts = sparse.csr_array((len(chosen), GROUPS * context_words), dtype=np.float32)
    occurrences = np.zeros(len(chosen), dtype=np.int64)
    for offset in range(0, len(text), TOKENS_AT_ONCE):
        block = text_keys[offset : offset + TOKENS_AT_ONCE]
        rows = np.searchsorted(chosen, block).clip(max=len(chosen) - 1)
        is_chosen = chosen[rows] == block
        is_needed = occurrences[rows] < MAX_OCCURRENCES
        found = np.flatnonzero(is_chosen & is_needed)
        rows = rows[found]  # [found]
        occurrences += np.bincount(rows, minlength=len(chosen))
        first_words = offset + found
        last_words = first_words + length - 1
        entries = _context_entries(text, rows, first_words, -1, context_words)
        entries += _context_entries(text, rows, last_words, +1, context_words)
        weights, entry_rows, entry_columns = (np.concatenate(parts) for parts in zip(*entries, strict=True))
        counts += sparse.csr_array((weights, (entry_rows, entry_columns)), shape=counts.shape, dtype=np.float32)
        tick()
    return counts


def _context_entries(
    text: Ids, rows: Indices, positions: Indices, step: int, context_words: int
) -> list[tuple[Floats, Indices, Ids]]:
    """Walk through the window from these positions, to the left (`step` -1) or the right (+1), within a sentence.

    For each distance, gives the weights, rows and columns to add to the matrix of counts.
    """
    entries = []
    for left_group, right_group, weight in WINDOW:
        group = left_group if step < 0 else right_group
        positions = positions + step
        words = text[positions]
        is_context = words < context_words
        weights = np.full(is_context.sum(), weight)
        columns = words[is_context] + group * context_words
        entries.append((weights, rows[is_context], columns))
        in_sentence = words != EDGE  # The edge of a sentence counts as a context word, but ends the walk.
        rows = rows[in_sentence]
        positions = positions[in_sentence]
    return entries


def _mutual_information(contexts: sparse.csr_array, context_counts: Indices) -> sparse.csr_array:
    """Rows of unit length of log(1 + observed / expected). The 1 keeps a count of 0 at 0, so the rows stay sparse."""
    smoothed = context_counts**SMOOTHING
    expected = np.tile(smoothed / smoothed.sum(), GROUPS) / GROUPS  # [groups × context words]
    rows = normalize(contexts, norm="l1", copy=False)  # The observed share of each context.
    rows.data = np.log1p(rows.data / expected[rows.indices]).astype(np.float32)
    return normalize(rows, copy=False)


def _principal_axes(rows: sparse.csr_array, counts: Indices, seed: int) -> Floats:
    """[columns, dimensions]: the leading singular vectors of the rows, each weighted by the log of its word's count."""
    weights = np.log1p(counts).astype(np.float32)
    weighted = sparse.diags(weights) @ rows
    dimensions = min(DIMENSIONS, *rows.shape)
    _, _, axes = randomized_svd(weighted, dimensions, n_iter=3, random_state=seed)
    return np.ascontiguousarray(axes.T, dtype=np.float32)
