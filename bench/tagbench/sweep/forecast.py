"""How much work a study is, or still is: the planner, run to its end on assumed results."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from tagbench.common.values import JobResult
from tagbench.data.prepared import Data, PairData
from tagbench.evaluation.statistics.noise import Noise
from tagbench.evaluation.statistics.sample_size import seeds_for_margin, typical_noise
from tagbench.jobs.decode import Decode
from tagbench.jobs.reverse_nmt import NeuralReverse
from tagbench.jobs.train import Train
from tagbench.store.runs import Run
from tagbench.study.options import Precision
from tagbench.study.schema import Study
from tagbench.sweep.assumed_data import assumed_data, assumed_digest
from tagbench.sweep.final_seeds import first_round_of_seeds
from tagbench.sweep.ledger_state import LedgerState
from tagbench.sweep.planner import Planner
from tagbench.sweep.requests import PlannedJob
from tagbench.sweep.sizes import model_bytes, multiplied_weights, optimizer_bytes
from tagbench.sweep.unread_corpora import likely_train_sizes, sentence_tokens
from tagpool.blobs import Digest

CORE_FLOPS = {"bf16": 300e9, "fp32": 160e9}  # What the tuned step sustains on a core of the benchmark machine.
OVERHEAD = 3e6  # What else a token costs, as so many further weights.

NOTHING_DONE = LedgerState({}, has=lambda digest: True)


@dataclass(frozen=True)
class Width:
    """How wide a language pair's pooled interval is likely to be, once the study has ended."""

    noise: Noise  # It has the number of seeds, and the margin.
    sentences: int  # In the pooled test set.
    is_measured: bool  # It follows from the study's own runs so far, and not from what is typical.


@dataclass(frozen=True)
class Forecast:
    """The work that a study has before it. Which cells a search keeps is not known yet, so the first ones stand in."""

    runs: int = 0  # Those that have work left.
    training_jobs: int = 0
    decodes: int = 0
    steps: int = 0
    steps_unshared: int = 0  # If each of those runs were trained alone, from its start to its last epoch.
    flops: int = 0
    disk: int = 0  # Further bytes at the end.
    peak_disk: int = 0  # If all jobs that can run together end together.
    widths: Mapping[str, Width] = field(default_factory=dict)  # By pair. Empty if no verdict can come of the study.

    def core_seconds(self, precision: Precision) -> float:
        return self.flops / CORE_FLOPS[precision]


def forecast(study: Study, tokens: float | None = None) -> Forecast:
    """The work that a study takes from its start. `tokens` is the mean length of a sentence, if it is known."""
    sizes = {pair: likely_train_sizes(study, pair) for pair in study.pairs}
    return forecast_with_sizes(study, sizes, tokens or sentence_tokens(study))


def forecast_with_sizes(study: Study, train_sizes: Mapping[str, Mapping[str, int]], tokens: float) -> Forecast:
    """`forecast` for so many training pairs, by pair and domain."""
    work_by_sizes: dict[tuple[int, ...], Counter[str]] = {}  # Pairs of the same size take the same work.
    work: Counter[str] = Counter()
    widths = {}
    for pair, sizes in train_sizes.items():
        data = assumed_data(study.with_train_sizes(sizes))
        sentences = data.size("test")
        noise = _final_noise(study, [_typical_noise(study, sentences)], len(study.seeds))
        widths[pair] = Width(noise, sentences, is_measured=False)
        key = tuple(sizes.values())
        if key not in work_by_sizes:
            work_by_sizes[key] = _AssumedSweep(study, pair, data, widths[pair], "fp32", NOTHING_DONE).run()
        work.update(work_by_sizes[key])
    return _forecast_of(study, work, widths, tokens)


def forecast_rest(
    study: Study,
    data: Data,
    precision: Precision,
    ledger: LedgerState,
    measured: Mapping[str, Sequence[Noise]],
    tokens: float,
) -> Forecast:
    """The work that a study still takes, after the jobs in its ledger. `measured` has its contrasts' noise, by pair."""
    planner = Planner(study, data, precision)
    planner.update(ledger)
    work: Counter[str] = Counter()
    widths = {}
    for pair, prepared in data.pairs.items():
        sentences = prepared.size("test")
        noises = measured.get(pair, [_typical_noise(study, sentences)])
        widths[pair] = Width(_final_noise(study, noises, planner.seeds(pair)), sentences, is_measured=pair in measured)
        work.update(_AssumedSweep(study, pair, prepared, widths[pair], precision, ledger).run())
    return _forecast_of(study, work, widths, tokens)


