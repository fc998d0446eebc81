"""Removing the files that interrupted work has left over."""

import re
import shutil

from tagbench.store.layout import Layout
from tagpool.blobs import Blobs, Digest, digests_in
from tagpool.ledger import Ledger


def named_by_ledger(ledger: Ledger) -> set[Digest]:
    """The blobs of every result and snapshot."""
    return digests_in([[result for *_, result, _ in ledger.results()], ledger.snapshots()])


def clear_orphans(layout: Layout, ledger: Ledger) -> None:
    """Remove the blobs that nothing names, such as those of a worker killed as it saved. None may be running."""
    ledger.drop_snapshots()
    named = named_by_ledger(ledger)
    for path in (*layout.cache.glob("*.json"), layout.manifest):  # Read as bytes, since a cached one may be damaged.
        named |= {digest.decode() for digest in re.findall(rb"[0-9a-f]{64}", path.read_bytes())}
    blobs = Blobs(layout.blobs)
    for digest in blobs.listing() - named:
        blobs.remove(digest)


def clear_scratch(layout: Layout) -> None:
    """Remove what killed workers left half written. None may be running."""
    for folder in layout.blobs.glob("scratch-*"):
        shutil.rmtree(folder, ignore_errors=True)
