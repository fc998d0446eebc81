"""The grid: options as axes, and its cells."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import TypeAdapter, ValidationError, model_validator

from tagbench.errors import suggest
from tagbench.study.mistakes import MistakeAt, explain
from tagbench.study.options import Frozen, ModelOptions, TrainOptions

SECTIONS: dict[str, type[Frozen]] = {"model": ModelOptions, "train": TrainOptions}
SECTION_OF = {option: section for section, kind in SECTIONS.items() for option in kind.model_fields}
WHOLE_NUMBERS = {"layers", "hidden_size", "word_vec_size", "epochs", "batch_size", "decay_start", "decay_epochs"}

Value = bool | int | float | str | None


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def show(value: Value) -> str:
    """A value as a study file writes it."""
    if value is None:
        return "off"
    return f"{value:.12g}" if isinstance(value, float) else str(int(value) if isinstance(value, bool) else value)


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


@dataclass(frozen=True)
class Cell:
    """One point of the grid."""

    axes: Mapping[str, Value]
    model: ModelOptions
    train: TrainOptions

    @cached_property
    def name(self) -> str:
        return ",".join(f"{axis}={show(value)}" for axis, value in self.axes.items()) or "default"


Grid = dict[str, tuple[Value, ...] | Range]


def corners(values: tuple[Value, ...] | Range) -> tuple[Value, ...]:
    return (values.low, values.high) if isinstance(values, Range) else values


def read_grid(grid: Any, place: tuple[str | int, ...]) -> Grid:
    """Read each axis's values as the option of that name reads them."""
    if not isinstance(grid, dict):
        raise MistakeAt(*place, cause="a grid gives each option a list of values, as in {optim: [sgd, adam]}")
    typed: Grid = {}
    for axis, values in grid.items():
        if axis not in SECTION_OF:
            raise MistakeAt(*place, axis, cause=f"no such option: {suggest(axis, SECTION_OF)}")
        kind = SECTIONS[SECTION_OF[axis]]
        field = kind.model_fields[axis]
        alone: Any = Annotated[field.annotation, *field.metadata, None]  # A cell checks the options together.
        reader: TypeAdapter[Value] = TypeAdapter(alone, config={"allow_inf_nan": False})
        try:
            if isinstance(values, dict | Range):
                typed[axis] = Range.model_validate(values)
                if isinstance(getattr(kind(), axis), bool | str):
                    raise ValueError("only a number can have a range")
            else:
                typed[axis] = distinct(tuple(reader.validate_python(v) for v in listed(values)))
        except ValidationError as error:
            raise MistakeAt(*place, axis, cause=explain(error.errors()[0])) from None
        except ValueError as error:
            raise MistakeAt(*place, axis, cause=str(error)) from None
        if not typed[axis]:
            raise MistakeAt(*place, axis, cause="it has no values")
    return typed
