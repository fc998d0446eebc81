"""Phrase-based beam search with limited reordering (Koehn, Och and Marcu 2003).

A hypothesis is a partial translation. Stack n holds the best hypotheses that have translated n source words, and each
is extended by every option, which is a translation of one of the source phrases that it has not covered yet.

The language model counts only for how much likelier a phrase is in its context than alone. So it favours neither short
output nor frequent words, and no word penalty is needed, which there would be no parallel text to tune on.

Numba renews its cache when this file changes, but not when `ngrams.advance` does: touch this file after editing that.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from tagbench.usmt.arrays import Floats, Ids, Indices, Mask, Tick
from tagbench.usmt.language import EDGE, MAX_LENGTH, phrase_keys
from tagbench.usmt.ngrams import START, LanguageModel, advance, score_without_context
from tagbench.usmt.phrases import PhraseTable

BEAM = 8  # Hypotheses in a stack.
REORDERING_WINDOW = 5  # A phrase that jumps ahead ends within this many words of the first untranslated one.
LANGUAGE_MODEL_WEIGHT = 0.7
DISTORTION_PENALTY = 1.5  # For each word jumped over.
MAX_CONTEXT_GAIN = 3.0  # An option is not tried if it needs more than this from the language model to enter a stack.
SENTENCES_PER_TICK = 500

# A hypothesis is a row of seven integers. The first four decide how it can go on:
_STATE = 0  # The language model's state.
_GAP = 1  # The position of the first untranslated source word.
_COVERED = 2  # A bit mask, in which bit i says that the word at _GAP + i is translated.
_END = 3  # The position after its last source phrase.
_FUTURE_FIELDS = 4
# The others say how it came about:
_PARENT = 4  # The slot of the hypothesis that it extends, in that one's stack.
_START = 5  # The position of its last source phrase.
_OPTION = 6  # The translation of that phrase.
_FIELDS = 7


class Segments(NamedTuple):
    """The phrases of a translation, in the target's order. A sentence's closing EDGE is a segment too."""

    starts: Ids  # [segments]: the position of the source phrase.
    lengths: Ids  # [segments]: its number of words.
    targets: Ids  # [segments, MAX_LENGTH]: the target words, padded with EDGE.
    copied: Mask  # [segments]: whether it is a source word that the table lacks.


class _Options(NamedTuple):
    """The translations of every phrase of a text."""

    # [positions, lengths, 2]: the phrase of n words at p has the options from [p, n - 1, 0] up to [p, n - 1, 1].
    ranges: Ids
    targets: Ids  # [options, MAX_LENGTH]
    scores: Floats  # [options]: from the phrase table. The best option of a phrase is its first.
    scores_without_context: Floats  # [options]: from the language model.


def decode(text: Ids, copies: Ids, table: PhraseTable, model: LanguageModel, tick: Tick, *, reorder: bool) -> Segments:
    """The best translation of each sentence of a text, which has an EDGE at both ends and between sentences.

    A word that the table lacks is copied. `copies` has, for each position, that word's number in the target's
    vocabulary. Without `reorder`, the phrases stay in the source's order.
    """
    options = _collect_options(text, copies, table, model, tick)
    window = REORDERING_WINDOW if reorder else 0
    edges = np.flatnonzero(text == EDGE)
    # Each segment takes one row, for its start, length and option. Rows that are not needed keep a length of 0.
    paths = np.zeros((len(text), 3), dtype=np.int32)
    closing_edges = edges[1:]
    paths[closing_edges, 0] = closing_edges
    paths[closing_edges, 1] = 1
    paths[closing_edges, 2] = options.ranges[closing_edges, 0, 0]
    for sentence in range(len(edges) - 1):
        _search(options, model, edges[sentence] + 1, edges[sentence + 1], window, paths)
        if sentence % SENTENCES_PER_TICK == 0:
            tick()
    is_segment = paths[:, 1] > 0
    starts, lengths, chosen = paths[is_segment].T
    return Segments(starts, lengths, targets=options.targets[chosen], copied=chosen >= len(table.scores))


def _collect_options(text: Ids, copies: Ids, table: PhraseTable, model: LanguageModel, tick: Tick) -> _Options:
    """The table's options, followed by one with a score of 0 for each position whose word has to be copied."""
    ranges = np.zeros((len(text), MAX_LENGTH, 2), dtype=np.int32)
    for length in range(1, MAX_LENGTH + 1):
        keys = phrase_keys(text, length)
        # For a phrase that the table lacks, both searches find the same place, so its range is empty.
        ranges[:, length - 1, 0] = table.starts[np.searchsorted(table.sources, keys, side="left")]
        ranges[:, length - 1, 1] = table.starts[np.searchsorted(table.sources, keys, side="right")]
        tick()
    to_copy = np.flatnonzero(ranges[:, 0, 0] == ranges[:, 0, 1])
    copy_options = len(table.scores) + np.arange(len(to_copy))
    ranges[to_copy, 0, 0] = copy_options
    ranges[to_copy, 0, 1] = copy_options + 1
    copy_targets = np.full((len(to_copy), MAX_LENGTH), EDGE, dtype=np.int32)
    copy_targets[:, 0] = copies[to_copy]
    targets = np.concatenate([table.targets, copy_targets])
    scores = np.pad(table.scores, (0, len(to_copy)))
    return _Options(ranges, targets, scores, score_without_context(model, targets))


