"""The few next tokens of each hypothesis that beam search can choose among."""

from typing import NamedTuple

import torch
from torch import Tensor

from tagbench.data.text.vocabulary import SPECIALS
from tagbench.engine.tuned.dispatch import with_cpu_kernel


class Shortlist(NamedTuple):
    """For each row, the special tokens in their own order, and then the likeliest others: [rows, candidates]."""

    tokens: Tensor
    log_probabilities: Tensor


@with_cpu_kernel
def shortlist(logits: Tensor, penalties: Tensor, count: int) -> Shortlist:
    """The special tokens and the `count` likeliest others, from [rows, vocabulary] logits.

    `penalties` are 0 or negative, and are added to the log-probabilities first. It has one row, or one for each.
    """
    specials = len(SPECIALS)
    log_probabilities = logits.log_softmax(1, dtype=torch.float32).add_(penalties)
    others = log_probabilities[:, specials:].topk(count).indices + specials
    tokens = torch.cat([torch.arange(specials, device=logits.device).expand(len(logits), -1), others], 1)
    return Shortlist(tokens, log_probabilities.gather(1, tokens))
