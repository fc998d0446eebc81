"""How far a model's training has come. Reading these values needs no torch."""

import math
from typing import Literal, Self

from pydantic import ConfigDict

from tagbench.common.values import Frozen, JobResult
from tagbench.engine.recipe import Network
from tagbench.study.options import Precision
from tagpool.blobs import Digest


class Tally(Frozen):
    """Sums over the target tokens of some batches, from which their loss and accuracy are computed."""

    model_config = ConfigDict(allow_inf_nan=True, ser_json_inf_nan="strings")

    nats: float = 0  # The cross-entropy, without label smoothing.
    correct: int = 0  # The tokens that were the model's likeliest.
    tokens: int = 0
    seconds: float = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: value + getattr(other, name) for name, value in self})

    @property
    def loss(self) -> float:
        """Nats for each token."""
        return self.nats / self.tokens

    @property
    def perplexity(self) -> float:
        return math.exp(min(self.loss, 100))  # OpenNMT's own cap

    @property
    def accuracy(self) -> float:
        """In percent."""
        return 100 * self.correct / self.tokens


class Epoch(Frozen):
    """The results of one whole epoch: a point of a run's learning curves."""

    step: int  # The number of updates from the start of the run to the end of this epoch.
    rate: float  # The learning rate, at the middle of the epoch.
    train: Tally
    valid: Tally
    time: float  # When it ended, in Unix time.


class Machine(Frozen):
    """Where and how a run was trained."""

    device: str
    precision: Precision
    step: Literal["tuned", "stock"]  # Our own faster step, or OpenNMT's code.
    threads: int
    versions: dict[str, str]  # Of Python and the main packages.


class State(Frozen):
    """The files from which training goes on."""

    weights: Digest
    optimizer: Digest | None  # SGD has no state.
    recent: Digest | None = None  # The weights of the last epochs, if checkpoints are averaged.


class Checkpoint(JobResult):
    """A run so far, from its first step: the result of a training job, or a snapshot within one."""

    step: int = 0  # The number of updates so far.
    curve: tuple[Epoch, ...] = ()
    partial: Tally = Tally()  # The steps since the last whole epoch.
    state: State | None = None  # None at the start, and where training is not meant to go on.
    best: Digest | None = None  # The weights at `best_epoch`.
    diverged: bool = False
    stopped_early: bool = False  # Validation had stopped improving, so the run ended here.
    machine: Machine | None = None
    is_final: bool = False  # Some run had its last epoch here, so `best` is that run's model.
    fallback_steps: int = 0  # Taken by the stock pass in fp32, because the tuned step failed on the worker's device.

    @property
    def has_ended_early(self) -> bool:
        """Whether the run takes no further step, however many epochs it was to have."""
        return self.diverged or self.stopped_early

    @property
    def best_epoch(self) -> int | None:
        """The epoch, counted from 1, of the lowest validation loss."""
        losses = [(point.valid.loss, epoch) for epoch, point in enumerate(self.curve, 1)]
        return min(losses)[1] if losses else None

    def fallback_share(self, network: Network) -> float:
        """The share of its steps that were not computed as `network` asks."""
        if self.fallback_steps:
            return self.fallback_steps / self.step
        # Release 0.1.0 did not count them, and recorded only how the last step was taken.
        ended_in_fallback = network.tuned and self.machine is not None and self.machine.step == "stock"
        return float(ended_in_fallback)

    @property
    def blobs(self) -> set[Digest]:
        """The stored files that it refers to."""
        state = (self.state.weights, self.state.optimizer, self.state.recent) if self.state else ()
        return {digest for digest in (*state, self.best) if digest}
