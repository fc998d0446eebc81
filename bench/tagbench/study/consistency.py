"""The mistakes that show only when a study's keys are read together."""

import math
import re
from collections.abc import Set
from typing import TYPE_CHECKING

from tagbench.common.errors import UsageError
from tagbench.common.languages import base_language
from tagbench.study.cell import LINEAR_SCHEDULE, STEPWISE_SCHEDULE
from tagbench.study.corpora import CORPUS_PLACES, SPLITS, file_pair
from tagbench.study.grid import TPE_FINALISTS, Range, corners
from tagbench.study.mistakes import MistakeAt
from tagbench.study.options import TrainOptions
from tagbench.study.pairs import languages
from tagbench.study.text_options import KOREAN_METHODS, Backtranslation

if TYPE_CHECKING:
    from tagbench.study.schema import Study

MAX_RUNS = 20_000
MAX_SEEDS = 1000
MAX_CELL_NAME = 190  # It is part of a folder's name.

# The methods that use each option of a section.
_TOKENIZER_METHODS = {"pattern": {"regex"}, "dictionary": set(KOREAN_METHODS), "spacing": {"kiwi"}, "typos": {"kiwi"}}
_BACKTRANSLATION_METHODS = {
    "ratio": {"nmt", "usmt", "own"},
    "tag": {"nmt", "usmt", "own"},
    "rounds": {"usmt"},
    "embeddings": {"usmt"},
}


def check(study: "Study") -> None:
    """Raise MistakeAt for the first key that does not fit the others."""
    _check_corpora(study)
    _check_final_seeds(study)
    _check_search(study)
    _check_grid_size(study)  # Before anything lists the cells, of which there may be too many.
    _check_cells(study)
    _check_schedule(study)
    _check_tokenizer(study)
    _check_backtranslation(study)


def count_runs(study: "Study") -> int:
    """The most runs that the study can have: those of its search, its final seeds and its further variants."""
    seeds = len(study.seeds)
    all_seeds = len(study.all_seeds)
    setups = len(study.setups)

    # For one pair and one variant that is searched.
    if study.search == "tpe":
        finalists = min(study.trials, TPE_FINALISTS)
        search_runs = setups * (study.trials + finalists * (seeds - 1))
    else:
        search_runs = len(study.cells) * seeds
    final_runs = setups * (all_seeds - seeds)

    searched_variants = len(study.searched)
    further_variants = len(study.variants) - searched_variants
    runs_of_pair = searched_variants * (search_runs + final_runs) + further_variants * all_seeds
    return len(study.pairs) * runs_of_pair


def check_size(study: "Study", origin: str = "the study") -> None:
    """Refuse to work on a study with too many runs. This is apart from `check`, so that a stored one still opens."""
    runs = count_runs(study)
    if runs > MAX_RUNS:
        other_cause = "trials" if study.search == "tpe" else "the size of the grid"
        raise UsageError(
            f"{origin} makes {runs:,} runs, and the limit is {MAX_RUNS:,}: lower final_seeds or {other_cause}"
        )


def _check_corpora(study: "Study") -> None:
    for split in SPLITS:
        sizes = getattr(study.slice, split)
        domains = study.domains
        if split == "test":
            domains = study.domains | study.unseen
        if isinstance(sizes, dict) and set(sizes) != set(domains):
            raise MistakeAt("slice", split, cause=f"give a size for each of {', '.join(domains)}")
    reserve = study.slice.reserve
    if isinstance(reserve, dict) and set(reserve) != set(study.domains):
        raise MistakeAt("slice", "reserve", cause=f"give a size for each of {', '.join(study.domains)}")
    _check_file_pairs(study)
    trained_on = {name.lower() for name in study.domains}
    for name, corpus in study.unseen.items():
        if name.lower() in trained_on:
            raise MistakeAt("unseen", name, cause="it is also under domains, which are trained on")
        if corpus.monolingual or corpus.synthetic:
            raise MistakeAt("unseen", name, cause="it is never trained on, so takes no monolingual or synthetic text")


def _check_file_pairs(study: "Study") -> None:
    """Refuse a place that names the same two files as the source and the target of several language pairs."""
    if len(study.pairs) == 1:
        return
    for section in ("domains", "unseen"):
        for name, corpus in getattr(study, section).items():
            for place in filter(None, (getattr(corpus, key) for key in CORPUS_PLACES)):
                if file_pair(place) and not re.search(r"\{(pair|source)\}", place):
                    cause = "two files in braces are the source and the target of one pair: put {pair} in the path"
                    raise MistakeAt(section, name, cause=cause)


