"""The directory's study, with its prepared data."""

from contextlib import suppress
from typing import Any

from pydantic import ValidationError, model_validator

from tagbench.common.errors import UsageError
from tagbench.common.values import Frozen
from tagbench.data.prepared import Data
from tagbench.store.layout import FORMAT, Layout
from tagbench.store.record import UnreadableRecord, read_record
from tagbench.study.options import Precision
from tagbench.study.schema import Study


class Manifest(Frozen):
    """What a directory's runs are runs of."""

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
    """The one on record, or else its copy in `study.json`, or None if both are missing or damaged."""
    if layout.format == FORMAT:
        with suppress(UnreadableRecord), read_record(layout.record) as record:
            return Manifest.model_validate_json(record.fact("manifest"))
    try:
        return Manifest.model_validate_json(layout.manifest.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        for problem in error.errors():
            if problem["loc"][:1] == ("study",):  # The file is sound JSON.
                raise UsageError(
                    f"this tagbench cannot read the study in {layout.root}, which may need a later version or code "
                    f"that was added to it. {'.'.join(map(str, problem['loc'][1:]))}: {problem['msg']}"
                ) from None
        return None
