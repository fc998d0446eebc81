"""How much work a study is: the planner, run to its end on assumed data and assumed results."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import partial

from tagbench.common.values import JobResult
from tagbench.data.prepared import Data
from tagbench.jobs.decode import Decode
from tagbench.jobs.reverse_nmt import NeuralReverse
from tagbench.jobs.train import Train
from tagbench.store.runs import Run
from tagbench.study.options import Precision
from tagbench.study.schema import Study
from tagbench.sweep.assumed_data import assumed_data, assumed_digest
from tagbench.sweep.ledger_state import LedgerState
from tagbench.sweep.planner import Planner
from tagbench.sweep.requests import PlannedJob
from tagbench.sweep.sentence_length import sentence_tokens
from tagbench.sweep.sizes import model_bytes, multiplied_weights, optimizer_bytes
from tagpool.blobs import Digest

CORE_FLOPS = {"bf16": 300e9, "fp32": 160e9}  # What the tuned step sustains on a core of the benchmark machine.
OVERHEAD = 3e6  # What else a token costs, as so many further weights.


@dataclass(frozen=True)
class Forecast:
    """The work of a whole study. Which cells a search keeps is not known yet, so the first ones stand in."""

    runs: int
    training_jobs: int
    decodes: int
    steps: int
    steps_unshared: int  # If every run were trained alone, to its last epoch.
    flops: int
    disk: int  # Bytes at the end.
    peak_disk: int  # If all jobs that can run together end together.

    def core_seconds(self, precision: Precision) -> float:
        return self.flops / CORE_FLOPS[precision]


def forecast(study: Study, tokens: float | None = None) -> Forecast:
    """The work that a study takes from its start. `tokens` is the mean length of a sentence, if it is known."""
    tokens = tokens or sentence_tokens(study)
    work = _AssumedSweep(study).run()
    work["flops"] = round(work["flops"] * tokens)
    return Forecast(**{field.name: len(study.pairs) * work[field.name] for field in fields(Forecast)})


class _AssumedSweep:
    """A sweep of the study's first pair, in which every job at once gives its assumed result."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._results: dict[str, JobResult] = {}
        self._sizes: dict[Digest, int] = {}  # Of the checkpoint files that would be on disk.
        self._deleted: set[Digest] = set()
        self._work: Counter[str] = Counter()

    def run(self) -> Counter[str]:
        """The fields of a `Forecast` for one pair, with the flops for sentences of one token."""
        data = Data(pairs={self._study.pairs[0]: assumed_data(self._study)}, sources={})
        planner = Planner(self._study, data, "fp32")
        ledger = LedgerState(self._results, has=lambda digest: digest not in self._deleted)
        runs: dict[str, Run] = {}
        finished: list[str] = []
        while True:
            plan = planner.update(ledger, finished)
            runs.update((run.name, run) for run in plan.runs)
            for name in plan.removed_runs:
                runs.pop(name, None)
            self._delete(plan.spent)
            finished = [job.id for job in plan.jobs if self._finish(job)]
            if not finished:
                break
            self._work["peak_disk"] = max(self._work["peak_disk"], self._work["disk"])
        self._count_runs(runs.values())
        return self._work

    def _delete(self, digests: Iterable[Digest]) -> None:
        for digest in digests:
            self._work["disk"] -= self._sizes.pop(digest, 0)
            self._deleted.add(digest)

    def _finish(self, job: PlannedJob) -> bool:
        """Give a job its assumed result, and count its work. False if nothing that follows it can be assumed."""
        result = job.spec.assumed_result(partial(self._make_file, job))
        if result is None:
            return False
        self._results[job.id] = result
        # A weight costs 6 operations for each token that is trained on, and 2 for each that is only read.
        weights = multiplied_weights(job.cell) + OVERHEAD
        if isinstance(job.spec, Train):
            epochs = len(job.spec.rates) - len(job.spec.start.curve)
            validated = sum(self._study.slice.size("valid", domain) for domain in self._study.domains)
            self._work["training_jobs"] += 1
            self._work["steps"] += epochs * math.ceil(job.sentences / job.spec.recipe.batch_size)
            self._work["flops"] += round(epochs * (6 * job.sentences + 2 * validated) * weights)
        elif isinstance(job.spec, Decode | NeuralReverse):
            self._work["decodes"] += isinstance(job.spec, Decode)
            self._work["flops"] += round(2 * job.sentences * job.spec.beam_size * weights)
        return True

    def _make_file(self, job: PlannedJob, name: str) -> Digest:
        """A digest for one of a job's files. Only those of a checkpoint are large enough to count."""
        digest = assumed_digest(job.id, name)
        self._deleted.discard(digest)
        if isinstance(job.spec, Train) and digest not in self._sizes:
            self._sizes[digest] = optimizer_bytes(job.cell) if name == "optimizer" else model_bytes(job.cell)
            self._work["disk"] += self._sizes[digest]
        return digest

    def _count_runs(self, runs: Iterable[Run]) -> None:
        for run in runs:
            self._work["runs"] += not run.is_helper
            for model in run.models:
                steps_an_epoch = math.ceil(model.sentences / model.recipe.batch_size)
                self._work["steps_unshared"] += model.cell.train.epochs * steps_an_epoch
