"""A run as the record has it: its settings, curves, weights, outputs and scores."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, cast

from pydantic import ValidationError

from tagbench.common.lines import as_lines
from tagbench.common.values import JobResult
from tagbench.engine.checkpoint import Checkpoint
from tagbench.engine.recipe import Recipe
from tagbench.evaluation.metrics.names import worst
from tagbench.jobs.decode import Decoded
from tagbench.jobs.score import Scored
from tagbench.jobs.spec import Spec
from tagbench.study.cell import Cell
from tagbench.study.schema import POOLED, Split
from tagpool.blobs import Blobs

REVERSE = "reverse"  # In place of a variant, for a model that only makes other runs' synthetic pairs.

Status = Literal["waiting", "running", "finished", "diverged", "pruned", "failed", "cancelled"]
Position = tuple[int, int, int]  # The number of its pair, of its setup, and of the run within that.
Analysis = TypeVar("Analysis", bound=JobResult)


@dataclass(frozen=True)
class Evaluation:
    """A run's translations of a held-out set, and their scores."""

    outputs: tuple[Decoded, ...]  # One for each of the run's models.
    scored: Scored

    @property
    def capped(self) -> int:
        """How many translations reached the cap on their length."""
        return sum(output.capped for output in self.outputs)

    def lines(self, blobs: Blobs) -> list[str]:
        """The translations, with the domains one after another."""
        return [line for output in self.outputs for line in as_lines(blobs.read(output.text))]


@dataclass(frozen=True)
class Run:
    """A pair, variant, cell and seed, and what has come of it so far.

    A variant with a model for each domain has those as its `parts`, each of which is a `Run` with a `domain`.
    """

    name: str
    position: Position  # Runs are listed in this order.
    pair: str
    variant: str
    cell: Cell
    seed: int
    status: Status
    recipe: Recipe
    training_id: str  # Of the job that ends its last epoch.
    sentences: int  # In an epoch.
    max_length: int  # The cap on output tokens.
    checkpoint: Checkpoint  # As far as finished jobs have trained it.
    live: Checkpoint | None = None  # Its unfinished training job, as last heard of.
    can_continue: bool = False  # Its optimizer's state is kept, so further epochs need not start again.
    needs_retraining: bool = False  # The study needs its weights, which were removed, and may not train it again.
    domain: str | None = None  # The only one that it is trained on.
    parts: tuple["Run", ...] = ()
    evaluations: Mapping[Split, Evaluation] = field(default_factory=dict)
    noise_test: Evaluation | None = None  # At a like cell: its test scores, of which only the spread is used.
    probes: Mapping[str, Evaluation] = field(default_factory=dict)  # By the tag that the test sets were given.
    analyses: Mapping[str, dict[str, Any]] = field(default_factory=dict)  # By kind of job. `analysis` reads one.
    reverse: Scored | None = None  # The test scores of the system that made its synthetic pairs.
    has_leaky_placebo: bool = False  # Its shuffled tags give the domain of its synthetic pairs away.
    jobs: tuple[str, ...] = ()  # The ids of its running and its failed jobs.

    @property
    def models(self) -> tuple["Run", ...]:
        """What is really trained: its parts, or else the run itself."""
        return self.parts or (self,)

    @property
    def is_helper(self) -> bool:
        """Whether it is only trained to make other runs' data."""
        return self.variant == REVERSE

    @property
    def latest(self) -> Checkpoint:
        """Its curves so far, with the epochs of an unfinished job."""
        return self.live or self.checkpoint

    @property
    def test(self) -> Evaluation | None:
        """Its translations of the test set, whether they are reported or only measure the noise."""
        return self.evaluations.get("test", self.noise_test)

    @property
    def is_settled(self) -> bool:
        """Whether it has ended, well or not."""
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
        """Its score, or None if it has none. A diverged run scores as an empty output, and so is never dropped."""
        if split in self.evaluations:
            return self.evaluations[split].scored.scores[domain][metric]
        return worst(metric) if self.status == "diverged" else None

    def analysis(self, kind: type[Spec[Analysis]]) -> Analysis | None:
        """The result of the job of this kind that analysed the run, or None if there is none of today's form."""
        with suppress(KeyError, ValidationError):
            return cast("Analysis", kind.result.model_validate(self.analyses[kind.kind]))
        return None
