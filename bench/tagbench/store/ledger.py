"""Opening a study's ledger, which is the cache of all its jobs by id, and refusing one that is lost."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from tagbench.common.errors import UsageError
from tagbench.store.layout import Layout
from tagbench.store.manifest import stored_manifest
from tagpool.databases import is_damaged
from tagpool.ledger import Ledger


def lost_ledger(layout: Layout, state: str) -> UsageError:
    """The error for a ledger that is "missing", "empty" or "damaged"."""
    return UsageError(
        f"{layout.ledger} is {state}, and without it every job of the study would be done again. Nothing was changed: "
        "restore it from a copy, or run the study in a new directory"
    )


@contextmanager
def read_ledger(layout: Layout) -> Iterator[Ledger]:
    """The study's ledger, or an empty one if the study has never run. A lost one is an error, and is not changed."""
    if is_damaged(layout.ledger):
        raise lost_ledger(layout, "damaged")
    has_outputs = any(layout.outputs.glob("*/*"))
    if layout.ledger.exists():
        with closing(Ledger(layout.ledger, only_to_read=True)) as ledger:
            if not _is_emptied(ledger, has_outputs):
                yield ledger
                return
    manifest = stored_manifest(layout)
    has_run = has_outputs or (manifest is not None and manifest.has_run)
    if has_run:
        state = "empty" if layout.ledger.exists() else "missing"
        raise lost_ledger(layout, state)
    with closing(Ledger(":memory:")) as ledger:
        yield ledger


def _is_emptied(ledger: Ledger, has_outputs: bool) -> bool:
    """Whether the ledger has no tables, or has no result although the study has outputs."""
    if not ledger.has_tables:
        return True
    return has_outputs and not ledger.last_serial
