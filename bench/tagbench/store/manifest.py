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

    @model_validator(mode="before")
    @classmethod
    def _from_before_all_were_tuned(cls, values: Any) -> Any:
        """A study that began when only LSTMs had a tuned step goes on so, or its other runs would start again."""
        study = values.get("study") if isinstance(values, dict) else None
        if not isinstance(study, dict) or "tuned_models" in study or not values.get("precision"):
            return values
        with suppress(ValidationError):  # The field's own validation reports it.
            if not all(cell.model.is_plain_lstm for cell in Study.model_validate(study).cells):
                return values | {"study": study | {"tuned_models": "lstm"}}
        return values

    def as_continued(self, study: Study) -> Study:
        """A study for this directory, with `tuned_models: auto` as what the directory's runs have."""
        if study.tuned_models != "auto":
            return study
        return study.model_copy(update={"tuned_models": self.study.tuned_models})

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
