"""A study: which corpora to slice, and which models to train on them. Its fields are the keys of a study file."""

import itertools
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from tagbench.common.values import Frozen, unhashed_default
from tagbench.evaluation.metrics.names import CONTENT_METRICS, TEST_METRICS, TITLES
from tagbench.study.cell import AXES, SECTIONS, SETUP_AXES, Cell, Value
from tagbench.study.consistency import check
from tagbench.study.corpora import CORPUS_PLACES, POOLED, SPLITS, Corpus, DomainName, Slice, Split
from tagbench.study.grid import Grid, corners, distinct, listed
from tagbench.study.mistakes import MistakeAt, one_of
from tagbench.study.normalising import normalise
from tagbench.study.options import Count, CountOrOff, DecodeOptions, Finetune, Lower, ModelOptions, TrainOptions
from tagbench.study.pairs import languages, read_pair
from tagbench.study.text_options import PATH_OPTIONS, Backtranslation, Place, Subwords, Tokenizer
from tagbench.study.variants import BASELINE, PLACEBO, VARIANTS

__all__ = [
    "CORPUS_PLACES",
    "POOLED",
    "SPLITS",
    "Corpus",
    "Finetune",
    "Slice",
    "Split",
    "Study",
    "languages",
    "read_pair",
]


def _add_needed_variants(variants: tuple[str, ...]) -> tuple[str, ...]:
    """The variants, and after them the parent and the baseline of each one that starts from another's weights."""
    complete = list(variants)
    for name in variants:
        variant = VARIANTS[name]
        if variant.parent:
            complete += [variant.parent, variant.baseline]
    if not any(VARIANTS[name].is_searched for name in complete):
        raise ValueError("add clean, which chooses the cell at which these are trained")
    return tuple(dict.fromkeys(complete))


def _read_final_seeds(value: Any) -> Any:
    if str(value).lower() == "auto":
        return "auto"
    try:
        return _COUNT_OR_OFF.validate_python(value)
    except ValidationError:
        raise ValueError("it is a number of seeds, auto or off") from None


_COUNT_OR_OFF: TypeAdapter[int | None] = TypeAdapter(CountOrOff)
Pair = Annotated[str, AfterValidator(read_pair)]
VariantName = Annotated[str, one_of("variant", VARIANTS)]
Seed = Annotated[int, Field(ge=0)]
OneOrMore = (BeforeValidator(listed), AfterValidator(distinct), Field(min_length=1))  # A value, or a list of them.


