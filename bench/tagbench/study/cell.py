"""A cell, which is one value of every option, and the axes by which a grid names the options.

A grid's axes are of two kinds. Most, such as `learning_rate`, are searched: validation scores choose one value. The
others, such as `subwords`, are compared: each combination of their values is a setup, which has its own search and its
own test scores.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from tagbench.common.values import Frozen
from tagbench.study.options import DecodeOptions, ModelOptions, TrainOptions
from tagbench.study.text_options import Backtranslation, Subwords, Tokenizer

Value = bool | int | float | str | None

# The sections of a study file whose options can be axes.
SECTIONS: dict[str, type[Frozen]] = {
    "model": ModelOptions,
    "train": TrainOptions,
    "decode": DecodeOptions,
    "subwords": Subwords,
    "tokenizer": Tokenizer,
    "backtranslation": Backtranslation,
}
BY_METHOD = ("subwords", "tokenizer", "backtranslation")  # The name of such a section stands for its `method`.
FREE_TEXT = {"pattern", "dictionary", "embeddings"}  # These are no axes, whose values go into the names of files.


def _axis_name(section: str, option: str) -> str:
    """The name that a grid has for an option, such as `layers`, `subwords` or `subwords.size`."""
    if section not in BY_METHOD:
        return option
    if option == "method":
        return section
    return f"{section}.{option}"


# The section and the option of each axis.
AXES = {
    _axis_name(section, option): (section, option)
    for section, options in SECTIONS.items()
    for option in options.model_fields
    if option not in FREE_TEXT
}


def _axes_in(*sections: str) -> set[str]:
    return {axis for axis, (section, _) in AXES.items() if section in sections}


ARCHITECTURE = ("encoder_type", "rnn_type", "global_attention", "input_feed", "share_embeddings")
# The axes that are compared and not searched.
SETUP_AXES = {*_axes_in("decode", "subwords", "tokenizer", "backtranslation"), *ARCHITECTURE, "train_size"}
# The axes that decide which token ids a model reads.
ENCODING_AXES = {*_axes_in("subwords", "tokenizer"), "train_size", "share_embeddings"}

# The options of each `decay_method`.
STEPWISE_SCHEDULE = {"warmup_steps", "decay_start", "learning_rate_decay", "decay_epochs"}
LINEAR_SCHEDULE = {"warmup_share", "decay_share"}

# How a study file writes None, for the axes where that is not `off`.
UNSET = {
    "heads": "auto",
    "transformer_ff": "auto",
    "warmup_steps": "auto",
    "label_smoothing": "auto",
    "src_word_vec_init": "auto",
    "tgt_word_vec_init": "auto",
    "max_length": "auto",
    "train_size": "all",
}


def show(value: Value, axis: str = "") -> str:
    """A value as a study file writes it."""
    if value is None:
        return UNSET.get(axis, "off")
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, float):
        return f"{value:.12g}"
    return str(value)


def spelt(axes: Mapping[str, Value]) -> str:
    """Axes and their values as a name, such as `optim=adam,learning_rate=0.001`. With none it is `default`."""
    if not axes:
        return "default"
    return ",".join(f"{axis}={show(value, axis)}" for axis, value in axes.items())


@dataclass(frozen=True)
class Cell:
    """One point of the grid, with all the options of a run there."""

    axes: Mapping[str, Value]  # Its value on each axis of the study.
    departures: frozenset[str]  # The axes on which that is not the value that the study has outside its grid.
    model: ModelOptions
    train: TrainOptions
    decode: DecodeOptions
    subwords: Subwords
    tokenizer: Tokenizer
    backtranslation: Backtranslation

    def _unused_options(self) -> set[str]:
        """The options that make no difference in this cell, such as a Transformer's `rnn_type`."""
        if self.model.is_transformer:
            unused = {"rnn_type", "global_attention", "input_feed", "word_vec_size", "param_init"}
        else:
            unused = {"heads", "transformer_ff"}
        if self.model.global_attention == "none":
            unused.add("input_feed")
        if self.model.share_embeddings:
            unused.add("src_word_vec_init")
        if self.train.optim != "adam":
            unused.add("adam_beta2")
        unused |= STEPWISE_SCHEDULE if self.train.is_linear else LINEAR_SCHEDULE
        if self.decode.length_penalty == "none":
            unused.add("alpha")
        if self.subwords.method == "whole":
            unused.add("subwords.joint")
        if self.tokenizer.method != "kiwi":
            unused |= {"tokenizer.spacing", "tokenizer.typos"}
        if self.backtranslation.method == "none":
            unused |= {"backtranslation.ratio", "backtranslation.tag"}
        if self.backtranslation.method != "usmt":
            unused.add("backtranslation.rounds")
        return unused

    @cached_property
    def options(self) -> dict[str, Value]:
        """Every option that makes a difference in this cell, by the name of its axis."""
        unused = self._unused_options()
        options = {}
        for axis, (section, option) in AXES.items():
            if axis not in unused:
                options[axis] = getattr(getattr(self, section), option)
        options["learning_rate"] = self.train.first_rate
        return options

    @cached_property
    def active(self) -> dict[str, Value]:
        """Its values on the axes that make a difference in it."""
        unused = self._unused_options()
        return {axis: value for axis, value in self.axes.items() if axis not in unused}

    @cached_property
    def name(self) -> str:
        """Its active axes with their values. Cells that differ only on other axes have one name, and count as one."""
        return spelt(self.active)

    def _name_among(self, candidates: Collection[str]) -> str:
        """A name from those of the candidate axes that depart from the study's values, or else from the first."""
        axes = [axis for axis in self.active if axis in candidates]
        naming_axes = [axis for axis in axes if axis in self.departures]
        if not naming_axes:
            naming_axes = axes[:1]
        return spelt({axis: self.axes[axis] for axis in naming_axes})

    @cached_property
    def setup(self) -> str:
        """The name of its setup, which it shares with the cells that differ from it only on searched axes."""
        return self._name_among(SETUP_AXES)

    @cached_property
    def encoding(self) -> str:
        """A name that it shares with the cells that read the same token ids."""
        return self._name_among(ENCODING_AXES)

    def shown(self, axis: str) -> str:
        """Its value on an axis, for a table. That is blank if the axis makes no difference in this cell."""
        return show(self.axes[axis], axis) if axis in self.active else ""
