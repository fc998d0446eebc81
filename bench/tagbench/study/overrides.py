"""`--set KEY=VALUE`: changing a study's values before they are checked."""

from pathlib import Path
from typing import Any

from tagbench.common.errors import UsageError
from tagbench.common.files import absolute_path
from tagbench.study.cell import AXES, BY_METHOD, SECTIONS
from tagbench.study.grid import SECTION_OF, axis_named, by_axis, listed
from tagbench.study.reader import Reader
from tagbench.study.text_options import PATH_OPTIONS

Keys = tuple[str, ...]  # The path to a value, such as ("train", "epochs").
Values = dict[str, Any]  # A study as its file has it.

FILE_SETTINGS = {("stopwords",), *PATH_OPTIONS}  # The paths in a study, other than those of corpora.
CORPUS_SECTIONS = {"domains", "unseen"}


def apply_override(values: Values, override: str, reader: Reader) -> None:
    """Change the study's values in place, as one `KEY=VALUE` says."""
    origin = f"--set {override}"
    key, equals, text = override.partition("=")
    if not equals:
        raise UsageError(f"{origin}: write KEY=VALUE, as in train.epochs=5")
    written_keys = tuple(key.strip().split("."))
    value = reader.read(text, origin, written_keys)
    keys = _canonical_keys(written_keys, value)
    reader.origins[keys] = origin

    grids = [grid for grid in listed(values.get("grid", [])) if isinstance(grid, dict)]
    for grid in grids:
        _flatten(grid)
    _expand_shorthand(values, keys)

    *parents, last = keys
    if last in SECTION_OF and parents in (["model"], ["train"]):
        _remove_from_other_section(values, parents[0], last)
        keys = (SECTION_OF[last], last)
    for axis, section_and_option in AXES.items():
        if keys == section_and_option and grids and all(axis in grid for grid in grids):
            raise UsageError(f"{origin}: the grid overrides {axis}, so set grid.{axis} instead")

    for section in _sections_at(values, parents, origin):
        section[last] = _with_absolute_paths(keys, value)


def _canonical_keys(keys: Keys, value: Any) -> Keys:
    """The keys as the study's values have them.

    `grid.subwords.size` is the one axis `subwords.size` of the grid, and `subwords=bpe` sets `subwords.method`.
    """
    first, *rest = keys
    if first == "grid" and rest and rest[0] in SECTIONS:
        return "grid", axis_named(".".join(rest))
    if first in BY_METHOD and not rest and isinstance(value, str):
        return first, "method"
    return keys


def _flatten(grid: Values) -> None:
    """Give the grid one key for each axis, however that was written. One that is there twice is left for the schema."""
    axes = list(by_axis(grid))
    flat = dict(axes)
    if len(flat) == len(axes):
        grid.clear()
        grid.update(flat)


def _expand_shorthand(values: Values, keys: Keys) -> None:
    """Where the keys lead into a section written as its method, or a corpus written as a path, spell that out."""
    section_name = keys[0]
    section = values.get(section_name)
    if section_name in BY_METHOD and isinstance(section, str):
        values[section_name] = {"method": section}
    if section_name in CORPUS_SECTIONS and len(keys) == 3 and isinstance(section, dict):
        domain = keys[1]
        if isinstance(section.get(domain), str):
            section[domain] = {"train": section[domain]}


def _remove_from_other_section(values: Values, section: str, option: str) -> None:
    """An option may be written under `model` or `train`. Setting it under one replaces it under the other."""
    other = values.get("train" if section == "model" else "model")
    if isinstance(other, dict):
        other.pop(option, None)


def _sections_at(values: Values, keys: list[str], origin: str) -> list[Values]:
    """The mappings that the keys lead to, made if they are missing. A list of grids gives several."""
    sections = [values]
    for key in keys:
        inner_sections = []
        for section in sections:
            inner_sections += listed(section.setdefault(key, {}))
        if not all(isinstance(section, dict) for section in inner_sections):
            raise UsageError(f"{origin}: {key} has no keys")
        sections = inner_sections
    return sections


def _with_absolute_paths(keys: Keys, value: Any) -> Any:
    """The value for these keys, in which every path starts from the current folder, as on any command line."""
    if isinstance(value, dict):
        return {key: _with_absolute_paths((*keys, key), inner) for key, inner in value.items()}
    if not isinstance(value, str) or not value or value.startswith("opus:"):
        return value
    is_corpus = keys[0] in CORPUS_SECTIONS and len(keys) > 1 and keys[2:] != ("columns",)
    if is_corpus or keys in FILE_SETTINGS:
        return absolute_path(Path(), value)
    return value
