"""Improving the phrase pairs by back-translation: each text is translated, and pairs are counted in the results."""

import numpy as np

from tagbench.usmt.arrays import Ids, Tick
from tagbench.usmt.extraction import extract_pairs
from tagbench.usmt.language import EDGE, Language, same_spelling
from tagbench.usmt.ngrams import LanguageModel
from tagbench.usmt.phrases import Pairs, merge_pairs, phrase_table
from tagbench.usmt.search import decode

SAMPLE_TOKENS = 2_000_000  # How much of each text a round translates.
UNSEEN_COUNT = 0.01  # Stands for the count of a pair in a direction that never used it.


def back_translate(
    source: Language, target: Language, scored: Pairs, model: LanguageModel, tick: Tick, *, reorder: bool
) -> Pairs:
    """The counts of the phrase pairs in a sample of the source's text and its translation.

    It is translated with the `scored` pairs and the target's language `model`.
    """
    text = _first_sentences(source.text, SAMPLE_TOKENS)
    copies = same_spelling(source, target)[text]
    segments = decode(text, copies, phrase_table(scored), model, tick, reorder=reorder)
    probabilities = scored.with_weights(np.exp(scored.weights))
    return extract_pairs(text, segments, merge_pairs([probabilities]), tick)


def _first_sentences(text: Ids, tokens: int) -> Ids:
    """The text up to the first sentence boundary after this many tokens, or all of a shorter one."""
    edges = np.flatnonzero(text == EDGE)
    last_edge = edges[np.searchsorted(edges[:-1], tokens)]
    return text[: last_edge + 1]


def combine_directions(forward: Pairs, backward: Pairs) -> Pairs:
    """The geometric mean of the two directions' counts, since one direction alone repeats its own mistakes.

    Both are given as source-target pairs. A pair of longer phrases is kept only if both directions have it, and so is
    real text in both languages (Artetxe, Labaka and Agirre 2019).
    """
    # Each side gets the other's pairs with a count of 0, so that both have the same pairs in the same order.
    all_forward = merge_pairs([forward, _with_zero_counts(backward)])
    all_backward = merge_pairs([backward, _with_zero_counts(forward)])
    product = (all_forward.weights + UNSEEN_COUNT) * (all_backward.weights + UNSEEN_COUNT)
    combined = all_forward.with_weights(np.sqrt(product) - UNSEEN_COUNT)
    is_in_both = (all_forward.weights > 0) & (all_backward.weights > 0)
    return combined.where(is_in_both | combined.is_word_pair)


def _with_zero_counts(pairs: Pairs) -> Pairs:
    return pairs.with_weights(np.zeros_like(pairs.weights))
