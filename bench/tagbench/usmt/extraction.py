"""Phrase pairs counted in a text and its translation (Koehn, Och and Marcu 2003).

The search says which phrase became which, so only the words within those need aligning.
"""

import numpy as np

from tagbench.usmt.arrays import Ids, Indices, Tick
from tagbench.usmt.language import EDGE, MAX_LENGTH, phrase_keys
from tagbench.usmt.phrases import Pairs, pooled, word_affinities
from tagbench.usmt.search import Segments


def _links(text: Ids, segments: Segments, known: Pairs) -> tuple[Indices, Indices]:
    """Each word with its best match on the other side of its segment, as places in the text and the translation."""
    places = np.arange(MAX_LENGTH)
    in_source, in_target = places < segments.lengths[:, None], (segments.targets != EDGE) | (places == 0)
    source = text[(segments.starts[:, None] + places).clip(max=len(text) - 1)] * in_source
    affinities = word_affinities(known, source, segments.targets) - 1e-9 * abs(places[:, None] - places)
    possible = in_source[:, :, None] & in_target[:, None, :]
    affinities[~possible] = -1
    best = (affinities == affinities.max(1, keepdims=True)) | (affinities == affinities.max(2, keepdims=True))
    segment, left, right = np.nonzero(best & possible)
    widths = in_target.sum(1)
    return segments.starts[segment] + left, (np.cumsum(widths) - widths)[segment] + right


def _reach(places: Indices, linked: Indices, size: int) -> tuple[Indices, Indices]:
    """[lengths, places]: the first and the last word linked to the phrase of each length that starts there."""
    low, high = np.full(size + MAX_LENGTH, linked.max()), np.zeros(size + MAX_LENGTH, dtype=np.int64)
    np.minimum.at(low, places, linked)
    np.maximum.at(high, places, linked)
    lows, highs = ([side[shift : shift + size] for shift in range(MAX_LENGTH)] for side in (low, high))
    return np.minimum.accumulate(lows), np.maximum.accumulate(highs)


def extract(text: Ids, segments: Segments, known: Pairs, tick: Tick) -> Pairs:
    """Every pair of phrases that no link leaves. The `known` pairs, pooled, decide the links."""
    translation = segments.targets[(segments.targets != EDGE) | (np.arange(MAX_LENGTH) == 0)]
    left, right = _links(text, segments, known)
    tick()
    (lows, highs), (back_lows, back_highs) = _reach(left, right, len(text)), _reach(right, left, len(translation))
    target_keys = np.stack([phrase_keys(translation, length + 1) for length in range(MAX_LENGTH)])
    found = []
    for extra in range(MAX_LENGTH):
        keys, widths = phrase_keys(text, extra + 1), highs[extra] - lows[extra]
        starts = np.flatnonzero((keys > 0) & (widths < MAX_LENGTH))
        other = widths[starts], lows[extra, starts]
        closed = (back_lows[other] == starts) & (back_highs[other] == starts + extra) & (target_keys[other] > 0)
        found.append(pooled([Pairs(keys[starts], target_keys[other], np.ones(len(starts), np.float32)).where(closed)]))
        tick()
    return pooled(found)
