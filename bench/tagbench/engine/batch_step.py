"""One step on one batch. A CPU calls it for every batch, and a GPU captures it as a CUDA graph."""

from tagbench.engine.architecture import Architecture
from tagbench.engine.batches import Batch
from tagbench.engine.loss import Counts
from tagbench.engine.optimizer import Optimizer, Scalar


def take_step(
    architecture: Architecture, optimizer: Optimizer, batch: Batch, rate: Scalar | None, label_smoothing: float | None
) -> Counts:
    """Compute the batch's loss and, if the model is in training mode, update the weights at this learning rate.

    Without a rate, the gradients are only kept for the update that a later batch makes.
    """
    loss = architecture.loss(batch, label_smoothing)
    if architecture.model.training:
        loss.objective.backward()
        if rate is None:
            optimizer.accumulate()
        else:
            optimizer.step(rate)
    return loss.counts
