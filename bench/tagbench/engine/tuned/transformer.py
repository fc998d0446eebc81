"""The tuned architecture for Transformers."""

from functools import cache, partial

import torch
from torch import Tensor

from tagbench.engine.architecture import Architecture, DecodingSteps
from tagbench.engine.batches import Batch
from tagbench.engine.loss import Loss, fused_generator_loss
from tagbench.engine.model import Model
from tagbench.engine.tuned.multi_head import Memory, Sentences, attend_once
from tagbench.engine.tuned.products import PackedLinear, linear
from tagbench.engine.tuned.transformer_layers import Layers, Module, Packing


class TunedTransformer(Architecture):
    """A Transformer computed by our own layers and loss. It equals OpenNMT's pass, but for rounding."""

    def loss(self, batch: Batch, label_smoothing: float | None = None) -> Loss:
        layers = Layers(self.model, self.dtype, lambda module, inputs: linear(inputs, module.weight, module.bias))
        source = Packing.of(batch.source_lengths, batch.source.shape[1])
        target = Packing.of(batch.target_lengths, len(batch.rows_per_step))
        encoded = layers.encode(batch.source, source)

        def of_source(attention: Module, inputs: Tensor) -> Tensor:
            memory = layers.memory(attention, encoded, source.sentences)
            return layers.contexts(attention, inputs, target.sentences, memory, is_causal=False)

        of_target = partial(layers.self_contexts, sentences=target.sentences, is_causal=True)
        previous_tokens = target.pack(batch.target[:, :-1, None])
        outputs = layers.decode(previous_tokens, target.positions, of_target, of_source)
        return fused_generator_loss(self.model, batch, outputs, self.dtype, label_smoothing)

    def decoding_steps(self, rows: int) -> DecodingSteps:
        return _TransformerSteps(self.model, self.dtype, rows)


class _TransformerSteps(DecodingSteps):
    """Next-token logits from the tuned layers.

    Keys and values stay where they were first put, so going on with other hypotheses moves only the tables that say
    which tokens each of them attends to.
    """

    def __init__(self, model: Model, dtype: torch.dtype, rows: int) -> None:
        packed = cache(lambda module: PackedLinear(module.weight, module.bias, dtype, rows))
        self._layers = Layers(model, dtype, lambda module, inputs: packed(module)(inputs))
        self._model = model
        self._written = {layer.self_attn: _Written() for layer in model.decoder.transformer_layers}

    def begin(self, source: Tensor, lengths: Tensor) -> None:
        packing = Packing.of(lengths, source.shape[1])
        encoded = self._layers.encode(source, packing)
        attentions = [layer.context_attn for layer in self._model.decoder.transformer_layers]
        self._read = {attention: self._layers.memory(attention, encoded, packing.sentences) for attention in attentions}
        self._source = packing.sentences  # For each hypothesis.
        self._target = Sentences(lengths.new_empty(len(lengths), 0), torch.zeros_like(lengths))
        self._tokens = 0  # Of all hypotheses so far, those that were dropped included.

    def select(self, rows: Tensor, sentences: Tensor | None) -> None:
        self._source = Sentences(*(table.index_select(0, rows) for table in self._source))
        self._target = Sentences(*(table.index_select(0, rows) for table in self._target))

    def logits(self, tokens: Tensor) -> Tensor:
        earlier_rows, positions = self._target
        new_rows = torch.arange(self._tokens, self._tokens + len(tokens), device=tokens.device)
        self._target = Sentences(torch.cat([earlier_rows, new_rows[:, None]], 1), positions + 1)
        outputs = self._layers.decode(tokens[:, None], positions, self._of_target, self._of_source)
        self._tokens += len(tokens)
        return self._layers.linear(self._model.generator, outputs)

    def _of_target(self, attention: Module, inputs: Tensor) -> Tensor:
        new = self._layers.memory(attention, inputs, self._target)
        return self._contexts(attention, inputs, self._written[attention].extended(self._tokens, new))

    def _of_source(self, attention: Module, inputs: Tensor) -> Tensor:
        return self._contexts(attention, inputs, self._read[attention]._replace(sentences=self._source))

    def _contexts(self, attention: Module, inputs: Tensor, memory: Memory) -> Tensor:
        return attend_once(self._layers.linear(attention.linear_query, inputs), memory, attention.head_count)


class _Written:
    """One layer's keys and values of the target tokens so far, in memory that is used again for each batch."""

    def __init__(self) -> None:
        self._stored = torch.empty(2, 0, 0)  # [keys and values, tokens, hidden]

    def extended(self, start: int, new: Memory) -> Memory:
        """The first `start` tokens followed by the new ones."""
        stop = start + len(new.keys)
        if stop > self._stored.shape[1]:
            larger = new.keys.new_empty(2, 2 * stop, new.keys.shape[1])
            if start:
                larger[:, :start] = self._stored[:, :start]
            self._stored = larger
        keys, values = self._stored
        keys[start:stop] = new.keys
        values[start:stop] = new.values
        return Memory(keys, values, new.sentences)
