"""A study's ledger: the cache of all its jobs by id, which only the planner reads."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from tagbench.common.errors import UsageError
from tagbench.store.layout import Layout
from tagbench.store.manifest import stored_manifest
from tagpool.databases import is_damaged
from tagpool.ledger import Ledger


def lost_ledger(layout: Layout, state: str) -> UsageError:
    return UsageError(
        f"{layout.ledger} is {state}, and without it every job of the study would be done again. Nothing was changed: "
        "restore it from a copy, or run the study in a new directory"
    )


@contextmanager
def read_ledger(layout: Layout) -> Iterator[Ledger]:
    """The study's ledger, or an empty one if the study has never run. A lost one is refused, and left as it is."""
    if is_damaged(layout.ledger):
        raise lost_ledger(layout, "damaged")
    has_outputs = any(layout.outputs.glob("*/*"))
    if layout.ledger.exists():
        with closing(Ledger(layout.ledger, only_to_read=True)) as ledger:
            if ledger.has_tables and (ledger.last_serial or not has_outputs):
                yield ledger
                return
    manifest = stored_manifest(layout)
    if has_outputs or (manifest and manifest.has_run):
        raise lost_ledger(layout, "empty" if layout.ledger.exists() else "missing")
    with closing(Ledger(":memory:")) as ledger:
        yield ledger
