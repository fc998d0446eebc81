"""A study: which corpora to slice, and which models to train on them."""

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import regex
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from tagbench.common.languages import is_language, read_language
from tagbench.common.values import Frozen
from tagbench.evaluation.metrics.names import CONTENT_METRICS, TEST_METRICS, TITLES
from tagbench.study.cell import AXES, SECTIONS, SETUP_AXES, Cell, Value
from tagbench.study.consistency import check
from tagbench.study.grid import SECTION_OF, Grid, corners, distinct, listed, read_grid
from tagbench.study.mistakes import MistakeAt, one_of
from tagbench.study.options import Count, CountOrOff, DecodeOptions, Lower, ModelOptions, TrainOptions
from tagbench.study.text_options import Backtranslation, Place, Subwords, Tokenizer
from tagbench.study.variants import VARIANTS

POOLED = "all"  # Stands for the domains taken together.
Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = ("train", "valid", "test")
CORPUS_PLACES = (*SPLITS, "monolingual", "synthetic")  # The keys of a corpus that are paths.


def read_pair(text: str) -> str:
    """A pair as it names files and runs. Two codes keep their spelling, and `English-German` becomes `en-de`."""
    match = re.fullmatch(r"([a-z]{2,3}(?:_\w+)?)-([a-z]{2,3}(?:_\w+)?)", text, re.ASCII | re.IGNORECASE)
    if match and match[1].lower() != match[2].lower():
        return "-".join(code[:3].lower() + code[3:] for code in match.groups())
    parts = text.split("-")
    readings = []
    for middle in range(1, len(parts)):
        source, target = _code_of(parts[:middle]), _code_of(parts[middle:])
        if source and target and source != target:
            readings.append(f"{source}-{target}")
    if len(readings) != 1:
        raise ValueError(f"{text} is not source-target in two languages, such as de-en, pt_BR-en or German-English")
    return readings[0]


def _code_of(parts: Sequence[str]) -> str | None:
    """The code of one side of a pair. A region or script after a hyphen must be in its usual case, as in `pt-BR`."""
    text = "-".join(parts)
    if not is_language(text):
        return None
    code = read_language(text).code
    return code if set(parts[1:]) <= set(code.split("_")) else None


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


def languages(pair: str) -> tuple[str, str]:
    source, target = pair.split("-")
    return source, target


def _column_names(value: Any) -> Any:
    """`columns` is a list, or a pair such as `en-de`."""
    names = languages(read_pair(value)) if isinstance(value, str) else value
    if isinstance(names, list | tuple) and len(names) < 2:
        raise ValueError("name each column in order, as in [en, de]")
    return names


class Corpus(Frozen):
    """Where a domain's text is. Validation and test sets are cut from `train` unless given."""

    train: Place
    valid: Place | None = None
    test: Place | None = None
    monolingual: Place | None = None
    synthetic: Place | None = None
    columns: Annotated[tuple[str, ...] | None, BeforeValidator(_column_names)] = None  # Of a table with no header.

    @model_validator(mode="before")
    @classmethod
    def _from_one_place(cls, value: Any) -> Any:
        return {"train": value} if isinstance(value, str) else value


class Slice(Frozen):
    """Sentence pairs for each domain, and which pairs are usable."""

    train: Count | dict[str, Count]
    valid: Count | dict[str, Count] = 1000
    test: Count | dict[str, Count] = 1000
    monolingual: Count = 1_000_000  # At most, in each language.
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


Several = (BeforeValidator(listed), AfterValidator(distinct), Field(min_length=1))


