"""Reading a ledger for the planner, at the cost of what is new in it."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress

from pydantic import ValidationError

from tagbench.common.values import JobResult
from tagbench.engine.checkpoint import Checkpoint
from tagbench.jobs.registry import KINDS
from tagbench.store.layout import Layout
from tagbench.store.ledger import lost_ledger, read_ledger
from tagbench.store.removed import Removed, read_removed
from tagbench.sweep.ledger_state import JobState, LedgerState
from tagpool.blobs import Blobs, Digest
from tagpool.ledger import Ledger


class LedgerReader:
    """Keeps a ledger's content as typed values. Each `read_` method gives the ids of the jobs that have changed."""

    def __init__(self, ledger: Ledger, has: Callable[[Digest], bool], removed: Removed | None = None) -> None:
        self._ledger, self._has = ledger, has
        self.removed = {} if removed is None else removed  # It is kept up to date in place.
        self.results: dict[str, JobResult] = {}
        self.states: dict[str, JobState] = {}
        self.progress: dict[str, Checkpoint] = {}
        self.seconds = 0.0  # That workers have spent on the results.
        self._serial = self._failures = 0

    def state(self, cancelled: Collection[str]) -> LedgerState:
        """What has been read so far."""
        return LedgerState(self.results, self._has, self.states, cancelled, self.progress, removed=self.removed)

    def note_removed(self, digests: Iterable[Digest]) -> bool:
        """Count these files as removed on purpose, until a later result has them. True if any of them is new."""
        new = {digest: self._serial for digest in digests if digest not in self.removed}
        self.removed.update(new)
        return bool(new)

    def read_outcomes(self) -> set[str]:
        """Read the new results and failed attempts, and which jobs are now running or have failed."""
        changed = set()
        for serial, id, kind, result, seconds in self._ledger.results(after=self._serial):
            self._serial = serial
            self.seconds += seconds
            # A kind of job may have been taken out, or its result may have had another form in another version.
            with suppress(KeyError, ValidationError):
                self.results[id] = KINDS[kind].result.model_validate(result)
                changed.add(id)
                self._note_made_again(self.results[id], serial)
        failures = self._ledger.failures(after=self._failures)
        self._failures += len(failures)
        changed.update(failure.id for failure in failures)

        states: dict[str, JobState] = {}
        for state in ("running", "failed"):
            states |= dict.fromkeys(self._ledger.ids(state), state)
        changed.update(id for id, _ in states.items() ^ self.states.items())
        self.states = states
        return changed

    def _note_made_again(self, result: JobResult, serial: int) -> None:
        if self.removed and isinstance(result, Checkpoint):
            for digest in result.blobs:
                if self.removed.get(digest, serial) < serial:
                    del self.removed[digest]

    def read_progress(self) -> set[str]:
        """Read how far the unfinished training jobs have come. One has changed if it has begun or ended an epoch."""
        reports = self._ledger.snapshots() | self._ledger.progress()
        progress = {id: Checkpoint.model_validate(report) for id, report in reports.items()}
        before, after = ({(id, len(each.curve)) for id, each in known.items()} for known in (self.progress, progress))
        self.progress = progress
        return {id for id, _ in before ^ after}


@contextmanager
def parsed_ledger(layout: Layout) -> Iterator[tuple[Ledger, LedgerReader]]:
    """A directory's ledger, open to read, and its content.

    Every file that it names counts as being there, unless it was removed on purpose. Only `run` notices a lost file.
    """
    removed, blobs = read_removed(layout), Blobs(layout.blobs)
    with read_ledger(layout) as ledger:
        reader = LedgerReader(ledger, lambda digest: digest not in removed or digest in blobs, removed)
        try:
            reader.read_outcomes()
            reader.read_progress()
            yield ledger, reader
        except ValueError:  # Text that was damaged inside a sound database shows only as it is parsed.
            raise lost_ledger(layout, "damaged") from None
