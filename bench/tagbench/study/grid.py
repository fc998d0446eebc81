"""The grid: options as axes."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Self

from pydantic import TypeAdapter, ValidationError, model_validator

from tagbench.common.errors import suggest
from tagbench.common.values import Frozen
from tagbench.study.cell import AXES, FREE_TEXT, SECTIONS, SETUP_AXES, Value, show
from tagbench.study.mistakes import MistakeAt, explain

SECTION_OF = {option: section for section, option in AXES.values() if section in {"model", "train"}}
WHOLE_NUMBERS = {"layers", "hidden_size", "word_vec_size", "heads", "transformer_ff", "epochs", "batch_size"}
WHOLE_NUMBERS |= {"decay_start", "decay_epochs", "warmup_steps"}

TPE_RANDOM_TRIALS = 8  # The first trials of `search: tpe`, which do not depend on any score.
TPE_FINALISTS = 3  # Its best trials, which get every seed.


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def distinct(values: Iterable[Any]) -> Any:
    seen = set()
    for value in values:
        if str(value).lower() in seen:
            raise ValueError(f"{show(value)} is there twice")
        seen.add(str(value).lower())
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


Grid = dict[str, tuple[Value, ...] | Range]


def corners(values: tuple[Value, ...] | Range) -> tuple[Value, ...]:
    return (values.low, values.high) if isinstance(values, Range) else values


def by_axis(grid: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """An option may also be written with its section, before a dot or around it."""
    names = {".".join(place): axis for axis, place in AXES.items()}
    for key, values in grid.items():
        is_section = key in SECTIONS and isinstance(values, dict)
        for name, each in ({f"{key}.{k}": v for k, v in values.items()} if is_section else {key: values}).items():
            yield names.get(name, name), each


def read_grid(grid: Any, place: tuple[str | int, ...]) -> Grid:
    """Read each axis's values as the option of that name reads them."""
    if not isinstance(grid, dict):
        raise MistakeAt(*place, cause="a grid gives each option a list of values, as in {optim: [sgd, adam]}")
    typed: Grid = {}
    for axis, values in by_axis(grid):
        if axis.partition(".")[2] in FREE_TEXT:
            raise MistakeAt(*place, axis, cause="it cannot be an axis: set it once, outside the grid")
        if axis not in AXES:
            raise MistakeAt(*place, axis, cause=f"no such option: {suggest(axis, AXES)}")
        if axis in typed:
            raise MistakeAt(*place, axis, cause="the axis is there twice")
        section, option = AXES[axis]
        field = SECTIONS[section].model_fields[option]
        alone: Any = Annotated[field.annotation, *field.metadata, None]  # A cell checks the options together.
        reader: TypeAdapter[Value] = TypeAdapter(alone, config={"allow_inf_nan": False})
        try:
            if isinstance(values, dict | Range):
                typed[axis] = Range.model_validate(values)
                if isinstance(field.default, bool | str):
                    raise ValueError("only a number can have a range")
                if axis in SETUP_AXES:
                    raise ValueError("its values are compared and not tuned, so list them")
            else:
                typed[axis] = distinct(tuple(reader.validate_python(v) for v in listed(values)))
        except ValidationError as error:
            raise MistakeAt(*place, axis, cause=explain(error.errors()[0])) from None
        except ValueError as error:
            raise MistakeAt(*place, axis, cause=str(error)) from None
        if not typed[axis]:
            raise MistakeAt(*place, axis, cause="it has no values")
    return typed
