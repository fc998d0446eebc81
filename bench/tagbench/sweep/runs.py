"""Runs, and what is known of them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from tagbench.common.lines import as_lines
from tagbench.common.values import Frozen
from tagbench.engine.checkpoint import Checkpoint
from tagbench.engine.recipe import Recipe
from tagbench.evaluation.metrics.names import worst
from tagbench.jobs.attend import Attended
from tagbench.jobs.decode import Decoded
from tagbench.jobs.score import Scored
from tagbench.jobs.train import Train
from tagbench.study.cell import Cell
from tagbench.study.schema import POOLED, Split
from tagbench.study.variants import corpus_of
from tagpool.blobs import Blobs, Digest

Status = Literal["waiting", "running", "finished", "diverged", "pruned", "failed", "cancelled"]
FATAL: tuple[Status, ...] = ("failed", "cancelled", "diverged")  # Passed on to the runs that depend on one.


@dataclass(frozen=True)
class Record:
    """What the ledger and the blob store hold."""

    results: Mapping[str, Frozen]  # By job id.
    has: Callable[[Digest], bool]
    states: Mapping[str, Status] = field(default_factory=dict)  # Of running and failed jobs.
    cancelled: Collection[str] = ()  # Runs, by name.
    begun: Collection[str] = ()  # Jobs that have a snapshot.


@dataclass(frozen=True)
class Evaluation:
    outputs: tuple[Decoded, ...]  # One for each of the run's models.
    scored: Scored

    @property
    def capped(self) -> int:
        return sum(output.capped for output in self.outputs)

    def lines(self, blobs: Blobs) -> list[str]:
        return [line for output in self.outputs for line in as_lines(blobs.read(output.text))]


@dataclass
class Run:
    """A pair, variant, cell and seed. The planner fills in how far it has come."""

    pair: str
    variant: str
    cell: Cell
    seed: int
    recipe: Recipe
    domain: str | None = None  # The only one that it is trained on.
    parts: list["Run"] = field(default_factory=list)  # A model for each domain, in place of its own.
    is_orphan: bool = False  # What it starts from, a model or synthetic pairs, is not there yet.
    goal: int = 0  # The epoch that the search wants it to reach for now.
    status: Status = "waiting"
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    live: Checkpoint | None = None  # Its unfinished training job, as last heard of.
    lost_weights: bool = False  # They are needed but gone, so it is trained again.
    evaluations: dict[Split, Evaluation] = field(default_factory=dict)
    probes: dict[str, Evaluation] = field(default_factory=dict)
    attention: Attended | None = None
    reverse: Scored | None = None  # The test scores of the system that made its synthetic pairs.
    supplies: set[Digest] = field(default_factory=set)  # The files of the jobs that made those pairs.
    has_leaky_placebo: bool = False  # Its shuffled tags give the domain of its synthetic pairs away.
    jobs: set[str] = field(default_factory=set)  # The ids of those that it waits for.

    @cached_property
    def name(self) -> str:
        return f"{self.pair}.{self.variant}.{self.cell.name}.seed{self.seed}" + (
            f".{self.domain}" if self.domain else ""
        )

    @property
    def models(self) -> list["Run"]:
        return self.parts or [self]

    @property
    def corpus(self) -> str:
        return corpus_of(self.variant)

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

    @property
    def fallback(self) -> tuple[frozenset[float], bool]:
        """What was computed in fp32 by OpenNMT's own code, against the recipe. It is equal for runs computed alike.

        That is the share of each model's steps, and whether the test set was decoded so.
        """
        shares = frozenset(model.checkpoint.fallback_share(model.recipe.network) for model in self.models)
        outputs = self.evaluations["test"].outputs if "test" in self.evaluations else ()
        return shares, any(output.fell_back for output in outputs)

    def score(self, split: Split, domain: str = POOLED, metric: str = "bleu") -> float | None:
        """A diverged run scores as an empty output: it counts against its cell, and is never dropped."""
        if split in self.evaluations:
            return self.evaluations[split].scored.scores[domain][metric]
        return worst(metric) if self.status == "diverged" else None
