"""The LSTM decoder: plain, or with general or dot attention, which it may feed back in (Luong et al. 2015).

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
    keys: Tensor | None  # Dot attention has none.
    values: Tensor | None
    # Each layer, which reads what is below it beside its own last state. Below the first is the fed output, which
    # may be 0 wide. Then, with attention, the part of W_out that reads the top layer.
    recurrent: list[Tensor]
    biases: list[Tensor]

    @classmethod
    def of(cls, model: Model, dtype: torch.dtype) -> "Weights":
        rnn, attention, embedding_size = model.decoder.rnn, model.decoder.attn, model.decoder.embeddings.embedding_size
        layers = rnn.all_weights if isinstance(rnn, torch.nn.LSTM) else [cell.parameters() for cell in rnn.layers]
        w_ih, w_hh, b_ih, b_hh = zip(*layers, strict=True)
        below = [weight.to(dtype) for weight in w_ih]
        embedding, below[0] = below[0].split([embedding_size, below[0].shape[1] - embedding_size], 1)
        recurrent = [torch.cat([w, own.to(dtype)], 1) for w, own in zip(below, w_hh, strict=True)]
        keys = values = None
        if attention:
            values, query = (part.contiguous() for part in attention.linear_out.weight.to(dtype).chunk(2, 1))
            keys = attention.linear_in.weight.to(dtype).T if attention.attn_type == "general" else None
            recurrent.append(query)
        return cls(embedding.contiguous(), keys, values, recurrent, list(map(torch.add, b_ih, b_hh)))

    def read(self, encoded: Encoded) -> Source | None:
        if self.values is None:
            return None
        outputs = encoded.outputs.to(self.values.dtype).contiguous()
        keys = encoded.outputs.contiguous() if self.keys is None else linear(outputs, self.keys).float()
        mask = keys.new_zeros(encoded.padding.shape).masked_fill_(encoded.padding, -torch.inf)[:, None]
        return Source(keys, linear(outputs, self.values).float(), mask)


class Step(NamedTuple):
    """What one time step computed."""

    inputs: list[Tensor]  # What each recurrent weight read.
    cells: list[Cell]
    attention: Tensor | None  # [batch, beam, source]
    output: Tensor  # [rows, hidden], before dropout


def advance(
    recurrent: Sequence[Tensor],
    offsets: Sequence[Tensor],
    source: Source | None,
    feed: Tensor,
    hidden: Sequence[Tensor],
    memory: Sequence[Tensor],
    masks: Sequence[Tensor] = (),
) -> Step:
    """One time step, of training or of search, where each sentence has a beam of rows.

    `offsets` is what each layer adds to its gates, and `masks` the dropout between layers.
    """
    inputs, cells = [], []
    below = feed if recurrent[0].shape[1] > feed.shape[1] else feed[:, :0]
    for layer, weight in enumerate(recurrent[: len(offsets)]):
        if layer and masks:
            below = below * masks[layer - 1]
        inputs.append(torch.cat([below, hidden[layer]], 1).to(weight.dtype))
        cells.append(cell_forward(product(inputs[-1], weight).float(), offsets[layer], memory[layer]))
        below = cells[-1].hidden
    if not source:
        return Step(inputs, cells, None, below)
    inputs.append(below.to(recurrent[-1].dtype))
    top = below.view(len(source.keys), -1, below.shape[1])  # [batch, beam, hidden]
    attention = torch.baddbmm(source.mask, top, source.keys.mT).softmax(-1)
    mixed = product(inputs[-1].view_as(top), recurrent[-1]).float().baddbmm_(attention, source.values)
    return Step(inputs, cells, attention, tanh(mixed).view_as(below))


def _by_sentence(steps: list[Tensor]) -> Tensor:
    """[batch, target, ...] from each time step's live rows. Padding copies them one by one."""
    return torch.stack(steps, 1) if len(steps[0]) == len(steps[-1]) else pad_sequence(steps)


