"""The options of one run. Where OpenNMT-py has the option, it has the same name and meaning here."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tagbench.common.values import Frozen


def _off_is_none(value: Any) -> Any:
    is_off = str(value).lower() in {"off", "no", "none", "null", "false", "never", "~"}
    return None if is_off else value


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
Lower = BeforeValidator(_lower)
Upper = BeforeValidator(_upper)
Count = Annotated[int, Field(gt=0)]
CountOrOff = Annotated[Count | None, BeforeValidator(_off_is_none)]
Precision = Literal["bf16", "fp32"]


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

    @model_validator(mode="after")
    def _check_hidden_size(self) -> Self:
        if self.encoder_type == "brnn" and self.hidden_size % 2:
            raise ValueError("hidden_size must be even, because the two directions of brnn get half each")
        if self.is_transformer and self.hidden_size % 2:
            raise ValueError("hidden_size must be even, because a Transformer's positions are sines and cosines")
        if self.is_transformer and self.heads and self.hidden_size % self.heads:
            raise ValueError(f"{self.heads} heads cannot share a hidden_size of {self.hidden_size}: choose a divisor")
        return self

    @property
    def is_transformer(self) -> bool:
        return self.encoder_type == "transformer"

    @property
    def has_attention(self) -> bool:
        return self.is_transformer or self.global_attention != "none"

    @property
    def has_tuned_step(self) -> bool:
        """Whether the tuned step, our fast forward and backward pass, implements this architecture."""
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
        )

    @property
    def for_onmt(self) -> dict[str, Any]:
        """The model as a config of `onmt_train` has it."""
        settings = self.effective.model_dump(exclude_none=True)
        settings |= {"dropout": [self.dropout], "input_feed": int(settings["input_feed"])}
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
    batch_size: Count = 32
    optim: Annotated[Literal["sgd", "adam", "adadelta"], Lower] = "sgd"
    learning_rate: Annotated[float, Field(gt=0)] | None = None
    decay_start: CountOrOff = None
    learning_rate_decay: float = Field(0.5, gt=0, le=1)
    decay_epochs: Count = 1
    max_grad_norm: float = Field(5, ge=0)
    param_init: float = Field(0.1, gt=0)
    warmup_steps: Annotated[Annotated[int, Field(ge=0)] | None, Auto] = None
    label_smoothing: Annotated[Annotated[float, Field(ge=0, lt=1)] | None, Auto] = None
    train_size: Annotated[Count | None, Auto] = None
    tag_dropout: float = Field(0, ge=0, lt=1)
    step: Annotated[Literal["tuned", "stock"], Lower] = "tuned"

    @property
    def first_rate(self) -> float:
        """The learning rate before any decay. Unless it is set, it is the one that OpenNMT recommends."""
        if self.learning_rate is not None:
            return self.learning_rate
        return 0.001 if self.optim == "adam" else 1.0

    @property
    def rates(self) -> tuple[float, ...]:
        """The learning rate of each epoch."""
        first_rate = self.first_rate
        full_rate_epochs = self.epochs if self.decay_start is None else self.decay_start
        rates = []
        for finished_epochs in range(self.epochs):
            decays = max(0, (finished_epochs - full_rate_epochs) // self.decay_epochs + 1)
            rates.append(first_rate * self.learning_rate_decay**decays)
        return tuple(rates)

    def effective(self, model: ModelOptions, epoch_size: int) -> Self:
        """These options with `auto` resolved, for this model and an epoch of so many sentences.

        Warm-up and label smoothing are None where they are off, and never 0.
        """
        settings = {"warmup_steps": self.warmup_steps, "label_smoothing": self.label_smoothing}
        if model.is_transformer:
            # The defaults are those of Vaswani et al. 2017, but a small slice would end before their 4,000 steps did.
            if self.warmup_steps is None:
                steps_in_epoch = math.ceil(epoch_size / self.batch_size)
                settings["warmup_steps"] = min(4000, 2 * steps_in_epoch)
            if self.label_smoothing is None:
                settings["label_smoothing"] = 0.1
            settings["param_init"] = TrainOptions().param_init  # It is unused: Glorot's initialisation takes its place.
        return self.model_copy(update={name: None if value == 0 else value for name, value in settings.items()})


class Finetune(Frozen):
    """The section `finetune`: the further training of the variants that start from the clean model's weights."""

    epochs: int = Field(3, gt=0, le=1000)
    rate_factor: float = Field(0.25, gt=0)  # Times the cell's first learning rate.


class DecodeOptions(Frozen):
    """The section `decode`: the beam search."""

    beam_size: int = Field(5, gt=0, le=100)
    max_length: Annotated[Count | None, Auto] = None
