"""The jobs that planning asks for."""

from dataclasses import dataclass
from typing import Any, cast

from tagbench.jobs.spec import Result, Spec
from tagbench.study.cell import Cell
from tagbench.sweep.ledger_state import JobState, LedgerState
from tagpool.blobs import Digest
from tagpool.protocol import Job


@dataclass(frozen=True)
class PlannedJob:
    """A job whose result is missing. It may be waiting, running or have failed."""

    id: str
    spec: Spec[Any]
    label: str  # The name of a run that needs it.
    cell: Cell  # That run's.
    priority: float = 0  # Higher goes first. Jobs other than training are short, and mostly go last.
    sentences: int = 0  # How many it translates, or trains on in an epoch.

    def for_pool(self) -> Job:
        """The job as the ledger and the workers get it."""
        return Job(
            id=self.id,
            kind=self.spec.kind,
            payload=self.spec.model_dump(mode="json"),
            label=self.label,
            priority=self.priority,
            needs=("bf16",) if self.spec.needs_bf16 else (),
        )


class Requests:
    """Looks up the results that one run needs, and notes the jobs whose results are missing."""

    def __init__(self, ledger: LedgerState, label: str, cell: Cell) -> None:
        self.ledger, self._label, self._cell = ledger, label, cell
        self.is_cancelled = label in ledger.cancelled  # A cancelled run keeps what it has, and asks for no more.
        self.consulted: set[str] = set()  # The ids of all jobs that were looked up.
        self.missing: dict[str, PlannedJob] = {}
        self.awaited: set[str] = set()  # The missing jobs without which the run cannot finish.
        self.files: set[Digest] = set()  # Those of the results that were found.

    @property
    def awaited_states(self) -> set[JobState]:
        return {self.ledger.states[id] for id in self.awaited if id in self.ledger.states}

    def was_done(self, spec: Spec[Any]) -> bool:
        """Whether the job has ever finished, even if its files are gone."""
        return self.ledger.id_of(spec) in self.ledger.results

    def known(self, spec: Spec[Result]) -> Result | None:
        """The job's result, if it is there with its files."""
        return cast("Result | None", self._look_up(self.ledger.id_of(spec)))

    def need(
        self, spec: Spec[Result], *, is_optional: bool = False, priority: float = 0, sentences: int = 0
    ) -> Result | None:
        """The job's result, or else None, and the job is asked for. An optional job has no bearing on the status."""
        id = self.ledger.id_of(spec)
        result = self._look_up(id)
        if result is None and not self.is_cancelled:
            self.missing[id] = PlannedJob(id, spec, self._label, self._cell, priority, sentences)
            if not is_optional:
                self.awaited.add(id)
        return cast("Result | None", result)

    def _look_up(self, id: str) -> object:
        self.consulted.add(id)
        result = self.ledger.results.get(id)
        if result is None:
            return None
        files = result.blobs
        if not all(map(self.ledger.has, files)):
            return None
        self.files |= files
        return result