class Study(Frozen):
    name: str = Field(min_length=1, max_length=200)
    note: str = ""
    pairs: Annotated[tuple[Annotated[str, AfterValidator(read_pair)], ...], *Several]
    domains: Annotated[
        dict[Annotated[str, AfterValidator(_domain)], Corpus], AfterValidator(distinct), Field(min_length=1)
    ]
    unseen: dict[Annotated[str, AfterValidator(_domain)], Corpus] = Field(default={})  # Only ever tested, as a probe.
    slice: Slice
    tokenizer: Tokenizer = Tokenizer()
    subwords: Subwords = Subwords()
    backtranslation: Backtranslation = Backtranslation()
    variants: Annotated[
        tuple[Annotated[str, one_of("variant", VARIANTS)], ...], *Several, AfterValidator(_with_what_they_need)
    ] = ("clean", "tagged")
    model: ModelOptions = ModelOptions()
    train: TrainOptions = TrainOptions()
    finetune: Finetune = Finetune()
    metric: Annotated[str, one_of("metric", TITLES)] = "bleu"
    content_words: bool = False
    stopwords: Place | None = None
    probes: bool = True
    decode: DecodeOptions = DecodeOptions()
    precision: Annotated[Literal["auto", "bf16", "fp32"], Lower] = "auto"
    keep_optimizer: Annotated[Literal["auto", "all", "chosen", "none"], Lower] = "auto"
    grid: Annotated[tuple[Grid, ...], Field(min_length=1)] = ({},)
    seeds: Annotated[tuple[Annotated[int, Field(ge=0)], ...], *Several] = (1, 2, 3)
    final_seeds: CountOrOff = None
    search: Annotated[Literal["grid", "halving", "tpe"], Lower] = "grid"
    trials: int = Field(20, gt=0, le=1000)

    @model_validator(mode="before")
    @classmethod
    def _arrange(cls, study: Any) -> Any:
        """Put each option in its section, whichever it was written in, and type the grid's values."""
        if not isinstance(study, dict):
            return study
        study = dict(study)
        sections = {name: study.get(name, {}) for name in ("model", "train")}
        written = {name: dict(options) for name, options in sections.items() if isinstance(options, dict)}
        if len(written) == len(sections):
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
        encoders = [written.get("model", {}).get("encoder_type")]
        encoders += [value for grid in study.get("grid", ()) for value in grid.get("encoder_type", ())]
        if "train" in written and "transformer" in (str(name).lower() for name in encoders):
            written["train"].setdefault("optim", "adam")  # SGD at OpenNMT's rate would not train it.
        return study | written

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        check(self)
        return self

    @property
    def test_metrics(self) -> tuple[str, ...]:
        """The metrics that are computed on the test sets: those of every study, and those that this one asks for."""
        metrics = list(TEST_METRICS)
        if self.content_words or self.stopwords or self.metric in CONTENT_METRICS:
            metrics += CONTENT_METRICS
        metrics.append(self.metric)
        return tuple(dict.fromkeys(metrics))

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

    @cached_property
    def setups(self) -> dict[str, tuple[Cell, ...]]:
        """The cells, by the values of the axes that are compared and not tuned."""
        names = dict.fromkeys(cell.setup for cell in self.cells)
        return {name: tuple(cell for cell in self.cells if cell.setup == name) for name in names}

    @property
    def searched_axes(self) -> Grid:
        """What `tpe` searches."""
        return {axis: values for axis, values in self.grid[0].items() if axis not in SETUP_AXES}

    def setting(self, axis: str) -> Value:
        """What the option is where no grid sets it."""
        value: Value = getattr(getattr(self, AXES[axis][0]), AXES[axis][1])
        return value

    def cell(self, values: Mapping[str, Value]) -> Cell:
        """The study's options, with these in their place."""
        sections: dict[str, Any] = {name: getattr(self, name) for name in SECTIONS}
        try:
            for name in {AXES[axis][0]: None for axis in values}:
                changes = {AXES[axis][1]: value for axis, value in values.items() if AXES[axis][0] == name}
                sections[name] = SECTIONS[name](**sections[name].model_dump() | changes)
        except ValidationError as error:
            raise MistakeAt("grid", cause=error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        train = sections["train"]
        if train.decay_start and train.decay_start > train.epochs:
            raise MistakeAt(
                "grid" if "decay_start" in values else "train",
                "decay_start",
                cause=f"epoch {train.decay_start} is past the last epoch, {train.epochs}: lower it, or use off",
            )
        axes = {axis: getattr(sections[AXES[axis][0]], AXES[axis][1]) for axis in self.axes}
        departures = frozenset(axis for axis in axes if axes[axis] != self.setting(axis))
        rate = {"learning_rate": train.rates[0]} if "learning_rate" in axes else {}
        return Cell(axes | rate, departures, **sections)

    def real_pairs(self, cell: Cell) -> dict[str, int]:
        """How many of each domain's training slice the cell uses."""
        sizes = {domain: self.slice.size("train", domain) for domain in self.domains}
        return {domain: min(size, cell.train.train_size or size) for domain, size in sizes.items()}

    def synthetic_pairs(self, cell: Cell) -> dict[str, int]:
        """How many the cell adds, for each domain that has text for them."""
        options = cell.backtranslation
        key = "synthetic" if options.method == "own" else "monolingual"
        sizes = {name: options.pairs(real) for name, real in self.real_pairs(cell).items()}
        return {name: size for name, size in sizes.items() if size and getattr(self.domains[name], key)}

    def sentences(self, cell: Cell) -> int:
        return sum(self.real_pairs(cell).values()) + sum(self.synthetic_pairs(cell).values())

    @cached_property
    def epoch_size(self) -> int:
        """The sentences of the cell that has most. The others go over theirs again, to take as many updates."""
        return max(self.sentences(cells[0]) for cells in self.setups.values())

    def with_places(self, change: Callable[[str], str]) -> dict[str, Any]:
        """The study's values, with every path changed."""
        values = self.model_dump(mode="json")
        corpora = [*values["domains"].values(), *values["unseen"].values()]
        homes = [(values, "stopwords"), (values["tokenizer"], "dictionary"), (values["backtranslation"], "embeddings")]
        for home, key in [*homes, *((corpus, key) for corpus in corpora for key in CORPUS_PLACES)]:
            if home[key] and not home[key].startswith("opus:"):
                home[key] = change(home[key])
        return values

    @property
    def all_seeds(self) -> tuple[int, ...]:
        """The seeds of the cell at which the variants are compared."""
        spare = (seed for seed in itertools.count(1) if seed not in self.seeds)
        return (*self.seeds, *itertools.islice(spare, max(0, (self.final_seeds or 0) - len(self.seeds))))
