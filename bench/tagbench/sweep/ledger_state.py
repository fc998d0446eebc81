"""What the planner knows of the jobs so far."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from tagbench.common.values import JobResult
from tagbench.engine.checkpoint import Checkpoint
from tagbench.jobs.spec import Spec
from tagpool.blobs import Digest

JobState = Literal["running", "failed"]


def own_id(spec: Spec[Any]) -> str:
    return spec.id


@dataclass(frozen=True)
class Retraining:
    """Which runs the user has allowed to be trained again, after `keep_weights: chosen` has removed their weights."""

    where_needed: bool = False  # Any run whose weights the study needs.
    restored: Collection[str] = ()  # The names of runs that are to have their weights, needed or not.


NO_RETRAINING = Retraining()


@dataclass(frozen=True)
class LedgerState:
    """The ledger, the store of blobs and the user's cancellations, as the planner reads them."""

    results: Mapping[str, JobResult]  # By job id.
    has: Callable[[Digest], bool]  # Whether the store has a blob.
    states: Mapping[str, JobState] = field(default_factory=dict)  # Of the jobs that are running or have failed.
    cancelled: Collection[str] = ()  # The names of runs.
    progress: Mapping[str, Checkpoint] = field(default_factory=dict)  # Of the unfinished training jobs that have begun.
    id_of: Callable[[Spec[Any]], str] = own_id  # Under which id the ledger would have a job.
    removed: Collection[Digest] = ()  # The files that `keep_weights: chosen` has removed, as against lost ones.
    retraining: Retraining = NO_RETRAINING
