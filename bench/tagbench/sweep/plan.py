"""`plan(study, data, record)`: the state of every run, and the jobs that can run now.

It is a pure function, called afresh whenever a job ends. Resuming, forking, pruning and extending a study
are therefore the same thing: finding which results are still missing.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeVar, cast

from tagbench.data import Data
from tagbench.jobs import Decode, Decoded, Network, Propose, Recipe, Score, Spec, Trial
from tagbench.study.grid import Cell
from tagbench.study.options import Frozen, Precision
from tagbench.study.schema import Split, Study, languages
from tagbench.sweep import chains
from tagbench.sweep.halving import halve
from tagbench.sweep.runs import Evaluation, Record, Run
from tagbench.sweep.selection import Choice, choose, rank
from tagpool.blobs import Digest
from tagpool.protocol import Job

TPE_BATCH = 4  # Cells proposed together. It is fixed, so that results do not depend on the pool's size.
TPE_FINALISTS = 3

Result = TypeVar("Result", bound=Frozen)


@dataclass(frozen=True)
class Plan:
    runs: list[Run]
    choices: dict[str, Choice]  # By pair, once it has been made.
    jobs: list[Job]  # Including those that failed.
    spent: set[Digest]  # Checkpoint files that can go.
    needed: set[Digest]


def length_cap(study: Study, data: Data, pair: str) -> int:
    """One cap on output tokens for all of a pair's models."""
    return study.decode.max_length or math.ceil(1.25 * data.pairs[pair].encoding.longest_target) + 5


def plan(study: Study, data: Data, precision: Precision, record: Record) -> Plan:
    planner = _Planner(study, data, precision, record)
    choices = {pair: choice for pair in study.pairs if (choice := planner.plan_pair(pair))}
    runs = list(planner.runs.values())
    links = planner.train(runs)
    return Plan(runs, choices, list(planner.jobs.values()), *chains.spent_blobs(runs, links, record))


