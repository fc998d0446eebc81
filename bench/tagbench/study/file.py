"""Reading a study file, and saying where its mistakes are."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tagbench.common.errors import UsageError, suggest
from tagbench.common.files import absolute_path
from tagbench.study.cell import BY_METHOD, SECTIONS
from tagbench.study.consistency import check_size
from tagbench.study.grid import SECTION_OF
from tagbench.study.mistakes import MistakeAt, explain
from tagbench.study.onmt_names import lacking_option
from tagbench.study.options import DecodeOptions
from tagbench.study.overrides import apply_override
from tagbench.study.reader import Place, Reader, dotted
from tagbench.study.schema import Corpus, Finetune, Slice, Study

MAX_BYTES = 2**20
# The keys that each section takes, from which one is suggested for a misspelt key.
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
    path = _find(Path(path))
    reader = Reader()
    values = reader.read(read_text(path), str(path))
    if not isinstance(values, dict):
        raise UsageError(f"{path}: a study is a list of keys and values, starting with pairs and domains")
    for override in overrides:
        apply_override(values, override, reader)
    try:
        study = Study.model_validate({"name": path.stem} | values)
    except ValidationError as error:
        raise UsageError(_describe(error, reader.origins, str(path))) from None
    check_size(study, str(path))
    return Study.model_validate(study.with_places(partial(absolute_path, path.parent)))


def _find(path: Path) -> Path:
    """The file at this path, or else the study of this name that ships with tagbench."""
    if path.is_file():
        return path
    shipped = {file.stem: file for file in Path(__file__).with_name("shipped").glob("*.yaml")}
    if str(path) in shipped:
        return shipped[str(path)]
    message = f"{path}: no such study file"
    if not path.suffix:
        message += f"; those that ship with tagbench are {', '.join(['demo', *shipped])}"
    raise UsageError(message)


def read_text(path: Path) -> str:
    """The file's text, without a byte-order mark, and with plain spaces for the no-break ones that pasting leaves."""
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} is over {MAX_BYTES:,} bytes, so is not a study file")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: not UTF-8: save the file as UTF-8") from None
    return text.replace("\N{NO-BREAK SPACE}", " ")


def _describe(error: ValidationError, origins: dict[Place, str], file_name: str) -> str:
    """A line for each mistake, as in `study.yaml, line 5: sedes: no such key: did you mean seeds?`.

    An unknown key comes first, since it may be a misspelling and the reason why another is missing.
    """
    unknown_keys_first = sorted(error.errors(), key=lambda detail: not _is_unknown_key(detail))
    lines: dict[Place, str] = {}
    for detail in unknown_keys_first:
        place = _place_of(detail)
        if any(described[: len(place)] == place for described in lines):  # It, or a key within it, has its line.
            continue
        cause = _explain_unknown_key(place) if _is_unknown_key(detail) else explain(detail)
        lines[place] = f"{_origin_of(place, origins, file_name)}: {dotted(place)}: {cause}"
    return "\n".join(lines.values())


def _is_unknown_key(detail: Any) -> bool:
    return bool(detail["type"] == "extra_forbidden")


def _place_of(detail: Any) -> Place:
    """The path of keys to one of pydantic's errors."""
    # pydantic adds the alternatives that it tried to the path, as in `dict[str,int]`.
    place = tuple(part for part in detail["loc"] if not re.search(r"\[|^constrained-", str(part)))
    mistake = detail.get("ctx", {}).get("error")
    if isinstance(mistake, MistakeAt):
        return place + mistake.place
    return place


def _explain_unknown_key(place: Place) -> str:
    key = str(place[-1])
    if re.fullmatch(r"\d{3}", key):  # `{train: 23,000}` has the keys `train` and `000`.
        return "a comma ends a value here: write numbers without one, as in 23000"
    if key in SECTION_OF:
        return f"no such key: put it under {SECTION_OF[key]}"
    if key in DecodeOptions.model_fields:
        return "no such key: put it under decode"
    lacking = lacking_option(key)
    if lacking and key not in Study.model_fields and place[0] not in ("domains", "unseen"):
        return lacking
    valid = Study.model_fields if len(place) == 1 else _KEYS.get(str(place[0]), ())
    return f"no such key: {suggest(key, valid)}"


def _origin_of(place: Place, origins: dict[Place, str], file_name: str) -> str:
    """Where the key was written, or else the nearest key above it, or else the file."""
    for length in range(len(place), 0, -1):
        if place[:length] in origins:
            return origins[place[:length]]
    return file_name
