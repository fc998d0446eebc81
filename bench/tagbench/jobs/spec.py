"""What all kinds of job have in common.

A job's id is a hash of what decides its result, so nothing runs twice and nothing stale is used again. Fields
that are None are left out of the id, so a new field whose default is None, or an `unhashed_default`, changes no job
that has been done.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Generic, Self, TypeVar

from tagbench.common.values import Frozen, JobResult, fingerprint
from tagbench.data.prepared import PairData
from tagbench.engine.recipe import Network
from tagbench.study.cell import Cell
from tagbench.study.schema import Study
from tagpool.blobs import Blobs, Digest

if TYPE_CHECKING:
    import torch

    from tagpool.worker import Attempt

Result = TypeVar("Result", bound=JobResult)
MakeDigest = Callable[[str], Digest]  # Gives a digest for a job's file of this name, with no file behind it.


@dataclass(frozen=True)
class Context:
    """What a worker gives a job."""

    blobs: Blobs  # The job reads its inputs from here, and writes its outputs here.
    device: "torch.device"
    attempt: "Attempt"

    def tick(self) -> None:
        """Show that the job is alive. It raises when the job is to end, so long work calls it now and then."""
        self.attempt.check()


@dataclass(frozen=True)
class TestedModel:
    """A model at a setup's matched cell whose test set has been translated."""

    study: Study
    pair: str
    data: PairData
    variant: str
    cell: Cell
    network: Network
    weights: Digest
    output: Digest  # Its translation of the test sets, with the domains one after another.


class Spec(Frozen, Generic[Result]):
    """What a job is to do. A subclass is a kind of job, and its fields are the job's inputs."""

    kind: ClassVar[str]  # Its name in the ledger and in messages.
    verb: ClassVar[str]  # What `status` says that a worker is doing, before the run's name.
    version: ClassVar[int]  # Raised whenever the same inputs would give another result.
    result: ClassVar[type[JobResult]]

    @property
    def id(self) -> str:
        return fingerprint(self.kind, str(self.version), self.model_dump_json(exclude_none=True))

    @property
    def needs_bf16(self) -> bool:
        """Whether only a worker with bf16 may take it."""
        network: Network | None = getattr(self, "network", None)
        return network is not None and network.precision == "bf16"

    def run(self, context: Context) -> Result:
        """Do the work, on a worker."""
        raise NotImplementedError

    @classmethod
    def for_model(cls, model: TestedModel) -> Self | None:
        """The job of this kind that analyses a tested model, if there is one. Its result goes on the run's record."""
        return None

    def assumed_result(self, make_digest: MakeDigest) -> Result | None:
        """A result of the right form, for forecasting the jobs that follow this one. None if none do."""
        return None
