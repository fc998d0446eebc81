"""Bringing the several ways in which a study file may be written into the one form that the schema validates."""

from typing import Any

from tagbench.study.grid import SECTION_OF, Grid, read_grid
from tagbench.study.mistakes import MistakeAt

Values = dict[str, Any]  # As the file has them, and so of any shape. The schema refuses the wrong ones afterwards.


def normalise(written: Values) -> Values:
    """A copy of a study's values, with each option in its section, the grids typed, and implied values filled in."""
    study = dict(written)
    for name in ("model", "train"):
        section = study.get(name, {})
        if isinstance(section, dict):
            study[name] = dict(section)

    if isinstance(study["model"], dict) and isinstance(study["train"], dict):
        _move_options_to_their_sections(study)
    if isinstance(study.get("unseen"), dict):
        study["unseen"] = {name: _with_train(corpus) for name, corpus in study["unseen"].items()}
    if "grid" in study:
        study["grid"] = _read_grids(study["grid"])
    if isinstance(study["train"], dict) and _has_transformer(study):
        study["train"].setdefault("optim", "adam")  # SGD at OpenNMT's rate would not train it.
    return study


def _move_options_to_their_sections(study: Values) -> None:
    """An option of `model` may be written under `train`, and the other way round."""
    for section in ("model", "train"):
        for option in list(study[section]):
            own_section = SECTION_OF.get(option, section)
            if own_section == section:
                continue
            if option in study[own_section]:
                raise MistakeAt(section, option, cause="it is set under both model and train")
            study[own_section][option] = study[section].pop(option)


def _with_train(corpus: Any) -> Any:
    """Every corpus needs `train`. An unseen one may give only `test`, which then stands for both."""
    if not isinstance(corpus, dict):
        return corpus
    return {"train": corpus.get("test")} | corpus


def _read_grids(grids: Any) -> list[Grid]:
    """The key `grid` holds one grid, or a list of them."""
    if not isinstance(grids, list | tuple):
        return [read_grid(grids, ("grid",))]
    return [read_grid(grid, ("grid", number)) for number, grid in enumerate(grids)]


def _has_transformer(study: Values) -> bool:
    """Whether `model` or any grid asks for a Transformer."""
    encoders = []
    if isinstance(study["model"], dict):
        encoders.append(study["model"].get("encoder_type"))
    for grid in study.get("grid", ()):
        encoders.extend(grid.get("encoder_type", ()))
    return any(str(encoder).lower() == "transformer" for encoder in encoders)
