"""`plan(study, data, precision, record)`: the state of every run, and the jobs that can run now.

It is a pure function, called afresh whenever a job ends. Resuming, forking, pruning and extending a study
are therefore the same thing: finding which results are still missing.
"""

import math
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from tagbench.data.prepared import Data, PairData
from tagbench.jobs.propose import Propose, Trial
from tagbench.study.cell import SETUP_AXES, Cell
from tagbench.study.grid import TPE_FINALISTS
from tagbench.study.options import Precision
from tagbench.study.schema import Study
from tagbench.study.variants import VARIANTS
from tagbench.sweep import chains
from tagbench.sweep.agenda import Agenda
from tagbench.sweep.backtranslation import Supplier
from tagbench.sweep.evaluation import Examiner
from tagbench.sweep.halving import halve
from tagbench.sweep.recipes import finetuning_cell, recipe
from tagbench.sweep.runs import FATAL, Record, Run
from tagbench.sweep.selection import Choice, choose, rank
from tagpool.blobs import Digest
from tagpool.protocol import Job

TPE_BATCH = 4  # Cells proposed together. It is fixed, so that results do not depend on the pool's size.


@dataclass(frozen=True)
class Plan:
    runs: list[Run]
    choices: dict[str, Choice]  # By pair, once it has been made.
    setups: dict[str, dict[str, Choice]]  # By pair, then setup.
    helpers: list[Run]  # Trained only to make other runs' data.
    jobs: list[Job]  # Including those that failed.
    spent: set[Digest]  # Checkpoint files that can go.
    needed: set[Digest]

    @property
    def everything(self) -> list[Run]:
        """The runs and their helpers, and the parts of those that have a model for each domain."""
        return [each for run in self.runs + self.helpers for each in (run, *run.parts)]


def plan(study: Study, data: Data, precision: Precision, record: Record) -> Plan:
    agenda = Agenda(record)
    planners = [_Planner(study, pair, data.pairs[pair], precision, agenda) for pair in study.pairs]
    choices = {planner.pair: choice for planner in planners if (choice := planner.plan())}
    runs = [run for planner in planners for run in planner.runs.values()]
    helpers = [run for planner in planners for run in planner.supplier.helpers]
    models = [model for run in runs + helpers for model in run.models if not model.is_orphan]
    links = chains.next_links([model for model in models if model.status not in {"pruned", "cancelled"}], record)
    _plan_training(links, study, agenda)
    for run in runs:
        if not run.is_settled and any(part.status == "running" for part in run.parts):
            run.status = "running"
        run.jobs.update(id for part in run.parts for id in part.jobs)
    setups = {planner.pair: planner.setups for planner in planners}
    return Plan(runs, choices, setups, helpers, list(agenda.jobs.values()), *chains.spent_blobs(models, links, record))


def _plan_training(links: Sequence[chains.Link], study: Study, agenda: Agenda) -> None:
    """Jobs with the most work behind them go first, so that forks do not leave workers idle at the end."""
    ahead: dict[str, set[str]] = {}
    for link in links:
        ahead.setdefault(link.id, set()).update(link.run.ids[len(link.job.start.curve) + 1 :])
    for link in links:
        run, model = link.run, link.run.cell.model
        cost = (run.recipe.epoch_size or study.epoch_size) * model.layers * model.hidden_size**2
        agenda.add(link.id, link.job, [link.run], priority=len(ahead[link.id]) * cost)