def _check_final_seeds(study: "Study") -> None:
    is_auto = study.final_seeds == "auto"
    for key in ("max_seeds", "margin"):
        if not is_auto and getattr(study, key) != type(study).model_fields[key].default:
            raise MistakeAt(key, cause="it is for final_seeds: auto")
    if is_auto and not study.contrasts:
        raise MistakeAt("final_seeds", cause="auto narrows the interval of a tag's effect: add clean and tagged")
    if study.final_seeds is None:
        return
    key = "max_seeds" if is_auto else "final_seeds"
    count = getattr(study, key)
    if count < len(study.seeds):
        raise MistakeAt(key, cause=f"it counts the {len(study.seeds)} seeds too, so cannot be fewer")
    if count > MAX_SEEDS:
        raise MistakeAt(key, cause=f"the limit is {MAX_SEEDS:,}")


def _check_search(study: "Study") -> None:
    """The grid must suit the search, and only `tpe` takes ranges."""
    if study.search == "tpe" and (len(study.grid) > 1 or not study.searched_axes):
        raise MistakeAt("grid", cause="search: tpe takes one grid, with at least one axis to search")
    ranges = [axis for grid in study.grid for axis, values in grid.items() if isinstance(values, Range)]
    if ranges and study.search != "tpe":
        raise MistakeAt("grid", ranges[0], cause="a range needs search: tpe; otherwise list the values")
    sets_heads = study.model.heads is not None or "heads" in study.axes
    for axis in ranges:
        if sets_heads and axis in {"heads", "hidden_size"}:
            raise MistakeAt("grid", axis, cause="heads must divide hidden_size, so list the values")


def _check_grid_size(study: "Study") -> None:
    cells = 0
    for grid in study.grid:
        cells += math.prod(len(corners(values)) for values in grid.values())
    runs = cells * len(study.pairs) * len(study.variants) * len(study.seeds)
    if runs > MAX_RUNS:
        raise MistakeAt("grid", cause=f"it makes {runs:,} runs, and the limit is {MAX_RUNS:,}")


def _check_cells(study: "Study") -> None:
    for axis in study.axes:
        if not any(axis in cell.active for cell in study.cells):
            raise MistakeAt("grid", axis, cause="it has no bearing on any cell: set the method or model that it is for")
    largest_slice = math.inf
    if not study.slice.takes_all:
        largest_slice = max(study.slice.size("train", domain) for domain in study.domains)
    for cell in study.cells:
        if len(cell.name) > MAX_CELL_NAME:
            raise MistakeAt("grid", cause="it has too many axes to name its runs: move constant ones out of it")
        size = cell.train.train_size
        if size is not None and size > largest_slice:
            section = "grid" if "train_size" in cell.axes else "train"
            raise MistakeAt(section, "train_size", cause=f"{size:,} is more than slice.train, of which it takes a part")


def _check_schedule(study: "Study") -> None:
    """Refuse an option of a schedule that no cell has, which would otherwise be passed over in silence."""
    methods = {cell.train.decay_method for cell in study.cells}
    defaults = TrainOptions()
    for method, options in (("none", STEPWISE_SCHEDULE), ("linear", LINEAR_SCHEDULE)):
        for option in sorted(options):
            if method not in methods and getattr(study.train, option) != getattr(defaults, option):
                raise MistakeAt("train", option, cause=f"it is for decay_method: {method}")


def _check_option_is_used(section: str, option: str, its_methods: Set[str], methods_in_study: Set[str]) -> None:
    """Refuse an option that is set although no cell has a method that uses it."""
    if its_methods.isdisjoint(methods_in_study):
        raise MistakeAt(section, option, cause=f"it is for the method {' or '.join(sorted(its_methods))}")


def _check_tokenizer(study: "Study") -> None:
    methods = {cell.tokenizer.method for cell in study.cells}
    korean_methods = sorted(methods.intersection(KOREAN_METHODS))
    codes = [code for pair in study.pairs for code in languages(pair)]
    if korean_methods and not any(base_language(code) == "ko" for code in codes):
        raise MistakeAt("tokenizer", cause=f"{korean_methods[0]} is for Korean, and no pair has ko")
    for option, its_methods in _TOKENIZER_METHODS.items():
        if getattr(study.tokenizer, option) or f"tokenizer.{option}" in study.axes:
            _check_option_is_used("tokenizer", option, its_methods, methods)


def _check_backtranslation(study: "Study") -> None:
    cells = [cell for cell in study.cells if cell.backtranslation.method != "none"]
    for cell in cells:
        if not study.synthetic_domains(cell):
            method, key = cell.backtranslation.method, cell.backtranslation.corpus_key
            raise MistakeAt("domains", cause=f"backtranslation: {method} needs one with {{train: ..., {key}: ...}}")
    methods = {cell.backtranslation.method for cell in cells}
    defaults = Backtranslation()
    for option, its_methods in _BACKTRANSLATION_METHODS.items():
        if getattr(study.backtranslation, option) != getattr(defaults, option):
            _check_option_is_used("backtranslation", option, its_methods, methods)
    if cells and "single" in study.variants:
        raise MistakeAt("variants", cause="single cannot be trained on synthetic pairs: leave one of the two out")
    if study.backtranslation.embeddings and "{language}" not in study.backtranslation.embeddings:
        raise MistakeAt("backtranslation", "embeddings", cause="it names two files, as in 'vectors.{language}.vec'")
