"""Training as chains of jobs.

A model's training is a chain, with a job id for the end of each epoch. Models with the same recipe have the same
ids for as long as their learning rates agree, so their chains form a tree, whose trunk is trained only once.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from tagbench.engine.checkpoint import Checkpoint
from tagbench.jobs.train import Train
from tagbench.store.runs import Position
from tagbench.study.cell import Cell
from tagbench.sweep.ledger_state import JobState, LedgerState
from tagbench.sweep.recipes import Training
from tagbench.sweep.requests import PlannedJob
from tagpool.blobs import Digest

# Whose best weights stay: those of every run that has ever ended on a chain, those of its own run, or none.
KeptWeights = Literal["all", "own", "none"]
POSITIONS = 100_000  # More than a study has setups or runs.


@dataclass(frozen=True)
class Chain:
    """One model's training: how far it has come, and how far it is to go."""

    name: str
    cell: Cell
    training: Training
    checkpoint: Checkpoint  # The furthest in the ledger.
    goal_epoch: int  # The epoch to reach for now.
    is_cancelled: bool = False
    is_pruned: bool = False
    keeps_state: bool = False  # Its optimizer's state is to outlast its last epoch.
    has_lost_weights: bool = False  # They are needed but gone, so it is trained again.
    needs_retraining: bool = False  # They were removed on purpose, so that waits until the user asks for it.
    kept_weights: KeptWeights = "all"
    turn: Position | None = None  # Its run's position, if runs are trained in their order to save disk.

    @property
    def ids(self) -> list[str]:
        return self.training.ids

    @property
    def has_reached_goal(self) -> bool:
        if self.checkpoint.diverged:
            return True
        is_far_enough = self.checkpoint.stopped_early or len(self.checkpoint.curve) >= self.goal_epoch
        return is_far_enough and not self.has_lost_weights

    @property
    def is_at_last_epoch(self) -> bool:
        return self.checkpoint.stopped_early or len(self.checkpoint.curve) == len(self.training.rates)

    @property
    def wants_training(self) -> bool:
        return not (self.has_reached_goal or self.is_cancelled or self.is_pruned or self.needs_retraining)

    def job_states(self, ledger: LedgerState) -> dict[str, JobState]:
        """Its running and failed jobs on the way to its goal."""
        if self.has_reached_goal:
            return {}
        return {id: ledger.states[id] for id in self.ids[: self.goal_epoch + 1] if id in ledger.states}

    def live(self, ledger: LedgerState) -> Checkpoint | None:
        """How far its unfinished job has come."""
        if not self.wants_training:
            return None
        return next((ledger.progress[id] for id in self.ids[: self.goal_epoch + 1] if id in ledger.progress), None)

    def can_continue(self, ledger: LedgerState) -> bool:
        """Whether further epochs could go on from its last one."""
        return self.keeps_state and self.is_at_last_epoch and _is_usable(self.checkpoint, ledger)


@dataclass(frozen=True)
class TreePlan:
    """For the chains of one recipe: the jobs that can run now, and which checkpoint files are still of use."""

    jobs: Sequence[PlannedJob] = ()
    needed: frozenset[Digest] = frozenset()
    spent: frozenset[Digest] = frozenset()
    steps_done: int = 0  # By finished jobs. Those that chains share count once.
    steps_spared: int = 0  # Those that diverged, stopped, failed and cancelled models will not take.
    steps_wanted: int = 0  # Those that are still missing on the way to the chains' goals.


def furthest_checkpoint(training: Training, ledger: LedgerState) -> Checkpoint:
    """The latest result on a model's chain, or the empty checkpoint before its first step."""
    for id in reversed(training.ids):
        result = ledger.results.get(id)
        if isinstance(result, Checkpoint):
            return result
    return _UNTRAINED


_UNTRAINED = Checkpoint()


def plan_tree(chains: Sequence[Chain], ledger: LedgerState) -> TreePlan:
    """Plan the chains that share a recipe."""
    # Chains that share their first epoch all have the turn of the first among them, so that their forks soon go.
    turns = {chain.ids[1]: chain.turn for chain in reversed(chains) if chain.turn}
    jobs = _next_jobs([chain for chain in chains if chain.wants_training], ledger, turns)
    stored = {blob for chain in chains for _, checkpoint in _checkpoints(chain, ledger) for blob in checkpoint.blobs}
    needed = {blob for chain in chains for blob in _needed_files(chain, ledger)}
    for job in jobs:
        assert isinstance(job.spec, Train)
        needed |= job.spec.start.blobs
    done = {id: chain.training.steps_an_epoch for chain in chains for id in _trained_ids(chain)}
    wanted = {id: chain.training.steps_an_epoch for chain in chains if chain.wants_training for id in _ids_ahead(chain)}
    return TreePlan(
        jobs=jobs,
        needed=frozenset(needed),
        spent=frozenset(stored - needed),
        steps_done=sum(done.values()),
        steps_spared=_steps_spared(chains, ledger),
        steps_wanted=sum(wanted.values()),
    )


def _checkpoints(chain: Chain, ledger: LedgerState) -> Iterator[tuple[int, Checkpoint]]:
    """The results on a chain, each with the epoch at which its job was to end."""
    for epoch, id in enumerate(chain.ids):
        if id in ledger.results:
            checkpoint = ledger.results[id]
            assert isinstance(checkpoint, Checkpoint)
            yield epoch, checkpoint


