"""Steps of training and validation, each replayed from the graph of its batch's shape."""

from functools import partial

import torch

from tagbench.engine.batches import Batch
from tagbench.engine.device import DTYPES
from tagbench.engine.gpu.capture import RECORDERS, Work
from tagbench.engine.gpu.optimizer import CapturableOptimizer
from tagbench.engine.loss import Counts, tuned_loss
from tagbench.engine.model import Model
from tagbench.engine.recipe import Recipe

MAX_GRAPHS = 128  # Each holds thousands of kernels. Further shapes are launched kernel by kernel.

Kind = tuple[bool, int, int]  # Whether it trains, and the padded lengths.


class CaptureFailed(RuntimeError):
    """The step was not taken, so it can still be taken another way."""


class Graphs:
    """A shape's first step is its rehearsal, and its second is captured: none is taken only to warm up."""

    def __init__(self, model: Model, recipe: Recipe, device: torch.device) -> None:
        self._model, self._recipe, self._device = model, recipe, device
        self._recorder = RECORDERS[device.type](device)
        self.optimizer = CapturableOptimizer(model.parameters(), recipe.optim, recipe.max_grad_norm)
        # What goes into a graph or comes out of it lies outside the memory that they share.
        self._inputs: dict[Kind, Batch] = {}
        self._counts = torch.zeros((), device=device), torch.zeros((), dtype=torch.int64, device=device)
        self._replays: dict[Kind, Work] = {}

    def step(self, batch: Batch, rate: float) -> Counts:
        """On a batch in the host's memory, without waiting for the card. In validation the rate is not used."""
        batch = batch.fixed(self._recipe.batch_size)
        kind = self._model.training, batch.source.shape[1], batch.target.shape[1]
        if is_new := kind not in self._inputs:
            self._inputs[kind] = batch.map(partial(torch.empty_like, device=self._device))
        for values, place in zip(batch.tensors, self._inputs[kind].tensors, strict=True):
            self._recorder.upload(values, place)
        self.optimizer.rate.fill_(rate)

        work = partial(self._work, self._inputs[kind])
        if not is_new and kind not in self._replays and len(self._replays) < MAX_GRAPHS:
            try:
                self._replays[kind] = self._recorder.record(work)
            except RuntimeError as error:
                raise CaptureFailed(f"capturing a CUDA graph failed: {error.__context__ or error}") from error
        if kind in self._replays:
            self._replays[kind]()
        else:
            self._recorder.rehearse(work)
        return Counts(*(count.clone() for count in self._counts))

    def _work(self, batch: Batch) -> None:
        recipe = self._recipe
        loss = tuned_loss(self._model, batch, DTYPES[recipe.network.precision], recipe.label_smoothing or 0)
        if self._model.training:
            loss.objective.backward()
            self.optimizer.apply()
        for place, count in zip(self._counts, loss.counts, strict=True):
            place.copy_(count)
