"""The directory's study, with its prepared data."""

from typing import Any

from pydantic import ValidationError, model_validator

from tagbench.common.errors import UsageError
from tagbench.common.values import Frozen
from tagbench.data.prepared import Data
from tagbench.store.layout import Layout
from tagbench.study.options import Precision
from tagbench.study.schema import Study


class Manifest(Frozen):
    """The content of `study.json`."""

    study: Study
    data: Data
    precision: Precision | None = None  # That of the study's runs. None until it has run.
    automatic: Precision | None = None  # What `precision: auto` means in this directory, once that is decided.

    @model_validator(mode="before")
    @classmethod
    def _from_first_release(cls, values: Any) -> Any:
        """Release 0.1.0 stored one precision, which is the automatic one if the study asked for that."""
        if not isinstance(values, dict) or "automatic" in values or not isinstance(values.get("study"), dict):
            return values
        is_automatic = values["study"].get("precision") == "auto"
        return values | {"automatic": values.get("precision") if is_automatic else None}

    @property
    def has_run(self) -> bool:
        return self.precision is not None


def stored_manifest(layout: Layout) -> Manifest | None:
    """None if the file is missing or damaged."""
    try:
        return Manifest.model_validate_json(layout.manifest.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def read_manifest(layout: Layout) -> Manifest:
    layout.check()
    if manifest := stored_manifest(layout):
        return manifest
    if layout.manifest.exists() or layout.results.exists():
        raise UsageError(f"{layout.manifest} is missing or damaged: the study's `run` command writes it again")
    raise UsageError(f"{layout.root} has no data yet: `tagbench run` has not got that far")
