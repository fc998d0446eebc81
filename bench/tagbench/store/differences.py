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
    """A line for each file that has the name of an earlier one, and other content."""
    names = {Path(path).name for path in old.sources}
    for path, digest in new.sources.items():
        has_changed = digest != old.sources[path] if path in old.sources else digest not in old.sources.values()
        if has_changed and Path(path).name in names:
            yield f"{path} has changed"


def _settings(study: Study) -> dict[str, str]:
    """The study's values as text, by dotted key."""
    values = study.with_places(lambda place: Path(place).name)
    del values["name"], values["note"], values["precision"]  # The caller knows what `auto` stands for.
    if len(values["grid"]) == 1:
        values["grid"] = values["grid"][0]
    for section in ("domains", "unseen"):
        for name, corpus in values[section].items():
            given = {key: place for key, place in corpus.items() if place}
            values[section][name] = given if len(given) > 1 else corpus["train"]
    flat = {"domains": _written(list(study.domains), "domains")}
    for key, value in values.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": _written(each, name) for name, each in value.items()}
        else:
            flat[key] = _written(value, key)
    return flat


def _written(value: Any, key: str) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(_written(each, key) for each in value) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_written(each, name)}" for name, each in value.items()) + "}"
    return str(value).lower() if isinstance(value, bool) else show(value, key)
