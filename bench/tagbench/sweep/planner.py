"""The planner, which keeps a study's plan up to date at the cost of what has changed.

Resuming, forking, pruning and growing a study are all the same to it: it finds which results are still missing.
"""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tagbench.data.prepared import Data
from tagbench.engine.checkpoint import Checkpoint
from tagbench.store.ranking import Choice, Choices
from tagbench.store.runs import Run
from tagbench.study.options import Precision
from tagbench.study.schema import Study
from tagbench.study.variants import VARIANTS
from tagbench.sweep.chains import Chain, TreePlan, plan_tree
from tagbench.sweep.context import PairContext
from tagbench.sweep.goals import Goal, Prospect, run_name
from tagbench.sweep.ledger_state import LedgerState
from tagbench.sweep.prospects import may_share_with_later_runs, prospects
from tagbench.sweep.requests import PlannedJob
from tagbench.sweep.run_plan import RunPlan, plan_run
from tagbench.sweep.search import Look, Search, choose_among_setups, goals_at_matched_cell, search_setup
from tagbench.sweep.shared import Shared
from tagpool.blobs import Digest

SetupKey = tuple[str, str]  # A pair, and the name of one of its setups.


@dataclass(frozen=True)
class Plan:
    """What is new in a study's plan. A planner's first one is the whole plan."""

    runs: Sequence[Run]  # New or changed, in their order, and then the helpers.
    removed_runs: Sequence[str]  # By name.
    jobs: Sequence[PlannedJob]  # New or changed. Those that are running or have failed are among them.
    removed_jobs: Sequence[str]  # By id: done, or no longer needed.
    spent: frozenset[Digest]  # Checkpoint files that can go.
    files: frozenset[Digest]  # The outputs, scores and tested weights of these runs.
    choices: Choices  # All of them.
    open_jobs: int  # How many the whole plan has.


def plan(study: Study, data: Data, precision: Precision, ledger: LedgerState) -> Plan:
    """The state of every run, and the jobs that can run now."""
    return Planner(study, data, precision).update(ledger)


