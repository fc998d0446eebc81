"""Searching a setup's cells: which runs there are, and how far each is to be taken.

Each setup is searched by itself, since losses under different segmentations cannot be compared.
"""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from tagbench.evaluation.statistics.sample_size import seeds_to_add
from tagbench.jobs.propose import Propose, Trial
from tagbench.store.like_runs import like_cells
from tagbench.store.ranking import Choice, choose, rank
from tagbench.store.runs import Run
from tagbench.study.cell import SETUP_AXES, Cell
from tagbench.study.grid import TPE_FINALISTS
from tagbench.study.schema import Split, Study
from tagbench.sweep.context import PairContext
from tagbench.sweep.final_seeds import first_round_of_seeds, measured_noises
from tagbench.sweep.goals import Goal, run_name
from tagbench.sweep.halving import Rung, best_loss, halve
from tagbench.sweep.ledger_state import LedgerState
from tagbench.sweep.requests import PlannedJob, Requests
from tagbench.sweep.run_plan import RunPlan

TPE_BATCH = 4  # Cells proposed together. It is fixed, so that results do not depend on the pool's size.
VALIDATED: tuple[Split, ...] = ("valid",)
TESTED: tuple[Split, ...] = ("valid", "test")

Look = Callable[[Goal], RunPlan]  # Tells how a run would stand with a goal.


@dataclass(frozen=True)
class Search:
    """How far the search of one setup has come."""

    goals: Mapping[str, Goal]  # By the run's name.
    waits_for: frozenset[str]  # The runs that must all be decided before it can go on.
    jobs: Sequence[PlannedJob]  # The proposal that `tpe` waits for, or the measurements that `auto` does.
    is_over: bool
    choice: Choice | None  # None until it is over, and then if no cell is eligible.
    chosen_runs: Sequence[Run]  # Those of the chosen cells, from which the pair chooses among its setups.
    seeds: Sequence[int]  # The matched cell's so far.
    rung: Rung | None  # The one at which `halving` waits.


def search_setup(context: PairContext, setup: str, ledger: LedgerState, look: Look) -> Search:
    """Follow the study's search through one setup, up to the first decision that lacks results."""
    return _SetupSearch(context, setup, ledger, look).search()


def choose_among_setups(study: Study, pair: str, searches: Sequence[Search]) -> Choice | None:
    """The pair's best cells, once all of its setups have been searched."""
    if not all(search.is_over for search in searches):
        return None
    return choose(study, [run for search in searches for run in search.chosen_runs], pair)


def goals_at_matched_cell(study: Study, pair: str, cell: Cell, search: Search) -> dict[str, Goal]:
    """What only the pair's matched cell gets: probes, and the variants that take no part in the search."""
    goals = {}
    for seed in search.seeds:
        for variant in study.searched:
            name = run_name(pair, variant, cell, seed)
            goals[name] = replace(search.goals[name], is_probed=study.probes)
    further = [variant for variant in study.variants if variant not in study.searched]
    for seed in search.seeds:
        for variant in further:
            position = study.pairs.index(pair), len(study.setups), len(goals)
            goal = Goal(pair, variant, cell, seed, position, splits=TESTED)
            goals[goal.name] = goal
    return goals


