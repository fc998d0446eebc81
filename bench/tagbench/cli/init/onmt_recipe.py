"""The model, the training and the search of an OpenNMT config, as a study's sections."""

import math
from collections.abc import Mapping
from typing import Any, TypeVar

import yaml
from pydantic import NonNegativeFloat, TypeAdapter, ValidationError

from tagbench.cli.init.onmt_config import OnmtConfig
from tagbench.common.errors import UsageError
from tagbench.common.values import Frozen
from tagbench.study.mistakes import explain
from tagbench.study.onmt_names import COUNTERPARTS, onmt_names
from tagbench.study.options import TYPICAL_TOKENS, DecodeOptions, ModelOptions, TrainOptions

Section = TypeVar("Section", bound=Frozen)

_NUMBER: TypeAdapter[float] = TypeAdapter(NonNegativeFloat, config={"allow_inf_nan": False})

MANY_EPOCHS, MAX_EPOCHS = 100, 1000
# OpenNMT's defaults, where a study's are others or it has none.
ONMT_DEFAULTS = {
    "encoder_type": "rnn",
    "heads": "8",
    "transformer_ff": "2048",
    "batch_size": "64",
    "optim": "sgd",
    "learning_rate": "1",
    "label_smoothing": "0",
    "world_size": "1",
    "train_steps": "100000",
    "valid_steps": "10000",
    "decay_method": "none",
    "warmup_steps": "4000",
    "start_decay_steps": "50000",
    "decay_steps": "10000",
}
# A study has one value for the encoder and the decoder, where OpenNMT also has one for each.
BY_SIDE = {
    "layers": ("enc_layers", "dec_layers"),
    "hidden_size": ("enc_hid_size", "dec_hid_size"),
    "word_vec_size": ("src_word_vec_size", "tgt_word_vec_size"),
}
# These count steps, or mean something else in a study, and so are converted.
CONVERTED = {"train_steps", "valid_steps", "start_decay_steps", "decay_steps", "world_size", "data"}
CONVERTED |= {"decay_method", "warmup_steps", "early_stopping", *(name for names in BY_SIDE.values() for name in names)}
# The beginnings of the names of options that have no bearing on the model: files, devices, logs and loading.
BOOKKEEPING = (
    *("save_", "keep_checkpoint", "overwrite", "report_", "log_", "tensorboard", "exp", "valid_metrics"),
    *("gpu_", "master_", "model_dtype", "seed", "accum_steps", "dropout_steps"),
    *("num_workers", "bucket_size", "prefetch_factor", "valid_batch_size", "n_sample", "skip_empty_level"),
)
# Options that a study lacks, with the values for which that makes no difference.
ALWAYS = {"adam_beta1": 0.9, "self_attn_type": "scaled-dot", "decoder_type": "rnn", "param_init_glorot": False}
# What every Transformer of a study has, although it is not OpenNMT's default.
OF_TRANSFORMERS = {"decoder_type": "transformer", "position_encoding": True, "param_init_glorot": True}
# The beginnings of those that make the vocabulary.
VOCABULARY = ("src_vocab", "tgt_vocab", "src_subword", "tgt_subword", "src_onmttok", "tgt_onmttok", "vocab_size")


def onmt_recipe(config: OnmtConfig, pairs: int) -> tuple[str, list[str]]:
    """The sections `model`, `train` and `decode` for so many training pairs, and notes on how they differ."""
    converter = _Converter(config, pairs)
    model = converter.model()
    train = converter.train(model)
    decode = converter.section(DecodeOptions, {})
    converter.note_the_rest(model)

    unused = {"word_vec_size", "input_feed"} if model.is_transformer else set()
    model_values = model.effective.model_dump(exclude_defaults=True, exclude=unused)
    sections = {
        "model": {"encoder_type": model.encoder_type, **model_values},
        "train": {"epochs": train.epochs, "optim": train.optim, **train.model_dump(exclude_defaults=True)},
        "decode": decode.model_dump(exclude_defaults=True),
    }
    text = yaml.safe_dump({name: values for name, values in sections.items() if values}, sort_keys=False)
    return f"# From the OpenNMT config, with OpenNMT's defaults for what it leaves out.\n{text}", converter.notes


