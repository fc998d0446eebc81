"""Making a study's record from its ledger: for a directory of format 1, after `prepare`, or if the record is lost.

The planner does that, but it must find the ledger's results although their ids may be an earlier version's. So
here a job is known by its inputs, which the ledger keeps, and not by its id.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from tagbench.common.values import fingerprint
from tagbench.jobs.registry import KINDS
from tagbench.jobs.spec import Spec
from tagbench.jobs.train import Train
from tagbench.store.layout import FORMAT, Layout
from tagbench.store.ledger_reader import parsed_ledger
from tagbench.store.manifest import Manifest
from tagbench.store.ranking import Choices
from tagbench.store.record import RecordWriter
from tagbench.store.results import Results, Totals, facts_of, row_of
from tagbench.study.schema import Study
from tagbench.sweep.ledger_state import NO_RETRAINING, LedgerState, Retraining
from tagbench.sweep.planner import plan
from tagpool.ledger import OPEN, Ledger

# What jobs of format 1 could not have. A job that asks for these counts as the one that the ledger has without them.
LATER_INPUTS = {"bans_tags", "tokenization"}
METRICS_OF_FORMAT_1 = {"bleu", "chrf", "ter", "rouge1", "rouge2", "rougeL", "content1", "content2", "contentL"}


def results_in_ledger(layout: Layout, manifest: Manifest, retraining: Retraining = NO_RETRAINING) -> Results:
    """What the directory's ledger holds of a study. It writes nothing."""
    cancelled = layout.read_cancelled()
    with parsed_ledger(layout) as (ledger, reader):
        state = _found_by_inputs(reader.state(cancelled), ledger, manifest.study)
    state = replace(state, retraining=retraining)
    whole = plan(manifest.study, manifest.data, manifest.precision or "fp32", state)
    totals = Totals(seconds=reader.seconds, open_jobs=whole.open_jobs)
    return Results.of(layout, manifest, whole.runs, whole.choices, totals)


def write_record(results: Results, manifest: Manifest) -> None:
    """Make these results the directory's whole record, in today's format. The caller holds the lock.

    It is safe to interrupt: the record is written in one transaction, and only then does `format` say that it counts.
    """
    layout = results.layout
    totals = Totals(seconds=results.seconds, open_jobs=results.open_jobs)
    facts = facts_of(totals, Choices(results.choices, results.setups), manifest)
    with RecordWriter(layout.record) as record:
        record.write(facts, map(row_of, (*results.runs, *results.helpers)), removed=None)
    if layout.format != FORMAT:  # Closing the record has put it on disk.
        layout.mark_as_current()


def discard_record(layout: Layout) -> None:
    """Remove a record that cannot be read, with SQLite's files beside it. The caller holds the lock."""
    for suffix in ("", "-wal", "-shm"):
        layout.record.with_name(layout.record.name + suffix).unlink(missing_ok=True)


def _found_by_inputs(state: LedgerState, ledger: Ledger, study: Study) -> LedgerState:
    """The ledger's state, in which a job is found by its inputs unless its own id is there.

    The planner asks for most jobs through `id_of`. It follows chains of training by today's ids, so what the ledger
    has of training is listed under those too.
    """
    ids_by_inputs: dict[str, str] = {}
    training_ids: dict[str, str] = {}  # The ledger's id for each of today's.
    for id, spec in _stored_specs(ledger):
        if isinstance(spec, Train):
            training_ids[spec.id] = id
        elif id in state.results or _inputs(spec, study) not in ids_by_inputs:
            ids_by_inputs[_inputs(spec, study)] = id

    def id_of(spec: Spec[Any]) -> str:
        own = spec.id
        return own if own in state.results else ids_by_inputs.get(_inputs(spec, study), own)

    def with_todays_ids(by_id: Mapping[str, Any]) -> dict[str, Any]:
        return {today: by_id[stored] for today, stored in training_ids.items() if stored in by_id} | dict(by_id)

    return replace(
        state,
        results=with_todays_ids(state.results),
        states=with_todays_ids(state.states),
        progress=with_todays_ids(state.progress),
        id_of=id_of,
    )


def _stored_specs(ledger: Ledger) -> Iterator[tuple[str, Spec[Any]]]:
    """The ledger's jobs with their ids, finished ones last. Those that no kind of job can read now are left out."""
    for job_state in (*OPEN, "unwanted", "done"):
        for entry in ledger.entries(job_state):
            with suppress(KeyError, ValidationError):
                yield entry.job.id, KINDS[entry.job.kind].model_validate(entry.job.payload)


def _inputs(spec: Spec[Any], study: Study) -> str:
    """A hash of a job's kind and inputs, without its version and without what came after format 1.

    Scores can be shown without a later metric, unless the study's verdicts rest on it.
    """
    metrics = [name for name in getattr(spec, "metrics", ()) if name in METRICS_OF_FORMAT_1 or name == study.metric]
    others = spec.model_dump_json(exclude={"metrics", *LATER_INPUTS}, exclude_none=True)
    return fingerprint(spec.kind, others, *metrics)
