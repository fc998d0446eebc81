"""A study's results, as its record has them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from pydantic import TypeAdapter

from tagbench.common.values import Frozen
from tagbench.data.prepared import Data
from tagbench.store.layout import Layout
from tagbench.store.manifest import Manifest
from tagbench.store.ranking import Choice, Choices
from tagbench.store.record import RunRow, read_record
from tagbench.store.runs import Run
from tagbench.study.options import Precision
from tagbench.study.schema import Study
from tagpool.blobs import Blobs


class Totals(Frozen):
    """The facts of a study that change with every job."""

    seconds: float  # That workers have spent on finished jobs.
    open_jobs: int  # Those that are waiting, running or have failed.


@dataclass(frozen=True)
class Results:
    """A study as it stands, finished or not."""

    layout: Layout
    study: Study
    data: Data
    precision: Precision | None  # That of its runs. None until it has run.
    runs: Sequence[Run]
    helpers: Sequence[Run]  # The models that are only trained to make other runs' data.
    choices: Mapping[str, Choice]  # By pair, once it has been made.
    setups: Mapping[str, Mapping[str, Choice]]  # By pair, then setup.
    seconds: float  # That workers have spent on finished jobs.
    open_jobs: int  # Those that are waiting, running or have failed.
    revision: int = 0  # Of the record.

    @classmethod
    def of(
        cls,
        layout: Layout,
        manifest: Manifest,
        runs: Sequence[Run],
        choices: Choices,
        totals: Totals,
        revision: int = 0,
    ) -> "Results":
        return cls(
            layout=layout,
            study=manifest.study,
            data=manifest.data,
            precision=manifest.precision,
            runs=tuple(run for run in runs if not run.is_helper),
            helpers=tuple(run for run in runs if run.is_helper),
            choices=choices.by_pair,
            setups=choices.by_setup,
            seconds=totals.seconds,
            open_jobs=totals.open_jobs,
            revision=revision,
        )

    @property
    def blobs(self) -> Blobs:
        return Blobs(self.layout.blobs)

    @property
    def everything(self) -> list[Run]:
        """The runs and their helpers, and the parts of those that have a model for each domain."""
        return [each for run in (*self.runs, *self.helpers) for each in (run, *run.parts)]

    @property
    def lacking_weights(self) -> list[Run]:
        """The runs whose removed weights the study needs, and which wait for `run --retrain`."""
        return [run for run in self.runs if run.needs_retraining]

    @property
    def has_work_left(self) -> bool:
        return bool(self.open_jobs or self.lacking_weights)

    @cached_property
    def metrics(self) -> tuple[str, ...]:
        """The study's test metrics, but for any that came after its test sets were scored."""
        scored = [run.test.scored.scores for run in self.runs if run.test]
        names = [set(by_metric) for scores in scored for by_metric in scores.values()]
        return tuple(metric for metric in self.study.test_metrics if all(metric in each for each in names))


@cache
def _run_json() -> TypeAdapter[Run]:
    return TypeAdapter(Run)


@cache
def _choices_json() -> TypeAdapter[Choices]:
    return TypeAdapter(Choices)


def row_of(run: Run) -> RunRow:
    """A run as the record stores it. Helpers are listed after all other runs."""
    position = " ".join(f"{number:07}" for number in (run.is_helper, *run.position))
    text = _run_json().dump_json(run).decode()
    return RunRow(run.name, position, run.status, len(run.latest.curve), json.dumps(run.jobs), text)


def facts_of(totals: Totals, choices: Choices | None = None, manifest: Manifest | None = None) -> dict[str, str]:
    """The facts as the record stores them. One that is left out stays as it is."""
    facts = {"totals": totals.model_dump_json()}
    if choices is not None:
        facts["choices"] = _choices_json().dump_json(choices).decode()
    if manifest is not None:
        facts["manifest"] = manifest.model_dump_json()
    return facts


def read_results(layout: Layout, since: int = 0) -> Results:
    """The directory's record, with only the runs that have changed after revision `since`.

    It raises `UnreadableRecord` if there is none.
    """
    with read_record(layout.record) as record:
        manifest = Manifest.model_validate_json(record.fact("manifest"))
        choices = _choices_json().validate_json(record.fact("choices"))
        totals = Totals.model_validate_json(record.fact("totals"))
        runs = [_run_json().validate_json(run) for run in record.runs(since)]
        return Results.of(layout, manifest, runs, choices, totals, record.revision)
