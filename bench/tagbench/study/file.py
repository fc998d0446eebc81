"""Reading a study file.

Every scalar is read as text and then typed by the schema. YAML's own guesses would make false of `off`
and of Norwegian's `no`, and a string of `1e-3`.
"""

import os
import re
import unicodedata
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from tagbench.errors import UsageError, suggest
from tagbench.study.cell import AXES, BY_METHOD, SECTIONS
from tagbench.study.grid import SECTION_OF, by_axis, listed
from tagbench.study.mistakes import MistakeAt, explain
from tagbench.study.schema import Corpus, Finetune, Slice, Study

MAX_BYTES = 2**20
MAX_VALUES = 100_000  # Aliases can make a small file hold very many.
MAX_DEPTH = 20

Place = tuple[str | int, ...]

_KEYS: dict[str, Iterable[str]] = {
    "domains": Corpus.model_fields,
    "unseen": Corpus.model_fields,
    "finetune": Finetune.model_fields,
    "slice": Slice.model_fields,
    **{name: SECTIONS[name].model_fields for name in ("decode", *BY_METHOD)},
    "model": SECTION_OF,
    "train": SECTION_OF,
}


class _Reader:
    """Turns YAML into plain values, and remembers where each key was written."""

    def __init__(self) -> None:
        self.origins: dict[Place, str] = {}
        self._values = 0

    def read(self, text: str, name: str, place: Place = ()) -> Any:
        def origin(mark: Any) -> str:
            return name if place else f"{name}, line {mark.line + 1}"

        def convert(node: yaml.Node, at: Place) -> Any:
            self._values += 1
            if self._values > MAX_VALUES or len(at) > MAX_DEPTH:
                raise UsageError(f"{name} holds over {MAX_VALUES:,} values, or nests over {MAX_DEPTH} deep")
            if isinstance(node, yaml.ScalarNode):
                return unicodedata.normalize("NFC", node.value).strip()
            if isinstance(node, yaml.SequenceNode):
                if cause := _comma_in_number(node):
                    raise UsageError(f"{origin(node.start_mark)}: {_dotted(at)}: {cause}")
                return [convert(item, (*at, index)) for index, item in enumerate(node.value)]
            mapping = {}
            for key_node, value in node.value:
                key = str(convert(key_node, at))
                self.origins[*at, key] = origin(key_node.start_mark)
                if key in mapping:
                    raise UsageError(f"{self.origins[*at, key]}: {_dotted((*at, key))}: the key is there twice")
                mapping[key] = convert(value, (*at, key))
            return mapping

        try:
            root = yaml.compose(text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            line = "".join(text.split("\n")[error.problem_mark.line :][:1]) if error.problem_mark else ""
            hint = "; put quotes around the path" if re.search(r"\{(pair|source|target)\}", line) else ""
            hint = "; indent with spaces, not tabs" if line.lstrip(" ").startswith("\t") else hint
            raise UsageError(f"{origin(error.problem_mark)}: not valid YAML: {error.problem}{hint}") from None
        except (yaml.YAMLError, RecursionError) as error:
            raise UsageError(f"{name}: not valid YAML: {error}") from None
        return convert(root, place) if root else ""


def _comma_in_number(node: yaml.SequenceNode) -> str | None:
    """`[0,001]` is two numbers to YAML, and rarely to its writer."""
    for left, right in zip(node.value, node.value[1:], strict=False):
        written = f"{left.value},{right.value}"
        if right.start_mark.index == left.end_mark.index + 1 and re.fullmatch(r"\d+,0\d+", written):
            return f"{written} reads as two numbers: write {written.replace(',', '.')}, or add a space"
    return None


def _dotted(place: Place) -> str:
    return ".".join(str(part) for part in place)


def load_study(path: Path | str, overrides: Iterable[str] = ()) -> Study:
    """Read and check a study. Each override is `KEY=VALUE`, as in `train.epochs=5` or `seeds=[1, 2]`.

    Paths to corpora are made absolute, starting from the file's folder. In place of a file, `opus`
    names the reference study.
    """
    path, shipped = Path(path), {file.stem: file for file in Path(__file__).with_name("shipped").glob("*.yaml")}
    if not path.is_file():
        if str(path) not in shipped:
            hint = "" if path.suffix else f"; those that ship with tagbench are {', '.join(['demo', *shipped])}"
            raise UsageError(f"{path}: no such study file{hint}")
        path = shipped[str(path)]
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} is over {MAX_BYTES:,} bytes, so is not a study file")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: not UTF-8: save the file as UTF-8") from None

    reader = _Reader()
    values = reader.read(text.replace("\N{NO-BREAK SPACE}", " "), str(path))
    if not isinstance(values, dict):
        raise UsageError(f"{path}: a study is a list of keys and values, starting with pairs and domains")
    for override in overrides:
        _override(values, override, reader)
    try:
        study = Study.model_validate({"name": path.stem} | values)
    except ValidationError as error:
        raise UsageError(_describe(error, reader.origins, str(path))) from None
    return Study.model_validate(study.with_places(partial(_anchored, path.parent)))


