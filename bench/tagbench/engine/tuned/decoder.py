"""The input-feeding decoder with general attention (Luong et al. 2015).

OpenNMT scores a source position m by (W_in h) . m and then multiplies the context by W_out, at every
step. Both products are moved to the source side, as keys m W_in and values W_out m, and done once.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tagbench.engine.model import Model
from tagbench.engine.tuned.cell import Cell, aten, cell_backward, cell_forward, dropout_mask, tanh
from tagbench.engine.tuned.encoder import Encoded
from tagbench.engine.tuned.products import linear, pack, product, weight_gradient


class Source(NamedTuple):
    """What attention reads."""

    keys: Tensor  # [batch, source, hidden]
    values: Tensor  # [batch, source, hidden]
    mask: Tensor  # [batch, 1, source]: minus infinity at padding

    def rows(self, index: Tensor | slice) -> "Source":
        return Source(self.keys[index], self.values[index], self.mask[index])


class Weights(NamedTuple):
    """The decoder's parameters, regrouped by when they are needed."""

    embedding: Tensor  # The part of the first layer that reads the previous token.
    keys: Tensor
    values: Tensor
    query: Tensor  # The part of W_out that reads the top layer.
    layers: list[Tensor]  # Each reads what is below it beside its own last state: [4 * hidden, 2 * hidden].
    biases: list[Tensor]

    @classmethod
    def of(cls, model: Model, dtype: torch.dtype) -> "Weights":
        cells, attention, width = model.decoder.rnn.layers, model.decoder.attn, model.decoder.hidden_size
        below = [cell.weight_ih.to(dtype) for cell in cells]
        embedding, below[0] = below[0].split([cells[0].input_size - width, width], 1)
        values, query = attention.linear_out.weight.to(dtype).split(width, 1)
        return cls(
            embedding=embedding.contiguous(),
            keys=attention.linear_in.weight.to(dtype).T,
            values=values.contiguous(),
            query=query.contiguous(),
            layers=[torch.cat([w, cell.weight_hh.to(dtype)], 1) for w, cell in zip(below, cells, strict=True)],
            biases=[cell.bias_ih + cell.bias_hh for cell in cells],
        )

    def read(self, encoded: Encoded) -> Source:
        outputs = encoded.outputs.to(self.keys.dtype).contiguous()
        mask = torch.where(encoded.padding[:, None], -torch.inf, 0.0)
        return Source(linear(outputs, self.keys).float(), linear(outputs, self.values).float(), mask)


class Step(NamedTuple):
    """What one time step computed."""

    inputs: list[Tensor]  # For each layer, [rows, 2 * hidden].
    cells: list[Cell]
    attention: Tensor  # [batch, beam, source]
    output: Tensor  # [rows, hidden], before dropout


def advance(
    query: Tensor,
    layers: Sequence[Tensor],
    offsets: Sequence[Tensor],
    source: Source,
    feed: Tensor,
    hidden: Sequence[Tensor],
    memory: Sequence[Tensor],
    masks: Sequence[Tensor] = (),
) -> Step:
    """One time step, of training or of search, where each sentence has a beam of rows.

    `offsets` is what each layer adds to its gates, and `masks` the dropout between layers.
    """
    inputs, cells, below = [], [], feed
    for layer, weight in enumerate(layers):
        if layer and masks:
            below = below * masks[layer - 1]
        inputs.append(torch.cat([below, hidden[layer]], 1).to(weight.dtype))
        cells.append(cell_forward(product(inputs[-1], weight).float().add_(offsets[layer]), memory[layer]))
        below = cells[-1].hidden
    top = below.view(len(source.keys), -1, below.shape[1])  # [batch, beam, hidden]
    attention = torch.baddbmm(source.mask, top, source.keys.mT).softmax(-1)
    mixed = product(top, query).float().baddbmm_(attention, source.values)
    return Step(inputs, cells, attention, tanh(mixed).view_as(below))


