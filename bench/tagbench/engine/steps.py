"""A decoder as the search sees it: one token at a time."""

import torch
from torch import Tensor

from tagbench.engine.model import Model
from tagbench.engine.tuned.decoder import Weights, advance
from tagbench.engine.tuned.encoder import encode
from tagbench.engine.tuned.products import linear, pack, product


class StockSteps:
    """Next-token logits from OpenNMT's own decoder."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def begin(self, source: Tensor, lengths: Tensor) -> None:
        self.outputs, final, self.lengths = self.model.encoder(source, lengths)
        self.model.decoder.init_state(source, self.outputs, final)
        self.step = 0
        if hasattr(self.model.decoder, "_init_cache"):  # A Transformer still holds the last batch's keys.
            self.model.decoder._init_cache(self.outputs)

    def select(self, rows: Tensor, sentences: Tensor | None) -> None:
        if len(rows) != len(self.lengths):  # Otherwise each row stays with its sentence.
            self.outputs, self.lengths = self.outputs[rows], self.lengths[rows]
        self.model.decoder.map_state(lambda state, _: state.index_select(0, rows))
        if "hidden" in (state := self.model.decoder.state):  # cuDNN takes no other layout.
            state["hidden"] = tuple(part.contiguous() for part in state["hidden"])

    def logits(self, tokens: Tensor) -> Tensor:
        outputs, _ = self.model.decoder(tokens.view(-1, 1, 1), self.outputs, src_len=self.lengths, step=self.step)
        self.step += 1
        logits: Tensor = self.model.generator(outputs[:, 0])
        return logits


class TunedSteps:
    """Next-token logits from the tuned decoder, whose beams share one copy of their source."""

    def __init__(self, model: Model, dtype: torch.dtype, rows: int) -> None:
        self.model, self.dtype, self.weights = model, dtype, Weights.of(model, dtype)
        matrices = (model.generator.weight.to(dtype), *self.weights.recurrent)
        self.generator, *self.recurrent = (pack(matrix, rows) for matrix in matrices)
        self.bias = model.generator.bias.to(dtype)

    def begin(self, source: Tensor, lengths: Tensor) -> None:
        encoded = encode(self.model, source, lengths, self.dtype)
        self.source = self.weights.read(encoded)
        self.state = [torch.zeros_like(encoded.hidden[0]), *encoded.hidden, *encoded.memory]

    def select(self, rows: Tensor, sentences: Tensor | None) -> None:
        self.state = [state.index_select(0, rows) for state in self.state]
        if sentences is not None:
            self.source = self.source and self.source.rows(sentences)

    def logits(self, tokens: Tensor) -> Tensor:
        embeddings = self.model.decoder.embeddings.word_lut(tokens)
        first, *upper = self.weights.biases
        offsets = [linear(embeddings, self.weights.embedding, first), *upper]
        feed, *states = self.state
        hidden, memory = states[: len(offsets)], states[len(offsets) :]
        step = advance(self.recurrent, offsets, self.source, feed, hidden, memory)
        self.state = [step.output, *(c.hidden for c in step.cells), *(c.memory for c in step.cells)]
        return product(step.output, self.generator, self.bias).float()
