"""The kinds of job and their results: all that passes between the planner and a worker.

A job's id is a hash of what decides its result, so nothing runs twice and nothing stale is reused.
Fields that are None are left out of it, so a new one with that default keeps stored results valid.
"""

import hashlib
import math
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

from pydantic import ConfigDict

from tagbench.study.cell import Value
from tagbench.study.grid import Grid
from tagbench.study.options import Frozen, ModelOptions, Precision
from tagbench.text.variants import Channel
from tagpool.blobs import Digest

Result = TypeVar("Result", bound=Frozen)


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


class Spec(Frozen, Generic[Result]):
    """What a job is to do."""

    kind: ClassVar[str]
    verb: ClassVar[str]  # For `status`, before the run's name.
    version: ClassVar[int]  # Raised whenever the same job would give another result.
    result: ClassVar[type[Frozen]]

    @property
    def id(self) -> str:
        return fingerprint(self.kind, str(self.version), self.model_dump_json(exclude_none=True))

    @property
    def needs_bf16(self) -> bool:
        network: Network | None = getattr(getattr(self, "recipe", self), "network", None)
        return bool(network and network.precision == "bf16")


class Tally(Frozen):
    """Sums over target tokens."""

    model_config = ConfigDict(allow_inf_nan=True, ser_json_inf_nan="strings")

    nats: float = 0
    correct: int = 0
    tokens: int = 0
    seconds: float = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: value + getattr(other, name) for name, value in self})

    @property
    def loss(self) -> float:
        return self.nats / self.tokens

    @property
    def perplexity(self) -> float:
        return math.exp(min(self.loss, 100))  # OpenNMT's own cap

    @property
    def accuracy(self) -> float:
        return 100 * self.correct / self.tokens


class Epoch(Frozen):
    """One point of a run's curves."""

    step: int
    rate: float
    train: Tally
    valid: Tally
    time: float


class Machine(Frozen):
    """Where and how a run was trained."""

    device: str
    precision: Precision
    step: Literal["tuned", "stock"]
    threads: int
    versions: dict[str, str]


class State(Frozen):
    """The files from which training goes on."""

    weights: Digest
    optimizer: Digest | None  # SGD has no state.


class Checkpoint(Frozen):
    """A run so far, from its first step: the result of a training job, or a snapshot within one."""

    step: int = 0
    curve: tuple[Epoch, ...] = ()
    partial: Tally = Tally()  # The steps since the last whole epoch.
    state: State | None = None
    best: Digest | None = None  # The weights at `best_epoch`.
    diverged: bool = False
    machine: Machine | None = None
    fallback_steps: int = 0  # Taken by the stock pass in fp32, because the tuned step failed on the worker's device.

    @property
    def best_epoch(self) -> int | None:
        """The epoch, counted from 1, of the lowest validation loss."""
        losses = [(point.valid.loss, epoch) for epoch, point in enumerate(self.curve, 1)]
        return min(losses)[1] if losses else None

    def fallback_share(self, network: "Network") -> float:
        """The share of its steps that were not computed as `network` asks."""
        if self.fallback_steps:
            return self.fallback_steps / self.step
        # Release 0.1.0 did not count them, and recorded only how the last step was taken.
        ended_in_fallback = network.tuned and self.machine is not None and self.machine.step == "stock"
        return float(ended_in_fallback)

    @property
    def blobs(self) -> set[Digest]:
        state = (self.state.weights, self.state.optimizer) if self.state else ()
        return {digest for digest in (*state, self.best) if digest}


class Examples(Frozen):
    """Aligned token ids."""

    source: Digest
    target: Digest


class Network(Frozen):
    """What it takes to build a model and compute with it."""

    options: ModelOptions
    vocabulary: Digest
    tuned: bool
    precision: Precision
    channel: Channel | None = None


class TagDropout(Frozen):
    rate: float
    untagged: Digest  # The training source without its tags.


