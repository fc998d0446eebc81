"""Steps of training and validation, each replayed from the CUDA graph for its batch's shape."""

from functools import partial
from typing import NamedTuple

import torch

from tagbench.engine.architecture import Architecture
from tagbench.engine.batch_step import take_step
from tagbench.engine.batches import Batch, padded_length
from tagbench.engine.gpu.capture import RECORDERS, Work
from tagbench.engine.loss import Counts
from tagbench.engine.optimizer import Optimizer
from tagbench.engine.recipe import Recipe

MAX_GRAPHS = 128  # Each holds thousands of kernels. Further shapes are launched kernel by kernel.


class CaptureFailed(RuntimeError):
    """A step could not be captured. CUDA may then be unusable, so the job must go on in another process."""


class _Shape(NamedTuple):
    """What decides which graph a step needs. The lengths are the padded ones."""

    is_training: bool
    only_accumulates: bool
    rows: int
    source_length: int
    target_length: int


def in_graph_shape(batch: Batch, recipe: Recipe) -> Batch:
    """The batch padded to one of a few shapes. Batches of tokens differ in their rows too."""
    rows = padded_length(len(batch.rows)) if recipe.batch_type == "tokens" else recipe.batch_size
    return batch.to_fixed_shape(rows)


class Graphs:
    """Takes an architecture's steps as CUDA graphs, with an optimizer of its own.

    The first step of a shape runs uncaptured, as CUDA needs before a capture. The second is captured, and from then
    on that graph is replayed. So every step is a real one, and none is taken only to warm up.
    """

    def __init__(self, architecture: Architecture, recipe: Recipe) -> None:
        device = architecture.device
        self._architecture = architecture
        self._recipe = recipe
        self._recorder = RECORDERS[device.type](device)
        self.optimizer = Optimizer(architecture.model.parameters(), recipe)
        self._replays: dict[_Shape, Work] = {}
        # A graph reads and writes fixed addresses. These tensors lie outside the memory that the graphs share.
        self._inputs: dict[_Shape, Batch] = {}
        self._rate = torch.zeros((), device=device)
        self._nats = torch.zeros((), device=device)
        self._correct = torch.zeros((), dtype=torch.int64, device=device)

    def step(self, batch: Batch, rate: float | None) -> Counts:
        """`take_step` on a batch in the host's memory, without waiting for the GPU."""
        batch = in_graph_shape(batch, self._recipe)
        rows, source_length, _ = batch.source.shape
        shape = _Shape(self._architecture.model.training, rate is None, rows, source_length, batch.target.shape[1])
        is_first_step = shape not in self._inputs
        if is_first_step:
            self._inputs[shape] = batch.map(partial(torch.empty_like, device=self._architecture.device))
        inputs = self._inputs[shape]
        for values, destination in zip(batch.tensors, inputs.tensors, strict=True):
            self._recorder.upload(values, destination)
        if rate is not None:
            self._rate.fill_(rate)

        work = partial(self._work, inputs, shape.only_accumulates)
        if not is_first_step and shape not in self._replays and len(self._replays) < MAX_GRAPHS:
            self._replays[shape] = self._capture(work)
        if shape in self._replays:
            self._replays[shape]()
        else:
            self._recorder.run_uncaptured(work)
        return Counts(self._nats.clone(), self._correct.clone())

    def _work(self, batch: Batch, only_accumulates: bool) -> None:
        """What a graph holds: the whole step, and the copying of its counts to their fixed addresses."""
        rate = None if only_accumulates else self._rate
        counts = take_step(self._architecture, self.optimizer, batch, rate, self._recipe.label_smoothing)
        self._nats.copy_(counts.nats)
        self._correct.copy_(counts.correct)

    def _capture(self, work: Work) -> Work:
        try:
            return self._recorder.record(work)
        except torch.cuda.OutOfMemoryError:
            raise
        except RuntimeError as error:
            # Ending a broken capture raises an error of its own, whose context is the one that broke it.
            cause = error if error.__context__ is None else error.__context__
            way_out = "if that happens again, set `step: stock` under `train`"
            raise CaptureFailed(f"capturing a CUDA graph failed ({way_out}): {cause}") from error
