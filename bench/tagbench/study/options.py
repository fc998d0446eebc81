"""The options of one run. Where OpenNMT-py has the option, it has the same name and meaning here."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tagbench.common.values import Frozen, unhashed_default


def _off_is_none(value: Any) -> Any:
    is_off = str(value).lower() in {"off", "no", "none", "null", "false", "never", "~"}
    return None if is_off else value


def _off_is_the_word_none(value: Any) -> Any:
    """For a choice of methods, one of which is `none`."""
    return "none" if _off_is_none(value) is None else value


def _auto_is_none(value: Any) -> Any:
    """`auto` and `all` become None, which leaves the value to the model or the data. `off` becomes 0."""
    if value is None or str(value).lower() in {"auto", "all"}:
        return None
    if not _off_is_none(value):
        return 0
    return value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _upper(value: Any) -> Any:
    return value.upper() if isinstance(value, str) else value


Auto = BeforeValidator(_auto_is_none)
OffIsNone = BeforeValidator(_off_is_the_word_none)
Lower = BeforeValidator(_lower)
Upper = BeforeValidator(_upper)
Count = Annotated[int, Field(gt=0)]
CountOrOff = Annotated[Count | None, BeforeValidator(_off_is_none)]
Precision = Literal["bf16", "fp32"]
Unit = Literal["sents", "tokens"]  # OpenNMT's words for what a batch's size counts, or what its loss is divided by.
Bound = Annotated[Annotated[float, Field(gt=0)] | None, Auto]  # Of uniform initial weights.

MIN_BATCH_TOKENS = 65  # Any fewer are surely meant as sentences.
TYPICAL_TOKENS = 30  # In a sentence. It only estimates how many batches of tokens an epoch has.


def _default_heads(width: int) -> int:
    """The most attention heads, up to 8, that divide the width and get at least 16 dimensions each."""
    for heads in (8, 4, 2):
        if width % heads == 0 and width >= 16 * heads:
            return heads
    return 1


class ModelOptions(Frozen):
    """The section `model`: a network's architecture and size."""

    encoder_type: Annotated[Literal["brnn", "rnn", "transformer"], Lower] = "brnn"
    rnn_type: Annotated[Literal["LSTM", "GRU"], Upper] = "LSTM"
    layers: Count = 2
    hidden_size: Count = 500
    word_vec_size: Count = 500
    global_attention: Annotated[Literal["general", "dot", "mlp", "none"], Lower] = "general"
    input_feed: bool = True
    dropout: float = Field(0.3, ge=0, lt=1)
    heads: Annotated[Count | None, Auto] = None
    transformer_ff: Annotated[Count | None, Auto] = None
    share_decoder_embeddings: bool = unhashed_default(False)
    share_embeddings: bool = unhashed_default(False)

    @model_validator(mode="after")
    def _check_hidden_size(self) -> Self:
        if self.encoder_type == "brnn" and self.hidden_size % 2:
            raise ValueError("hidden_size must be even, because the two directions of brnn get half each")
        if self.is_transformer and self.hidden_size % 2:
            raise ValueError("hidden_size must be even, because a Transformer's positions are sines and cosines")
        if self.is_transformer and self.heads and self.hidden_size % self.heads:
            raise ValueError(f"{self.heads} heads cannot share a hidden_size of {self.hidden_size}: choose a divisor")
        if self.share_decoder_embeddings and not self.is_transformer and self.word_vec_size != self.hidden_size:
            raise ValueError(
                f"share_decoder_embeddings needs word_vec_size ({self.word_vec_size}) to equal hidden_size "
                f"({self.hidden_size}): make them equal, or set it to false"
            )
        return self

    @property
    def is_transformer(self) -> bool:
        return self.encoder_type == "transformer"

    @property
    def has_attention(self) -> bool:
        return self.is_transformer or self.global_attention != "none"

    @property
    def is_plain_lstm(self) -> bool:
        """Whether it is an LSTM without mlp attention: the only models that release 0.1.0 had a tuned step for."""
        return not self.is_transformer and self.rnn_type == "LSTM" and self.global_attention != "mlp"

    @property
    def effective(self) -> Self:
        """These options with `auto` resolved, and a fixed value for each one that the architecture does not use.

        Two sets of options that describe the same model thus give equal results.
        """
        if not self.is_transformer:
            input_feed = self.input_feed and self.has_attention
            return self.model_copy(update={"input_feed": input_feed, "heads": None, "transformer_ff": None})
        width = self.hidden_size
        heads = _default_heads(width) if self.heads is None else self.heads
        transformer_ff = 4 * width if self.transformer_ff is None else self.transformer_ff
        return type(self)(
            encoder_type=self.encoder_type,
            layers=self.layers,
            hidden_size=width,
            word_vec_size=width,
            input_feed=False,
            dropout=self.dropout,
            heads=heads,
            transformer_ff=transformer_ff,
            share_decoder_embeddings=self.share_decoder_embeddings,
            share_embeddings=self.share_embeddings,
        )

    @property
    def for_onmt(self) -> dict[str, Any]:
        """The model as a config of `onmt_train` has it."""
        settings = self.effective.model_dump(exclude_none=True)
        settings |= {"dropout": [self.dropout], "input_feed": int(settings["input_feed"])}
        if self.share_embeddings:
            settings["share_vocab"] = True
        if self.is_transformer:
            settings |= {
                "decoder_type": "transformer",
                "position_encoding": True,
                "attention_dropout": [min(self.dropout, 0.1)],
                "self_attn_type": "scaled-dot",  # On a GPU the default kind drops out in validation too.
            }
        return settings


