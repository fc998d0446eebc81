"""What a model is, and how it is to be trained. Reading these values needs no torch."""

from typing import Literal

from tagbench.common.values import Frozen
from tagbench.data.examples import Examples
from tagbench.study.options import ModelOptions, Precision
from tagbench.study.variants import Channel
from tagpool.blobs import Digest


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
