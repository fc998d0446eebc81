"""A study: which corpora to slice, and which models to train on them."""

import itertools
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import regex
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from tagbench.errors import suggest
from tagbench.scoring.names import TITLES
from tagbench.study.grid import SECTION_OF, SECTIONS, Cell, Grid, Range, Value, corners, distinct, listed, read_grid
from tagbench.study.mistakes import MistakeAt
from tagbench.study.options import Count, DecodeOptions, Frozen, Lower, ModelOptions, TrainOptions
from tagbench.text.variants import VARIANTS

POOLED = "all"  # Stands for the domains taken together.
MAX_RUNS = 20_000
Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = ("train", "valid", "test")


def _pair(text: str) -> str:
    match = re.fullmatch(r"([a-z]{2,3}(?:_\w+)?)-([a-z]{2,3}(?:_\w+)?)", text, re.ASCII | re.IGNORECASE)
    if not match or match[1].lower() == match[2].lower():
        raise ValueError(f"{text} is not source-target in two language codes, such as de-en or pt_BR-en")
    return "-".join(code[:3].lower() + code[3:] for code in match.groups())


def _domain(name: str) -> str:
    if not regex.fullmatch(r"\w[\w.+-]{0,39}", name):
        raise ValueError("a domain names a tag and files, so use up to 40 letters, digits and . + - _")
    if name.lower() == POOLED:
        raise ValueError(f"{POOLED} stands for the pooled domains in results: choose another name")
    return name


def _with_what_they_need(variants: tuple[str, ...]) -> tuple[str, ...]:
    """A variant that goes on from another brings that one and its own baseline along."""
    needed = [
        other for name in variants if (parent := VARIANTS[name].parent) for other in (parent, VARIANTS[name].baseline)
    ]
    complete = tuple(dict.fromkeys([*variants, *needed]))
    if not any(VARIANTS[name].is_searched for name in complete):
        raise ValueError("add clean, which chooses the cell at which these are trained")
    return complete


def _metric(name: str) -> str:
    names = {valid.lower(): valid for valid in TITLES}
    if name.lower() not in names:
        raise ValueError(f"{name} is not a metric: {suggest(name, TITLES)}")
    return names[name.lower()]


def _variant(name: str) -> str:
    if name not in VARIANTS:
        raise ValueError(f"{name} is not a variant: {suggest(name, VARIANTS)}")
    return name


def languages(pair: str) -> tuple[str, str]:
    source, target = pair.split("-")
    return source, target


Place = Annotated[str, Field(min_length=1)]


class Corpus(Frozen):
    """Where a domain's text is. Validation and test sets are cut from `train` unless given."""

    train: Place
    valid: Place | None = None
    test: Place | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_one_place(cls, value: Any) -> Any:
        return {"train": value} if isinstance(value, str) else value


class Slice(Frozen):
    """Sentence pairs for each domain, and which pairs are usable."""

    train: Count | dict[str, Count]
    valid: Count | dict[str, Count] = 1000
    test: Count | dict[str, Count] = 1000
    max_words: int = Field(80, gt=0, le=1000)
    max_ratio: float = Field(3, ge=1)
    seed: int = 1

    def size(self, split: Split, domain: str) -> int:
        size: int | dict[str, int] = getattr(self, split)
        return size if isinstance(size, int) else size[domain]


class Finetune(Frozen):
    """The further training of the variants that go on from the clean model."""

    epochs: int = Field(3, gt=0, le=1000)
    rate_factor: float = Field(0.25, gt=0)  # Times the cell's first learning rate.


class Subwords(Frozen):
    method: Annotated[Literal["bpe"], Lower] = "bpe"
    size: Count = 32000


Several = (BeforeValidator(listed), AfterValidator(distinct), Field(min_length=1))


