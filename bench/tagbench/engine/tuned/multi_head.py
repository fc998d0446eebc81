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

    Except on a CPU, the queries must include the padding: one position of every sentence after another.
    """
    by_head = _by_head(queries, asking.rows, heads)
    contexts = _attend(by_head, memory, heads, is_causal, rate)  # [sentences, heads, longest, hidden / heads]
    return contexts.permute(2, 0, 1, 3).reshape(queries.shape)


@with_cpu_kernel
def attend_once(queries: Tensor, memory: Memory, heads: int) -> Tensor:
    """The same for one query in each sentence, as in a step of decoding. It has no backward pass."""
    by_head = queries.view(len(queries), heads, 1, -1)
    return _attend(by_head, memory, heads, is_causal=False, rate=0).reshape(queries.shape)


def _by_head(tokens: Tensor, rows: Tensor, heads: int) -> Tensor:
    """From [tokens, hidden] to [sentences, heads, longest, hidden / heads]."""
    return tokens.index_select(0, rows.flatten()).view(*rows.shape, heads, -1).transpose(1, 2)


def _attend(queries: Tensor, memory: Memory, heads: int, is_causal: bool, rate: float) -> Tensor:
    rows, lengths = memory.sentences
    is_token = torch.arange(rows.shape[1], device=rows.device) < lengths[:, None, None, None]
    mask = None if is_causal else is_token  # Padding comes last, so a causal mask hides it too.
    keys = _by_head(memory.keys, rows, heads)
    values = _by_head(memory.values, rows, heads)
    return scaled_dot_product_attention(queries, keys, values, mask, rate, is_causal)
