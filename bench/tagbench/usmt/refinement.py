"""A round of back-translation: each text is translated, and phrase pairs are counted in the results."""

import numpy as np

from tagbench.usmt.arrays import Tick
from tagbench.usmt.extraction import extract
from tagbench.usmt.language import EDGE, Language, same_spelling
from tagbench.usmt.ngrams import LanguageModel
from tagbench.usmt.phrases import Pairs, phrase_table, pooled
from tagbench.usmt.search import decode

SAMPLE = 2_000_000  # Tokens of each language that a round translates.
UNSEEN = 0.01  # The count of a pair in the direction that never used it.


def back_translate(
    source: Language, target: Language, scores: Pairs, model: LanguageModel, tick: Tick, *, reorder: bool
) -> Pairs:
    """How often each pair is used when the source's text is translated with these scores."""
    edges = np.flatnonzero(source.text == EDGE)
    text = source.text[: edges[np.searchsorted(edges[:-1], SAMPLE)] + 1]
    segments = decode(text, same_spelling(source, target)[text], phrase_table(scores), model, tick, reorder=reorder)
    return extract(text, segments, pooled([scores._replace(weights=np.exp(scores.weights))]), tick)


def agreed(forward: Pairs, backward: Pairs) -> Pairs:
    """The geometric mean of the two directions' counts, since a direction alone repeats its own mistakes.

    A longer phrase must be seen in both, and so be real text in both languages (Artetxe, Labaka and Agirre 2019).
    """
    there = pooled([forward, backward._replace(weights=np.zeros_like(backward.weights))])
    back = pooled([backward, forward._replace(weights=np.zeros_like(forward.weights))])
    means = np.sqrt((there.weights + UNSEEN) * (back.weights + UNSEEN)) - UNSEEN
    return there._replace(weights=means).where((there.weights * back.weights > 0) | there.of_words)
