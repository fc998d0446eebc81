"""The LSTM decoder's time loop in training, where it reads the reference: forwards and backwards.

A batch is sorted by target length, longest first, and a time step computes only the rows whose target has not ended.
A [tokens, ...] tensor holds those rows of one time step after another. `d_x` is the gradient of `x`.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tagbench.engine.tuned.cell import cell_backward
from tagbench.engine.tuned.decoder import AttentionSource, DecoderStep, DecoderWeights, attention_source, decoder_step
from tagbench.engine.tuned.dropout import dropout_mask
from tagbench.engine.tuned.encoder import EncodedSource
from tagbench.engine.tuned.products import linear, pack, product, weight_gradient

aten = torch.ops.aten


def decode_references(
    weights: DecoderWeights, encoded: EncodedSource, embeddings: Tensor, rows_per_step: list[int], dropout_rate: float
) -> Tensor:
    """From the previous tokens' embeddings, [tokens, embedding], to what the generator reads, [tokens, hidden]."""
    token_gates = linear(embeddings, weights.embedding, weights.biases[0])  # [tokens, 4 * hidden]
    source = attention_source(weights, encoded)
    keys, values, mask = (None, None, None) if source is None else source
    outputs: Tensor = _TimeLoop.apply(
        rows_per_step,
        dropout_rate,
        token_gates,
        keys,
        values,
        mask,
        torch.stack(encoded.hidden),
        torch.stack(encoded.cell_state),
        torch.stack(weights.biases),
        *weights.recurrent,
    )
    return outputs


class _TimeLoop(torch.autograd.Function):
    """All time steps as one operation. Autograd follows only plain arguments, so each tensor is one."""

    @staticmethod
    def forward(
        ctx: Any,
        rows_per_step: list[int],
        dropout_rate: float,
        token_gates: Tensor,  # [tokens, 4 * hidden]: the first layer's bias, and the previous token's share.
        keys: Tensor,  # These three are None without attention.
        values: Tensor,
        mask: Tensor,
        first_hidden: Tensor,  # [layers, batch, hidden]
        first_cell_state: Tensor,  # [layers, batch, hidden]
        biases: Tensor,  # [layers, 4 * hidden]
        *recurrent: Tensor,
    ) -> Tensor:
        source = None if keys is None else AttentionSource(keys, values, mask)
        packed = [pack(weight, rows_per_step[0]) for weight in recurrent]
        upper_biases = list(biases[1:])
        hidden = list(first_hidden)
        cell_state = list(first_cell_state)
        output = torch.zeros_like(first_hidden[0])
        outputs, saved_steps = [], []
        for rows, step_gates in zip(rows_per_step, token_gates.split(rows_per_step), strict=True):
            if rows < len(output):  # Some targets have ended.
                output = output[:rows]
                hidden = [state[:rows] for state in hidden]
                cell_state = [state[:rows] for state in cell_state]
                if source is not None:
                    source = source.select(slice(rows))
            # A mask for each layer's output. The top layer's is applied after attention.
            masks = dropout_mask(first_cell_state[:, :rows], dropout_rate).unbind() if dropout_rate else ()
            step = decoder_step(packed, [step_gates, *upper_biases], source, output, hidden, cell_state, masks)
            hidden = [layer.hidden for layer in step.layers]
            cell_state = [layer.cell_state for layer in step.layers]
            output = step.output * masks[-1] if masks else step.output
            outputs.append(output)
            saved_steps.append((step, source, masks))
        ctx.recurrent = recurrent
        ctx.rows_per_step = rows_per_step
        ctx.layers = len(biases)
        ctx.saved_steps = saved_steps
        return torch.cat(outputs)

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        rows_per_step = ctx.rows_per_step
        layers = ctx.layers
        batch = rows_per_step[0]
        tokens, width = d_outputs.shape
        transposed = [pack(weight.T, batch) for weight in ctx.recurrent]
        # The gradients that flow to the time step before: of the fed output, then of each layer's hidden state,
        # then of each layer's cell state. A row's stay zero until the loop reaches its last token.
        d_carried = d_outputs.new_zeros(1 + 2 * layers, batch, width)
        d_gates = d_outputs.new_empty(layers, tokens, 4 * width, dtype=ctx.recurrent[0].dtype)

        step_inputs, attention_steps = [], []
        time_steps = list(zip(d_outputs.split(rows_per_step), d_gates.split(rows_per_step, 1), strict=True))
        for d_step_output, d_step_gates in reversed(time_steps):
            step, source, masks = ctx.saved_steps.pop()
            step_inputs.append(step.inputs)
            d_fed_output, *d_states = d_carried[:, : len(d_step_output)]

            # `d_flow` goes down through the step: from its output, through attention and each layer, to its input.
            d_flow = d_step_output + d_fed_output
            if masks:
                d_flow.mul_(masks[-1])
            if source is not None:
                d_flow, attention_step = _attention_backward(step, source, transposed[-1], d_flow)
                attention_steps.append(attention_step)
            for layer in reversed(range(layers)):
                d_hidden = d_states[layer]
                d_cell_state = d_states[layers + layer]
                d_layer_gates = d_step_gates[layer]
                d_layer_gates.copy_(cell_backward(step.layers[layer], d_hidden + d_flow, d_cell_state))
                d_joined = product(d_layer_gates, transposed[layer]).float()  # [rows, layer's input + hidden]
                d_flow, d_previous_hidden = d_joined.tensor_split([-width], 1)
                d_hidden.copy_(d_previous_hidden)
                if layer > 0 and masks:
                    d_flow = d_flow * masks[layer - 1]
            if d_flow.numel() > 0:  # It is 0 wide without input feeding.
                d_fed_output.copy_(d_flow)
        step_inputs.reverse()
        attention_steps.reverse()

        d_products = list(d_gates)  # For each recurrent weight, the gradient of its products: [tokens, out].
        d_keys = d_values = None
        if attention_steps:
            d_products.append(torch.cat([each.d_combined for each in attention_steps]))
            d_keys, d_values = _source_gradients(attention_steps)
        d_recurrent = []
        for number, d_product in enumerate(d_products):
            inputs = torch.cat([each[number] for each in step_inputs])  # [tokens, in]
            d_recurrent.append(weight_gradient(d_product, inputs))

        d_token_gates = d_gates[0]
        d_first_hidden = d_carried[1 : 1 + layers]
        d_first_cell_state = d_carried[1 + layers :]
        # The first layer's bias gets its gradient through `token_gates`.
        d_biases = torch.cat([d_outputs.new_zeros(1, 4 * width), d_gates[1:].sum(1)])
        return (
            None,  # rows_per_step
            None,  # dropout_rate
            d_token_gates,
            d_keys,
            d_values,
            None,  # mask
            d_first_hidden,
            d_first_cell_state,
            d_biases,
            *d_recurrent,
        )