class _Planner:
    """For one pair."""

    def __init__(self, study: Study, pair: str, data: PairData, precision: Precision, agenda: Agenda) -> None:
        self.study, self.pair, self.data, self.precision, self.agenda = study, pair, data, precision, agenda
        self.record, self.examiner = agenda.record, Examiner(study, data, agenda)
        self.supplier = Supplier(study, pair, data, agenda)
        self.runs: dict[tuple[str, str, int], Run] = {}
        self.setups: dict[str, Choice] = {}

    def plan(self) -> Choice | None:
        """Each setup is searched by itself, since losses under different segmentations cannot be compared."""
        study = self.study
        if not all([self._search(name, cells) for name, cells in study.setups.items()]):  # noqa: C419 - All are planned.
            return None
        choice = choose(study, list(self.runs.values()), self.pair)
        if not choice:
            return None
        rivals = [variant for variant in study.variants if variant not in study.searched]
        self._test([self._run(variant, choice.matched, seed) for seed in study.all_seeds for variant in rivals])
        for run in self._runs([choice.matched], study.all_seeds):
            if study.probes and "test" in run.evaluations:
                self.examiner.probe(run)
        return choice

    def _search(self, setup: str, cells: Sequence[Cell]) -> bool:
        """Choose a setup's cells, and test them. True once its validation scores are all there."""
        study = self.study
        finalists = {"grid": lambda cells: cells, "halving": self._halving, "tpe": self._tpe}[study.search](cells)
        if finalists is None or not self._validate(self._runs(finalists, study.seeds)):
            return False
        if choice := choose(study, self._of(setup), self.pair):
            self.setups[setup] = choice
            matched = self._runs([choice.matched], study.all_seeds)
            self._test(matched + self._runs(choice.best.values(), study.seeds))
            looked_at = [name for name in study.searched if VARIANTS[name].place] or study.searched[:1]
            for run in matched if study.probes and choice.matched.model.has_attention else ():
                if "test" in run.evaluations and run.variant in looked_at:
                    self.examiner.attend(run)
        return True

    def _of(self, setup: str) -> list[Run]:
        return [run for run in self.runs.values() if run.cell.setup == setup]

    def _halving(self, cells: Sequence[Cell]) -> Sequence[Cell] | None:
        first = self.study.seeds[:1]

        def losses(cell: Cell, epoch: int) -> list[float] | None:
            runs = self._runs([cell], first)
            for run in runs:
                run.goal = epoch
            return [_loss(run) for run in runs] if chains.have_stopped(runs, self.record) else None

        screened = self._runs(cells, first)
        alive, are_finalists = halve(cells, losses)
        names = {cell.name for cell in alive}
        for run in screened:
            if run.cell.name not in names and not run.is_settled:
                run.status = "pruned"
        return alive if are_finalists else None

    def _tpe(self, cells: Sequence[Cell]) -> Sequence[Cell] | None:
        """Trials run on the first seed; the best few then get every seed."""
        study, history = self.study, list[Trial]()
        fixed = {axis: value for axis, value in cells[0].axes.items() if axis in SETUP_AXES}
        while len(history) < study.trials:
            seed = zlib.crc32(f"{study.seeds[0]} {len(history)}".encode())
            count = min(TPE_BATCH, study.trials - len(history))
            proposed = self.agenda.need(
                Propose(grid=study.searched_axes, history=tuple(history), count=count, seed=seed)
            )
            if not proposed:
                return None
            batch = [self._runs([study.cell(fixed | values)], study.seeds[:1]) for values in proposed.cells]
            if not self._validate([run for runs in batch for run in runs]):
                return None
            for values, runs in zip(proposed.cells, batch, strict=True):
                history.append(Trial(values=values, score=fmean(run.score("valid") or 0 for run in runs)))
        return [each.cell for each in rank(study, self._of(cells[0].setup), self.pair, study.searched)[:TPE_FINALISTS]]

    def _runs(self, cells: Iterable[Cell], seeds: Sequence[int]) -> list[Run]:
        """These runs in every searched variant, which from now on are part of the study."""
        return [self._run(variant, cell, seed) for cell in cells for seed in seeds for variant in self.study.searched]

    def _run(self, variant: str, cell: Cell, seed: int) -> Run:
        if (key := (variant, cell.name, seed)) in self.runs:
            return self.runs[key]
        parent = self.runs[name, cell.name, seed] if (name := VARIANTS[variant].parent) else None
        origin = parent.checkpoint.best if parent and "test" in parent.evaluations else None
        cell = finetuning_cell(cell, self.study.finetune) if parent else cell

        def build(domain: str | None) -> Run:
            made = recipe(self.study, self.data, variant, cell, seed, self.precision, domain, origin)
            return Run(self.pair, variant, cell, seed, made, domain, is_orphan=bool(parent and not origin))

        run = self.runs[key] = build(None)
        run.parts = [build(domain) for domain in self.data.domains if VARIANTS[variant].per_domain]
        if not parent:  # Further training is on the real pairs alone.
            self.supplier.supply(run)
        for model in run.models:
            if not model.is_orphan:
                model.checkpoint = chains.furthest(model, self.record)
            if model.checkpoint.diverged:
                model.status = "diverged"
            elif run.name in self.record.cancelled:
                model.status = "cancelled"
            elif parent and model.is_orphan and parent.status in FATAL:
                model.status = parent.status
        return run

    def _validate(self, runs: Sequence[Run]) -> bool:
        """Take the runs to their last epoch and their validation scores. True once all are settled."""
        for run in runs:
            for model in run.models:
                model.goal = model.cell.train.epochs
            if not run.evaluations and chains.have_stopped(run.models, self.record):
                statuses = {model.status for model in run.models}
                if statuses & {"failed", "cancelled"} or statuses == {"diverged"}:
                    run.status = next(status for status in FATAL if status in statuses)
                    for part in run.parts:
                        part.status = part.status if part.is_settled else "finished"
                else:
                    self.examiner.evaluate(run, "valid")
        return all(run.is_settled for run in runs)

    def _test(self, runs: Sequence[Run]) -> None:
        self._validate(runs)
        for run in runs:
            if "valid" in run.evaluations:
                self.examiner.evaluate(run, "test")


def _loss(run: Run) -> float:
    curve = run.checkpoint.curve[: run.goal]
    return min(point.valid.loss for point in curve) if len(curve) == run.goal else math.inf
