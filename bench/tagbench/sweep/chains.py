"""Runs as chains of training jobs. Runs with the same rates so far share one chain, and then fork."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tagbench.engine.checkpoint import Checkpoint
from tagbench.jobs.train import Train
from tagbench.sweep.runs import Record, Run
from tagpool.blobs import Digest


class Link(NamedTuple):
    """A run's next training job."""

    run: Run
    job: Train

    @property
    def id(self) -> str:
        return self.run.ids[len(self.job.rates)]


def _checkpoints(run: Run, record: Record) -> dict[int, Checkpoint]:
    results = enumerate(map(record.results.get, run.ids))
    return {epoch: result for epoch, result in results if isinstance(result, Checkpoint)}


def furthest(run: Run, record: Record) -> Checkpoint:
    checkpoints = _checkpoints(run, record)
    return checkpoints[max(checkpoints)] if checkpoints else Checkpoint()


def has_reached_goal(run: Run) -> bool:
    return run.checkpoint.diverged or (len(run.checkpoint.curve) >= run.goal and not run.lost_weights)


def have_stopped(runs: Sequence[Run], record: Record) -> bool:
    """Whether each run is at its goal or will never get there. Marks those whose job has failed."""
    behind = [run for run in runs if not has_reached_goal(run)]
    for run in behind:
        if not (run.is_settled or run.is_orphan) and "failed" in map(record.states.get, run.ids[: run.goal + 1]):
            run.status = "failed"
    return all(run.is_settled for run in behind)


def train_again(run: Run, record: Record) -> None:
    """Its weights are needed, but gone."""
    run.lost_weights, run.status = True, "waiting"
    have_stopped([run], record)


def next_links(runs: Sequence[Run], record: Record) -> list[Link]:
    """For each run short of its goal, the job from its last usable checkpoint to the next stop.

    A chain stops wherever runs part ways, where one of them has its goal, and where a job that is under
    way ends, so that a change to the study does not throw that job's work away.
    """
    behind = [run for run in runs if not has_reached_goal(run)]
    onward: dict[str, set[str]] = defaultdict(set)
    for run in behind:
        for here, there in zip(run.ids, run.ids[1:], strict=False):
            onward[here].add(there)
    stops = {id for id, ways in onward.items() if len(ways) > 1} | {run.ids[run.goal] for run in behind}
    stops.update(record.states, record.begun)

    links = []
    for run in behind:
        usable = {
            epoch: checkpoint
            for epoch, checkpoint in _checkpoints(run, record).items()
            if epoch < run.goal and checkpoint.state and all(map(record.has, checkpoint.blobs))
        }
        first = max(usable, default=0)
        last = next(epoch for epoch in range(first + 1, run.goal + 1) if run.ids[epoch] in stops)
        job = Train(
            recipe=run.recipe,
            rates=run.cell.train.rates[:last],
            start=usable.get(first, Checkpoint()),
            keep_state=run.ids[last] in onward,
        )
        links.append(Link(run, job))
    return links


def spent_blobs(runs: Sequence[Run], links: Sequence[Link], record: Record) -> tuple[set[Digest], set[Digest]]:
    """The checkpoint files of these runs that are of no more use, and those that still are."""
    needed = {blob for link in links for blob in link.job.start.blobs}
    everything = set()
    for run in runs:
        for checkpoint in _checkpoints(run, record).values():
            everything |= checkpoint.blobs
            if not checkpoint.state:  # The end of a run, of this study or of what it was before a change.
                needed |= checkpoint.blobs
        if len(run.checkpoint.curve) == run.cell.train.epochs:
            needed |= {run.checkpoint.best or ""}
        elif run.status not in {"pruned", "diverged"}:
            needed |= run.checkpoint.blobs
    return everything - needed, needed