def _override(values: dict[str, Any], override: str, reader: _Reader) -> None:
    key, equals, text = override.partition("=")
    if not equals:
        raise UsageError(f"--set {override}: write KEY=VALUE, as in train.epochs=5")
    *parents, last = place = tuple(key.strip().split("."))
    reader.origins[place] = f"--set {override}"
    value = reader.read(text, f"--set {override}", place)
    grids = [grid for grid in listed(values.get("grid", [])) if isinstance(grid, dict)]
    for grid in grids:  # So that an axis is found however it was written.
        if len(flat := dict(by_axis(grid))) == len([*by_axis(grid)]):
            grid.clear()
            grid.update(flat)
    if parents[:1] == ["grid"] and place[1] in SECTIONS:
        parents, (last, _) = parents[:1], next(by_axis({".".join(place[1:]): ""}))
    elif not parents and last in BY_METHOD and isinstance(value, str):
        *parents, last = place = last, "method"
    if parents and parents[0] in BY_METHOD and isinstance(values.get(parents[0]), str):
        values[parents[0]] = {"method": values[parents[0]]}
    sections = [values]
    for parent in parents:
        children = [section.setdefault(parent, {}) for section in sections]
        sections = [item for child in children for item in (child if isinstance(child, list) else [child])]
        if not all(isinstance(section, dict) for section in sections):
            raise UsageError(f"--set {override}: {parent} has no keys")
    for section in sections:
        section[last] = value
    if last in SECTION_OF and parents in (["model"], ["train"]):
        other = values.get("train" if parents == ["model"] else "model")
        if isinstance(other, dict):
            other.pop(last, None)
    place = (SECTION_OF.get(last, ""), last) if parents in (["model"], ["train"]) else place
    axis = next((axis for axis, home in AXES.items() if place == home), None)
    if axis and grids and all(axis in grid for grid in grids):
        raise UsageError(f"--set {override}: the grid overrides {axis}, so set grid.{axis} instead")


def _anchored(folder: Path, place: str) -> str:
    return str((folder / os.path.expanduser(place)).absolute())  # noqa: PTH111


def _describe(error: ValidationError, origins: dict[Place, str], name: str) -> str:
    """A line for each mistake. A misspelt key comes first, since it may be why another is missing."""
    lines: dict[Place, str] = {}
    for detail in sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden"):
        # pydantic adds the alternatives that it tried to the place, as in `dict[str,int]`.
        place = tuple(part for part in detail["loc"] if not re.search(r"\[|^constrained-", str(part)))
        if isinstance(mistake := detail.get("ctx", {}).get("error"), MistakeAt):
            place += mistake.place
        cause = explain(detail)
        if detail["type"] == "extra_forbidden":
            valid = _KEYS.get(str(place[0]), ()) if place[1:] else Study.model_fields
            section = SECTION_OF.get(str(place[-1]))
            cause = f"no such key: {f'put it under {section}' if section else suggest(str(place[-1]), valid)}"
            if re.fullmatch(r"\d{3}", str(place[-1])):
                cause = "a comma ends a value here: write numbers without one, as in 23000"
        origin = next((origins[place[:n]] for n in range(len(place), 0, -1) if place[:n] in origins), name)
        if not any(known[: len(place)] == place for known in lines):
            lines[place] = f"{origin}: {_dotted(place)}: {cause}"
    return "\n".join(lines.values())
