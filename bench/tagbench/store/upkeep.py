"""Removing the files that interrupted work has left over."""

import re
import shutil

from tagbench.store.layout import Layout
from tagpool.blobs import Blobs, Digest, digests_in
from tagpool.ledger import Ledger

_DIGEST = re.compile(rb"[0-9a-f]{64}")


def named_by_ledger(ledger: Ledger) -> set[Digest]:
    """The digests of the blobs that belong to a job's result, or to the snapshot of an unfinished job."""
    results = [result for _, _, _, result, _ in ledger.results()]
    return digests_in([results, ledger.snapshots()])


def clear_orphans(layout: Layout, ledger: Ledger) -> None:
    """Remove the blobs that nothing refers to, such as those of a worker that was killed as it saved.

    No worker may be running.
    """
    ledger.drop_snapshots()
    in_use = named_by_ledger(ledger) | _named_by_prepared_data(layout)
    blobs = Blobs(layout.blobs)
    for digest in blobs.listing() - in_use:
        blobs.remove(digest)


def clear_scratch(layout: Layout) -> None:
    """Remove what killed workers left half written. No worker may be running."""
    for folder in layout.blobs.glob("scratch-*"):
        shutil.rmtree(folder, ignore_errors=True)


def _named_by_prepared_data(layout: Layout) -> set[Digest]:
    """The digests in `study.json` and in the cache's entries. They are searched as bytes, since one may be damaged."""
    digests = set()
    for path in (*layout.cache.glob("*.json"), layout.manifest):
        for digest in _DIGEST.findall(path.read_bytes()):
            digests.add(digest.decode())
    return digests