@njit(cache=True)
def _search(options: _Options, model: LanguageModel, first: int, last: int, window: int, paths: Ids) -> None:
    """Translate the sentence from position `first` up to `last`, and write its segments to those rows of `paths`."""
    size = last - first
    stacks, scores = _initial_stacks(first, size)
    for translated in range(size):
        for slot in range(BEAM):
            if scores[translated, slot] == -np.inf:
                break
            state = stacks[translated, slot, _STATE]
            gap = stacks[translated, slot, _GAP]
            covered = stacks[translated, slot, _COVERED]
            previous_end = stacks[translated, slot, _END]
            start_limit = min(last, gap + max(window, 1))
            for start in range(gap, start_limit):
                base_score = scores[translated, slot]
                covered_with_phrase = covered
                longest = min(MAX_LENGTH, last - start)
                for length in range(1, longest + 1):
                    end = start + length
                    last_word_bit = 1 << (end - 1 - gap)
                    overlaps = (covered & last_word_bit) != 0
                    jumps_too_far = start > gap and end > gap + window
                    if overlaps or jumps_too_far:
                        break
                    covered_with_phrase |= last_word_bit
                    next_gap, next_covered = _next_gap(gap, covered_with_phrase)
                    # Scores are relative to each word's best option, so that hard words are not put off.
                    best_word_option = options.ranges[end - 1, 0, 0]
                    base_score -= options.scores[best_word_option]
                    # The jump back to the gap is paid for in advance, and so the parent's advance payment is
                    # refunded (Moore and Quirk 2007).
                    jumped = abs(start - previous_end) + abs(next_gap - end) - abs(gap - previous_end)
                    phrase_score = base_score - DISTORTION_PENALTY * jumped

                    stack = translated + length
                    for option in range(options.ranges[start, length - 1, 0], options.ranges[start, length - 1, 1]):
                        score_to_beat = scores[stack, BEAM - 1]
                        score = phrase_score + options.scores[option]
                        if score + MAX_CONTEXT_GAIN < score_to_beat:
                            break  # The later options are worse still.
                        gain, next_state = _context_gain(options, model, state, option, stack == size)
                        score += LANGUAGE_MODEL_WEIGHT * gain
                        if score > score_to_beat:
                            hypothesis = (next_state, next_gap, next_covered, end, slot, start, np.int64(option))
                            _push(stacks, scores, stack, score, hypothesis)
    _write_best_path(stacks, first, size, paths)


