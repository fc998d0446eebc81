"""Each hypothesis's likeliest next tokens, without writing out the log-probabilities of all the others."""

import numpy as np
import torch
from torch import Tensor

from tagbench.data.text.vocabulary import SPECIALS
from tagbench.engine.tuned.cpu.arithmetic import MINUS_INFINITY, ZERO, Number, exp, largest, read
from tagbench.engine.tuned.cpu.compiling import Array, inlined, kernel
from tagbench.engine.tuned.shortlist import Shortlist

FIRST_OTHER = len(SPECIALS)
# The vocabulary is laid out in so many columns. Their maxima are quick to find, and rule out most columns whole.
COLUMNS = 128


def shortlist(logits: Tensor, penalties: Tensor, count: int) -> Shortlist:
    shape = len(logits), FIRST_OTHER + count
    best = Shortlist(torch.empty(shape, dtype=torch.int64), torch.empty(shape))
    _shortlist(len(logits), logits, penalties, *best)
    return best


@inlined
def _insert(tokens: Array, scores: Array, row: int, token: int, score: Number) -> None:
    """Put a token into its place in a row's list, whose last token it replaces."""
    place = scores.shape[1] - 1
    while place > FIRST_OTHER and scores[row, place - 1] < score:
        scores[row, place] = scores[row, place - 1]
        tokens[row, place] = tokens[row, place - 1]
        place -= 1
    scores[row, place] = score
    tokens[row, place] = token


@inlined
def _find_maxima(table: Array, maxima: Array) -> None:
    maxima.fill(MINUS_INFINITY)
    for line in range(len(table)):
        for column in range(len(maxima)):
            maxima[column] = max(maxima[column], table[line, column])


@kernel
def _shortlist(start: int, stop: int, logits: Array, penalties: Array, tokens: Array, scores: Array) -> None:
    size = logits.shape[1]
    candidates = scores.shape[1]
    table = np.full(((size + COLUMNS - 1) // COLUMNS, COLUMNS), MINUS_INFINITY)
    penalised = table.reshape(-1)  # The same memory.
    maxima = np.empty(COLUMNS, np.float32)
    for row in range(start, stop):
        penalty_row = row % len(penalties)
        best = largest(logits, row)
        total = ZERO
        for token in range(size):
            logit = read(logits, (row, token))
            total += exp(logit - best)
            penalised[token] = logit + penalties[penalty_row, token]

        for place in range(candidates):
            tokens[row, place] = place  # So that each is a real token, even if no logit is a number.
            scores[row, place] = penalised[place] if place < FIRST_OTHER else MINUS_INFINITY
        penalised[:FIRST_OTHER] = MINUS_INFINITY
        _find_maxima(table, maxima)
        for column in range(COLUMNS):
            if maxima[column] > scores[row, candidates - 1]:
                for line in range(len(table)):
                    if table[line, column] > scores[row, candidates - 1]:
                        _insert(tokens, scores, row, line * COLUMNS + column, table[line, column])

        normaliser = best + np.log(total)
        for place in range(candidates):
            scores[row, place] -= normaliser
