"""Before a run trains by CUDA graphs, they are checked on its own GPU, model and sentences.

There are two checks. The tuned architecture's loss and gradients must be the stock one's. And steps through a graph
must change the weights as the same steps do without one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tagbench.engine.architecture import Architecture
from tagbench.engine.batch_step import take_step
from tagbench.engine.batches import Batch, Dataset
from tagbench.engine.device import CPU
from tagbench.engine.gpu.comparison import TOLERANCE, require_near
from tagbench.engine.gpu.graphs import Graphs, in_graph_shape
from tagbench.engine.loss import Counts
from tagbench.engine.optimizer import Optimizer
from tagbench.engine.recipe import Recipe
from tagbench.engine.seeds import seed_dropout
from tagbench.engine.stock import stock_in_fp32

UPDATE_TOLERANCE = 0.2  # Adam's first steps follow the sign of a gradient, even of one that is all rounding.
# In bf16, rounding switches the ReLUs that are near 0 on or off, and each takes its whole gradient with it.
RELU_TOLERANCE = 0.3
# The learning rates of an uncaptured step, the captured one and a replay, as multiples of a base rate.
# They differ, so that a graph which froze its rate fails the check.
RATE_FACTORS = (1, 0.25, 2)


class _Outcome(NamedTuple):
    """What is compared between two ways of computing, each tensor under the name that an error gives it."""

    losses: dict[str, Tensor]
    changes: dict[str, Tensor]  # A sample of each parameter's gradient or update.


class TrainingCheck:
    """The checks for one job. They use random weights, since a diverging run's would magnify rounding errors."""

    def __init__(self, architecture: Architecture, recipe: Recipe, dataset: Dataset) -> None:
        self._architecture = architecture
        self._model = architecture.model
        self._device = architecture.device
        self._recipe = recipe
        network = architecture.network
        self._tolerance = TOLERANCE[network.precision]
        self._has_rounded_relus = network.options.is_transformer and network.precision == "bf16"
        self._batches = _test_batches(dataset, recipe)

    def checked_graphs(self) -> Graphs:
        """Graphs that have passed both checks. Raises if one fails. Either way the model's weights are overwritten."""
        self._check_gradients()
        wanted = self._updates_without_graphs()
        graphs = Graphs(self._architecture, self._recipe)
        got = self._updates(graphs.step)
        tolerance = RELU_TOLERANCE if self._has_rounded_relus else UPDATE_TOLERANCE
        self._compare("a replay differs from the step it recorded", got, wanted, tolerance)
        graphs.optimizer.reset()
        return graphs

    def _check_gradients(self) -> None:
        """Compare the tuned architecture on a padded batch with the stock one on the batch as it is."""
        batch = self._batches[0]
        with torch.backends.cudnn.flags(enabled=False):  # cuDNN rounds to TF32, and has no backward pass in `eval`.
            wanted = self._gradients(stock_in_fp32(self._architecture), batch)
        self._model.decoder.state.clear()  # It holds autograd's nodes, which would tie a capture to this stream.
        got = self._gradients(self._architecture, in_graph_shape(batch, self._recipe))
        tolerance = RELU_TOLERANCE if self._has_rounded_relus else self._tolerance
        self._compare("the tuned pass differs from OpenNMT's", got, wanted, tolerance)

    def _compare(self, what: str, got: _Outcome, wanted: _Outcome, change_tolerance: float) -> None:
        require_near(what, got.losses, wanted.losses, self._tolerance / 10)
        require_near(what, got.changes, wanted.changes, change_tolerance)

    def _gradients(self, architecture: Architecture, batch: Batch) -> _Outcome:
        """The batch's loss, and the gradient of each parameter."""
        self._reset_weights()
        self._model.eval()  # Without dropout, which the two architectures draw differently.
        loss = architecture.loss(batch.to(self._device), self._recipe.label_smoothing)
        parameters = dict(self._model.named_parameters())
        gradients = torch.autograd.grad(loss.objective, list(parameters.values()))
        samples = {name: _sample(gradient) for name, gradient in zip(parameters, gradients, strict=True)}
        return _Outcome({"the loss": loss.nats}, samples)

    def _updates_without_graphs(self) -> _Outcome:
        """`_updates` by plain calls, with the learning rate as a number."""
        recipe = self._recipe
        optimizer = Optimizer(self._model.parameters(), recipe)

        def step(batch: Batch, rate: float) -> Counts:
            padded = in_graph_shape(batch, recipe).to(self._device)
            return take_step(self._architecture, optimizer, padded, rate, recipe.label_smoothing)

        return self._updates(step)

    def _updates(self, step: Callable[[Batch, float], Counts]) -> _Outcome:
        """The losses of three training steps and three validation steps, and how they changed each parameter.

        Each of the three has its own sentences, dropout and learning rate.
        """
        self._reset_weights()
        before = self._sample_weights()
        base_rate = 1e-4 if self._recipe.optim == "adam" else 1e-2
        losses = {}
        for purpose in ("training", "validation"):
            is_training = purpose == "training"
            self._model.train(is_training)
            for number, (batch, factor) in enumerate(zip(self._batches, RATE_FACTORS, strict=True), 1):
                seed_dropout(self._device, number)
                with torch.set_grad_enabled(is_training):
                    counts = step(batch, base_rate * factor)
                losses[f"the loss of {purpose} step {number}"] = counts.nats
        after = self._sample_weights()
        return _Outcome(losses, {name: after[name] - before[name] for name in before})

    @torch.no_grad()
    def _reset_weights(self) -> None:
        """Draw the same weights every time, large enough for every gate to matter at any width of the model."""
        seed_dropout(self._device, 0)  # `uniform_` draws from the same generator as dropout.
        bound = 2 / self._architecture.network.options.hidden_size**0.5
        for parameter in self._model.parameters():
            parameter.uniform_(-bound, bound)

    def _sample_weights(self) -> dict[str, Tensor]:
        return {name: _sample(parameter) for name, parameter in self._model.named_parameters()}


def _sample(tensor: Tensor) -> Tensor:
    """A flat copy of a tensor, or of every 61st number of a large one: whole copies would not fit a small GPU."""
    stride = 61 if tensor.numel() > 2**20 else 1
    return tensor.detach().flatten()[::stride].clone()


def _test_batches(dataset: Dataset, recipe: Recipe) -> list[Batch]:
    """A batch for each rate, of mixed lengths and one row short of a full one, so that padding is tested.

    Each has the longest source and the longest target. They thus share one graph, in whose memory all later ones fit.
    """
    batch_size = recipe.batch_size
    if recipe.batch_type == "tokens":
        batch_size = max(1, batch_size // max(dataset.source.lengths.max(), dataset.target.lengths.max()))
    longest = [dataset.source.lengths.argmax(), dataset.target.lengths.argmax()][:batch_size]
    other_rows = max(0, batch_size - len(longest) - 1)
    others = np.random.default_rng(0).integers(len(dataset.source), size=(len(RATE_FACTORS), other_rows))
    return [dataset.batch(np.append(longest, rows), CPU) for rows in others]
