"""Counting the phrase pairs in a text and its machine translation (Koehn, Och and Marcu 2003).

The search has already said which source phrase became which target phrase. Such a pair is a segment, and words are
aligned only within their segment. Every pair of phrases that is consistent with the alignment is then counted.
"""

import numpy as np

from tagbench.usmt.arrays import Ids, Indices, Mask, Tick
from tagbench.usmt.language import EDGE, MAX_LENGTH, phrase_keys
from tagbench.usmt.phrases import Pairs, merge_pairs, word_pair_weights
from tagbench.usmt.search import Segments

DIAGONAL_PREFERENCE = 1e-9  # Between equally likely links, the one that keeps the word order wins.


def extract_pairs(text: Ids, segments: Segments, known: Pairs, tick: Tick) -> Pairs:
    """The count of each phrase pair in which no word is aligned to a word outside the pair.

    `segments` are the translation of `text`. The weights of the word pairs in `known`, which must be merged, decide
    the alignment.
    """
    translation = segments.targets[_is_target_word(segments)]  # [target positions]
    source_links, target_links = _align_words(text, segments, known)
    tick()
    # Each of these is [lengths, positions]: the first two over the text, and the rest over the translation.
    first_targets, last_targets = _aligned_spans(source_links, target_links, len(text))
    first_sources, last_sources = _aligned_spans(target_links, source_links, len(translation))
    target_keys = np.stack([phrase_keys(translation, length) for length in range(1, MAX_LENGTH + 1)])
    counted = []
    for length in range(1, MAX_LENGTH + 1):
        source_keys = phrase_keys(text, length)
        target_starts = first_targets[length - 1]
        target_lengths = last_targets[length - 1] - target_starts + 1
        starts = np.flatnonzero((source_keys > 0) & (target_lengths <= MAX_LENGTH))  # [candidates]
        ends = starts + length - 1
        # For each candidate, the row and the column of its target phrase in the arrays of the translation.
        target_phrases = (target_lengths[starts] - 1, target_starts[starts])
        candidates = Pairs(source_keys[starts], target_keys[target_phrases], np.ones(len(starts), np.float32))
        is_consistent = (first_sources[target_phrases] == starts) & (last_sources[target_phrases] == ends)
        pairs = candidates.where(is_consistent & (candidates.target > 0))
        counted.append(merge_pairs([pairs]))
        tick()
    return merge_pairs(counted)


def _is_target_word(segments: Segments) -> Mask:
    """[segments, MAX_LENGTH]: which targets are not padding. An EDGE in first place is the end of a sentence."""
    is_first = np.arange(MAX_LENGTH) == 0
    return np.asarray((segments.targets != EDGE) | is_first)


def _align_words(text: Ids, segments: Segments, known: Pairs) -> tuple[Indices, Indices]:
    """Link each word to its best match on the other side of its segment.

    Gives two arrays of [links]: each link's position in the text, and its position in the translation.
    """
    offsets = np.arange(MAX_LENGTH)
    is_source_word = offsets < segments.lengths[:, None]  # [segments, MAX_LENGTH]
    is_target_word = _is_target_word(segments)
    source_positions = (segments.starts[:, None] + offsets).clip(max=len(text) - 1)
    source_words = np.where(is_source_word, text[source_positions], EDGE)

    # From here, the arrays are [segments, source offset, target offset].
    distances = abs(offsets[:, None] - offsets)
    weights = word_pair_weights(known, source_words, segments.targets) - DIAGONAL_PREFERENCE * distances
    is_possible = is_source_word[:, :, None] & is_target_word[:, None, :]
    weights[~is_possible] = -1
    is_best_for_target = weights == weights.max(axis=1, keepdims=True)
    is_best_for_source = weights == weights.max(axis=2, keepdims=True)
    is_link = (is_best_for_target | is_best_for_source) & is_possible

    segment, source_offset, target_offset = np.nonzero(is_link)  # [links]
    target_lengths = is_target_word.sum(axis=1)
    target_starts = np.cumsum(target_lengths) - target_lengths
    return segments.starts[segment] + source_offset, target_starts[segment] + target_offset


def _aligned_spans(own_links: Indices, other_links: Indices, size: int) -> tuple[Indices, Indices]:
    """For each phrase of a text of `size` words, the first and the last position that it is linked to in the other.

    Both arrays are [lengths, positions], where [n - 1, p] is for the phrase of n words that starts at p.
    """
    first_of_word = np.full(size + MAX_LENGTH, other_links.max())
    last_of_word = np.zeros(size + MAX_LENGTH, dtype=np.int64)
    np.minimum.at(first_of_word, own_links, other_links)
    np.maximum.at(last_of_word, own_links, other_links)
    # Row i is for the word i places into the phrase, so accumulating down the rows covers ever longer phrases.
    firsts = [first_of_word[offset : offset + size] for offset in range(MAX_LENGTH)]
    lasts = [last_of_word[offset : offset + size] for offset in range(MAX_LENGTH)]
    return np.minimum.accumulate(firsts), np.maximum.accumulate(lasts)
