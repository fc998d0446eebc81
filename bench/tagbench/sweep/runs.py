"""Runs, and what is known of them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from tagbench.jobs import Checkpoint, Decoded, Recipe, Scored, Train
from tagbench.study.grid import Cell
from tagbench.study.options import Frozen
from tagbench.study.schema import POOLED, Split
from tagpool.blobs import Digest

Status = Literal["waiting", "running", "finished", "diverged", "pruned", "failed", "cancelled"]


@dataclass(frozen=True)
class Record:
    """What the ledger and the blob store hold."""

    results: Mapping[str, Frozen]  # By job id.
    has: Callable[[Digest], bool]
    states: Mapping[str, Status] = field(default_factory=dict)  # Of running and failed jobs.
    cancelled: Collection[str] = ()  # Runs, by name.


@dataclass(frozen=True)
class Evaluation:
    output: Decoded
    scored: Scored


@dataclass
class Run:
    """One model: a pair, variant, cell and seed. The planner fills in how far it has come."""

    pair: str
    variant: str
    cell: Cell
    seed: int
    recipe: Recipe
    goal: int = 0  # The epoch that the search wants it to reach for now.
    status: Status = "waiting"
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    live: Checkpoint | None = None  # Its unfinished training job, as last heard of.
    lost_weights: bool = False  # They are needed but gone, so it is trained again.
    evaluations: dict[Split, Evaluation] = field(default_factory=dict)
    jobs: set[str] = field(default_factory=set)  # The ids of those that it waits for.

    @cached_property
    def name(self) -> str:
        return f"{self.pair}.{self.variant}.{self.cell.name}.seed{self.seed}"

    @cached_property
    def ids(self) -> list[str]:
        """The id of the job that ends at each epoch, from epoch 0."""
        return Train.prefix_ids(self.recipe, self.cell.train.rates)

    @property
    def latest(self) -> Checkpoint:
        return self.live or self.checkpoint

    @property
    def is_settled(self) -> bool:
        return self.status not in {"waiting", "running"}

    def score(self, split: Split, domain: str = POOLED, metric: str = "bleu") -> float | None:
        """A diverged run scores 0: it counts against its cell, and is never dropped."""
        if split in self.evaluations:
            return self.evaluations[split].scored.scores[domain][metric]
        return 0.0 if self.status == "diverged" else None
