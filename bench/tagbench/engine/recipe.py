"""What a model is, and how it is to be trained. Reading these values needs no torch."""

from typing import Literal

from tagbench.common.values import Frozen, unhashed_default
from tagbench.data.examples import Examples
from tagbench.study.options import ModelOptions, Precision, Unit
from tagbench.study.variants import Channel
from tagpool.blobs import Digest


class Network(Frozen):
    """What it takes to build a model and compute with it. A `Digest` names a stored file by its hash."""

    options: ModelOptions
    vocabulary: Digest
    tuned: bool  # It is computed by our own faster step, in place of OpenNMT's stock code.
    precision: Precision  # Of the matrix products. The weights are always fp32.
    channel: Channel | None = None  # Its tag is a feature of every source word, or the first token of the target.


class TagDropout(Frozen):
    """Training on some sentences without their tag, so that the model also learns to do without one."""

    rate: float  # The share of sentences that lose their tag, drawn afresh every epoch.
    untagged: Digest  # The training source without its tags.


class LinearSchedule(Frozen):
    """A learning rate that rises from 0 at the start of a run, stays, and falls to 0 at its end."""

    epochs: int  # Of the whole run.
    warmup_share: float  # Of the run, in which the rate rises.
    decay_share: float  # Of the run, in which it falls.


class Recipe(Frozen):
    """Everything that decides a training run, but for its learning rates."""

    network: Network
    train: Examples
    valid: Examples
    optim: Literal["sgd", "adam", "adadelta"]
    batch_size: int  # In sentences or tokens, as `batch_type` says.
    max_grad_norm: float  # 0 turns gradient clipping off.
    param_init: float  # The bound of the uniform initial weights. A Transformer does not use it.
    seed: int
    origin: Digest | None = None  # Weights to start from, in place of random ones.
    epoch_size: int | None = None  # Sentences in an epoch, in place of all.
    tag_dropout: TagDropout | None = None
    warmup_steps: int | None = None
    label_smoothing: float | None = None
    # With subword sampling: for each side, several segmentations of every word, from which each epoch draws.
    draws: Examples | None = None
    batch_type: Unit = unhashed_default("sents")
    accum_count: int = unhashed_default(1)  # The batches whose gradients make one update.
    normalization: Unit = unhashed_default("sents")  # An update's loss is divided by the number of these.
    adam_beta2: float = unhashed_default(0.999)
    linear_schedule: LinearSchedule | None = None
    src_word_vec_init: float | None = None  # The bound of the initial source embeddings, if it is one of their own.
    tgt_word_vec_init: float | None = None
    early_stopping: int | None = None  # The run ends after so many epochs in a row without a lower validation loss.
    average_checkpoints: int | None = None  # An epoch's model is the mean of the weights of the last so many epochs.