@njit(cache=True, inline="always")
def _initial_stacks(first: int, size: int) -> tuple[Indices, Floats]:
    """The stacks [size + 1, BEAM, fields] for a sentence, and their scores [size + 1, BEAM].

    A free slot has a score of minus infinity. Only the hypothesis that has translated nothing is there yet.
    """
    stacks = np.empty((size + 1, BEAM, _FIELDS), dtype=np.int64)
    scores = np.empty((size + 1, BEAM), dtype=np.float32)
    for stack in range(size + 1):
        for slot in range(BEAM):
            scores[stack, slot] = -np.inf
    scores[0, 0] = 0
    stacks[0, 0, _STATE] = START
    stacks[0, 0, _GAP] = first
    stacks[0, 0, _COVERED] = 0
    stacks[0, 0, _END] = first
    return stacks, scores


@njit(cache=True, inline="always")
def _next_gap(gap: int, covered: int) -> tuple[int, int]:
    """Move the gap past the words that are translated. Gives the new gap, and the bit mask from there."""
    while covered & 1:
        gap += 1
        covered >>= 1
    return gap, covered


@njit(cache=True, inline="always")
def _context_gain(
    options: _Options, model: LanguageModel, state: int, option: int, ends_sentence: bool
) -> tuple[float, int]:
    """An option's log probability in this state less that without context, and the state after it."""
    gain = -options.scores_without_context[option]
    # One loop serves the words and the end of the sentence: a second inlined `advance` would slow the search.
    steps = MAX_LENGTH + 1 if ends_sentence else MAX_LENGTH
    for offset in range(steps):
        is_sentence_end = offset == MAX_LENGTH
        word = EDGE if is_sentence_end else options.targets[option, offset]
        if word != EDGE or is_sentence_end:  # Any other EDGE is padding.
            score, state = advance(model, state, word)
            end_without_context = model.scores[EDGE] if is_sentence_end else 0
            gain += score - end_without_context
    return gain, state


@njit(cache=True)
def _push(stacks: Indices, scores: Floats, stack: int, score: float, hypothesis: tuple[Any, ...]) -> None:
    """Put a hypothesis into a stack, which stays sorted with the best first.

    It takes the place of the worst one, or of one that can go on in just the same ways: of those two only the better
    can ever win (recombination).
    """
    replaced = BEAM - 1
    for slot in range(BEAM):
        has_same_future = scores[stack, slot] > -np.inf
        for field in range(_FUTURE_FIELDS):
            has_same_future = has_same_future and stacks[stack, slot, field] == hypothesis[field]
        if has_same_future:
            replaced = slot
    if score <= scores[stack, replaced]:
        return
    slot = replaced
    while slot > 0 and scores[stack, slot - 1] < score:  # The worse hypotheses above it move down by one.
        scores[stack, slot] = scores[stack, slot - 1]
        for field in range(_FIELDS):
            stacks[stack, slot, field] = stacks[stack, slot - 1, field]
        slot -= 1
    scores[stack, slot] = score
    for field in range(_FIELDS):
        stacks[stack, slot, field] = hypothesis[field]


@njit(cache=True, inline="always")
def _write_best_path(stacks: Indices, first: int, size: int, paths: Ids) -> None:
    """Follow the best complete hypothesis back through its parents, and write each one's segment to `paths`.

    A segment's row is set by the number of words translated with it, so the rows are in the target's order.
    """
    translated = size
    slot = 0
    while translated > 0:
        start = stacks[translated, slot, _START]
        length = stacks[translated, slot, _END] - start
        row = first + translated - 1
        paths[row, 0] = start
        paths[row, 1] = length
        paths[row, 2] = stacks[translated, slot, _OPTION]
        slot = stacks[translated, slot, _PARENT]
        translated -= length
