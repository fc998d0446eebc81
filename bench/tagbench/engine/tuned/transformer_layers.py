"""The layers of OpenNMT's Transformer, as both training and beam search compute them.

Each block of a layer reads the normalised sum of all blocks before it. Tensors are [tokens, hidden].
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from tagbench.engine.model import Model
from tagbench.engine.tuned import dispatch
from tagbench.engine.tuned.dropout import relu_and_dropout
from tagbench.engine.tuned.multi_head import Memory, Sentences, attend
from tagbench.engine.tuned.residual import add_and_normalise

Module = Any  # One of OpenNMT's, which have no types.
Block = Callable[[Tensor], Tensor]
# From one of OpenNMT's attention modules and the block's input, to the contexts of all heads.
Contexts = Callable[[Module, Tensor], Tensor]


@dataclass(frozen=True)
class Packing:
    """Which positions of a batch are computed. Its tokens are those of one position after another."""

    sentences: Sentences
    tokens: Tensor  # For each token, position * batch + sentence.

    @classmethod
    def of(cls, lengths: Tensor, longest: int) -> "Packing":
        """A CPU leaves out the padding. A GPU computes it, since a CUDA graph needs shapes that do not change."""
        batch = len(lengths)
        positions = torch.arange(longest, device=lengths.device)[:, None]
        if not dispatch.uses_cpu_kernels(lengths):
            tokens = torch.arange(longest * batch, device=lengths.device)
            return cls(Sentences(tokens.view(longest, batch).T, lengths), tokens)
        is_token = (positions < lengths).flatten()
        rows = (is_token.cumsum(0) - 1).view(longest, batch)
        return cls(Sentences(rows.T.contiguous(), lengths), is_token.nonzero()[:, 0])

    @property
    def positions(self) -> Tensor:
        """Each token's position in its sentence."""
        return self.tokens // len(self.sentences.lengths)

    def pack(self, ids: Tensor) -> Tensor:
        """From [batch, longest, word and features] to [tokens, word and features]."""
        return ids.transpose(0, 1).flatten(0, 1).index_select(0, self.tokens)


@dataclass(frozen=True)
class Layers:
    """A model's encoder and decoder. `linear` applies one of its linear modules with products in `dtype`."""

    model: Model
    dtype: torch.dtype
    linear: Callable[[Module, Tensor], Tensor]

    def encode(self, source: Tensor, packing: Packing) -> Tensor:
        """The encoder's outputs for `source`, [batch, source, word and features]."""
        encoder = self.model.encoder
        contexts = partial(self.self_contexts, sentences=packing.sentences, is_causal=False)
        blocks: list[tuple[Module, Block]] = []
        for layer in encoder.transformer:
            blocks.append((layer.layer_norm, partial(self._attention, layer.self_attn, contexts)))
            blocks.append((layer.feed_forward.layer_norm, partial(self._feed_forward, layer.feed_forward)))
        return self._run(encoder, packing.pack(source), packing.positions, blocks)

    def decode(self, ids: Tensor, positions: Tensor, of_target: Contexts, of_source: Contexts) -> Tensor:
        """The decoder's outputs for tokens, [tokens, 1], at these positions. The caller says what they attend to."""
        decoder = self.model.decoder
        blocks: list[tuple[Module, Block]] = []
        for layer in decoder.transformer_layers:
            blocks.append((layer.layer_norm_1, partial(self._attention, layer.self_attn, of_target)))
            blocks.append((layer.layer_norm_2, partial(self._attention, layer.context_attn, of_source)))
            blocks.append((layer.feed_forward.layer_norm, partial(self._feed_forward, layer.feed_forward)))
        return self._run(decoder, ids, positions, blocks)

    def memory(self, attention: Module, inputs: Tensor, sentences: Sentences) -> Memory:
        """The keys and values that an attention module makes of `inputs`."""
        keys = self.linear(attention.linear_keys, inputs)
        values = self.linear(attention.linear_values, inputs)
        return Memory(keys, values, sentences)

    def contexts(self, attention: Module, inputs: Tensor, asking: Sentences, memory: Memory, is_causal: bool) -> Tensor:
        """What whole sentences of `inputs` find in `memory`."""
        queries = self.linear(attention.linear_query, inputs)
        return attend(queries, asking, memory, attention.head_count, is_causal, self._rate(attention))

    def self_contexts(self, attention: Module, inputs: Tensor, sentences: Sentences, is_causal: bool) -> Tensor:
        """What whole sentences of `inputs` find in themselves."""
        return self.contexts(attention, inputs, sentences, self.memory(attention, inputs, sentences), is_causal)

    def _run(self, side: Module, ids: Tensor, positions: Tensor, blocks: Sequence[tuple[Module, Block]]) -> Tensor:
        """The encoder's or the decoder's embeddings, and then its blocks, each after its layer normalisation."""
        embeddings = side.embeddings
        encoding = embeddings.make_embedding.pe
        words = embeddings.emb_luts(ids[None])[0]
        embedded = torch.add(encoding.pe[:, 0].index_select(0, positions), words, alpha=encoding.dim**0.5)
        rate = self._rate(embeddings)  # All dropout but attention's has this rate.
        residual = torch.zeros_like(embedded)
        update = embedded.to(self.dtype)
        for norm, block in blocks:
            residual, normalised = add_and_normalise(residual, update, rate, norm)
            update = block(normalised)
        _, outputs = add_and_normalise(residual, update, rate, side.layer_norm)
        return outputs

    def _attention(self, attention: Module, contexts: Contexts, inputs: Tensor) -> Tensor:
        return self.linear(attention.final_linear, contexts(attention, inputs))

    def _feed_forward(self, network: Module, inputs: Tensor) -> Tensor:
        inner = relu_and_dropout(self.linear(network.w_1, inputs), self._rate(network))
        return self.linear(network.w_2, inner)

    def _rate(self, module: Module) -> float:
        return float(module.dropout_p) if self.model.training else 0
