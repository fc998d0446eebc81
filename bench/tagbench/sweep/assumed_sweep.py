"""A sweep of one pair, in which every job that is not in the ledger gives its assumed result."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from tagbench.common.values import JobResult
from tagbench.data.prepared import Data, PairData
from tagbench.jobs.decode import Decode
from tagbench.jobs.reverse_nmt import NeuralReverse
from tagbench.jobs.score import Score
from tagbench.jobs.train import Train
from tagbench.store.runs import Run
from tagbench.study.cell import Cell
from tagbench.study.options import Precision
from tagbench.study.schema import Study
from tagbench.sweep.assumed_data import assumed_digest
from tagbench.sweep.ledger_state import LedgerState, Retraining
from tagbench.sweep.planner import Plan, Planner
from tagbench.sweep.requests import PlannedJob
from tagbench.sweep.sizes import VocabularySizes, file_bytes, multiplied_weights
from tagpool.blobs import Digest

OVERHEAD = 3e6  # What else a token costs, as so many further weights.


class AssumedSweep:
    """Its user finishes some of the `waiting` jobs and calls `plan`, until none is left."""

    def __init__(self, study: Study, pair: str, data: PairData, precision: Precision, ledger: LedgerState) -> None:
        self.study, self._data = study, data
        self.waiting: dict[str, PlannedJob] = {}
        self.disk = 0  # The bytes of the assumed checkpoint files that would be on disk now.
        self.largest_checkpoint = 0  # In bytes, with its state, among those of the jobs so far.
        self._planner = Planner(study, Data(pairs={pair: data}, sources={}), precision)
        self._progress = ledger.progress
        self._had = ledger.has
        self._results: dict[str, JobResult] = dict(ledger.results)
        self._ledger = replace(
            ledger,
            results=self._results,
            has=self._has,
            states={},
            progress={},
            retraining=Retraining(where_needed=True),
        )
        self._made: set[Digest] = set()  # The files of the assumed results.
        self._sizes: dict[Digest, int] = {}  # Of the checkpoint files among them that would be on disk.
        self._deleted: set[Digest] = set()
        self._finished: list[str] = []  # The jobs that the planner has yet to hear of.
        self._runs: dict[str, Run] = {}  # Those that have been seen with work left.
        self._work: Counter[str] = Counter()
        first_plan = self.plan()
        self.undecided_setups = study.setups.keys() - first_plan.choices.by_setup[pair].keys()

    def plan(self) -> Plan:
        """Follow up the jobs that have been finished: find the next ones, and delete the files that are spent."""
        plan = self._planner.update(self._ledger, self._finished)
        self._finished = []
        self._runs.update((run.name, run) for run in plan.runs if run.name in self._runs or not self._was_done(run))
        for name in plan.removed_runs:
            self._runs.pop(name, None)
        for id in plan.removed_jobs:
            self.waiting.pop(id, None)
        self.waiting.update((job.id, job) for job in plan.jobs)
        self._delete(plan.spent)
        return plan

    def finish(self, job: PlannedJob) -> None:
        """Give a job its assumed result, and count its work. One without such a result has nothing that follows it."""
        del self.waiting[job.id]
        sizes = self.file_bytes(job.cell) if isinstance(job.spec, Train) else {}
        result = job.spec.assumed_result(partial(self._make_file, job.id, sizes))
        if result is None:
            return
        self._results[job.id] = result
        self._finished.append(job.id)
        self.largest_checkpoint = max(self.largest_checkpoint, sum(sizes.values()))
        # A weight costs 6 operations for each token that is trained on, and 2 for each that is only read.
        weights = multiplied_weights(job.cell) + OVERHEAD
        if isinstance(job.spec, Train):
            begun = self._progress.get(job.id, job.spec.start)
            epochs = len(job.spec.rates) - len(begun.curve)
            self._work["training_jobs"] += 1
            self._work["steps"] += epochs * job.cell.train.steps(job.sentences)
            self._work["flops"] += round(epochs * (6 * job.sentences + 2 * self._data.size("valid")) * weights)
        elif isinstance(job.spec, Decode | NeuralReverse):
            self._work["decodes"] += isinstance(job.spec, Decode)
            self._work["flops"] += round(2 * job.sentences * job.spec.beam_size * weights)
        elif isinstance(job.spec, Score):
            self._work["scores"] += 1

    def file_bytes(self, cell: Cell) -> dict[str, int]:
        """The size of each file of a checkpoint of the cell, with the pair's vocabulary."""
        return file_bytes(cell, VocabularySizes(*self._data.encoding(cell).vocabulary_sizes))

    def work(self) -> Counter[str]:
        """The counts of a `Forecast` so far, with the flops for sentences of one token."""
        work = self._work.copy()
        for run in self._runs.values():
            work["runs"] += not run.is_helper
            for model in run.models:
                work["steps_unshared"] += model.cell.train.epochs * model.cell.train.steps(model.sentences)
        return work

    def _has(self, digest: Digest) -> bool:
        return digest not in self._deleted and (digest in self._made or self._had(digest))

    def _was_done(self, run: Run) -> bool:
        """Whether the run had ended before anything was assumed."""
        return run.is_settled and self._made.isdisjoint(run.checkpoint.blobs)

    def _delete(self, digests: Iterable[Digest]) -> None:
        for digest in digests:
            self.disk -= self._sizes.pop(digest, 0)
            self._deleted.add(digest)

    def _make_file(self, job_id: str, sizes: dict[str, int], name: str) -> Digest:
        """A digest for one of a job's files. Only those of a checkpoint are large enough to count, and have `sizes`."""
        digest = assumed_digest(job_id, name)
        self._made.add(digest)
        self._deleted.discard(digest)
        if name in sizes and digest not in self._sizes:
            self._sizes[digest] = sizes[name]
            self.disk += sizes[name]
        return digest