class Planner:
    """Remembers the plan of each search, run and tree of chains, and which jobs each has looked at."""

    def __init__(self, study: Study, data: Data, precision: Precision) -> None:
        self._study = study
        self._contexts = {pair: PairContext(study, pair, each, precision) for pair, each in data.pairs.items()}
        self._unsearched: set[SetupKey] = {(pair, setup) for pair in self._contexts for setup in study.setups}
        self._searches: dict[SetupKey, Search] = {}
        self._waiting: dict[SetupKey, set[str]] = {}  # The runs that each search still waits for.
        self._proposals: dict[str, set[SetupKey]] = {}  # The searches that wait for each job.
        self._pair_choices: dict[str, Choice | None] = {}
        self._pair_goals: dict[str, dict[str, Goal]] = {pair: {} for pair in self._contexts}
        self._choices = Choices()
        self._removes_weights = study.keep_weights == "chosen"
        self._unranked: set[SetupKey] = set()  # The setups whose cells' prospects may have changed.
        self._prospects: dict[SetupKey, dict[str, Prospect]] = {}  # By cell. Only if weights are removed.

        self._runs: dict[str, RunPlan] = {}
        self._changed_runs: set[str] = set()
        self._readers: Shared[None] = Shared()  # By job id, owned by the runs that have looked at the job.
        self._helpers: Shared[Run] = Shared()  # By name, owned by the runs whose pairs they make.
        self._jobs: Shared[PlannedJob] = Shared()  # By id, owned by runs, trees and searches.

        self._chains: Shared[Sequence[Chain]] = Shared()  # By the first id of their tree, owned by runs.
        self._root_of: dict[str, str] = {}  # For each training job, the first id of its tree.
        self._trees: dict[str, TreePlan] = {}
        self._needed: Counter[Digest] = Counter()  # How many trees need each file.
        self.steps_done = 0
        self.steps_spared = 0
        self.steps_wanted = 0
        self.training_jobs = 0

    def update(self, ledger: LedgerState, changed: Collection[str] = ()) -> Plan:
        """Plan again whatever has looked at a job in `changed`, and whatever follows from that.

        A job has changed when it has a new result, state, failed attempt or epoch. If the cancelled runs have
        changed, or files have been lost with no job noticing, the study needs a new planner.
        """
        self._replan_readers(changed, ledger)
        self._search(ledger)
        if self._removes_weights:
            self._rank_cells(ledger)
        spent = self._plan_trees(ledger)
        if self._removes_weights and self._is_finished(ledger):
            spent |= self._files_of_former_runs(ledger)
        return self._changes(spent)

    def needs(self, digest: Digest) -> bool:
        """Whether some model still needs a checkpoint file."""
        return self._needed[digest] > 0

    def seeds(self, pair: str) -> int:
        """The most seeds that a matched cell of the pair has been given so far."""
        return max(len(self._searches[pair, setup].seeds) for setup in self._study.setups)

    def job(self, id: str) -> PlannedJob | None:
        return self._jobs.first(id)

    def _replan_readers(self, changed: Collection[str], ledger: LedgerState) -> None:
        """Plan the runs that looked at these jobs, and note the searches that can go on or must look again."""
        names = {name for id in changed for name in self._readers.owners(self._root_of.get(id, id))}
        for old in sorted((self._runs[name] for name in names), key=lambda each: each.goal.position):
            new = self._plan_run(old.goal, ledger)
            self._keep(new)
            if not VARIANTS[new.goal.variant].is_searched:
                continue
            key = new.goal.pair, new.goal.cell.setup
            if old.is_decided or new.is_decided:
                self._unranked.add(key)
            waiting = self._waiting[key]
            if new.is_decided and new.run.name in waiting:
                waiting.remove(new.run.name)
                if not waiting:
                    self._unsearched.add(key)
            elif old.is_decided and not new.is_decided:
                self._unsearched.add(key)
        for id in changed:
            self._unsearched |= self._proposals.pop(id, set())

    def _search(self, ledger: LedgerState) -> None:
        """Take up the searches that can go on, and plan the runs whose goals they change."""
        if not self._unsearched:
            return
        keys, self._unsearched = self._unsearched, set()
        self._unranked.update(itertools.product({pair for pair, _ in keys}, self._study.setups))
        looked_at: dict[str, RunPlan] = {}

        def look(goal: Goal) -> RunPlan:
            known = self._runs.get(goal.name)
            looked_at[goal.name] = known if known and known.goal == goal else self._plan_run(goal, ledger)
            return looked_at[goal.name]

        for pair in self._contexts:
            setups = sorted(setup for each, setup in keys if each == pair)
            if setups:
                earlier, goals = self._search_pair(pair, setups, ledger, look)
                for name in earlier - goals.keys():
                    self._drop(name)
                for goal in sorted(goals.values(), key=lambda each: each.position):
                    known = self._runs.get(goal.name)
                    if not known or known.goal != goal:
                        seen = looked_at.get(goal.name)
                        self._keep(seen if seen and seen.goal == goal else self._plan_run(goal, ledger))
        self._choices = self._all_choices()

    def _search_pair(
        self, pair: str, setups: Sequence[str], ledger: LedgerState, look: Look
    ) -> tuple[set[str], dict[str, Goal]]:
        """Search some setups of a pair. Gives the names of the runs that this concerned before, and their goals now."""
        study = self._study
        earlier = set(self._pair_goals[pair])
        goals: dict[str, Goal] = {}
        for setup in setups:
            key = pair, setup
            if key in self._searches:
                earlier.update(self._searches[key].goals)
            search = self._searches[key] = search_setup(self._contexts[pair], setup, ledger, look)
            goals.update(search.goals)
            self._waiting[key] = set(search.waits_for)
            self._jobs.set(f"search {pair} {setup}", {job.id: job for job in search.jobs})
            for job in search.jobs:
                self._proposals.setdefault(job.id, set()).add(key)

        for name, goal in self._pair_goals[pair].items():  # Each goes back to its setup's goal, unless chosen again.
            of_setup = self._searches[pair, goal.cell.setup].goals
            if name in of_setup:
                goals[name] = of_setup[name]
        choice = choose_among_setups(study, pair, [self._searches[pair, setup] for setup in study.setups])
        self._pair_choices[pair], self._pair_goals[pair] = choice, {}
        if choice:
            search = self._searches[pair, choice.matched.setup]
            self._pair_goals[pair] = goals_at_matched_cell(study, pair, choice.matched, search)
        return earlier, goals | self._pair_goals[pair]

    def _all_choices(self) -> Choices:
        by_setup: dict[str, dict[str, Choice]] = {pair: {} for pair in self._contexts}
        for pair, choices in by_setup.items():
            for setup in self._study.setups:
                if choice := self._searches[pair, setup].choice:
                    choices[setup] = choice
        by_pair = {pair: choice for pair in self._contexts if (choice := self._pair_choices[pair])}
        return Choices(by_pair, by_setup)

    def _rank_cells(self, ledger: LedgerState) -> None:
        """Find which cells can still be chosen, and plan again the runs of those for which that has changed."""
        keys, self._unranked = self._unranked, set()
        for pair, setup in keys:
            searches = {name: self._searches[pair, name] for name in self._study.setups}
            plans = [self._runs[name] for name in searches[setup].goals]
            old, new = self._prospects.get((pair, setup), {}), {}
            if not may_share_with_later_runs(self._study, setup, searches):
                new = prospects(self._study, pair, searches[setup], plans)
            self._prospects[pair, setup] = new
            changed = {cell for cell in old | new if old.get(cell, "open") != new.get(cell, "open")}
            for each in plans:
                if each.goal.cell.name in changed:
                    self._keep(self._plan_run(each.goal, ledger))

    def _is_finished(self, ledger: LedgerState) -> bool:
        """Whether no job is left, and neither `retry` nor `--retrain` could bring one.

        Only then are the files removed that belong to no run of the study.
        """
        if self._jobs or ledger.cancelled:
            return False
        return not any(each.run.needs_retraining for each in self._runs.values())

    def _files_of_former_runs(self, ledger: LedgerState) -> set[Digest]:
        """The ledger's checkpoint files that no run needs, such as the final seeds of a cell that used to be chosen."""
        checkpoints = (result for result in ledger.results.values() if isinstance(result, Checkpoint))
        return {digest for checkpoint in checkpoints for digest in checkpoint.blobs if not self.needs(digest)}

    def _plan_run(self, goal: Goal, ledger: LedgerState) -> RunPlan:
        """A parent comes before its children in the runs' order, so its plan is up to date."""
        parent = VARIANTS[goal.variant].parent
        parent_plan = self._runs[run_name(goal.pair, parent, goal.cell, goal.seed)] if parent else None
        by_cell = self._prospects.get((goal.pair, goal.cell.setup), {}) if VARIANTS[goal.variant].is_searched else {}
        prospect = by_cell.get(goal.cell.name, "open")
        return plan_run(self._contexts[goal.pair], goal, ledger, parent_plan, prospect)

    def _keep(self, new: RunPlan) -> None:
        """Make this the run's plan."""
        name = new.run.name
        self._runs[name] = new
        self._changed_runs.add(name)
        self._readers.set(name, dict.fromkeys(new.consulted))
        self._helpers.set(name, {helper.name: helper for helper in new.helpers})
        self._jobs.set(name, {job.id: job for job in new.jobs})
        by_root: dict[str, list[Chain]] = {}
        for chain in new.chains:
            by_root.setdefault(chain.ids[0], []).append(chain)
            if chain.ids[-1] not in self._root_of:
                self._root_of.update(dict.fromkeys(chain.ids, chain.ids[0]))
        self._chains.set(name, by_root)

    def _drop(self, name: str) -> None:
        """Take a run out of the study."""
        del self._runs[name]
        self._changed_runs.add(name)
        for shared in (self._readers, self._helpers, self._jobs, self._chains):
            shared.set(name, {})

    def _plan_trees(self, ledger: LedgerState) -> frozenset[Digest]:
        """Plan the training of every tree in which a chain has changed. Gives the files that are then of no use."""
        spent: set[Digest] = set()
        for root in self._chains.take_changed():
            owners = sorted(self._chains.owners(root).items(), key=lambda item: self._runs[item[0]].goal.position)
            old = self._trees.get(root, TreePlan())
            new = self._trees[root] = plan_tree([chain for _, chains in owners for chain in chains], ledger)
            self._jobs.set(root, {job.id: job for job in new.jobs})
            self._needed.update(new.needed)
            self._needed.subtract(old.needed)
            self.steps_done += new.steps_done - old.steps_done
            self.steps_spared += new.steps_spared - old.steps_spared
            self.steps_wanted += new.steps_wanted - old.steps_wanted
            self.training_jobs += len(new.jobs) - len(old.jobs)
            spent |= new.spent
        # Two recipes can give the very same weights, as when a gradient is never large enough to be clipped.
        return frozenset(digest for digest in spent if not self.needs(digest))

    def _changes(self, spent: frozenset[Digest]) -> Plan:
        names, self._changed_runs = self._changed_runs, set()
        plans = sorted((self._runs[name] for name in names if name in self._runs), key=lambda each: each.goal.position)
        helpers, removed_helpers = self._helpers.take_changes()
        jobs, removed_jobs = self._jobs.take_changes()
        self._readers.take_changed()
        return Plan(
            runs=[*(each.run for each in plans), *sorted(helpers, key=lambda helper: helper.position)],
            removed_runs=[*(name for name in names if name not in self._runs), *removed_helpers],
            jobs=jobs,
            removed_jobs=removed_jobs,
            spent=spent,
            files=frozenset(digest for each in plans for digest in each.files),
            choices=self._choices,
            open_jobs=len(self._jobs),
        )
