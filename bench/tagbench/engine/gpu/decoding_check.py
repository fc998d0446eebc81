"""Before a tuned architecture translates on a GPU, its decoding steps are checked there against the stock ones."""

import torch
from torch import Tensor

from tagbench.data.text.vocabulary import BOS, SPECIALS
from tagbench.engine.architecture import Architecture
from tagbench.engine.gpu.comparison import TOLERANCE, require_near
from tagbench.engine.stock import stock_in_fp32


def check_decoding(architecture: Architecture) -> None:
    """Raise unless the architecture gives the logits of OpenNMT's own decoder, but for rounding."""
    got = _first_logits(architecture)
    wanted = _first_logits(stock_in_fp32(architecture))
    require_near("the tuned decoder differs from it", got, wanted, TOLERANCE[architecture.network.precision])


def _first_logits(architecture: Architecture) -> dict[str, Tensor]:
    """The logits of two decoding steps on two made-up sentences of special tokens, which every vocabulary has."""
    device = architecture.device
    source = torch.arange(len(SPECIALS), device=device).view(2, 2, 1)  # [sentences, source, word and features]
    if architecture.network.channel == "feature":
        source = source.expand(-1, -1, 2)
    lengths = torch.tensor([1, 2], device=device)
    tokens = torch.tensor([BOS, BOS], device=device)

    steps = architecture.decoding_steps(rows=len(source))
    steps.begin(source, lengths)
    return {f"the logits of step {number}": steps.logits(tokens) for number in (1, 2)}
