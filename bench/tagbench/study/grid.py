"""Reading a grid, which gives some options a list or a range of values. Each such option is an axis."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Self

from pydantic import TypeAdapter, ValidationError, model_validator

from tagbench.common.errors import suggest
from tagbench.common.values import Frozen
from tagbench.study.cell import AXES, FREE_TEXT, SECTIONS, SETUP_AXES, Value, show
from tagbench.study.mistakes import MistakeAt, explain
from tagbench.study.onmt_names import lacking_option

# The section of each option that may be written under either `model` or `train`.
SECTION_OF = {option: section for section, option in AXES.values() if section in {"model", "train"}}
# The axes whose range is sampled as integers.
WHOLE_NUMBERS = {
    "layers",
    "hidden_size",
    "word_vec_size",
    "heads",
    "transformer_ff",
    "epochs",
    "batch_size",
    "decay_start",
    "decay_epochs",
    "warmup_steps",
    "accum_count",
    "early_stopping",
    "average_checkpoints",
}

TPE_RANDOM_TRIALS = 8  # The first trials of `search: tpe`, which do not depend on any score.
TPE_FINALISTS = 3  # Its best trials, which get every seed.


def listed(value: Any) -> Any:
    """The value as a list: a single one stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def distinct(values: Iterable[Any]) -> Any:
    """The same values, after a check that none is there twice, whatever its case."""
    seen = set()
    for value in values:
        text = str(value).lower()
        if text in seen:
            raise ValueError(f"{show(value)} is there twice")
        seen.add(text)
    return values


class Range(Frozen):
    """An axis for `search: tpe` to sample from."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 on a log scale")
        return self


AxisValues = tuple[Value, ...] | Range
Grid = dict[str, AxisValues]


def corners(values: AxisValues) -> tuple[Value, ...]:
    """The listed values of an axis, or the two ends of its range."""
    return (values.low, values.high) if isinstance(values, Range) else values


_AXIS_BY_FULL_NAME = {f"{section}.{option}": axis for axis, (section, option) in AXES.items()}


def axis_named(name: str) -> str:
    """The axis for a name that may include the section: `decode.beam_size` gives `beam_size`."""
    return _AXIS_BY_FULL_NAME.get(name, name)


def by_axis(grid: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each axis of a grid with its values, also where it is written within its section: `subwords: {size: [8, 9]}`."""
    for key, values in grid.items():
        if key in SECTIONS and isinstance(values, dict):
            for option, option_values in values.items():
                yield axis_named(f"{key}.{option}"), option_values
        else:
            yield axis_named(key), values


def read_grid(grid: Any, place: tuple[str | int, ...]) -> Grid:
    """A grid as it was written, with its values typed and checked. `place` is its path of keys, for messages."""
    if not isinstance(grid, dict):
        raise MistakeAt(*place, cause="a grid gives each option a list of values, as in {optim: [sgd, adam]}")
    typed: Grid = {}
    for axis, values in by_axis(grid):
        if axis in typed:
            raise MistakeAt(*place, axis, cause="the axis is there twice")
        try:
            typed[axis] = _read_axis(axis, values)
        except ValidationError as error:
            raise MistakeAt(*place, axis, cause=explain(error.errors()[0])) from None
        except ValueError as error:
            raise MistakeAt(*place, axis, cause=str(error)) from None
    return typed


def _read_axis(axis: str, values: Any) -> AxisValues:
    """An axis's range, or its values as the option of that name reads them."""
    if axis.partition(".")[2] in FREE_TEXT or axis == "precision":
        raise ValueError("it cannot be an axis: set it once, outside the grid")
    if axis not in AXES:
        raise ValueError(lacking_option(axis) or f"no such option: {suggest(axis, AXES)}")
    section, option = AXES[axis]
    field = SECTIONS[section].model_fields[option]

    if isinstance(values, dict | Range):
        value_range = Range.model_validate(values)
        if isinstance(field.default, bool | str):
            raise ValueError("only a number can have a range")
        if axis in SETUP_AXES:
            raise ValueError("its values are compared and not tuned, so list them")
        return value_range

    # This checks the one option, and each cell checks its options together. `Annotated` needs the None if the field
    # has no constraints.
    option_type: Any = Annotated[field.annotation, *field.metadata, None]
    validator: TypeAdapter[Value] = TypeAdapter(option_type, config={"allow_inf_nan": False})
    typed = tuple(validator.validate_python(value) for value in listed(values))
    if not typed:
        raise ValueError("it has no values")
    distinct(typed)
    return typed
