"""The options of one run. Where OpenNMT-py has the option, it has the same name and meaning here."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tagbench.common.values import Frozen


def _off_is_none(value: Any) -> Any:
    return None if str(value).lower() in {"off", "no", "none", "null", "false", "never", "~"} else value


def _auto_is_none(value: Any) -> Any:
    return None if value is None or str(value).lower() in {"auto", "all"} else _off_is_none(value) or 0


Auto = BeforeValidator(_auto_is_none)  # `auto` leaves it to the model or the data, and `off` is 0.
Lower = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Upper = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
Count = Annotated[int, Field(gt=0)]
CountOrOff = Annotated[Count | None, BeforeValidator(_off_is_none)]
Precision = Literal["bf16", "fp32"]


class ModelOptions(Frozen):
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
    def _the_width_divides(self) -> Self:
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
        """Whether the tuned step implements this architecture."""
        return not self.is_transformer and self.rnn_type == "LSTM" and self.global_attention != "mlp"

    @property
    def effective(self) -> Self:
        """With defaults filled in, and one value for each option that does not apply: equal for equal models."""
        if not self.is_transformer:
            input_feed = self.input_feed and self.has_attention
            return self.model_copy(update={"input_feed": input_feed, "heads": None, "transformer_ff": None})
        width = self.hidden_size
        return type(self)(
            encoder_type=self.encoder_type,
            layers=self.layers,
            hidden_size=width,
            word_vec_size=width,
            input_feed=False,
            dropout=self.dropout,
            heads=self.heads or next((n for n in (8, 4, 2) if width % n == 0 and width >= 16 * n), 1),
            transformer_ff=self.transformer_ff or 4 * width,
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
    def rates(self) -> tuple[float, ...]:
        """The learning rate of each epoch. Unless set, it starts at the rate OpenNMT recommends."""
        first = self.learning_rate or (0.001 if self.optim == "adam" else 1.0)
        start = self.decay_start or self.epochs
        decays = (max(0, (done - start) // self.decay_epochs + 1) for done in range(self.epochs))
        return tuple(first * self.learning_rate_decay**times for times in decays)

    def effective(self, model: ModelOptions, epoch_size: int) -> Self:
        """With the defaults for this model and so many sentences an epoch. What is unused is None, never 0."""
        settings = {"warmup_steps": self.warmup_steps, "label_smoothing": self.label_smoothing}
        if model.is_transformer:
            # Vaswani et al. 2017, but a small slice would end before their 4,000 steps of warm-up did.
            defaults = {"warmup_steps": min(4000, 2 * math.ceil(epoch_size / self.batch_size)), "label_smoothing": 0.1}
            settings = {name: defaults[name] if value is None else value for name, value in settings.items()}
            settings["param_init"] = TrainOptions().param_init  # Glorot's rule takes its place.
        return self.model_copy(update={name: value or None for name, value in settings.items()})


class DecodeOptions(Frozen):
    beam_size: int = Field(5, gt=0, le=100)
    max_length: Annotated[Count | None, Auto] = None
