"""`--set KEY=VALUE`: changing a study's values before they are checked."""

import os
from pathlib import Path
from typing import Any

from tagbench.common.errors import UsageError
from tagbench.study.cell import AXES, BY_METHOD, SECTIONS
from tagbench.study.grid import SECTION_OF, by_axis, listed
from tagbench.study.reader import Reader

FILE_SETTINGS = {("stopwords",), ("tokenizer", "dictionary"), ("backtranslation", "embeddings")}


def _flattened_grids(values: dict[str, Any]) -> list[dict[str, Any]]:
    """So that an axis is found however it was written. One that is there twice is left for the schema to refuse."""
    grids = [grid for grid in listed(values.get("grid", [])) if isinstance(grid, dict)]
    for grid in grids:
        if len(flat := dict(by_axis(grid))) == len([*by_axis(grid)]):
            grid.clear()
            grid.update(flat)
    return grids


def _resolved(place: tuple[str, ...], value: Any) -> tuple[str, ...]:
    """An axis may have a dot in its name, and a section's name may stand for its method."""
    if place[0] == "grid" and place[1:] and place[1] in SECTIONS:
        return "grid", next(by_axis({".".join(place[1:]): ""}))[0]
    return (*place, "method") if place[0] in BY_METHOD and not place[1:] and isinstance(value, str) else place


def _from_current_folder(place: tuple[str, ...], value: Any) -> Any:
    """The value for this place, with every path in it made absolute, as any path on a command line would be."""
    if isinstance(value, dict):
        return {key: _from_current_folder((*place, key), each) for key, each in value.items()}
    is_corpus = place[0] in {"domains", "unseen"} and len(place) > 1 and place[2:] != ("columns",)
    is_path = isinstance(value, str) and value and not value.startswith("opus:")
    if is_path and (is_corpus or place in FILE_SETTINGS):
        return str(Path(os.path.expanduser(value)).absolute())  # noqa: PTH111
    return value


def apply_override(values: dict[str, Any], override: str, reader: Reader) -> None:
    key, equals, text = override.partition("=")
    if not equals:
        raise UsageError(f"--set {override}: write KEY=VALUE, as in train.epochs=5")
    written = tuple(key.strip().split("."))
    value, grids = reader.read(text, f"--set {override}", written), _flattened_grids(values)
    *parents, last = place = _resolved(written, value)
    reader.origins[place] = f"--set {override}"
    if place[0] in BY_METHOD and isinstance(values.get(place[0]), str):
        values[place[0]] = {"method": values[place[0]]}
    if place[0] in {"domains", "unseen"} and len(place) == 3:  # A corpus may be written as its `train` alone.
        corpora = values.get(place[0])
        if isinstance(corpora, dict) and isinstance(corpora.get(place[1]), str):
            corpora[place[1]] = {"train": corpora[place[1]]}
    if last in SECTION_OF and parents in (["model"], ["train"]):  # The file may have it in the other section.
        place = SECTION_OF[last], last
        if isinstance(other := values.get("train" if parents == ["model"] else "model"), dict):
            other.pop(last, None)
    axis = next((axis for axis, home in AXES.items() if place == home), None)
    if axis and grids and all(axis in grid for grid in grids):
        raise UsageError(f"--set {override}: the grid overrides {axis}, so set grid.{axis} instead")

    sections = [values]
    for parent in parents:
        sections = [item for section in sections for item in listed(section.setdefault(parent, {}))]
        if not all(isinstance(section, dict) for section in sections):
            raise UsageError(f"--set {override}: {parent} has no keys")
    for section in sections:
        section[last] = _from_current_folder(place, value)