class _SetupSearch:
    """Gives runs their goals, step by step, for as long as the results of each step are there."""

    def __init__(self, context: PairContext, setup: str, ledger: LedgerState, look: Look) -> None:
        study, pair = context.study, context.pair
        self._context, self._study, self._pair, self._look = context, study, pair, look
        self._cells = study.setups[setup]
        self._place = study.pairs.index(pair), list(study.setups).index(setup)
        self._requests = Requests(ledger, "", self._cells[0])
        self._goals: dict[str, Goal] = {}
        self._runs: dict[str, Run] = {}  # As they stood when they were last looked at.
        self._undecided: set[str] = set()
        self._seeds = study.seeds
        self._rung: Rung | None = None

    def search(self) -> Search:
        study = self._study
        finalists = self._finalists()
        is_over = finalists is not None and self._validate(finalists, study.seeds) is not None
        choice = choose(study, list(self._runs.values()), self._pair) if is_over else None
        chosen_runs = []
        if choice:
            choice = replace(choice, like=like_cells(study, list(self._runs.values()), self._pair))
            self._test(choice)
            chosen = {cell.name for cell in (choice.matched, *choice.best.values())}
            chosen_runs = [run for run in self._runs.values() if run.cell.name in chosen]
        jobs = list(self._requests.missing.values())
        waits_for = frozenset(self._undecided)
        return Search(self._goals, waits_for, jobs, is_over, choice, chosen_runs, self._seeds, self._rung)

    def _finalists(self) -> Sequence[Cell] | None:
        """The cells that get every seed, or None while they are not known."""
        if self._study.search == "halving":
            return self._halving()
        if self._study.search == "tpe":
            return self._tpe()
        return self._cells

    def _halving(self) -> Sequence[Cell] | None:
        """Every cell is screened on the first seed."""
        first_seed = self._study.seeds[:1]

        def losses(cell: Cell, epoch: int) -> list[float] | None:
            runs = self._wait_for(self._set_goals([cell], first_seed, epoch=epoch))
            return None if runs is None else [best_loss(run, epoch) for run in runs]

        screened = self._set_goals(self._cells, first_seed)
        remaining, self._rung = halve(self._cells, losses)
        names = {cell.name for cell in remaining}
        for goal in screened:
            if goal.cell.name not in names:
                self._goals[goal.name] = replace(self._goals[goal.name], is_pruned=True)
        return None if self._rung else remaining

    def _tpe(self) -> Sequence[Cell] | None:
        """Trials run on the first seed, a batch at a time, and the best few are the finalists."""
        study = self._study
        fixed = {axis: value for axis, value in self._cells[0].axes.items() if axis in SETUP_AXES}
        history: list[Trial] = []
        while len(history) < study.trials:
            propose = Propose(
                grid=study.searched_axes,
                history=tuple(history),
                count=min(TPE_BATCH, study.trials - len(history)),
                seed=zlib.crc32(f"{study.seeds[0]} {len(history)}".encode()),
            )
            proposed = self._requests.need(propose)
            if proposed is None:
                return None
            batch = [self._validate([study.cell(fixed | values)], study.seeds[:1]) for values in proposed.cells]
            for values, runs in zip(proposed.cells, batch, strict=True):
                if runs is None:
                    return None
                history.append(Trial(values=values, score=fmean(run.score("valid") or 0 for run in runs)))
        standings = rank(study, self._runs.values(), self._pair, study.searched)
        return [standing.cell for standing in standings[:TPE_FINALISTS]]

    def _validate(self, cells: Iterable[Cell], seeds: Sequence[int]) -> list[Run] | None:
        """Take the cells to their last epoch and their validation scores. Gives their runs, once all are decided."""
        return self._wait_for(self._set_goals(cells, seeds, epoch=None, splits=VALIDATED))

    def _test(self, choice: Choice) -> None:
        """Test the matched cell with every seed, and each variant's own best cell with the study's seeds."""
        study = self._study
        self._set_goals(choice.best.values(), study.seeds, splits=TESTED)
        self._set_goals(choice.like, study.seeds, measures_noise=True)
        self._seeds = study.all_seeds
        if study.final_seeds == "auto":
            self._seeds = self._with_trained_seeds(choice.matched, self._automatic_seeds(choice))
        self._set_goals([choice.matched], self._seeds, splits=TESTED, is_analysed=True)
        for name, goal in self._goals.items():
            if goal.cell.name != choice.matched.name:
                self._goals[name] = replace(goal, is_outranked=True)

    def _automatic_seeds(self, choice: Choice) -> tuple[int, ...]:
        """The matched cell's seeds so far. They come in rounds, until its pooled intervals are narrow enough.

        A round is decided only when all of its scores are known, so the order in which they arrived is of no account.
        """
        study = self._study
        like_goals = self._set_goals(choice.like, study.seeds, decides_seeds=True)
        seeds = first_round_of_seeds(study)
        while True:
            goals = self._set_goals([choice.matched], seeds, splits=TESTED, decides_seeds=True)
            runs = self._wait_for([*goals, *like_goals])
            noises = measured_noises(self._context, choice, runs, self._requests) if runs else []
            if not noises:
                return seeds
            added = max(seeds_to_add(noise, study.margin, study.max_seeds) for noise in noises)
            following = study.all_seeds[: len(seeds) + added]
            if not added:
                following = self._with_trained_seeds(choice.matched, seeds)
            if following == seeds:
                return seeds
            seeds = following

    def _with_trained_seeds(self, cell: Cell, seeds: tuple[int, ...]) -> tuple[int, ...]:
        """The seeds, and those after them that an earlier form of the study has trained. None is thrown away."""
        for seed in self._study.all_seeds[len(seeds) :]:
            goals = [Goal(self._pair, variant, cell, seed, (*self._place, 0)) for variant in self._study.searched]
            if not any(self._look(goal).is_decided for goal in goals):
                break
            seeds = (*seeds, seed)
        return seeds

    def _set_goals(self, cells: Iterable[Cell], seeds: Sequence[int], **wanted: Any) -> list[Goal]:
        """Make these runs part of the study, in every searched variant, with what is `wanted` as `Goal` names it."""
        goals = []
        for cell in cells:
            for seed in seeds:
                for variant in self._study.searched:
                    name = run_name(self._pair, variant, cell, seed)
                    if name in self._goals:
                        goal = replace(self._goals[name], **wanted)
                    else:
                        goal = Goal(self._pair, variant, cell, seed, (*self._place, len(self._goals)), **wanted)
                    self._goals[name] = goal
                    goals.append(goal)
        return goals

    def _wait_for(self, goals: Sequence[Goal]) -> list[Run] | None:
        """The runs, if each has reached its goal or never will. Otherwise None, and the search waits for them."""
        plans = [self._look(goal) for goal in goals]
        self._runs.update((plan.run.name, plan.run) for plan in plans)
        undecided = [plan.run.name for plan in plans if not plan.is_decided]
        self._undecided.update(undecided)
        return None if undecided else [plan.run for plan in plans]
