"""The stock architecture: any model, computed by OpenNMT's own encoder and decoder."""

from contextlib import nullcontext

import torch
from torch import Tensor

from tagbench.engine.architecture import Architecture, DecodingSteps
from tagbench.engine.batches import Batch
from tagbench.engine.loss import Loss, fused_generator_loss, plain_generator_loss
from tagbench.engine.model import Model


class Stock(Architecture):
    """OpenNMT's own pass. It always decodes in fp32, and in fp32 its loss too is OpenNMT's throughout.

    In the loss, bf16 applies to the generator's products and to a Transformer's. It does not apply to a recurrent
    encoder or decoder, which under autocast would keep its states, and sum its gradients over time, in bf16.
    """

    def loss(self, batch: Batch, label_smoothing: float | None = None) -> Loss:
        is_fp32 = self.dtype == torch.float32
        uses_autocast = self.network.options.is_transformer and not is_fp32
        target = batch.target[..., None]  # [batch, target, 1]: OpenNMT expects a dimension of features.
        with torch.autocast(self.device.type, self.dtype) if uses_autocast else nullcontext():
            outputs, _ = self.model(batch.source, target, batch.source_lengths)  # [batch, target, hidden]
        outputs = batch.by_step(outputs)  # [tokens, hidden]
        if is_fp32:
            return plain_generator_loss(self.model, batch, outputs, label_smoothing)
        return fused_generator_loss(self.model, batch, outputs, self.dtype, label_smoothing)

    def decoding_steps(self, rows: int) -> DecodingSteps:
        return _StockSteps(self.model)


def stock_in_fp32(architecture: Architecture) -> Stock:
    """The stock architecture in fp32, over the very same parameters.

    It is what a tuned architecture is checked against, and what takes its place if it fails.
    """
    network = architecture.network.model_copy(update={"tuned": False, "precision": "fp32"})
    return Stock(network, architecture.vocabulary, architecture.model, architecture.device)


class _StockSteps(DecodingSteps):
    """Next-token logits from OpenNMT's own decoder. Each row has its own copy of its source."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def begin(self, source: Tensor, lengths: Tensor) -> None:
        decoder = self._model.decoder
        self._encoder_outputs, final_state, self._lengths = self._model.encoder(source, lengths)
        decoder.init_state(source, self._encoder_outputs, final_state)
        if hasattr(decoder, "_init_cache"):  # A Transformer still holds the last batch's keys.
            decoder._init_cache(self._encoder_outputs)
        self._step = 0

    def select(self, rows: Tensor, sentences: Tensor | None) -> None:
        decoder = self._model.decoder
        if len(rows) != len(self._lengths):  # Otherwise each row stays with its sentence.
            self._encoder_outputs = self._encoder_outputs[rows]
            self._lengths = self._lengths[rows]
        decoder.map_state(lambda state, _: state.index_select(0, rows))
        if "hidden" in decoder.state:  # cuDNN takes only contiguous states.
            decoder.state["hidden"] = tuple(part.contiguous() for part in decoder.state["hidden"])

    def logits(self, tokens: Tensor) -> Tensor:
        target = tokens.view(-1, 1, 1)  # [rows, one time step, one feature]
        outputs, _ = self._model.decoder(target, self._encoder_outputs, src_len=self._lengths, step=self._step)
        self._step += 1
        logits: Tensor = self._model.generator(outputs[:, 0])
        return logits