class _Converter:
    """Takes the options of a config into sections, and notes what is lost on the way."""

    def __init__(self, config: OnmtConfig, pairs: int) -> None:
        self._config, self._pairs = config, pairs
        self.notes: list[str] = []
        self._options: dict[str, Any] = dict(ONMT_DEFAULTS)
        for name, value in config.options.items():
            self._options[name] = self._first_value(name, value)

    def model(self) -> ModelOptions:
        sizes = {}
        for name, by_side in BY_SIDE.items():
            values = [self._options[side] for side in by_side if side in self._options]
            if values and name not in self._options:  # In OpenNMT, too, the one for both sides prevails.
                sizes[name] = values[0]
                if len(values) < len(by_side) or len(set(values)) > 1:
                    self.notes.append(f"Encoder and decoder have one {name}, which is {values[0]}.")
        model = self.section(ModelOptions, sizes)
        if model.is_transformer:
            self._note_transformer(model)
        return model

    def train(self, model: ModelOptions) -> TrainOptions:
        changes: dict[str, Any] = {"warmup_steps": 0}
        if model.is_transformer:
            changes["param_init"] = TrainOptions().param_init  # It is unused.
        elif self._number("param_init", default=1) == 0:
            changes["param_init"] = TrainOptions().param_init
            self.notes.append(f"A recurrent model starts uniform, so param_init is {changes['param_init']} and not 0.")
        # Several GPUs each take a batch of an update.
        changes["accum_count"] = round(self._number("accum_count", default=1) * self._number("world_size"))
        train = self.section(TrainOptions, changes)

        steps_an_epoch = train.steps(self._pairs)
        train_steps = self._number("train_steps")
        epochs = min(max(1, round(train_steps / steps_an_epoch)), MAX_EPOCHS)
        basis = f", if a sentence has {TYPICAL_TOKENS} tokens" if train.batch_type == "tokens" else ""
        self.notes.append(
            f"A study counts in epochs, and one has about {steps_an_epoch:,} steps{basis}. So train_steps has become "
            f"{epochs:,} epochs, or {epochs * steps_an_epoch:,} steps, and any decay is rounded to whole epochs."
        )
        if epochs > MANY_EPOCHS:
            self.notes.append("That is very many. The config seems made for more text: lower epochs and batch_size.")
        changes |= {"epochs": epochs, **self._schedule(train, model, epochs, steps_an_epoch)}
        if validations := self._number("early_stopping", default=0):
            changes["early_stopping"] = math.ceil(validations * self._number("valid_steps") / steps_an_epoch)
        return self.section(TrainOptions, changes)

    def section(self, kind: type[Section], changes: Mapping[str, Any]) -> Section:
        """The section with the options that have the same name and meaning in OpenNMT, and with these changes."""
        same = (kind.model_fields.keys() & onmt_names() & self._options.keys()) - CONVERTED
        try:
            return kind.model_validate({name: self._options[name] for name in same} | dict(changes))
        except ValidationError as error:
            detail = error.errors()[0]
            name = str(detail["loc"][0]) if detail["loc"] else ""
            cause = explain(detail)
            if detail["type"] == "literal_error":
                cause = f"tagbench lacks {detail['input']}: it has {detail['ctx']['expected']}"
            raise self._mistake(name, cause) from None

    def note_the_rest(self, model: ModelOptions) -> None:
        """Name each option that was not taken, unless it has no bearing or says what the study does anyway."""
        taken = {name for kind in (ModelOptions, TrainOptions, DecodeOptions) for name in kind.model_fields}
        implied = ALWAYS | model.for_onmt | (OF_TRANSFORMERS if model.is_transformer else {})
        lacking, vocabulary, unknown = [], [], []
        for name in self._config.options:
            if name not in onmt_names():
                unknown.append(name)
            elif name.startswith(VOCABULARY):
                vocabulary.append(name)
            elif not (name in taken | CONVERTED or name.startswith(BOOKKEEPING) or self._says(name, implied.get(name))):
                lacking.append(f"{name} (see {COUNTERPARTS[name]})" if name in COUNTERPARTS else name)
        if vocabulary:
            self.notes.append(f"A study learns its own subwords and vocabulary, in place of {', '.join(vocabulary)}.")
        if lacking:
            self.notes.append(f"tagbench lacks these options of OpenNMT-py, as they are set: {', '.join(lacking)}.")
        if unknown:
            self.notes.append(f"These are no options of OpenNMT-py 3.5.1, and were left out: {', '.join(unknown)}.")

    def _note_transformer(self, model: ModelOptions) -> None:
        if unset := [name for name in OF_TRANSFORMERS if name not in self._options]:
            self.notes.append(f"A study's Transformer always has what these options turn on: {', '.join(unset)}.")
        if "word_vec_size" in model.model_fields_set and model.word_vec_size != model.hidden_size:
            self.notes.append("A study's Transformer has embeddings as wide as its hidden_size.")
        if self._number("param_init"):
            self.notes.append("A study's Transformer starts by Glorot's rule alone, so param_init has no bearing.")

    def _schedule(self, train: TrainOptions, model: ModelOptions, epochs: int, steps_an_epoch: int) -> dict[str, Any]:
        """The options that give the config's learning rates."""
        method = self._options["decay_method"]
        if method == "noam":  # A study's `learning_rate` is the peak, which OpenNMT derives from its own.
            warmup_steps = round(self._number("warmup_steps"))
            if warmup_steps >= epochs * steps_an_epoch:
                self.notes.append("A run would end within its warm-up: lower warmup_steps.")
            peak = train.first_rate / math.sqrt(model.hidden_size * max(1, warmup_steps))
            return {"warmup_steps": warmup_steps, "learning_rate": float(f"{peak:.4g}")}
        if method != "none":
            raise self._mistake("decay_method", f"tagbench lacks {method}: use noam or none")
        decay_start = max(1, round(self._number("start_decay_steps") / steps_an_epoch))
        if decay_start >= epochs:
            return {"learning_rate_decay": TrainOptions().learning_rate_decay}
        return {"decay_start": decay_start, "decay_epochs": max(1, round(self._number("decay_steps") / steps_an_epoch))}

    def _first_value(self, name: str, value: Any) -> Any:
        """OpenNMT takes some options as a list, with a value for each stretch of the run."""
        if name not in ("dropout", "attention_dropout", "accum_count") or not isinstance(value, list) or not value:
            return value
        if len(set(map(str, value))) > 1:
            self.notes.append(f"{name} stays at its first value, {value[0]}, for the whole run.")
        return value[0]

    def _number(self, name: str, default: float = 0) -> float:
        try:
            return _NUMBER.validate_python(self._options.get(name, default))
        except ValidationError as error:
            raise self._mistake(name, explain(error.errors()[0])) from None

    def _says(self, name: str, value: Any) -> bool:
        """Whether the config gives an option this value, which may be in a list of one."""
        wanted = value[0] if isinstance(value, list) else value
        written = str(self._options[name]).lower().removesuffix("-flash")  # A kernel, and no other attention.
        return wanted is not None and written == str(wanted).lower()

    def _mistake(self, name: str, cause: str) -> UsageError:
        origin = self._config.origins.get(name, str(self._config.path))
        return UsageError(f"{origin}: {name}: {cause}" if name else f"{origin}: {cause}")