class _Unrolled(torch.autograd.Function):
    """Teacher forcing. Tokens lie time step after time step, with only the `live` rows of each."""

    @staticmethod
    def forward(ctx: Any, live: list[int], rate: float, embedded: Tensor, *tensors: Tensor) -> Tensor:
        keys, values, mask, query, hiddens, memories, biases, *layers = tensors
        source = Source(keys, values, mask)
        packed_query, *packed = (pack(weight, live[0]) for weight in (query, *layers))
        hidden, memory, feed = list(hiddens), list(memories), torch.zeros_like(hiddens[0])
        upper_biases = list(biases[1:])
        ctx.weights, ctx.steps, outputs = (query, *layers), [], []
        for rows, offset in zip(live, embedded.split(live), strict=True):
            if rows < len(feed):
                source, feed = source.rows(slice(rows)), feed[:rows]
                hidden, memory = [h[:rows] for h in hidden], [c[:rows] for c in memory]
            masks = dropout_mask(memories[:, :rows], rate).unbind() if rate else ()
            step = advance(packed_query, packed, [offset, *upper_biases], source, feed, hidden, memory, masks)
            hidden, memory = [cell.hidden for cell in step.cells], [cell.memory for cell in step.cells]
            feed = step.output * masks[-1] if masks else step.output
            outputs.append(feed)
            ctx.steps.append((step, source, masks))
        ctx.live = live
        return torch.cat(outputs)

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        live, batch, width, dtype = ctx.live, ctx.live[0], d_outputs.shape[1], ctx.weights[0].dtype
        query, *layers = (pack(weight.T, batch) for weight in ctx.weights)
        depth = len(layers)
        # Gradients that flow to the step before. A row's stay zero until the loop reaches its last token.
        carried = d_outputs.new_zeros(1 + 2 * depth, batch, width)
        d_gates = d_outputs.new_empty(depth, len(d_outputs), 4 * width, dtype=dtype)
        history = []
        for d_output, d_step in zip(d_outputs.split(live)[::-1], d_gates.split(live, 1)[::-1], strict=True):
            step, source, masks = ctx.steps.pop()
            d_feed, *d_states = carried[:, : len(d_output)]
            d_output = (d_output + d_feed).mul_(masks[-1]) if masks else d_output + d_feed
            d_mixed = aten.tanh_backward.default(d_output, step.output)[:, None]  # [rows, 1, hidden]
            d_attention = torch.bmm(d_mixed, source.values.mT)
            d_scores = torch._softmax_backward_data(d_attention, step.attention, -1, torch.float32)
            d_below = product(d_mixed, query).float().baddbmm_(d_scores, source.keys)[:, 0]
            for layer in reversed(range(depth)):
                d_hidden, d_memory = d_states[layer], d_states[depth + layer]
                d_layer = d_step[layer].copy_(cell_backward(step.cells[layer], d_hidden + d_below, d_memory))
                d_below, d_previous = product(d_layer, layers[layer]).float().chunk(2, 1)
                d_hidden.copy_(d_previous)
                if layer and masks:
                    d_below = d_below * masks[layer - 1]
            d_feed.copy_(d_below)
            history.append((d_mixed[:, 0], d_scores[:, 0], step.attention[:, 0], step.cells[-1].hidden, *step.inputs))

        mixed, scores, attention, top, *inputs = (list(series) for series in zip(*history[::-1], strict=True))
        return (
            None,
            None,
            d_gates[0],
            pad_sequence(scores).mT @ pad_sequence(top),  # [batch, source, target] @ [batch, target, hidden]
            pad_sequence(attention).mT @ pad_sequence(mixed),
            None,
            weight_gradient(torch.cat(mixed), torch.cat(top).to(dtype)),
            carried[1 : 1 + depth],
            carried[1 + depth :],
            torch.cat([d_outputs.new_zeros(1, 4 * width), d_gates[1:].sum(1)]),
            *(weight_gradient(gates, torch.cat(rows)) for gates, rows in zip(d_gates, inputs, strict=True)),
        )


def decode(weights: Weights, encoded: Encoded, embeddings: Tensor, live: list[int], rate: float) -> Tensor:
    """From the previous tokens' embeddings to what the generator reads, both [tokens, width]."""
    outputs: Tensor = _Unrolled.apply(
        live,
        rate,
        linear(embeddings, weights.embedding, weights.biases[0]),
        *weights.read(encoded),
        weights.query,
        torch.stack(encoded.hidden),
        torch.stack(encoded.memory),
        torch.stack(weights.biases),
        *weights.layers,
    )
    return outputs
