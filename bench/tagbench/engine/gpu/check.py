"""Before a run trusts the graphs, they are checked on its own card, model and sentences."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tagbench.engine.batches import Batch, Dataset
from tagbench.engine.device import CPU, DTYPES, seed_dropout
from tagbench.engine.gpu.graphs import Graphs
from tagbench.engine.loss import Counts, Loss, stock_loss, tuned_loss
from tagbench.engine.model import Model
from tagbench.engine.optimizer import Optimizer
from tagbench.engine.recipe import Recipe
from tagbench.study.options import Precision

TOLERANCE: dict[Precision, float] = {"fp32": 0.01, "bf16": 0.1}  # Of a tensor's norm. A loss gets a tenth of it.
UPDATE_TOLERANCE = 0.2  # Adam's first steps follow the sign of a gradient, even of one that is all rounding.
RATES = (1, 0.25, 2)  # For the rehearsal, the capture and a replay. A graph that kept its rate would fall short.


class Disagreement(RuntimeError):
    """The fast path gives another result than what it stands in for."""


def require_near(what: str, got: dict[str, Tensor], wanted: dict[str, Tensor], share: float) -> None:
    """Each tensor by its own norm, unless that is lost beside the largest. A NaN is near nothing."""
    floor = 0.001 * max(tensor.norm().item() for tensor in wanted.values())
    for name, tensor in wanted.items():
        error = ((got[name] - tensor).norm() / tensor.norm().clamp(min=floor)).item()
        if not error <= share:
            raise Disagreement(f"{what} by {error:.1%} in {name}")


class _Outcome(NamedTuple):
    losses: dict[str, Tensor]
    changes: dict[str, Tensor]  # Each parameter's gradient or update.


def _sample(tensor: Tensor) -> Tensor:
    """Whole copies of a large model would not fit a small card."""
    return tensor.detach().flatten()[:: 61 if tensor.numel() > 2**20 else 1].clone()


def _probes(dataset: Dataset, size: int) -> list[Batch]:
    """Ragged, and a row short. All hold the longest sentences: later graphs fit the memory of that shape."""
    longest = [dataset.source.lengths.argmax(), dataset.target.lengths.argmax()][:size]
    others = np.random.default_rng(0).integers(len(dataset.source), size=(len(RATES), max(0, size - 3)))
    return [dataset.batch(np.append(longest, rows), CPU) for rows in others]


class SelfCheck:
    """It uses weights of its own: a diverging run's would blow rounding up into a disagreement."""

    def __init__(self, model: Model, recipe: Recipe, dataset: Dataset, device: torch.device) -> None:
        self._model, self._recipe, self._device = model, recipe, device
        self._share = TOLERANCE[recipe.network.precision]
        self._batches, self._smoothing = _probes(dataset, recipe.batch_size), recipe.label_smoothing or 0

    def graphs(self) -> Graphs:
        """Raises unless they pass. Either way the model's weights are overwritten."""
        with torch.backends.cudnn.flags(enabled=False):  # It rounds to TF32, and has no backward pass in `eval`.
            wanted = self._gradients(self._stock_loss)
        self._model.decoder.state.clear()  # It holds autograd's nodes, which would tie a capture to this stream.
        self._compare("the tuned pass differs from OpenNMT's", self._gradients(self._tuned_loss), wanted, self._share)

        settings = self._recipe.optim, self._recipe.max_grad_norm
        wanted = self._updates(partial(self._eager_step, Optimizer(self._model.parameters(), *settings)))
        graphs = Graphs(self._model, self._recipe, self._device)
        self._compare(
            "a replay differs from the step it recorded", self._updates(graphs.step), wanted, UPDATE_TOLERANCE
        )
        graphs.optimizer.reset()
        return graphs

    def _compare(self, what: str, got: _Outcome, wanted: _Outcome, share: float) -> None:
        require_near(what, got.losses, wanted.losses, self._share / 10)
        require_near(what, got.changes, wanted.changes, share)

    def _stock_loss(self, batch: Batch) -> Loss:
        return stock_loss(self._model, batch.to(self._device), torch.float32, self._smoothing)

    def _tuned_loss(self, batch: Batch) -> Loss:
        fixed = batch.fixed(self._recipe.batch_size).to(self._device)
        return tuned_loss(self._model, fixed, DTYPES[self._recipe.network.precision], self._smoothing)

    def _eager_step(self, optimizer: Optimizer, batch: Batch, rate: float) -> Counts:
        loss = self._tuned_loss(batch)
        if self._model.training:
            loss.objective.backward()
            optimizer.step(rate)
        return loss.counts

    @torch.no_grad()
    def _restart(self) -> dict[str, Tensor]:
        """Weights that are large enough for every gate to matter, at any width."""
        seed_dropout(self._device, 0)
        bound = 2 / self._recipe.network.options.hidden_size**0.5
        return {name: _sample(p.uniform_(-bound, bound)) for name, p in self._model.named_parameters()}

    def _gradients(self, compute: Callable[[Batch], Loss]) -> _Outcome:
        names = self._restart()
        self._model.eval()  # The two passes draw their dropout differently.
        loss = compute(self._batches[0])
        gradients = torch.autograd.grad(loss.objective, list(self._model.parameters()))
        return _Outcome({"the loss": loss.nats}, dict(zip(names, map(_sample, gradients), strict=True)))

    def _updates(self, step: Callable[[Batch, float], Counts]) -> _Outcome:
        """Steps of training and then of validation, each with its own sentences, dropout and rate."""
        start, losses = self._restart(), {}
        unit = 1e-4 if self._recipe.optim == "adam" else 1e-2
        for purpose in ("training", "validation"):
            self._model.train(purpose == "training")
            for number, (batch, rate) in enumerate(zip(self._batches, RATES, strict=True), 1):
                seed_dropout(self._device, number)
                with torch.set_grad_enabled(self._model.training):
                    losses[f"the loss of {purpose} step {number}"] = step(batch, unit * rate).nats
        return _Outcome(losses, {name: _sample(p) - start[name] for name, p in self._model.named_parameters()})
