"""A recurrent decoder's attention as a part of its time loop: general, dot or mlp.

OpenNMT scores an encoder output m by (W_in h) . m, and then multiplies the context beside h by W_out, at every step.
Here W_in and the context's half of W_out are moved to the source side, as keys m W_in and values W_out m, and are
applied once.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tagbench.engine.tuned import global_attention as operations
from tagbench.engine.tuned.encoder import EncodedSource
from tagbench.engine.tuned.global_attention import Source
from tagbench.engine.tuned.products import linear
from tagbench.engine.tuned.time_loop import Part, StepLinear


class _Step(NamedTuple):
    """What the backward pass needs of one time step."""

    source: Source
    queries: Tensor  # [rows, hidden]
    attention: Tensor  # [rows, source]
    outputs: Tensor  # [rows, hidden]


class Attention(Part):
    """From the top layer's hidden state to the decoder's output. `begin` gives it the source of a batch."""

    applies_tanh: bool  # To its output.

    def __init__(self, module: Any, dtype: torch.dtype, rows: int) -> None:
        self._module = module
        self._values_weight, top_weight = module.linear_out.weight.chunk(2, 1)
        self._top = StepLinear(top_weight, module.linear_out.bias, dtype, rows)
        self._keeps_steps = torch.is_grad_enabled()
        self._steps: list[_Step] = []
        self._d_values = _OuterProducts()

    def begin(self, encoded: EncodedSource) -> None:
        mask = torch.where(encoded.is_padding, -torch.inf, 0.0).contiguous()
        keys = self._keys(encoded.outputs).contiguous()
        values = linear(encoded.outputs, self._values_weight).contiguous()
        self._whole_source = Source(keys, values, mask)
        self.source = self._whole_source  # Of the sentences that have not ended.

    @property
    def inputs(self) -> Sequence[Tensor]:
        return [self._whole_source.values, *self._top.inputs, self._whole_source.keys]

    def forward(self, top: Tensor) -> Tensor:
        queries, scores = self._queries_and_scores(top)
        attention, outputs = operations.attend(scores, self.source, self._top.forward(top), self.applies_tanh)
        if self._keeps_steps:
            self._steps.append(_Step(self.source, queries, attention, outputs))
        return outputs

    def backward(self, d_outputs: Tensor) -> Tensor:
        source, queries, attention, outputs = self._steps.pop()
        d_scores, d_sums = operations.attend_backward(d_outputs, attention, outputs, source, self.applies_tanh)
        self._d_values.add(attention, d_sums)
        return self._top.backward(d_sums, onto=self._scores_backward(d_scores, queries, source))

    def gradients(self) -> Sequence[Tensor]:
        return [self._d_values.total(), *self._top.gradients(), *self._scores_gradients()]

    @abstractmethod
    def _keys(self, encoder_outputs: Tensor) -> Tensor: ...

    @abstractmethod
    def _queries_and_scores(self, top: Tensor) -> tuple[Tensor, Tensor]: ...

    @abstractmethod
    def _scores_backward(self, d_scores: Tensor, queries: Tensor, source: Source) -> Tensor:
        """The gradient of the top layer's hidden state through the scores."""

    @abstractmethod
    def _scores_gradients(self) -> Sequence[Tensor]:
        """The gradients of the keys, and of any further `inputs`."""


class DotAttention(Attention):
    """General and dot attention (Luong et al. 2015). Dot attention takes the encoder's outputs themselves as keys."""

    applies_tanh = True

    def __init__(self, module: Any, dtype: torch.dtype, rows: int) -> None:
        super().__init__(module, dtype, rows)
        self._d_keys = _OuterProducts()

    def _keys(self, encoder_outputs: Tensor) -> Tensor:
        if self._module.attn_type == "dot":
            return encoder_outputs
        return linear(encoder_outputs, self._module.linear_in.weight.T)

    def _queries_and_scores(self, top: Tensor) -> tuple[Tensor, Tensor]:
        return top, operations.dot_scores(top, self.source)

    def _scores_backward(self, d_scores: Tensor, queries: Tensor, source: Source) -> Tensor:
        self._d_keys.add(d_scores, queries)
        return operations.dot_scores_backward(d_scores, source)

    def _scores_gradients(self) -> Sequence[Tensor]:
        return [self._d_keys.total()]


class MlpAttention(Attention):
    """Additive attention (Bahdanau et al. 2015)."""

    applies_tanh = False

    def __init__(self, module: Any, dtype: torch.dtype, rows: int) -> None:
        super().__init__(module, dtype, rows)
        self._query = StepLinear(module.linear_query.weight, module.linear_query.bias, dtype, rows)
        self._vector = module.v.weight[0]

    def begin(self, encoded: EncodedSource) -> None:
        super().begin(encoded)
        if self._keeps_steps:
            self._d_keys = torch.zeros_like(self.source.keys, dtype=torch.float32)
            self._d_vectors = self._vector.new_zeros(len(self._d_keys), len(self._vector))  # Each sentence's share.

    @property
    def inputs(self) -> Sequence[Tensor]:
        return [*super().inputs, self._vector, *self._query.inputs]

    def _keys(self, encoder_outputs: Tensor) -> Tensor:
        return linear(encoder_outputs, self._module.linear_context.weight)

    def _queries_and_scores(self, top: Tensor) -> tuple[Tensor, Tensor]:
        queries = self._query.forward(top)
        return queries, operations.mlp_scores(queries, self.source, self._vector)

    def _scores_backward(self, d_scores: Tensor, queries: Tensor, source: Source) -> Tensor:
        rows = len(d_scores)
        sums = self._d_keys[:rows], self._d_vectors[:rows]
        d_queries = operations.mlp_scores_backward(d_scores, queries, source, self._vector, *sums)
        return self._query.backward(d_queries)

    def _scores_gradients(self) -> Sequence[Tensor]:
        return [self._d_keys, self._d_vectors.sum(0), *self._query.gradients()]


def attention_of(decoder: Any, dtype: torch.dtype, rows: int) -> Attention | None:
    """The attention of one of OpenNMT's recurrent decoders, if it has any."""
    if not decoder.attn:
        return None
    kind = MlpAttention if decoder.attn.attn_type == "mlp" else DotAttention
    return kind(decoder.attn, dtype, rows)


class _OuterProducts:
    """For each sentence, a sum over time steps of weights on its source times a vector, as one product at the end."""

    def __init__(self) -> None:
        self._weights: list[Tensor] = []  # From the last time step to the first.
        self._vectors: list[Tensor] = []

    def add(self, weights: Tensor, vectors: Tensor) -> None:
        """Add a time step: [rows, source] and [rows, hidden]."""
        self._weights.append(weights)
        self._vectors.append(vectors)

    def total(self) -> Tensor:
        """[batch, source, hidden] in fp32."""
        return _by_sentence(self._weights).mT @ _by_sentence(self._vectors).float()


def _by_sentence(steps: list[Tensor]) -> Tensor:
    """From each time step's [rows, ...] to [batch, target, ...], with zeros where a target has ended."""
    if len(steps[0]) == len(steps[-1]):  # Stacking is one copy, where padding is one for each time step.
        return torch.stack(steps, 1)
    return pad_sequence(steps)
