"""Opening a study's directory, of today's format or an earlier one."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from tagbench.common.errors import UsageError
from tagbench.store.layout import FORMAT, Layout
from tagbench.store.manifest import Manifest, stored_manifest
from tagbench.store.record import UnreadableRecord
from tagbench.store.results import Results, read_results


def load_results(directory: Path | str) -> Results:
    """The runs and scores of a study, finished or not.

    A directory of an earlier format is migrated, and a lost record is made again from the ledger. Where the
    directory is read-only, in use or on a full disk, that is done in memory alone.
    """
    layout = Layout(directory)
    layout.check()
    if results := recorded_results(layout):
        return results
    from tagbench.store import rebuilding  # It loads the planner, which reading a record does not need.

    if layout.is_read_only or layout.is_busy:
        return rebuilding.results_in_ledger(layout, _manifest(layout))
    with layout.exclusive():
        if results := recorded_results(layout):  # Another reader has made it meanwhile.
            return results
        manifest = _manifest(layout)
        results = rebuilding.results_in_ledger(layout, manifest)
        rebuilding.discard_record(layout)
        try:
            rebuilding.write_record(results, manifest)
        except (OSError, sqlite3.OperationalError):  # The disk is full, say. The next reader tries again.
            rebuilding.discard_record(layout)
            return results
        return read_results(layout)


def recorded_results(layout: Layout) -> Results | None:
    """None if the directory has no record that counts: it is of an earlier format, or the record is lost."""
    if layout.format == FORMAT:
        with suppress(UnreadableRecord):
            return read_results(layout)
    return None


def _manifest(layout: Layout) -> Manifest:
    if manifest := stored_manifest(layout):
        return manifest
    if layout.manifest.exists() or layout.results.exists():
        raise UsageError(f"{layout.manifest} is missing or damaged: the study's `run` command writes it again")
    raise UsageError(f"{layout.root} has no data yet: `tagbench run` has not got that far")
