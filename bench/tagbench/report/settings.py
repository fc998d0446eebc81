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
    """A study's options as they were used, divided into those that its cells share and those that differ."""

    shared: Options  # Equal in all the cells in which they make a difference.
    by_cell: Mapping[str, Options]  # The others, by the cell's name.


def options_of(model: Run) -> dict[str, Value]:
    """Every option that made a difference to a model, with the value that took the place of `auto` or a default."""
    cell, recipe = model.cell, model.recipe
    from_recipe = {"warmup_steps": recipe.warmup_steps or 0, "label_smoothing": recipe.label_smoothing or 0}
    train = cell.train.model_copy(update=from_recipe)
    cell_as_used = replace(cell, model=recipe.network.options, train=train)

    options = dict(cell_as_used.options)
    options["precision"] = recipe.network.precision
    if cell.train.decay_start is None and not cell.train.is_linear:
        del options["learning_rate_decay"], options["decay_epochs"]
    if cell.train.step == "tuned" and not recipe.network.tuned:  # Its study has `tuned_models: lstm`.
        del options["step"]
    if cell.subwords.method == "whole":
        del options["subwords.sampling"]

    for name, value in options.items():
        if value is None:
            options[name] = show(value, name)  # The study file's word for it, such as `off`.
    return options


def _options_by_cell(results: Results) -> dict[str, dict[str, Value]]:
    """The options of each cell that has runs. With `search: tpe`, those are the cells that the search proposed."""
    run_by_cell = {run.cell.name: run for run in results.runs if VARIANTS[run.variant].is_searched}
    by_cell = {name: options_of(run) for name, run in run_by_cell.items()}
    has_trained = any(run.latest.machine for run in results.everything)
    if not has_trained:  # What `precision: auto` means depends on the device, which is not known yet.
        for options in by_cell.values():
            options["precision"] = results.study.precision
    return by_cell


def settings_of(results: Results) -> Settings:
    """The settings that the study's searched variants were trained with."""
    by_cell = _options_by_cell(results)
    values_by_option: dict[str, set[Value]] = {}
    for options in by_cell.values():
        for name, value in options.items():
            values_by_option.setdefault(name, set()).add(value)

    shared: dict[str, Value] = {}
    for name, values in values_by_option.items():
        if len(values) == 1:
            (shared[name],) = values

    differing = {}
    for cell, options in by_cell.items():
        differing[cell] = {name: value for name, value in options.items() if name not in shared}
    return Settings(shared, differing)


def as_study_file(study: Study, settings: Settings) -> dict[str, Any]:
    """The contents of a study file that has the settings as they were used, and none that made no difference."""
    values = study.with_places(lambda place: Path(place).name)  # A shared report should not show the user's folders.
    for name, (section, option) in AXES.items():
        values[section][option] = _listed_value(study, settings, name)
    values["precision"] = settings.shared.get("precision", study.precision)

    del values["note"]
    if not study.axes:
        del values["grid"]
    if study.final_seeds != "auto":
        del values["max_seeds"], values["margin"]
    if study.search != "tpe":
        del values["trials"]
    if not any(VARIANTS[variant].parent for variant in study.variants):
        del values["finetune"]
    return _without_blanks(values)


def _listed_value(study: Study, settings: Settings, name: str) -> Value:
    """The value that all cells share, or else the study's own if some cell used that, or else None."""
    if name in settings.shared:
        return settings.shared[name]
    own = study.setting(name)
    if any(options.get(name) == own for options in settings.by_cell.values()):
        return own
    return None


def _without_blanks(values: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings without the values that are None or empty, and without the sections that this leaves empty."""
    kept = {}
    for key, value in values.items():
        if isinstance(value, dict):
            value = _without_blanks(value)
        if value not in (None, "", {}):
            kept[key] = value
    return kept
