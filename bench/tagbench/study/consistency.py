"""The mistakes that show only when a study's keys are read together."""

import math
from typing import TYPE_CHECKING

from tagbench.common.errors import UsageError
from tagbench.common.languages import base_language
from tagbench.study.grid import TPE_FINALISTS, Range, corners
from tagbench.study.mistakes import MistakeAt
from tagbench.study.text_options import KOREAN_METHODS, Backtranslation

if TYPE_CHECKING:
    from tagbench.study.schema import Study

MAX_RUNS, MAX_SEEDS = 20_000, 1000
MAX_CELL_NAME = 190  # It is part of a folder's name.


def check(study: "Study") -> None:
    for part in (_corpora, _grid, _tokenizers, _backtranslation):
        part(study)


def count_runs(study: "Study") -> int:
    """The most runs that the study can have: those of its search, its final seeds and its further variants."""
    seeds, setups = len(study.seeds), len(study.setups)
    if study.search == "tpe":
        searched = setups * (study.trials + min(study.trials, TPE_FINALISTS) * (seeds - 1))
    else:
        searched = len(study.cells) * seeds
    final = setups * (len(study.all_seeds) - seeds)
    further = (len(study.variants) - len(study.searched)) * len(study.all_seeds)
    return len(study.pairs) * (len(study.searched) * (searched + final) + further)


def check_size(study: "Study", origin: str = "the study") -> None:
    """Refuse to work on a study with too many runs. This is apart from `check`, so that a stored one still opens."""
    if (runs := count_runs(study)) > MAX_RUNS:
        raise UsageError(
            f"{origin} makes {runs:,} runs, and the limit is {MAX_RUNS:,}: "
            f"lower final_seeds or {'trials' if study.search == 'tpe' else 'the size of the grid'}"
        )


def _corpora(study: "Study") -> None:
    for split in ("train", "valid", "test"):
        sizes = getattr(study.slice, split)
        names = study.domains | study.unseen if split == "test" else study.domains
        if isinstance(sizes, dict) and set(sizes) != set(names):
            raise MistakeAt("slice", split, cause=f"give a size for each of {', '.join(names)}")
    for name, corpus in study.unseen.items():
        if name.lower() in map(str.lower, study.domains):
            raise MistakeAt("unseen", name, cause="it is also under domains, which are trained on")
        if corpus.monolingual or corpus.synthetic:
            raise MistakeAt("unseen", name, cause="it is never trained on, so takes no monolingual or synthetic text")


def _grid(study: "Study") -> None:
    if study.final_seeds and study.final_seeds < len(study.seeds):
        raise MistakeAt("final_seeds", cause=f"it counts the {len(study.seeds)} seeds too, so cannot be fewer")
    if (study.final_seeds or 0) > MAX_SEEDS:
        raise MistakeAt("final_seeds", cause=f"the limit is {MAX_SEEDS:,}")
    if study.search == "tpe" and (len(study.grid) > 1 or not study.searched_axes):
        raise MistakeAt("grid", cause="search: tpe takes one grid, with at least one axis to tune")
    ranges = [axis for grid in study.grid for axis, values in grid.items() if isinstance(values, Range)]
    if ranges and study.search != "tpe":
        raise MistakeAt("grid", ranges[0], cause="a range needs search: tpe; otherwise list the values")
    has_heads = study.model.heads or "heads" in study.axes
    if uneven := [axis for axis in ranges if axis == "heads" or (axis == "hidden_size" and has_heads)]:
        raise MistakeAt("grid", uneven[0], cause="heads must divide hidden_size, so list the values")
    cells = sum(math.prod(len(corners(values)) for values in grid.values()) for grid in study.grid)
    if (size := cells * len(study.pairs) * len(study.variants) * len(study.seeds)) > MAX_RUNS:
        raise MistakeAt("grid", cause=f"it makes {size:,} runs, and the limit is {MAX_RUNS:,}")
    if idle := [axis for axis in study.axes if not any(axis in cell.active for cell in study.cells)]:
        raise MistakeAt("grid", idle[0], cause="it has no bearing on any cell: set the method or model that it is for")
    largest = max(study.slice.size("train", domain) for domain in study.domains)
    for cell in study.cells:
        if len(cell.name) > MAX_CELL_NAME:
            raise MistakeAt("grid", cause="it has too many axes to name its runs: move constant ones out of it")
        if (size := cell.train.train_size or 0) > largest:
            section = "grid" if "train_size" in cell.axes else "train"
            raise MistakeAt(section, "train_size", cause=f"{size:,} is more than slice.train, of which it takes a part")


def _tokenizers(study: "Study") -> None:
    methods = {cell.tokenizer.method for cell in study.cells}
    korean = sorted(methods.intersection(KOREAN_METHODS))
    if korean and not any(base_language(code) == "ko" for pair in study.pairs for code in pair.split("-")):
        raise MistakeAt("tokenizer", cause=f"{korean[0]} is for Korean, and no pair has ko")
    users = {"pattern": {"regex"}, "dictionary": set(KOREAN_METHODS), "spacing": {"kiwi"}, "typos": {"kiwi"}}
    for option, wanted in users.items():
        is_set = getattr(study.tokenizer, option) or f"tokenizer.{option}" in study.axes
        if is_set and not methods & wanted:
            raise MistakeAt("tokenizer", option, cause=f"it is for the method {' or '.join(sorted(wanted))}")


def _backtranslation(study: "Study") -> None:
    cells = [cell for cell in study.cells if cell.backtranslation.method != "none"]
    for cell in cells:
        if not study.synthetic_pairs(cell):
            method = cell.backtranslation.method
            key = "synthetic" if method == "own" else "monolingual"
            raise MistakeAt("domains", cause=f"backtranslation: {method} needs one with {{train: ..., {key}: ...}}")
    methods = {cell.backtranslation.method for cell in cells}
    for option in ("ratio", "tag", "rounds", "embeddings"):
        is_set = getattr(study.backtranslation, option) != getattr(Backtranslation(), option)
        wanted = {"nmt", "usmt", "own"} if option in {"ratio", "tag"} else {"usmt"}
        if is_set and not methods & wanted:
            raise MistakeAt("backtranslation", option, cause=f"it is for the method {' or '.join(sorted(wanted))}")
    if cells and "single" in study.variants:
        raise MistakeAt("variants", cause="single cannot be trained on synthetic pairs: leave one of the two out")
    if study.backtranslation.embeddings and "{language}" not in study.backtranslation.embeddings:
        raise MistakeAt("backtranslation", "embeddings", cause="it names two files, as in 'vectors.{language}.vec'")
