"""One time step of the LSTM decoder, as both training and beam search take it.

The decoder has no attention, or general or dot attention, whose output it may feed into the next step
(Luong et al. 2015). OpenNMT scores an encoder output m by (W_in h) . m and then multiplies the context by W_out, at
every step. Here both products are moved to the source side, as keys m W_in and values W_out m, and done once.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tagbench.engine.model import Model
from tagbench.engine.tuned.cell import CellStep, cell_forward, tanh
from tagbench.engine.tuned.encoder import EncodedSource
from tagbench.engine.tuned.products import linear, product


class AttentionSource(NamedTuple):
    """The source sentences as attention reads them."""

    keys: Tensor  # [batch, source, hidden]
    values: Tensor  # [batch, source, hidden]
    mask: Tensor  # [batch, 1, source]: minus infinity at padding, 0 elsewhere

    def select(self, sentences: Tensor | slice) -> "AttentionSource":
        """The same for some of the sentences."""
        return AttentionSource(self.keys[sentences], self.values[sentences], self.mask[sentences])


class DecoderWeights(NamedTuple):
    """The decoder's parameters, regrouped by when they are needed."""

    embedding: Tensor  # The part of the first layer's weight that reads the previous token's embedding.
    keys: Tensor | None  # W_in, transposed. Only general attention has it.
    values: Tensor | None  # The part of W_out that reads the context. None without attention.
    # The weights that every time step needs. Each layer has one, which reads its input beside its own last hidden
    # state. The first layer's input is the fed output, or is 0 wide without input feeding. With attention, the part
    # of W_out that reads the top layer comes last.
    recurrent: list[Tensor]
    biases: list[Tensor]  # For each layer, in fp32.


def decoder_weights(model: Model, dtype: torch.dtype) -> DecoderWeights:
    """Regroup the parameters of the model's decoder. Gradients flow back to them through autograd."""
    decoder = model.decoder
    w_ih, w_hh, b_ih, b_hh = zip(*_layer_parameters(decoder.rnn), strict=True)  # Each has a tensor for every layer.

    input_weights = [weight.to(dtype) for weight in w_ih]
    embedding_size = decoder.embeddings.embedding_size
    feed_size = input_weights[0].shape[1] - embedding_size
    embedding, feed_weight = input_weights[0].split([embedding_size, feed_size], 1)
    input_weights[0] = feed_weight
    recurrent = [
        torch.cat([input_weight, hidden_weight.to(dtype)], 1)
        for input_weight, hidden_weight in zip(input_weights, w_hh, strict=True)
    ]

    keys = values = None
    if decoder.attn:
        reads_context, reads_top_layer = decoder.attn.linear_out.weight.to(dtype).chunk(2, 1)
        values = reads_context.contiguous()
        recurrent.append(reads_top_layer.contiguous())
        if decoder.attn.attn_type == "general":
            keys = decoder.attn.linear_in.weight.to(dtype).T

    biases = [input_bias + hidden_bias for input_bias, hidden_bias in zip(b_ih, b_hh, strict=True)]
    return DecoderWeights(embedding.contiguous(), keys, values, recurrent, biases)


def _layer_parameters(rnn: Any) -> list[list[Tensor]]:
    """Each layer's w_ih, w_hh, b_ih and b_hh. With input feeding, OpenNMT keeps them in a stack of `LSTMCell`s."""
    if isinstance(rnn, torch.nn.LSTM):
        return [list(layer) for layer in rnn.all_weights]
    return [list(cell.parameters()) for cell in rnn.layers]


def attention_source(weights: DecoderWeights, encoded: EncodedSource) -> AttentionSource | None:
    """The keys and values of a batch's source, in fp32. None if the decoder has no attention."""
    if weights.values is None:
        return None
    outputs = encoded.outputs.to(weights.values.dtype).contiguous()  # [batch, source, hidden]
    # Dot attention takes the encoder's outputs themselves as keys.
    keys = encoded.outputs.contiguous() if weights.keys is None else linear(outputs, weights.keys).float()
    values = linear(outputs, weights.values).float()
    mask = keys.new_zeros(encoded.is_padding.shape).masked_fill_(encoded.is_padding, -torch.inf)
    return AttentionSource(keys, values, mask[:, None])


class DecoderStep(NamedTuple):
    """What one time step computed."""

    inputs: list[Tensor]  # What each recurrent weight was multiplied with.
    layers: list[CellStep]
    attention: Tensor | None  # [batch, beam, source]
    output: Tensor  # [rows, hidden], before dropout


def decoder_step(
    recurrent: Sequence[Tensor],
    offsets: Sequence[Tensor],
    source: AttentionSource | None,
    previous_output: Tensor,
    hidden: Sequence[Tensor],
    cell_state: Sequence[Tensor],
    dropout_masks: Sequence[Tensor] = (),
) -> DecoderStep:
    """Take one time step, without autograd. Each sentence has a beam of adjacent rows: in training, one row.

    `recurrent` is as in `DecoderWeights`. `offsets` has what each layer adds to its gates: its bias, and for the
    first layer the previous token's share too. `previous_output` and each layer's states are [rows, hidden].
    """
    has_input_feeding = recurrent[0].shape[1] > previous_output.shape[1]
    layer_input = previous_output if has_input_feeding else previous_output[:, :0]
    inputs, layers = [], []
    for layer, offset in enumerate(offsets):
        if layer > 0 and dropout_masks:
            layer_input = layer_input * dropout_masks[layer - 1]
        weight = recurrent[layer]
        joined = torch.cat([layer_input, hidden[layer]], 1).to(weight.dtype)
        gates = product(joined, weight).float()  # [rows, 4 * hidden]
        cell = cell_forward(gates, offset, cell_state[layer])
        inputs.append(joined)
        layers.append(cell)
        layer_input = cell.hidden
    top = layers[-1].hidden
    if source is None:
        return DecoderStep(inputs, layers, None, top)

    queries = top.view(len(source.keys), -1, top.shape[1])  # [batch, beam, hidden]
    scores = torch.baddbmm(source.mask, queries, source.keys.mT)  # [batch, beam, source]
    attention = scores.softmax(-1)
    # The output is tanh(W_out [context; top]). The values already hold the context's part of W_out.
    inputs.append(top.to(recurrent[-1].dtype))
    combined = product(inputs[-1].view_as(queries), recurrent[-1]).float()
    combined.baddbmm_(attention, source.values)
    return DecoderStep(inputs, layers, attention, tanh(combined).view_as(top))
