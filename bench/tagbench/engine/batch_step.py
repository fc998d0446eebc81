"""One step on one batch. A CPU calls it for every batch, and a GPU captures it as a CUDA graph."""

from tagbench.engine.architecture import Architecture
from tagbench.engine.batches import Batch
from tagbench.engine.loss import Counts
from tagbench.engine.optimizer import Optimizer, Scalar


def take_step(
    architecture: Architecture, optimizer: Optimizer, batch: Batch, rate: Scalar, label_smoothing: float | None
) -> Counts:
    """Compute the batch's loss and, if the model is in training mode, update the weights at this learning rate."""
    loss = architecture.loss(batch, label_smoothing)
    if architecture.model.training:
        loss.objective.backward()
        optimizer.step(rate)
    return loss.counts
