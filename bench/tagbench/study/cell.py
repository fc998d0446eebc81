"""A cell: one value of every option, under the names that a grid has for them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from tagbench.common.values import Frozen
from tagbench.study.options import DecodeOptions, ModelOptions, TrainOptions
from tagbench.study.text_options import Backtranslation, Subwords, Tokenizer

Value = bool | int | float | str | None

SECTIONS: dict[str, type[Frozen]] = {
    "model": ModelOptions,
    "train": TrainOptions,
    "decode": DecodeOptions,
    "subwords": Subwords,
    "tokenizer": Tokenizer,
    "backtranslation": Backtranslation,
}
BY_METHOD = ("subwords", "tokenizer", "backtranslation")  # The section's name alone stands for its method.
FREE_TEXT = {"pattern", "dictionary", "embeddings"}  # An axis's values go into the names of runs and files.

AXES = {
    (section if option == "method" else f"{section}.{option}") if section in BY_METHOD else option: (section, option)
    for section, kind in SECTIONS.items()
    for option in kind.model_fields
    if option not in FREE_TEXT
}
UNSET = dict.fromkeys(("heads", "transformer_ff", "warmup_steps", "label_smoothing", "max_length"), "auto")
UNSET["train_size"] = "all"
ARCHITECTURE = ("encoder_type", "rnn_type", "global_attention", "input_feed")
# These ask a question of their own, where the others are only tuned: each setup is searched and tested by itself.
SETUP_AXES = {axis for axis, (section, _) in AXES.items() if section not in {"model", "train"}}
SETUP_AXES |= {*ARCHITECTURE, "train_size"}
ENCODING_AXES = {axis for axis, (section, _) in AXES.items() if section in {"subwords", "tokenizer"}} | {"train_size"}


def show(value: Value, axis: str = "") -> str:
    """A value as a study file writes it."""
    if value is None:
        return UNSET.get(axis, "off")
    return f"{value:.12g}" if isinstance(value, float) else str(int(value) if isinstance(value, bool) else value)


def spelt(axes: Mapping[str, Value]) -> str:
    return ",".join(f"{axis}={show(value, axis)}" for axis, value in axes.items()) or "default"


@dataclass(frozen=True)
class Cell:
    """One point of the grid."""

    axes: Mapping[str, Value]
    departures: frozenset[str]  # The axes whose value is not the study's own.
    model: ModelOptions
    train: TrainOptions
    decode: DecodeOptions
    subwords: Subwords
    tokenizer: Tokenizer
    backtranslation: Backtranslation

    @cached_property
    def options(self) -> dict[str, Value]:
        """Every option that has a bearing here, by the name of its axis."""
        is_transformer, method = self.model.is_transformer, self.backtranslation.method
        idle = {
            ("rnn_type", "global_attention", "input_feed", "word_vec_size", "param_init"): is_transformer,
            ("heads", "transformer_ff"): not is_transformer,
            ("input_feed",): self.model.global_attention == "none",
            ("subwords.joint",): self.subwords.method == "whole",
            ("tokenizer.spacing", "tokenizer.typos"): self.tokenizer.method != "kiwi",
            ("backtranslation.ratio", "backtranslation.tag"): method == "none",
            ("backtranslation.rounds",): method != "usmt",
        }
        left_out = {axis for axes, is_idle in idle.items() if is_idle for axis in axes}
        options = {axis: getattr(getattr(self, section), option) for axis, (section, option) in AXES.items()}
        options["learning_rate"] = self.train.rates[0]
        return {axis: value for axis, value in options.items() if axis not in left_out}

    @cached_property
    def active(self) -> dict[str, Value]:
        """Its axes, but for those without a bearing, so that cells which differ only there are one."""
        return {axis: value for axis, value in self.axes.items() if axis in self.options}

    @cached_property
    def name(self) -> str:
        return spelt(self.active)

    def _named_by(self, among: Collection[str]) -> str:
        """The axes that depart from the study's settings; if none does, the first."""
        axes = [axis for axis in self.active if axis in among]
        return spelt({axis: self.axes[axis] for axis in [a for a in axes if a in self.departures] or axes[:1]})

    @cached_property
    def setup(self) -> str:
        return self._named_by(SETUP_AXES)

    @cached_property
    def encoding(self) -> str:
        """The same for cells that read the same token ids."""
        return self._named_by(ENCODING_AXES)

    def shown(self, axis: str) -> str:
        return show(self.axes[axis], axis) if axis in self.active else ""
