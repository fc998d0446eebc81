"""Reading a study file, and saying where its mistakes are."""

import os
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from tagbench.common.errors import UsageError, suggest
from tagbench.study.cell import BY_METHOD, SECTIONS
from tagbench.study.consistency import check_size
from tagbench.study.grid import SECTION_OF
from tagbench.study.mistakes import MistakeAt, explain
from tagbench.study.overrides import apply_override
from tagbench.study.reader import Place, Reader, dotted
from tagbench.study.schema import Corpus, Finetune, Slice, Study

MAX_BYTES = 2**20
_KEYS: dict[str, Iterable[str]] = {
    "domains": Corpus.model_fields,
    "unseen": Corpus.model_fields,
    "finetune": Finetune.model_fields,
    "slice": Slice.model_fields,
    **{name: SECTIONS[name].model_fields for name in ("decode", *BY_METHOD)},
    "model": SECTION_OF,
    "train": SECTION_OF,
}


def load_study(path: Path | str, overrides: Iterable[str] = ()) -> Study:
    """Read and check a study. Each override is `KEY=VALUE`, as in `train.epochs=5` or `seeds=[1, 2]`.

    Paths are made absolute: the file's own start from its folder, and those of an override from the current
    folder. In place of a file, `opus` names the reference study.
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

    reader = Reader()
    values = reader.read(text.replace("\N{NO-BREAK SPACE}", " "), str(path))
    if not isinstance(values, dict):
        raise UsageError(f"{path}: a study is a list of keys and values, starting with pairs and domains")
    for override in overrides:
        apply_override(values, override, reader)
    try:
        study = Study.model_validate({"name": path.stem} | values)
    except ValidationError as error:
        raise UsageError(_describe(error, reader.origins, str(path))) from None
    check_size(study, str(path))
    return Study.model_validate(study.with_places(partial(_anchored, path.parent)))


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
            lines[place] = f"{origin}: {dotted(place)}: {cause}"
    return "\n".join(lines.values())
