"""Replacing generated files, and removing what is left over."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from tagbench.directory.layout import Layout
from tagbench.files import write_file
from tagpool.blobs import Blobs, digests_in
from tagpool.ledger import Ledger


def publish(layout: Layout, folder: Path, files: Mapping[str, bytes]) -> None:
    """Make these the folder's generated files. Earlier ones go, and the user's own stay."""
    listing = layout.cache / f"{folder.name}-files.json"
    for name in set(json.loads(listing.read_bytes()) if listing.exists() else []) - set(files):
        stale = (folder / name).resolve()
        if stale.is_relative_to(folder.resolve()):
            stale.unlink(missing_ok=True)
            if stale.parent.is_dir() and not any(stale.parent.iterdir()):
                stale.parent.rmdir()
    write_file(listing, json.dumps(list(files)).encode())
    for name, content in files.items():
        write_file(folder / name, content)


def clear_orphans(layout: Layout, ledger: Ledger) -> None:
    """Remove the blobs that nothing names, such as those of a worker killed as it saved. None may be running."""
    ledger.drop_snapshots()
    cached = [json.loads(path.read_bytes()) for path in (*layout.cache.glob("*.json"), layout.manifest)]
    named = digests_in([cached, [result for *_, result, _ in ledger.results()], ledger.snapshots()])
    blobs = Blobs(layout.blobs)
    for digest in blobs.listing() - named:
        blobs.remove(digest)


def clear_scratch(layout: Layout) -> None:
    """Remove what killed workers left half written. None may be running."""
    for folder in layout.blobs.glob("scratch-*"):
        shutil.rmtree(folder, ignore_errors=True)
