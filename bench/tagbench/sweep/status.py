"""The one place that decides a run's status."""

from collections.abc import Collection

from tagbench.store.runs import Status
from tagbench.sweep.ledger_state import JobState

FATAL: tuple[Status, ...] = ("failed", "cancelled", "diverged")  # Such a run has ended without a result to build on.


def derive_status(
    *,
    has_diverged: bool,
    is_cancelled: bool,
    job_states: Collection[JobState],
    is_complete: bool,
    is_pruned: bool = False,
    starts_from: Status | None = None,
) -> Status:
    """The first of these that holds.

    `job_states` are those of the jobs that the run waits for; a probe is none of them. `starts_from` is the status
    of a model without which its training cannot begin: its parent, or the one that makes its synthetic pairs.
    """
    if has_diverged:
        return "diverged"
    if is_cancelled:
        return "cancelled"
    if starts_from in FATAL:
        return starts_from
    if "failed" in job_states:
        return "failed"
    if is_pruned:
        return "pruned"
    if is_complete:
        return "finished"
    return "running" if "running" in job_states else "waiting"
