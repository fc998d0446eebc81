"""The jobs that a plan calls for."""

from collections.abc import Sequence
from typing import TypeVar, cast

from tagbench.common.values import JobResult
from tagbench.jobs.spec import Spec
from tagbench.sweep.runs import Record, Run
from tagpool.protocol import Job

Result = TypeVar("Result", bound=JobResult)


class Agenda:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.jobs: dict[str, Job] = {}

    def known(self, spec: Spec[Result]) -> Result | None:
        """A job's result, if it is there with its files."""
        result = self.record.results.get(spec.id)
        return cast("Result", result) if result and all(map(self.record.has, getattr(result, "blobs", ()))) else None

    def need(self, spec: Spec[Result], runs: Sequence[Run] = (), priority: float = 0) -> Result | None:
        """A job's result, or else None and the job is planned. Short as they are, most of these go last."""
        result = self.known(spec)
        if result is None:
            self.add(spec.id, spec, runs, priority)
        return result

    def aside(self, spec: Spec[Result], run: Run) -> Result | None:
        """The same for a job that only describes a run, and so has no bearing on its status."""
        status, result = run.status, self.need(spec, [run])
        run.status = status
        return result

    def add(self, id: str, spec: Spec[Result], runs: Sequence[Run], priority: float) -> None:
        """Plan a job that these runs wait for."""
        for run in runs:
            run.jobs.add(id)
            if run.status != "failed":
                run.status = self.record.states.get(id, "waiting" if run.status == "finished" else run.status)
        if id not in self.jobs:
            self.jobs[id] = Job(
                id=id,
                kind=spec.kind,
                payload=spec.model_dump(mode="json"),
                label=runs[0].name if runs else "",
                priority=priority,
                needs=("bf16",) if spec.needs_bf16 else (),
            )