class Recipe(Frozen):
    """Everything that decides a training run, but for its learning rates."""

    network: Network
    train: Examples
    valid: Examples
    optim: Literal["sgd", "adam", "adadelta"]
    batch_size: int
    max_grad_norm: float
    param_init: float
    seed: int
    origin: Digest | None = None  # Weights to start from, in place of random ones.
    epoch_size: int | None = None  # Sentences in an epoch, in place of all.
    tag_dropout: TagDropout | None = None
    warmup_steps: int | None = None
    label_smoothing: float | None = None
    draws: Examples | None = None  # Each side's ways of cutting its words, if they are sampled afresh every epoch.


class Train(Spec[Checkpoint]):
    """Train until there has been an epoch at each of `rates`.

    Where it starts and what it keeps do not change what is learnt, so neither is part of the id: runs
    whose rates agree so far share the job.
    """

    kind, verb = "train", "training"
    version = 1
    result = Checkpoint

    recipe: Recipe
    rates: tuple[float, ...]
    start: Checkpoint = Checkpoint()
    keep_state: bool = True

    @classmethod
    def prefix_ids(cls, recipe: Recipe, rates: tuple[float, ...]) -> list[str]:
        """The id of the job that ends at each epoch, from epoch 0."""
        ids = [fingerprint(cls.kind, str(cls.version), recipe.model_dump_json(exclude_none=True))]
        for rate in rates:
            ids.append(fingerprint(ids[-1], f"{rate:.12g}"))
        return ids

    @property
    def id(self) -> str:
        return self.prefix_ids(self.recipe, self.rates)[-1]


class Decoded(Frozen):
    text: Digest  # Detokenised, one line for each source.
    capped: int  # How many outputs reached the length cap.
    tags: Digest | None = None  # The tag that each output began with, if the model writes one.
    fell_back: bool = False  # It was decoded by the stock decoder in fp32, because the tuned one failed.

    @property
    def blobs(self) -> set[Digest]:
        return {self.text, self.tags or self.text}


class Decode(Spec[Decoded]):
    """Translate a text by beam search."""

    kind, verb = "decode", "translating with"
    version = 1
    result = Decoded

    network: Network
    weights: Digest
    source: Digest
    beam_size: int
    max_length: int
    bans_tags: Literal[True] | None = None  # Only tells its result from that of release 0.1.0, which did not.


class Scored(Frozen):
    scores: dict[str, dict[str, float]]  # By domain, then metric. The domain `all` is the pooled set.
    novel: dict[str, dict[str, float]]  # The same without near-repeats of training sentences.
    signatures: dict[str, str]
    statistics: Digest  # Each sentence's, from which any subset can be scored again.

    @property
    def blobs(self) -> set[Digest]:
        return {self.statistics}


class Score(Spec[Scored]):
    """Score a text that holds the domains one after another."""

    kind, verb = "score", "scoring"
    version = 2
    result = Scored

    hypotheses: tuple[Digest, ...]  # Read as one text.
    references: Digest
    language: str
    metrics: tuple[str, ...]
    domains: tuple[tuple[str, int], ...]  # Each with its number of lines.
    near_repeats: tuple[int, ...]  # Line numbers, from 0.
    stopwords: Digest | None = None
    tokenization: str | None = None  # How the language is cut, unless that is the default way.


class Attended(Frozen):
    arrays: Digest  # For each sentence, the `first` and `last` source token's share and its `length`; and some maps.

    @property
    def blobs(self) -> set[Digest]:
        return {self.arrays}


class Attend(Spec[Attended]):
    """See where a model looks in the source as it reads the references."""

    kind, verb = "attend", "probing"
    version = 1
    result = Attended

    network: Network
    weights: Digest
    examples: Examples
    domains: tuple[int, ...]  # Each one's number of lines. One of its maps is kept, under the line's number.


class Trial(Frozen):
    values: dict[str, Value]
    score: float


class Proposed(Frozen):
    cells: tuple[dict[str, Value], ...]


class Propose(Spec[Proposed]):
    """Ask Optuna for the next cells to try. As a job, its answer is on record whatever Optuna becomes."""

    kind, verb = "propose", "proposing cells"
    version = 1
    result = Proposed

    grid: Grid
    history: tuple[Trial, ...]
    count: int
    seed: int


CORE_KINDS: tuple[type[Spec[Any]], ...] = (Train, Decode, Score, Attend, Propose)