class Study(Frozen):
    name: str = Field(min_length=1, max_length=200)
    note: str = ""
    pairs: Annotated[tuple[Annotated[str, AfterValidator(_pair)], ...], *Several]
    domains: Annotated[
        dict[Annotated[str, AfterValidator(_domain)], Corpus], AfterValidator(distinct), Field(min_length=1)
    ]
    unseen: dict[Annotated[str, AfterValidator(_domain)], Corpus] = Field(default={})  # Only ever tested, as a probe.
    slice: Slice
    subwords: Subwords = Subwords()
    variants: Annotated[
        tuple[Annotated[str, Lower, AfterValidator(_variant)], ...], *Several, AfterValidator(_with_what_they_need)
    ] = ("clean", "tagged")
    model: ModelOptions = ModelOptions()
    train: TrainOptions = TrainOptions()
    finetune: Finetune = Finetune()
    metric: Annotated[str, AfterValidator(_metric)] = "bleu"
    probes: bool = True
    decode: DecodeOptions = DecodeOptions()
    precision: Annotated[Literal["auto", "bf16", "fp32"], Lower] = "auto"
    grid: Annotated[tuple[Grid, ...], Field(min_length=1)] = ({},)
    seeds: Annotated[tuple[Annotated[int, Field(ge=0)], ...], *Several] = (1, 2, 3)
    final_seeds: int | None = Field(None, gt=0, le=1000)
    search: Annotated[Literal["grid", "halving", "tpe"], Lower] = "grid"
    trials: int = Field(20, gt=0, le=1000)

    @model_validator(mode="before")
    @classmethod
    def _arrange(cls, study: Any) -> Any:
        """Put each option in its section, whichever it was written in, and type the grid's values."""
        if not isinstance(study, dict):
            return study
        study = dict(study)
        written = {name: dict(study.get(name, {})) for name in SECTIONS if isinstance(study.get(name, {}), dict)}
        if len(written) == len(SECTIONS):
            for section, options in written.items():
                for option in [o for o in options if SECTION_OF.get(o, section) != section]:
                    if option in written[SECTION_OF[option]]:
                        raise MistakeAt(section, option, cause="it is set under both model and train")
                    written[SECTION_OF[option]][option] = options.pop(option)
        if isinstance(study.get("unseen"), dict):  # A test set is all that such a domain needs.
            study["unseen"] = {
                name: {"train": c.get("test")} | c if isinstance(c, dict) else c for name, c in study["unseen"].items()
            }
        if "grid" in study:
            numbered = isinstance(study["grid"], list | tuple)
            grids = enumerate(listed(study["grid"]))
            study["grid"] = [read_grid(grid, ("grid", n) if numbered else ("grid",)) for n, grid in grids]
        return study | written

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for split in SPLITS:
            sizes = getattr(self.slice, split)
            names = self.domains | self.unseen if split == "test" else self.domains
            if isinstance(sizes, dict) and set(sizes) != set(names):
                raise MistakeAt("slice", split, cause=f"give a size for each of {', '.join(names)}")
        if both := [name for name in self.unseen if name.lower() in map(str.lower, self.domains)]:
            raise MistakeAt("unseen", both[0], cause="it is also under domains, which are trained on")
        if self.final_seeds and self.final_seeds < len(self.seeds):
            raise MistakeAt("final_seeds", cause=f"it counts the {len(self.seeds)} seeds too, so cannot be fewer")
        if self.search == "tpe" and (len(self.grid) > 1 or not self.axes):
            raise MistakeAt("grid", cause="search: tpe takes one grid, with at least one axis")
        size = 0
        for grid in self.grid:
            cells = 1
            for axis, values in grid.items():
                if isinstance(values, Range) and self.search != "tpe":
                    raise MistakeAt("grid", axis, cause="a range needs search: tpe; otherwise list the values")
                cells *= len(corners(values))
            size += cells * len(self.pairs) * len(self.variants) * len(self.seeds)
        if size > MAX_RUNS:
            raise MistakeAt("grid", cause=f"it makes {size:,} runs, and the limit is {MAX_RUNS:,}")
        self.cells  # noqa: B018 - Building them checks them.
        return self

    @property
    def searched(self) -> tuple[str, ...]:
        """The variants that are trained at every cell, and so choose one."""
        return tuple(name for name in self.variants if VARIANTS[name].is_searched)

    @cached_property
    def axes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(axis for grid in self.grid for axis in grid))

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        """The union of the grids. Of a range, only its ends."""
        cells = (
            self.cell(dict(zip(grid, values, strict=True)))
            for grid in self.grid
            for values in itertools.product(*map(corners, grid.values()))
        )
        return tuple({cell.name: cell for cell in cells}.values())

    def cell(self, values: Mapping[str, Value]) -> Cell:
        """The study's options, with these in their place."""
        options = self.model.model_dump() | self.train.model_dump() | dict(values)
        try:
            model = ModelOptions(**{name: options[name] for name in ModelOptions.model_fields})
            train = TrainOptions(**{name: options[name] for name in TrainOptions.model_fields})
        except ValidationError as error:
            raise MistakeAt("grid", cause=error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        if train.decay_start and train.decay_start > train.epochs:
            raise MistakeAt(
                "grid" if "decay_start" in values else "train",
                "decay_start",
                cause=f"epoch {train.decay_start} is past the last epoch, {train.epochs}: lower it, or use off",
            )
        options = model.model_dump() | train.model_dump() | {"learning_rate": train.rates[0]}
        return Cell({axis: options[axis] for axis in self.axes}, model, train)

    @property
    def all_seeds(self) -> tuple[int, ...]:
        """The seeds of the cell at which the variants are compared."""
        spare = (seed for seed in itertools.count(1) if seed not in self.seeds)
        return (*self.seeds, *itertools.islice(spare, max(0, (self.final_seeds or 0) - len(self.seeds))))
