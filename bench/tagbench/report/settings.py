"""The settings that a study's models were really trained with, taken from their recipes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.cell import AXES, Value, show
from tagbench.study.schema import Study
from tagbench.study.variants import VARIANTS

Options = Mapping[str, Value]  # By the option's name in a grid.


@dataclass(frozen=True)
class Settings:
    shared: Options  # Equal in all the cells that they have a bearing on.
    by_cell: Mapping[str, Options]  # The others, by the cell's name.


def options_of(model: Run) -> dict[str, Value]:
    """Every option that had a bearing on a model, with the value that took the place of `auto` or a default."""
    cell, recipe = model.cell, model.recipe
    used = {"warmup_steps": recipe.warmup_steps or 0, "label_smoothing": recipe.label_smoothing or 0}
    effective = replace(cell, model=recipe.network.options, train=cell.train.model_copy(update=used))
    options = dict(effective.options)
    options["precision"] = recipe.network.precision
    if cell.train.decay_start is None:
        del options["learning_rate_decay"], options["decay_epochs"]
    if cell.train.step == "tuned" and not recipe.network.tuned:  # This architecture has no tuned step.
        del options["step"]
    if cell.subwords.method == "whole":
        del options["subwords.sampling"]
    return {name: show(value, name) if value is None else value for name, value in options.items()}


def _options_by_cell(results: Results) -> dict[str, dict[str, Value]]:
    """Of the cells that were planned, which under `tpe` are the ones that it proposed."""
    searched = {run.cell.name: run for run in results.runs if VARIANTS[run.variant].is_searched}
    by_cell = {name: options_of(run) for name, run in searched.items()}
    if not any(run.latest.machine for run in results.everything):  # No device has settled `auto` yet.
        for options in by_cell.values():
            options["precision"] = results.study.precision
    return by_cell


def settings_of(results: Results) -> Settings:
    by_cell = _options_by_cell(results)
    values: dict[str, set[Value]] = {}
    for options in by_cell.values():
        for name, value in options.items():
            values.setdefault(name, set()).add(value)
    shared = {name: next(iter(found)) for name, found in values.items() if len(found) == 1}
    differing = {
        cell: {name: value for name, value in options.items() if name not in shared}
        for cell, options in by_cell.items()
    }
    return Settings(shared, differing)


def _without_blanks(values: Mapping[str, Any]) -> dict[str, Any]:
    filled = {key: _without_blanks(value) if isinstance(value, dict) else value for key, value in values.items()}
    return {key: value for key, value in filled.items() if value not in (None, "", {})}


def as_study_file(study: Study, settings: Settings) -> dict[str, Any]:
    """The study with its settings as they were used. Of those that differ between cells, it keeps its own value."""
    values = study.with_places(lambda place: Path(place).name)  # A report is for sharing, and folders are not.
    for name, (section, option) in AXES.items():
        own = study.setting(name)
        is_used = any(options.get(name) == own for options in settings.by_cell.values())
        values[section][option] = settings.shared.get(name, own if is_used else None)
    values["precision"] = settings.shared.get("precision", study.precision)
    del values["note"]
    if not study.axes:
        del values["grid"]
    if study.search != "tpe":
        del values["trials"]
    if not any(VARIANTS[variant].parent for variant in study.variants):
        del values["finetune"]
    return _without_blanks(values)