def _typical_noise(study: Study, sentences: int) -> Noise:
    """The noise to expect with the study's seeds, or with the first round of them."""
    is_auto = study.final_seeds == "auto"
    seeds = first_round_of_seeds(study) if is_auto else study.all_seeds
    return typical_noise(len(seeds), sentences, variants=max(2, len(study.searched)), is_sequential=is_auto)


def _final_noise(study: Study, noises: Sequence[Noise], seeds_so_far: int) -> Noise:
    """The widest of the noises, once they have all the seeds that the study would give them."""
    seeds = len(study.all_seeds)
    if study.final_seeds == "auto":
        needed = max(seeds_for_margin(noise, study.margin, study.max_seeds) for noise in noises)
        seeds = max(needed, seeds_so_far)
    return max((noise.with_more(seeds) for noise in noises), key=lambda noise: noise.margin)


def _forecast_of(study: Study, work: Counter[str], widths: Mapping[str, Width], tokens: float) -> Forecast:
    has_verdicts = study.contrasts and len(study.all_seeds) > 1
    counts = {**work, "flops": round(work["flops"] * tokens)}
    return Forecast(**counts, widths=widths if has_verdicts else {})


class _AssumedSweep:
    """A sweep of one pair, in which every job that is not in the ledger at once gives its assumed result."""

    def __init__(
        self, study: Study, pair: str, data: PairData, width: Width, precision: Precision, ledger: LedgerState
    ) -> None:
        if study.final_seeds == "auto":  # Assumed scores have no noise to measure.
            study = study.model_copy(update={"final_seeds": width.noise.seeds})
        self._planner = Planner(study, Data(pairs={pair: data}, sources={}), precision)
        self._validated = data.size("valid")
        self._ledger = ledger
        self._results: dict[str, JobResult] = dict(ledger.results)
        self._made: set[Digest] = set()  # The files of the assumed results.
        self._sizes: dict[Digest, int] = {}  # Of the checkpoint files among them that would be on disk.
        self._deleted: set[Digest] = set()
        self._work: Counter[str] = Counter()

    def run(self) -> Counter[str]:
        """The counts of a `Forecast`, with the flops for sentences of one token."""
        ledger = LedgerState(self._results, has=self._has, cancelled=self._ledger.cancelled)
        runs: dict[str, Run] = {}  # Those that have been seen with work left.
        finished: list[str] = []
        while True:
            plan = self._planner.update(ledger, finished)
            runs.update((run.name, run) for run in plan.runs if run.name in runs or not self._was_done(run))
            for name in plan.removed_runs:
                runs.pop(name, None)
            self._delete(plan.spent)
            finished = [job.id for job in plan.jobs if self._finish(job)]
            if not finished:
                break
            self._work["peak_disk"] = max(self._work["peak_disk"], self._work["disk"])
        self._count_runs(runs.values())
        return self._work

    def _has(self, digest: Digest) -> bool:
        return digest not in self._deleted and (digest in self._made or self._ledger.has(digest))

    def _was_done(self, run: Run) -> bool:
        """Whether the run had ended before anything was assumed."""
        return run.is_settled and self._made.isdisjoint(run.checkpoint.blobs)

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
            begun = self._ledger.progress.get(job.id, job.spec.start)
            epochs = len(job.spec.rates) - len(begun.curve)
            self._work["training_jobs"] += 1
            self._work["steps"] += epochs * job.cell.train.steps(job.sentences)
            self._work["flops"] += round(epochs * (6 * job.sentences + 2 * self._validated) * weights)
        elif isinstance(job.spec, Decode | NeuralReverse):
            self._work["decodes"] += isinstance(job.spec, Decode)
            self._work["flops"] += round(2 * job.sentences * job.spec.beam_size * weights)
        return True

    def _make_file(self, job: PlannedJob, name: str) -> Digest:
        """A digest for one of a job's files. Only those of a checkpoint are large enough to count."""
        digest = assumed_digest(job.id, name)
        self._made.add(digest)
        self._deleted.discard(digest)
        if isinstance(job.spec, Train) and digest not in self._sizes:
            self._sizes[digest] = optimizer_bytes(job.cell) if name == "optimizer" else model_bytes(job.cell)
            self._work["disk"] += self._sizes[digest]
        return digest

    def _count_runs(self, runs: Iterable[Run]) -> None:
        for run in runs:
            self._work["runs"] += not run.is_helper
            for model in run.models:
                steps_an_epoch = model.cell.train.steps(model.sentences)
                self._work["steps_unshared"] += model.cell.train.epochs * steps_an_epoch