class _Unrolled(torch.autograd.Function):
    """Teacher forcing. Tokens lie time step after time step, with only the `live` rows of each."""

    @staticmethod
    def forward(ctx: Any, live: list[int], rate: float, embedded: Tensor, *tensors: Tensor) -> Tensor:
        keys, values, mask, hiddens, memories, biases, *recurrent = tensors
        source = None if keys is None else Source(keys, values, mask)
        packed = [pack(weight, live[0]) for weight in recurrent]
        hidden, memory, feed = list(hiddens), list(memories), torch.zeros_like(hiddens[0])
        upper_biases = list(biases[1:])
        ctx.weights, ctx.steps, outputs = recurrent, [], []
        for rows, offset in zip(live, embedded.split(live), strict=True):
            if rows < len(feed):
                source, feed = source and source.rows(slice(rows)), feed[:rows]
                hidden, memory = [h[:rows] for h in hidden], [c[:rows] for c in memory]
            masks = dropout_mask(memories[:, :rows], rate).unbind() if rate else ()
            step = advance(packed, [offset, *upper_biases], source, feed, hidden, memory, masks)
            hidden, memory = [cell.hidden for cell in step.cells], [cell.memory for cell in step.cells]
            feed = step.output * masks[-1] if masks else step.output
            outputs.append(feed)
            ctx.steps.append((step, source, masks))
        ctx.live, ctx.depth = live, len(biases)
        return torch.cat(outputs)

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        live, depth, batch, width = ctx.live, ctx.depth, ctx.live[0], d_outputs.shape[1]
        packed = [pack(weight.T, batch) for weight in ctx.weights]
        # Gradients that flow to the step before. A row's stay zero until the loop reaches its last token.
        carried = d_outputs.new_zeros(1 + 2 * depth, batch, width)
        d_gates = d_outputs.new_empty(depth, len(d_outputs), 4 * width, dtype=ctx.weights[0].dtype)
        inputs, attended = [], []
        for d_output, d_step in zip(d_outputs.split(live)[::-1], d_gates.split(live, 1)[::-1], strict=True):
            step, source, masks = ctx.steps.pop()
            inputs.append(step.inputs)
            d_feed, *d_states = carried[:, : len(d_output)]
            d_below = (d_output + d_feed).mul_(masks[-1]) if masks else d_output + d_feed
            if source:
                d_mixed = aten.tanh_backward.default(d_below, step.output)[:, None]  # [rows, 1, hidden]
                d_attention = torch.bmm(d_mixed, source.values.mT)
                d_scores = torch._softmax_backward_data(d_attention, step.attention, -1, torch.float32)
                d_below = product(d_mixed, packed[-1]).float().baddbmm_(d_scores, source.keys)[:, 0]
                attended.append((d_mixed[:, 0], d_scores[:, 0], step.attention[:, 0], step.cells[-1].hidden))
            for layer in reversed(range(depth)):
                d_hidden, d_memory = d_states[layer], d_states[depth + layer]
                d_layer = d_step[layer].copy_(cell_backward(step.cells[layer], d_hidden + d_below, d_memory))
                d_below, d_previous = product(d_layer, packed[layer]).float().tensor_split([-width], 1)
                d_hidden.copy_(d_previous)
                if layer and masks:
                    d_below = d_below * masks[layer - 1]
            if d_below.numel():
                d_feed.copy_(d_below)

        d_products, d_keys, d_values = list(d_gates), None, None
        if attended:
            mixed, scores, attention, top = (list(series) for series in zip(*attended[::-1], strict=True))
            d_products.append(torch.cat(mixed))
            d_keys = _by_sentence(scores).mT @ _by_sentence(top)  # [batch, source, target] @ [batch, target, hidden]
            d_values = _by_sentence(attention).mT @ _by_sentence(mixed)
        return (
            None,
            None,
            d_gates[0],
            d_keys,
            d_values,
            None,
            carried[1 : 1 + depth],
            carried[1 + depth :],
            torch.cat([d_outputs.new_zeros(1, 4 * width), d_gates[1:].sum(1)]),
            *map(weight_gradient, d_products, map(torch.cat, zip(*inputs[::-1], strict=True))),
        )


def decode(weights: Weights, encoded: Encoded, embeddings: Tensor, live: list[int], rate: float) -> Tensor:
    """From the previous tokens' embeddings to what the generator reads, both [tokens, width]."""
    outputs: Tensor = _Unrolled.apply(
        live,
        rate,
        linear(embeddings, weights.embedding, weights.biases[0]),
        *(weights.read(encoded) or (None, None, None)),
        torch.stack(encoded.hidden),
        torch.stack(encoded.memory),
        torch.stack(weights.biases),
        *weights.recurrent,
    )
    return outputs