class TrainOptions(Frozen):
    """The section `train`: the optimizer, its schedule, and how much of the data it sees."""

    epochs: int = Field(18, gt=0, le=1000)
    early_stopping: CountOrOff = None
    average_checkpoints: Annotated[Annotated[int, Field(gt=0, le=20)] | None, BeforeValidator(_off_is_none)] = None
    batch_size: Count = 32
    batch_type: Annotated[Unit, Lower] = "sents"
    accum_count: Count = 1
    normalization: Annotated[Unit, Lower] = "sents"
    optim: Annotated[Literal["sgd", "adam", "adadelta"], Lower] = "sgd"
    learning_rate: Annotated[float, Field(gt=0)] | None = None
    adam_beta2: float = Field(0.999, gt=0, lt=1)
    decay_method: Annotated[Literal["none", "linear"], Lower, OffIsNone] = "none"
    warmup_share: float = Field(0.05, ge=0, le=1)
    decay_share: float = Field(0.4, ge=0, le=1)
    decay_start: CountOrOff = None
    learning_rate_decay: float = Field(0.5, gt=0, le=1)
    decay_epochs: Count = 1
    max_grad_norm: float = Field(5, ge=0)
    param_init: float = Field(0.1, gt=0)
    src_word_vec_init: Bound = None
    tgt_word_vec_init: Bound = None
    warmup_steps: Annotated[Annotated[int, Field(ge=0)] | None, Auto] = None
    label_smoothing: Annotated[Annotated[float, Field(ge=0, lt=1)] | None, Auto] = None
    train_size: Annotated[Count | None, Auto] = None
    tag_dropout: float = Field(0, ge=0, lt=1)
    step: Annotated[Literal["tuned", "stock"], Lower] = "tuned"

    @model_validator(mode="after")
    def _check_batches_and_schedule(self) -> Self:
        if self.batch_type == "tokens" and self.batch_size < MIN_BATCH_TOKENS:
            raise ValueError(
                f"with batch_type: tokens, a batch_size of {self.batch_size} is about one sentence: give 1024 or so"
            )
        if self.warmup_share + self.decay_share > 1:
            raise ValueError("warmup_share and decay_share add up to over 1, so the rate would never be learning_rate")
        return self

    @property
    def is_linear(self) -> bool:
        """Whether the rate rises and falls linearly over the whole run, so that every rate depends on `epochs`."""
        return self.decay_method == "linear"

    @property
    def first_rate(self) -> float:
        """The learning rate before any decay. Unless it is set, it is the one that OpenNMT recommends."""
        if self.learning_rate is not None:
            return self.learning_rate
        return 0.001 if self.optim == "adam" else 1.0

    @property
    def rates(self) -> tuple[float, ...]:
        """The learning rate of each epoch. Warm-up and the linear fall scale it further, step by step."""
        first_rate = self.first_rate
        full_rate_epochs = self.epochs if self.decay_start is None or self.is_linear else self.decay_start
        rates = []
        for finished_epochs in range(self.epochs):
            decays = max(0, (finished_epochs - full_rate_epochs) // self.decay_epochs + 1)
            rates.append(first_rate * self.learning_rate_decay**decays)
        return tuple(rates)

    def steps(self, sentences: int) -> int:
        """The updates in an epoch of so many sentences. With batches of tokens, it is an estimate."""
        size = sentences * TYPICAL_TOKENS if self.batch_type == "tokens" else sentences
        batches = math.ceil(size / self.batch_size)
        return math.ceil(batches / self.accum_count)

    def effective(self, model: ModelOptions, epoch_size: int) -> Self:
        """These options with `auto` resolved, for this model and an epoch of so many sentences.

        Warm-up and label smoothing are None where they are off, and never 0.
        """
        settings = {"warmup_steps": self.warmup_steps, "label_smoothing": self.label_smoothing}
        if model.is_transformer:
            # The defaults are those of Vaswani et al. 2017, but a small slice would end before their 4,000 steps did.
            if self.warmup_steps is None:
                settings["warmup_steps"] = min(4000, 2 * self.steps(epoch_size))
            if self.label_smoothing is None:
                settings["label_smoothing"] = 0.1
            settings["param_init"] = TrainOptions().param_init  # It is unused: Glorot's initialisation takes its place.
        if self.is_linear:
            settings["warmup_steps"] = None  # `warmup_share` takes its place.
        return self.model_copy(update={name: None if value == 0 else value for name, value in settings.items()})


class Finetune(Frozen):
    """The section `finetune`: the further training of the variants that start from the clean model's weights."""

    epochs: int = Field(3, gt=0, le=1000)
    rate_factor: float = Field(0.25, gt=0)  # Times the cell's first learning rate.


PenaltyName = Literal["avg", "wu", "none"]


class LengthPenalty(Frozen):
    """What beam search divides a hypothesis's log-probability by: its length, or (5 + length) / 6, to a power."""

    name: PenaltyName = "avg"
    alpha: float = 1.0  # The power.


DEFAULT_PENALTY = LengthPenalty()


class DecodeOptions(Frozen):
    """The section `decode`: the beam search."""

    beam_size: int = Field(5, gt=0, le=100)
    max_length: Annotated[Count | None, Auto] = None
    length_penalty: Annotated[PenaltyName, Lower, OffIsNone] = "avg"
    alpha: float = Field(1, ge=0, le=10)

    @property
    def penalty(self) -> LengthPenalty:
        if self.length_penalty == "none" or self.alpha == 0:
            return LengthPenalty(name="none")
        return LengthPenalty(name=self.length_penalty, alpha=self.alpha)
