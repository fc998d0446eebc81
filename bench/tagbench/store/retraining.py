"""Refusing to train again, unasked, the runs whose weights `keep_weights: chosen` has removed."""

from tagbench.common.errors import UsageError
from tagbench.store.results import Results

MAX_NAMES = 6


class NeedsRetraining(UsageError):
    """The study needs weights that were removed, and `--retrain` was not given."""


def refuse_retraining(results: Results, outcome: str) -> None:
    """Raise an error if some runs wait for weights that were removed. `outcome` says what became of the command."""
    names = [run.name for run in results.lacking_weights]
    if not names:
        return
    lines = names[:MAX_NAMES]
    if len(names) > MAX_NAMES:
        lines.append(f"and {len(names) - MAX_NAMES:,} more")
    raise NeedsRetraining(
        f"this study needs weights that `keep_weights: chosen` has removed from {results.layout.root}, {outcome}. "
        "They belong to:\n"
        + "".join(f"  {line}\n" for line in lines)
        + "To train those runs again, add --retrain. `tagbench plan` with the same --out says how long that takes."
    )