def _is_usable(checkpoint: Checkpoint, ledger: LedgerState) -> bool:
    """Whether training can go on from it."""
    return checkpoint.state is not None and all(map(ledger.has, checkpoint.blobs))


def _next_jobs(chains: Sequence[Chain], ledger: LedgerState, turns: Mapping[str, Position]) -> list[PlannedJob]:
    """For each chain, the job from its last usable checkpoint to the next stop.

    A job stops where chains part ways, and where one has its goal. It also stops where a job that has begun ends,
    so that a change to the study does not throw that job's work away.
    """
    next_ids: dict[str, set[str]] = defaultdict(set)
    for chain in chains:
        for here, there in zip(chain.ids, chain.ids[1:], strict=False):
            next_ids[here].add(there)
    stops = {id for id, ways in next_ids.items() if len(ways) > 1} | {chain.ids[chain.goal_epoch] for chain in chains}

    starts: dict[str, tuple[Chain, Checkpoint, int]] = {}  # By job: a chain that needs it, its start and its end.
    epochs_ahead: dict[str, set[str]] = defaultdict(set)  # By job: the epochs that wait for it.
    for chain in chains:
        first, start = _last_usable(chain, ledger)
        last = first + 1
        while not (chain.ids[last] in stops or chain.ids[last] in ledger.states or chain.ids[last] in ledger.progress):
            last += 1
        starts.setdefault(chain.ids[last], (chain, start, last))
        epochs_ahead[chain.ids[last]].update(chain.ids[first + 1 :])

    jobs = []
    for id, (chain, start, last) in starts.items():
        ending_here = [each for each in chains if each.ids[-1] == id]
        spec = Train(
            recipe=chain.training.recipe,
            rates=chain.training.rates[:last],
            start=start,
            keep_state=id in next_ids or any(each.keeps_state for each in ending_here),
            is_final=bool(ending_here),
        )
        if chain.turn:
            priority = _priority_in_turn(turns[chain.ids[1]], ends_a_branch=id not in next_ids)
        else:  # Jobs with the most work behind them go first, so that forks do not leave workers idle at the end.
            epoch_cost = chain.training.sentences * chain.cell.model.layers * chain.cell.model.hidden_size**2
            priority = len(epochs_ahead[id]) * epoch_cost
        jobs.append(PlannedJob(id, spec, chain.name, chain.cell, priority, chain.training.sentences))
    return jobs


def _priority_in_turn(position: Position, ends_a_branch: bool) -> float:
    """A priority under which few files wait on disk.

    Cells are finished one after another, so that each can soon be ranked. A branch goes before the trunk, so that a
    fork's state can go before the next is stored. It is below 0, so decoding and scoring go before all training.
    """
    pair, setup, run = position
    turn = (pair * POSITIONS + setup) * POSITIONS + run  # One number that sorts as the three do.
    place_in_turn = 0.5 if ends_a_branch else 1  # Up to 1, so it orders only the jobs of one turn.
    return -(turn + place_in_turn)


def _last_usable(chain: Chain, ledger: LedgerState) -> tuple[int, Checkpoint]:
    """The last epoch before its goal from which a chain can go on, with the checkpoint there."""
    last = 0, _UNTRAINED
    for epoch, checkpoint in _checkpoints(chain, ledger):
        if epoch < chain.goal_epoch and _is_usable(checkpoint, ledger):
            last = epoch, checkpoint
    return last


def _needed_files(chain: Chain, ledger: LedgerState) -> set[Digest]:
    """The checkpoint files that must stay for one chain's sake."""
    if chain.kept_weights == "none":
        return set()
    needed = _weights_of_ended_runs(chain, ledger) if chain.kept_weights == "all" else set()
    latest = chain.checkpoint
    if chain.is_at_last_epoch and not chain.keeps_state:
        return needed | {latest.best} if latest.best else needed
    if chain.is_pruned or latest.diverged:
        return needed
    return needed | latest.blobs


def _weights_of_ended_runs(chain: Chain, ledger: LedgerState) -> set[Digest]:
    """The best weights wherever a run has ended on a chain, perhaps one of the study as it was before a change."""
    # Format 1 shows such an end by having no state.
    ends = [each for _, each in _checkpoints(chain, ledger) if each.is_final or not each.state]
    return {checkpoint.best for checkpoint in ends if checkpoint.best}


def _trained_ids(chain: Chain) -> list[str]:
    return chain.ids[1 : len(chain.checkpoint.curve) + 1]


def _ids_ahead(chain: Chain) -> list[str]:
    return chain.ids[len(chain.checkpoint.curve) + 1 : chain.goal_epoch + 1]


def _steps_spared(chains: Sequence[Chain], ledger: LedgerState) -> int:
    spared: dict[str, int] = {}
    going_on: list[Chain] = []
    for chain in chains:
        if chain.checkpoint.has_ended_early or chain.is_cancelled or "failed" in chain.job_states(ledger).values():
            spared |= dict.fromkeys(_ids_ahead(chain), chain.training.steps_an_epoch)
        else:
            going_on.append(chain)
    if not spared:
        return 0
    wanted = {id for chain in going_on for id in chain.ids}
    return sum(steps for id, steps in spared.items() if id not in wanted)
