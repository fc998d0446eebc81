"""Phrase-based beam search with limited reordering (Koehn, Och and Marcu 2003).

The language model counts only for how much likelier a phrase is in its context than alone. So it favours neither short
output nor frequent words, and no word penalty is needed, which there would be no parallel text to tune on.

Numba renews its cache when this file changes, but not when `ngrams.advance` does: touch this file after editing that.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from tagbench.usmt.arrays import Floats, Ids, Indices, Mask, Tick
from tagbench.usmt.language import EDGE, MAX_LENGTH, phrase_keys
from tagbench.usmt.ngrams import START, LanguageModel, advance, score_alone
from tagbench.usmt.phrases import PhraseTable

BEAM = 8
WINDOW = 5  # A phrase that jumps ahead ends within this many words of the first one left behind.
FLUENCY = 0.7  # The weight of the language model.
DISTORTION = 1.5  # For each word jumped over.
HOPE = 3.0  # An option is not tried if it would need more than this from its context.
BATCH = 500  # Sentences between ticks.

# A hypothesis: what decides its future, and then how it came about.
_STATE, _GAP, _COVERED, _END, _PARENT, _START, _OPTION = range(7)


class Segments(NamedTuple):
    """The phrases of a translation, in the target's order. A sentence's closing EDGE is a segment too."""

    starts: Ids  # In the source text.
    lengths: Ids
    targets: Ids  # [segments, MAX_LENGTH]
    copied: Mask


class _Lattice(NamedTuple):
    spans: Ids  # [places, lengths, 2]: the range of options for the phrase that starts there.
    targets: Ids
    scores: Floats
    alone: Floats  # What the language model gives each option without context.


def decode(text: Ids, copies: Ids, table: PhraseTable, model: LanguageModel, tick: Tick, *, reorder: bool) -> Segments:
    """A word that the table lacks is copied. `copies` has each place's number in the target's vocabulary."""
    spans = np.zeros((len(text), MAX_LENGTH, 2), dtype=np.int32)
    for length in range(MAX_LENGTH):
        keys = phrase_keys(text, length + 1)
        spans[:, length, 0] = table.starts[np.searchsorted(table.sources, keys)]
        spans[:, length, 1] = table.starts[np.searchsorted(table.sources, keys, "right")]
        tick()
    lacking = np.flatnonzero(spans[:, 0, 0] == spans[:, 0, 1])
    spans[lacking, 0] = len(table.scores) + np.arange(len(lacking))[:, None] + (0, 1)
    targets = np.concatenate([table.targets, np.pad(copies[lacking, None], ((0, 0), (0, MAX_LENGTH - 1)))])
    lattice = _Lattice(spans, targets, np.pad(table.scores, (0, len(lacking))), score_alone(model, targets))
    edges = np.flatnonzero(text == EDGE)
    paths = np.zeros((len(text), 3), dtype=np.int32)  # Start, length and option, or zeros.
    paths[edges[1:]] = np.column_stack([edges[1:], np.ones_like(edges[1:]), spans[edges[1:], 0, 0]])
    for number in range(len(edges) - 1):
        _search(lattice, model, edges[number] + 1, edges[number + 1], WINDOW * reorder, paths)
        if not number % BATCH:
            tick()
    starts, lengths, options = paths[paths[:, 1] > 0].T
    return Segments(starts, lengths, targets[options], options >= len(table.scores))


@njit(cache=True)
def _search(lattice: _Lattice, model: LanguageModel, first: int, last: int, window: int, paths: Ids) -> None:
    """Stack n has the best ways to translate n words. Bit i of _COVERED is for the word i places past the _GAP."""
    size = last - first
    stacks = np.empty((size + 1, BEAM, 7), dtype=np.int64)
    scores = np.empty((size + 1, BEAM), dtype=np.float32)
    floors = np.empty(size + 1)
    for done in range(size + 1):
        floors[done] = -np.inf
        for slot in range(BEAM):
            scores[done, slot] = -np.inf
    scores[0, 0] = 0
    stacks[0, 0, _STATE], stacks[0, 0, _GAP], stacks[0, 0, _COVERED], stacks[0, 0, _END] = START, first, 0, first
    for done in range(size):
        for slot in range(BEAM):
            if scores[done, slot] == -np.inf:
                break
            gap, covered, end = stacks[done, slot, _GAP], stacks[done, slot, _COVERED], stacks[done, slot, _END]
            for start in range(gap, min(last, gap + max(window, 1))):
                base, now_covered = scores[done, slot], covered
                for length in range(1, min(MAX_LENGTH, last - start) + 1):
                    stop, into = start + length, done + length
                    if covered >> (stop - 1 - gap) & 1 or (start > gap and stop > gap + window):
                        break
                    # Scores are relative to each word's best option, so that hard words are not put off.
                    base -= lattice.scores[lattice.spans[stop - 1, 0, 0]]
                    now_covered |= 1 << (stop - 1 - gap)
                    next_gap, next_covered = gap, now_covered
                    while next_covered & 1:
                        next_gap, next_covered = next_gap + 1, next_covered >> 1
                    # The jump back is paid for in advance (Moore and Quirk 2007).
                    jumps = abs(start - end) + abs(next_gap - stop) - abs(gap - end)
                    for option in range(lattice.spans[start, length - 1, 0], lattice.spans[start, length - 1, 1]):
                        score = base - DISTORTION * jumps + lattice.scores[option]
                        if score + HOPE < floors[into]:
                            break
                        fluency, state = _extend(lattice, model, stacks[done, slot, _STATE], option, into == size)
                        score += FLUENCY * fluency
                        if score > floors[into]:
                            future = (state, next_gap, next_covered, stop)
                            _push(stacks, scores, into, score, (*future, slot, start, np.int64(option)))
                            floors[into] = scores[into, BEAM - 1]
    done, slot = size, 0
    while done:
        start, length = stacks[done, slot, _START], stacks[done, slot, _END] - stacks[done, slot, _START]
        row = first + done - 1
        paths[row, 0], paths[row, 1], paths[row, 2] = start, length, stacks[done, slot, _OPTION]
        done, slot = done - length, stacks[done, slot, _PARENT]


@njit(cache=True, inline="always")
def _extend(lattice: _Lattice, model: LanguageModel, state: int, option: int, closing: bool) -> tuple[float, int]:
    fluency = -lattice.alone[option]
    for place in range(MAX_LENGTH + closing):
        word = lattice.targets[option, place] if place < MAX_LENGTH else EDGE
        if word != EDGE or place == MAX_LENGTH:
            score, state = advance(model, state, word)
            fluency += score - (model.scores[EDGE] if word == EDGE else 0)
    return fluency, state


@njit(cache=True)
def _push(stacks: Indices, scores: Floats, into: int, score: float, hypothesis: tuple[Any, ...]) -> None:
    """Keep a stack sorted. Of two hypotheses with the same future only the better can win, so only it stays."""
    place = BEAM - 1
    for slot in range(BEAM):
        same = scores[into, slot] > -np.inf
        for field in range(_PARENT):
            same = same and stacks[into, slot, field] == hypothesis[field]
        if same:
            place = slot
    if score <= scores[into, place]:
        return
    while place and scores[into, place - 1] < score:
        scores[into, place] = scores[into, place - 1]
        for field in range(len(hypothesis)):
            stacks[into, place, field] = stacks[into, place - 1, field]
        place -= 1
    scores[into, place] = score
    for field in range(len(hypothesis)):
        stacks[into, place, field] = hypothesis[field]