class Study(Frozen):
    """A validated study file, and the cells and sizes that follow from it. docs/study.md describes each key."""

    name: str = Field(min_length=1, max_length=200)
    note: str = ""
    pairs: Annotated[tuple[Pair, ...], *OneOrMore]
    domains: Annotated[dict[DomainName, Corpus], AfterValidator(distinct), Field(min_length=1)]
    unseen: dict[DomainName, Corpus] = Field(default={})  # Domains that are tested, and never trained on.
    slice: Slice
    tokenizer: Tokenizer = Tokenizer()
    subwords: Subwords = Subwords()
    backtranslation: Backtranslation = Backtranslation()
    variants: Annotated[tuple[VariantName, ...], *OneOrMore, AfterValidator(_add_needed_variants)] = ("clean", "tagged")
    model: ModelOptions = ModelOptions()
    train: TrainOptions = TrainOptions()
    finetune: Finetune = Finetune()
    metric: Annotated[str, one_of("metric", TITLES)] = "bleu"
    content_words: bool = False
    stopwords: Place | None = None
    probes: bool = True
    decode: DecodeOptions = DecodeOptions()
    precision: Annotated[Literal["auto", "bf16", "fp32"], Lower] = "auto"
    tuned_models: Annotated[Literal["auto", "all", "lstm"], Lower] = "auto"
    keep_optimizer: Annotated[Literal["auto", "all", "chosen", "none"], Lower] = "auto"
    keep_weights: Annotated[Literal["all", "chosen"], Lower] = unhashed_default("all")
    grid: Annotated[tuple[Grid, ...], Field(min_length=1)] = ({},)
    seeds: Annotated[tuple[Seed, ...], *OneOrMore] = (1, 2, 3)
    final_seeds: Annotated[Count | Literal["auto"] | None, BeforeValidator(_read_final_seeds)] = None
    max_seeds: Count = 10
    margin: float = Field(0.5, gt=0)  # The half-width of the pooled interval at which `final_seeds: auto` stops.
    search: Annotated[Literal["grid", "halving", "tpe"], Lower] = "grid"
    trials: int = Field(20, gt=0, le=1000)

    @model_validator(mode="before")
    @classmethod
    def _normalise(cls, study: Any) -> Any:
        return normalise(study) if isinstance(study, dict) else study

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
        """The variants that are trained at every cell, and whose validation scores choose one."""
        return tuple(name for name in self.variants if VARIANTS[name].is_searched)

    @property
    def with_placebo(self) -> tuple[str, ...]:
        """The variants that are compared with the placebo as well: if the study has it, those with true tags."""
        if PLACEBO not in self.variants:
            return ()
        return tuple(name for name in self.variants if VARIANTS[name].knows_domain)

    @property
    def contrasts(self) -> list[tuple[str, str]]:
        """The comparisons among the searched variants, each as a variant and the one that it is compared with."""
        baselines = [(name, VARIANTS[name].baseline) for name in self.searched if name != BASELINE]
        placebos = [(name, PLACEBO) for name in self.with_placebo]
        return [(name, baseline) for name, baseline in baselines + placebos if baseline in self.searched]

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """The options that any grid varies, in the order in which they are written."""
        return tuple(dict.fromkeys(axis for grid in self.grid for axis in grid))

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        """The cells of all grids, each one once. An axis that is a range contributes only its two ends."""
        by_name = {}
        for grid in self.grid:
            values_by_axis = [corners(values) for values in grid.values()]
            for combination in itertools.product(*values_by_axis):
                cell = self.cell(dict(zip(grid, combination, strict=True)))
                by_name[cell.name] = cell
        return tuple(by_name.values())

    @cached_property
    def setups(self) -> dict[str, tuple[Cell, ...]]:
        """The cells of each setup, by its name. A setup is one combination of the axes that are compared."""
        by_setup: dict[str, list[Cell]] = {}
        for cell in self.cells:
            by_setup.setdefault(cell.setup, []).append(cell)
        return {name: tuple(cells) for name, cells in by_setup.items()}

    @property
    def searched_axes(self) -> Grid:
        """The axes from which `search: tpe` samples: those of its one grid that do not make setups."""
        return {axis: values for axis, values in self.grid[0].items() if axis not in SETUP_AXES}

    def setting(self, axis: str) -> Value:
        """The value that an option has where no grid sets it."""
        section, option = AXES[axis]
        value: Value = getattr(getattr(self, section), option)
        return value

    def cell(self, values: Mapping[str, Value]) -> Cell:
        """The cell that has these values on their axes, and the study's own for every other option."""
        sections = self._sections_with(values)
        train = sections["train"]
        if train.decay_start and train.decay_start > train.epochs and not train.is_linear:
            raise MistakeAt(
                "grid" if "decay_start" in values else "train",
                "decay_start",
                cause=f"epoch {train.decay_start} is past the last epoch, {train.epochs}: lower it, or use off",
            )

        axes = {}
        for axis in self.axes:
            section, option = AXES[axis]
            axes[axis] = getattr(sections[section], option)
        departures = frozenset(axis for axis, value in axes.items() if value != self.setting(axis))
        if "learning_rate" in axes:  # Where it is not set, the cell is named by its optimizer's default.
            axes["learning_rate"] = train.first_rate
        return Cell(axes, departures, **sections)

    def _sections_with(self, values: Mapping[str, Value]) -> dict[str, Any]:
        """The study's sections of options, by name, with these values put in and validated."""
        changes_by_section: dict[str, dict[str, Value]] = {}
        for axis, value in values.items():
            section, option = AXES[axis]
            changes_by_section.setdefault(section, {})[option] = value

        sections = {name: getattr(self, name) for name in SECTIONS}
        for name, changes in changes_by_section.items():
            options = sections[name].model_dump() | changes
            try:
                sections[name] = SECTIONS[name](**options)
            except ValidationError as error:
                message = error.errors()[0]["msg"]
                raise MistakeAt("grid", cause=message.removeprefix("Value error, ")) from None
        return sections

    def with_train_sizes(self, sizes: Mapping[str, int]) -> "Study":
        """The study with `slice.train: all` replaced by the sizes that one pair's domains turn out to have.

        Whatever counts training pairs needs such a study. One that states its sizes is given back as it is.
        """
        if not self.slice.takes_all:
            return self
        fields = {name: getattr(self, name) for name in Study.model_fields}  # `model_copy` would keep `epoch_size`.
        fields["slice"] = self.slice.model_copy(update={"train": dict(sizes)})
        return Study.model_construct(**fields)

    def real_pairs(self, cell: Cell) -> dict[str, int]:
        """How many sentence pairs of each domain's training slice the cell uses."""
        sizes = {domain: self.slice.size("train", domain) for domain in self.domains}
        limit = cell.train.train_size
        if limit is None:
            return sizes
        return {domain: min(size, limit) for domain, size in sizes.items()}

    def synthetic_domains(self, cell: Cell) -> list[str]:
        """The domains to which the cell adds back-translated pairs: those that have text to make them from."""
        options = cell.backtranslation
        if options.method == "none":
            return []
        return [domain for domain, corpus in self.domains.items() if getattr(corpus, options.corpus_key)]

    def synthetic_pairs(self, cell: Cell) -> dict[str, int]:
        """How many back-translated pairs the cell adds to each of its `synthetic_domains`."""
        return {
            domain: cell.backtranslation.pairs(self.real_pairs(cell)[domain]) for domain in self.synthetic_domains(cell)
        }

    def sentences(self, cell: Cell) -> int:
        """The cell's number of training pairs, real and synthetic, in all domains."""
        return sum(self.real_pairs(cell).values()) + sum(self.synthetic_pairs(cell).values())

    @cached_property
    def epoch_size(self) -> int:
        """The sentence pairs in an epoch, which are as many as the largest setup has.

        A smaller setup repeats its pairs, so that all setups take the same number of updates.
        """
        return max(self.sentences(cells[0]) for cells in self.setups.values())

    def with_places(self, change: Callable[[str], str]) -> dict[str, Any]:
        """The study's values, with `change` applied to every path. An `opus:` corpus is not a path."""

        def change_path(section: dict[str, Any], key: str) -> None:
            place = section[key]
            if place and not place.startswith("opus:"):
                section[key] = change(place)

        values = self.model_dump(mode="json")
        change_path(values, "stopwords")
        for section, option in PATH_OPTIONS:
            change_path(values[section], option)
        for corpus in [*values["domains"].values(), *values["unseen"].values()]:
            for key in CORPUS_PLACES:
                change_path(corpus, key)
        return values

    @property
    def all_seeds(self) -> tuple[int, ...]:
        """The seeds of the matched cell: `seeds`, and further ones up to `final_seeds`. With `auto`, all it may get."""
        if self.final_seeds is None:
            return self.seeds
        count = self.max_seeds if self.final_seeds == "auto" else self.final_seeds
        missing = max(0, count - len(self.seeds))
        unused = (seed for seed in itertools.count(1) if seed not in self.seeds)
        return (*self.seeds, *itertools.islice(unused, missing))