class _AttentionStep(NamedTuple):
    """One time step's share in the gradients of the keys, the values and W_out."""

    queries: Tensor  # [rows, hidden]: the top layer's hidden state.
    attention: Tensor  # [rows, source]
    d_scores: Tensor  # [rows, source]: of the attention before its softmax.
    d_combined: Tensor  # [rows, hidden]: of the step's output before its tanh.


def _attention_backward(
    step: DecoderStep, source: AttentionSource, transposed_weight: Tensor, d_output: Tensor
) -> tuple[Tensor, _AttentionStep]:
    """From the gradient of a step's output to that of its top layer, both [rows, hidden]."""
    assert step.attention is not None
    d_combined = aten.tanh_backward.default(d_output, step.output)[:, None]  # [rows, 1, hidden]
    d_attention = torch.bmm(d_combined, source.values.mT)  # [rows, 1, source]
    d_scores = torch._softmax_backward_data(d_attention, step.attention, -1, torch.float32)
    d_top = product(d_combined, transposed_weight).float()  # [rows, 1, hidden]
    d_top.baddbmm_(d_scores, source.keys)
    return d_top[:, 0], _AttentionStep(step.layers[-1].hidden, step.attention[:, 0], d_scores[:, 0], d_combined[:, 0])


def _source_gradients(steps: list[_AttentionStep]) -> tuple[Tensor, Tensor]:
    """The gradients of the keys and of the values, [batch, source, hidden], each as one product over all time steps."""
    queries, attention, d_scores, d_combined = zip(*steps, strict=True)  # Each has a tensor for every time step.
    d_keys = _by_sentence(d_scores).mT @ _by_sentence(queries)  # [batch, source, target] @ [batch, target, hidden]
    d_values = _by_sentence(attention).mT @ _by_sentence(d_combined)
    return d_keys, d_values


def _by_sentence(steps: tuple[Tensor, ...]) -> Tensor:
    """From each time step's [rows, ...] to [batch, target, ...], with zeros where a target has ended."""
    if len(steps[0]) == len(steps[-1]):  # Stacking is one copy, where padding is one for each time step.
        return torch.stack(steps, 1)
    return pad_sequence(list(steps))
