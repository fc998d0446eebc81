"""How two versions of a study differ, in the words of the study file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tagbench.data.prepared import Data
from tagbench.study.cell import show
from tagbench.study.schema import Study


def changed_settings(old: Study, new: Study) -> Iterator[str]:
    """A line for each key that differs. A file that has only moved to another folder is the same."""
    before, after = _settings(old), _settings(new)
    for key in before | after:
        if key not in after:
            yield f"{key} was {before[key]}, and is now left out"
        elif key not in before:
            yield f"{key} is new: {after[key]}"
        elif before[key] != after[key]:
            yield f"{key} was {before[key]}, and is now {after[key]}"


def changed_files(old: Data, new: Data) -> Iterator[str]:
    """A line for each of the user's files whose content has changed, whether or not it has also moved."""
    old_names = {Path(path).name for path in old.sources}
    for path, digest in new.sources.items():
        if path in old.sources:
            has_changed = digest != old.sources[path]
        else:
            has_changed = Path(path).name in old_names and digest not in old.sources.values()
        if has_changed:
            yield f"{path} has changed"


def _settings(study: Study) -> dict[str, str]:
    """The study's values as text, by dotted key, as in `{"train.epochs": "18"}`."""
    settings = {"domains": _as_text(list(study.domains), "domains")}  # So that a change of their order shows.
    for key, value in _compared_values(study).items():
        if isinstance(value, dict):
            for option, setting in value.items():
                settings[f"{key}.{option}"] = _as_text(setting, option)
        else:
            settings[key] = _as_text(value, key)
    return settings


def _compared_values(study: Study) -> dict[str, Any]:
    """The values that are compared, in the short forms that a study file allows, and with files by name alone."""
    values = study.with_places(lambda place: Path(place).name)
    del values["name"], values["note"]
    del values["precision"]  # The caller compares that, since it knows what `auto` stands for.
    values.pop("keep_weights", None)  # It changes no result.
    if len(values["grid"]) == 1:
        values["grid"] = values["grid"][0]
    for section in ("domains", "unseen"):
        for name, corpus in values[section].items():
            given = {key: place for key, place in corpus.items() if place}
            values[section][name] = given if len(given) > 1 else corpus["train"]
    return values


def _as_text(value: Any, key: str) -> str:
    """The value of a key, as a study file would have it in one line."""
    if isinstance(value, list):
        items = [_as_text(item, key) for item in value]
        return "[" + ", ".join(items) + "]"
    if isinstance(value, dict):
        items = [f"{name}: {_as_text(item, name)}" for name, item in value.items()]
        return "{" + ", ".join(items) + "}"
    if isinstance(value, bool):
        return str(value).lower()
    return show(value, key)
