"""Workers that only pretend, for testing the planner: a cell's quality is a formula."""

import hashlib
import math
import random
from collections import Counter
from dataclasses import replace

import tagbench
from support import small_study
from tagbench.engine.checkpoint import Checkpoint, Epoch, State, Tally
from tagbench.jobs.attend import Attend, Attended
from tagbench.jobs.decode import Decode, Decoded
from tagbench.jobs.registry import KINDS
from tagbench.jobs.resample import Resample, Resampled
from tagbench.jobs.score import Score, Scored
from tagbench.jobs.train import Train
from tagbench.sweep.ledger_state import LedgerState, Retraining
from tagbench.sweep.planner import Planner, plan

BEST_RATE = {"sgd": 0.7, "adam": 0.001, "adadelta": 3}


def usual(variant, recipe, rates):
    """Adam at 0.001 is best, and more so if it decays early."""
    return 3 + abs(math.log10(rates[0] / BEST_RATE[recipe.optim])) + 0.1 * rates[-1] / rates[0] - 0.01 * len(rates)


class Lab:
    """Finishes jobs in a random order. At every step, the plan that was kept up to date must equal a new one."""

    def __init__(self, folder, loss=usual, order=0):
        self.folder, self.loss, self.random = folder, loss, random.Random(order)
        self.results, self.blobs, self.states, self.cancelled = {}, {}, {}, set()
        self.fails = lambda job: False
        self.test_variance = 0.0
        self.removed, self.retraining = set(), Retraining()
        self.workers = None  # With a number, so many take the jobs by their priority, and end them in a random order.
        self.peak = 0  # The most checkpoint files that there have been, with an optimizer's counted as two.

    def put(self, *content):
        digest = hashlib.sha256(repr(content).encode()).hexdigest()
        self.blobs[digest] = content
        return digest

    def run(self, **settings):
        self.study = small_study(self.folder, **settings)
        data = self.data = tagbench.prepare(self.study, self.folder / "out")
        self.epochs, self.ran = 0, Counter()
        self.blobs |= {d: ("blank", 99) for blank in data.pairs["qaa-en"].blanks.values() for d in blank.values()}
        ledger = LedgerState(self.results, self.blobs.__contains__, self.states, self.cancelled)
        ledger = replace(ledger, removed=self.removed, retraining=self.retraining)
        self.taken = {}
        planner, runs, jobs, changed = Planner(self.study, data, "fp32"), {}, {}, []
        while True:
            changes = planner.update(ledger, changed)
            runs = {name: run for name, run in runs.items() if name not in changes.removed_runs}
            runs |= {run.name: run for run in changes.runs}
            jobs = {id: job for id, job in jobs.items() if id not in changes.removed_jobs}
            jobs |= {job.id: job for job in changes.jobs}
            whole = plan(self.study, data, "fp32", ledger)
            assert runs == {run.name: run for run in whole.runs}
            assert {id: job.spec for id, job in jobs.items()} == {job.id: job.spec for job in whole.jobs}
            assert changes.choices == whole.choices
            assert changes.spent & self.blobs.keys() == whole.spent & self.blobs.keys()
            for digest in changes.spent:
                self.blobs.pop(digest, None)
            if self.study.keep_weights == "chosen":
                self.removed |= changes.spent
            waiting = [job.for_pool() for job in whole.jobs if job.id not in self.states]
            if not waiting:
                return whole
            changed = [self.attempt(job) for job in self.next_to_end(waiting)]
            self.peak = max(self.peak, self.stored)

    @property
    def stored(self):
        """The size of the checkpoint files, in models."""
        files = {blob for result in self.results.values() if isinstance(result, Checkpoint) for blob in result.blobs}
        return sum(2 if self.blobs[blob][1] == "o" else 1 for blob in files & self.blobs.keys())

    def next_to_end(self, waiting):
        if not self.workers:
            return self.random.sample(waiting, 1 + len(waiting) // 2)
        queue = sorted((job for job in waiting if job.id not in self.taken), key=lambda job: -job.priority)
        self.taken = {job.id: job for job in waiting if job.id in self.taken}

        def take_next():
            job = queue.pop(0)
            self.taken[job.id] = job

        while queue and len(self.taken) < self.workers:
            take_next()
        short = [job for job in self.taken.values() if job.kind != "train"]
        ending = short or [self.random.choice(list(self.taken.values()))]
        for job in ending:  # Its worker takes the next job before the result is planned.
            del self.taken[job.id]
            if queue:
                take_next()
        return ending

    def attempt(self, job):
        self.ran[job.kind] += 1
        if self.fails(job):
            self.states[job.id] = "failed"
        else:
            spec = KINDS[job.kind].model_validate(job.payload)
            assert spec.id == job.id
            self.results[job.id] = self.work(spec, job.label)
            self.removed -= self.results[job.id].blobs
        return job.id

    def work(self, spec, label):
        match spec:
            case Train():
                assert spec.start.blobs <= self.blobs.keys()
                assert spec.recipe.origin is None or spec.recipe.origin in self.blobs
                ends = range(1, len(spec.rates) + 1)
                losses = [self.loss(label.split(".")[1], spec.recipe, spec.rates[:end]) for end in ends]
                patience = spec.recipe.early_stopping or math.inf
                stops = [end for end in ends if end - 1 - losses.index(min(losses[:end])) >= patience]
                losses = losses[: min(stops, default=len(losses))]
                self.epochs += len(losses) - len(spec.start.curve)
                if math.inf in losses:
                    return Checkpoint(diverged=True)
                curve = [Epoch(step=0, rate=1, time=0, train=Tally(), valid=Tally(nats=n, tokens=1)) for n in losses]
                if stops:
                    return Checkpoint(curve=curve, best=self.put(spec.id, min(losses)), stopped_early=True)
                state = (
                    State(weights=self.put(spec.id, "w"), optimizer=self.put(spec.id, "o")) if spec.keep_state else None
                )
                return Checkpoint(curve=curve, state=state, best=self.put(spec.id, min(losses)), is_final=spec.is_final)
            case Decode():
                return Decoded(text=self.put(spec.id, self.blobs[spec.weights][1]), capped=0)
            case Attend():
                assert spec.weights in self.blobs
                return Attended(arrays=self.put(spec.id))
            case Resample():
                return Resampled(test_variance=self.test_variance, run_test_variance=0)
            case Score():
                scores = {"all": {"bleu": 100 / self.blobs[spec.hypotheses[0]][1]}}
                return Scored(scores=scores, novel={}, signatures={}, statistics=self.put(spec.id, "s"))
        return spec.run(None)
