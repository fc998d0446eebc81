"""A Transformer's scaled dot-product attention (Vaswani et al. 2017) over tokens that are stored without padding."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from tagbench.engine.tuned.dispatch import with_cpu_kernel


class Sentences(NamedTuple):
    """Where the sentences' tokens are in a [tokens, hidden] matrix."""

    rows: Tensor  # [sentences, longest]. Past a sentence's end, it names any row.
    lengths: Tensor  # [sentences]


class Memory(NamedTuple):
    """What attention reads."""

    keys: Tensor  # [tokens, hidden]
    values: Tensor  # [tokens, hidden]
    sentences: Sentences


@with_cpu_kernel
def attend(queries: Tensor, asking: Sentences, memory: Memory, heads: int, is_causal: bool, rate: float) -> Tensor:
    """Each token's context in its sentence of `memory`, [tokens, hidden]. `rate` is the attention's dropout.

    Except on a CPU, the tokens must include the padding: one position of every sentence after another.
    """

    def by_head(tokens: Tensor) -> Tensor:
        return tokens.view(-1, len(asking.lengths), heads, tokens.shape[1] // heads).permute(1, 2, 0, 3)

    # Padding comes last, so a causal mask hides it too.
    mask = None if is_causal else _is_token(memory.sentences)
    keys, values = by_head(memory.keys), by_head(memory.values)  # [sentences, heads, longest, hidden / heads]
    contexts = scaled_dot_product_attention(by_head(queries), keys, values, mask, rate, is_causal)
    return contexts.permute(2, 0, 1, 3).reshape(queries.shape)


@with_cpu_kernel
def attend_once(queries: Tensor, memory: Memory, heads: int) -> Tensor:
    """The same for one query in each sentence, as in a step of decoding. It has no backward pass."""
    rows = memory.sentences.rows

    def by_head(tokens: Tensor) -> Tensor:
        return tokens.index_select(0, rows.flatten()).view(*rows.shape, heads, -1).transpose(1, 2)

    keys, values = by_head(memory.keys), by_head(memory.values)
    one_query = queries.view(len(queries), heads, 1, -1)
    return scaled_dot_product_attention(one_query, keys, values, _is_token(memory.sentences)).reshape(queries.shape)


def _is_token(sentences: Sentences) -> Tensor:
    """False at the padding: [sentences, 1, 1, longest]."""
    rows, lengths = sentences
    return torch.arange(rows.shape[1], device=rows.device) < lengths[:, None, None, None]


def avoid_cudnn_attention() -> None:
    """Have this process use torch's own attention kernels. cuDNN would build a new one for every length."""
    if hasattr(torch.backends.cuda, "enable_cudnn_sdp"):  # torch 2.2 has no cuDNN attention.
        torch.backends.cuda.enable_cudnn_sdp(False)