class _Planner:
    def __init__(self, study: Study, data: Data, precision: Precision, record: Record) -> None:
        self.study, self.data, self.precision, self.record = study, data, precision, record
        self.runs: dict[tuple[str, str, str, int], Run] = {}
        self.jobs: dict[str, Job] = {}

    def plan_pair(self, pair: str) -> Choice | None:
        study = self.study
        searches: dict[str, Callable[[str], Sequence[Cell] | None]] = {
            "grid": lambda _: study.cells,
            "halving": self._halving,
            "tpe": self._tpe,
        }
        finalists = searches[study.search](pair)
        if finalists is None or not self._validate(self._runs(pair, finalists, study.seeds)):
            return None
        choice = choose(study, list(self.runs.values()), pair)
        if choice:
            tested = self._runs(pair, [choice.matched], study.all_seeds)
            self._validate(tested)
            for run in tested + self._runs(pair, choice.best.values(), study.seeds):
                if "valid" in run.evaluations:
                    self._evaluate(run, "test")
        return choice

    def _halving(self, pair: str) -> Sequence[Cell] | None:
        first = self.study.seeds[:1]

        def losses(cell: Cell, epoch: int) -> list[float] | None:
            runs = self._runs(pair, [cell], first)
            for run in runs:
                run.goal = epoch
            return [_loss(run) for run in runs] if self._have_stopped(runs) else None

        cells = self.study.cells
        screened = self._runs(pair, cells, first)
        alive, are_finalists = halve(cells, losses)
        names = {cell.name for cell in alive}
        for run in screened:
            if run.cell.name not in names and not run.is_settled:
                run.status = "pruned"
        return alive if are_finalists else None

    def _tpe(self, pair: str) -> Sequence[Cell] | None:
        """Trials run on the first seed; the best few then get every seed."""
        study, history = self.study, list[Trial]()
        while len(history) < study.trials:
            seed = zlib.crc32(f"{study.seeds[0]} {len(history)}".encode())
            count = min(TPE_BATCH, study.trials - len(history))
            job = Propose(grid=study.grid[0], history=tuple(history), count=count, seed=seed)
            proposed = self._need(job, None)
            if not proposed:
                return None
            batch = [self._runs(pair, [study.cell(values)], study.seeds[:1]) for values in proposed.cells]
            if not self._validate([run for runs in batch for run in runs]):
                return None
            for values, runs in zip(proposed.cells, batch, strict=True):
                history.append(Trial(values=values, score=fmean(run.score("valid") or 0 for run in runs)))
        return [standing.cell for standing in rank(study, self.runs.values(), pair, study.variants)[:TPE_FINALISTS]]

    def _runs(self, pair: str, cells: Iterable[Cell], seeds: Sequence[int]) -> list[Run]:
        """These runs in every variant, which from now on are part of the study."""
        return [self._run(pair, v, cell, seed) for cell in cells for seed in seeds for v in self.study.variants]

    def _run(self, pair: str, variant: str, cell: Cell, seed: int) -> Run:
        key = pair, variant, cell.name, seed
        if key not in self.runs:
            encoding = self.data.pairs[pair].encoding
            tuned = cell.train.step == "tuned" and cell.model.tunable
            recipe = Recipe(
                network=Network(
                    options=cell.model,
                    vocabulary=encoding.vocabulary,
                    tuned=tuned,
                    precision=self.precision if tuned else "fp32",
                ),
                train=encoding.corpora[variant]["train"].ids,
                valid=encoding.corpora[variant]["valid"].ids,
                optim=cell.train.optim,
                batch_size=cell.train.batch_size,
                max_grad_norm=cell.train.max_grad_norm,
                param_init=cell.train.param_init,
                seed=seed,
            )
            run = self.runs[key] = Run(pair, variant, cell, seed, recipe)
            run.checkpoint = chains.furthest(run, self.record)
            if run.checkpoint.diverged:
                run.status = "diverged"
            elif run.name in self.record.cancelled:
                run.status = "cancelled"
        return self.runs[key]

    def _have_stopped(self, runs: Sequence[Run]) -> bool:
        """Whether each run is at its goal or will never get there."""
        behind = [run for run in runs if not chains.has_reached_goal(run)]
        for run in behind:
            if not run.is_settled and "failed" in map(self.record.states.get, run.ids[: run.goal + 1]):
                run.status = "failed"
        return all(run.is_settled for run in behind)

    def _validate(self, runs: Sequence[Run]) -> bool:
        """Take the runs to their last epoch and their validation scores. True once all are settled."""
        for run in runs:
            run.goal = run.cell.train.epochs
            if self._have_stopped([run]) and not run.is_settled:
                self._evaluate(run, "valid")
        return all(run.is_settled for run in runs)

    def _evaluate(self, run: Run, split: Split) -> None:
        data = self.data.pairs[run.pair]
        assert run.checkpoint.best
        decode = Decode(
            network=run.recipe.network,
            weights=run.checkpoint.best,
            source=data.encoding.corpora[run.variant][split].ids.source,
            beam_size=self.study.decode.beam_size,
            max_length=length_cap(self.study, self.data, run.pair),
        )
        known = self.record.results.get(decode.id)
        is_decoded = isinstance(known, Decoded) and self.record.has(known.text)
        # A tested model is one that users translate with, so it keeps its weights even when decoded.
        if not self.record.has(decode.weights) and (split == "test" or not is_decoded):
            run.lost_weights, run.status = True, "waiting"
            self._have_stopped([run])
            return
        if not (output := self._need(decode, run, lambda output: output.text)):
            return
        score = Score(
            hypotheses=output.text,
            references=data.encoding.references[split],
            language=languages(run.pair)[1],
            domains=tuple((name, domain.texts[split].size) for name, domain in data.domains.items()),
            near_repeats=data.near_repeats(split),
        )
        if scored := self._need(score, run, lambda scored: scored.statistics):
            run.evaluations[split] = Evaluation(output, scored)
            run.status = "finished"

    def _need(
        self, spec: Spec[Result], run: Run | None, blob: Callable[[Result], Digest] | None = None
    ) -> Result | None:
        """A job's result, or else None and the job is planned. Short as they are, these go last."""
        id = spec.id
        result = cast("Result | None", self.record.results.get(id))
        if result and (not blob or self.record.has(blob(result))):
            return result
        self._add(id, spec, run, priority=0)
        return None

    def train(self, runs: Sequence[Run]) -> list[chains.Link]:
        """Plan the next training jobs, those with the most work behind them first."""
        links = chains.next_links([run for run in runs if run.status not in {"pruned", "cancelled"}], self.record)
        ahead: dict[str, set[str]] = {}
        for run, job in links:
            ahead.setdefault(run.ids[len(job.rates)], set()).update(run.ids[len(job.start.curve) + 1 :])
        for run, job in links:
            id = run.ids[len(job.rates)]
            size = self.data.pairs[run.pair].size("train") * run.cell.model.layers * run.cell.model.hidden_size**2
            self._add(id, job, run, priority=len(ahead[id]) * size)
        return links

    def _add(self, id: str, spec: Spec[Result], run: Run | None, priority: float) -> None:
        if run:
            run.jobs.add(id)
            run.status = self.record.states.get(id, "waiting" if run.status == "finished" else run.status)
        if id not in self.jobs:
            in_bf16 = run and not isinstance(spec, Score) and run.recipe.network.precision == "bf16"
            self.jobs[id] = Job(
                id=id,
                kind=spec.kind,
                payload=spec.model_dump(mode="json"),
                label=run.name if run else "",
                priority=priority,
                needs=("bf16",) if in_bf16 else (),
            )


def _loss(run: Run) -> float:
    curve = run.checkpoint.curve[: run.goal]
    if len(curve) < run.goal or (run.checkpoint.diverged and len(run.checkpoint.curve) <= run.goal):
        return math.inf
    return min(point.valid.loss for point in curve)
