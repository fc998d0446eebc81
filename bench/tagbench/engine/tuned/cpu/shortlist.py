"""Each hypothesis's likeliest next tokens, without writing out the log-probabilities of all the others."""

import numpy as np
import torch
from torch import Tensor

from tagbench.data.text.vocabulary import SPECIALS
from tagbench.engine.tuned.cpu.arithmetic import MINUS_INFINITY, ZERO, Number, exp, largest, read
from tagbench.engine.tuned.cpu.compiling import Array, inlined, kernel
from tagbench.engine.tuned.shortlist import Shortlist

FIRST_OTHER = len(SPECIALS)
BLOCK = 128  # So many tokens are passed over at once if none of them can enter the list.


def shortlist(logits: Tensor, penalties: Tensor, count: int) -> Shortlist:
    shape = len(logits), FIRST_OTHER + count
    best = Shortlist(torch.empty(shape, dtype=torch.int64), torch.empty(shape))
    _shortlist(len(logits), logits, penalties, *best)
    return best


@inlined
def _insert(tokens: Array, scores: Array, row: int, token: int, score: Number) -> None:
    """Put a token into its place in a row's list, whose last token it replaces. Of equal ones, the earlier leads."""
    place = scores.shape[1] - 1
    while place > FIRST_OTHER and scores[row, place - 1] < score:
        scores[row, place] = scores[row, place - 1]
        tokens[row, place] = tokens[row, place - 1]
        place -= 1
    scores[row, place] = score
    tokens[row, place] = token


@kernel
def _shortlist(start: int, stop: int, logits: Array, penalties: Array, tokens: Array, scores: Array) -> None:
    size = logits.shape[1]
    candidates = scores.shape[1]
    blocks = np.full(((size + BLOCK - 1) // BLOCK, BLOCK), MINUS_INFINITY)
    penalised = blocks.reshape(-1)  # The same memory.
    for row in range(start, stop):
        penalty_row = row % len(penalties)
        best = largest(logits, row)
        total = ZERO
        for token in range(size):
            logit = read(logits, (row, token))
            total += exp(logit - best)
            penalised[token] = logit + penalties[penalty_row, token]

        for place in range(candidates):  # The list starts with the first tokens, in any order.
            tokens[row, place] = place
            scores[row, place] = penalised[place] if place < FIRST_OTHER else MINUS_INFINITY
        penalised[:FIRST_OTHER] = MINUS_INFINITY
        lowest = MINUS_INFINITY
        for block in range(len(blocks)):
            if largest(blocks, block) > lowest:
                for offset in range(BLOCK):
                    if blocks[block, offset] > lowest:
                        _insert(tokens, scores, row, block * BLOCK + offset, blocks[block, offset])
                        lowest = scores[row, candidates - 1]
        normaliser = best + np.log(total)
        for place in range(candidates):
            scores[row, place] -= normaliser
