"""Writing a study's report on request, together with the copies of it that MLflow holds."""

import os
import shutil
from pathlib import Path

from tagbench.common.destinations import write_folder
from tagbench.common.errors import UsageError
from tagbench.common.files import write_file, write_files
from tagbench.common.values import fingerprint
from tagbench.report.writing import render_report, write_results
from tagbench.store.layout import Layout
from tagbench.store.publishing import published
from tagbench.store.results import Results
from tagpool.errors import PoolError


def write_report(results: Results, quote: bool = True, *, out: Path | str | None = None) -> Path:
    """Write `results.csv`, `outputs/` and `report/`, and give the path of the page.

    Without `quote` the report holds no text of the corpora, and can be shared where they cannot. With `out`, the
    report alone is written to that folder, and the study's directory is only read.
    """
    layout = results.layout
    if out is not None and Path(out).resolve() != layout.report.resolve():
        write_folder(Path(out), "report", render_report(results, quote))
        return Path(out, "index.html")
    if layout.is_read_only:
        raise UsageError(f"{layout.root} is read-only: write its report to another folder with --out")
    write_results(results, quote)
    _replace_local_copies(results, quote)
    if not quote and _join_file_note(layout).exists():
        _replace_copy_on_pool(results)
    return layout.report / "index.html"


def report_artifacts(layout: Layout) -> dict[str, bytes]:
    """The artifacts of a study's parent run: `results.csv` and the report, without any file of the user's."""
    report_files = [layout.report / name for name in published(layout, layout.report)]
    paths = [layout.results, *report_files]
    return {str(path.relative_to(layout.root)): path.read_bytes() for path in paths if path.is_file()}


def experiment_folder(name: str) -> str:
    """The name of the folder in `mlflow/artifacts` that holds the artifacts of the experiment with this name."""
    return fingerprint(name)[:8]


def remember_pool(layout: Layout, join_file: Path) -> None:
    """Note that the report goes to the MLflow server of the pool with this join file."""
    write_file(_join_file_note(layout), os.fsencode(join_file.absolute()))


def _join_file_note(layout: Layout) -> Path:
    """The file that holds the path of a join file, for as long as that pool has a report with quotes."""
    return layout.cache / "join-file.txt"


def _replace_local_copies(results: Results, quote: bool) -> None:
    """Replace the report among the artifacts in the study's directory. They are plain files, so MLflow is not loaded.

    A study that was renamed also has a copy under its earlier name, which is removed if quotes are not wanted.
    """
    layout = results.layout
    for report in layout.mlflow.glob(f"artifacts/*/*/artifacts/{layout.report.name}"):
        experiment = report.parents[2]
        is_current = experiment.name == experiment_folder(results.study.name)
        if is_current or not quote:
            shutil.rmtree(report)
        if is_current:
            write_files({report.parent / name: content for name, content in report_artifacts(layout).items()})


def _replace_copy_on_pool(results: Results) -> None:
    """Replace the report on the MLflow server of the pool that the study has run on."""
    from tagbench.store.identity import Identity
    from tagbench.store.ledger import read_ledger
    from tagbench.tracking.mirror import Mirror  # MLflow takes seconds to load.
    from tagpool.joining import read_join

    layout = results.layout
    note = _join_file_note(layout)
    try:
        join_file = os.fsdecode(note.read_bytes())
        server = read_join(join_file).mlflow
        with read_ledger(layout) as ledger:
            is_copy = Identity(layout, ledger, server).is_copy  # Then the report there is the original's.
        if not is_copy:
            Mirror(layout, results.study.name, server).replace_report()
    except Exception as error:  # MLflow's client raises errors of many kinds.
        raise PoolError(
            f"{layout.report} now has no quotes, but the pool's MLflow still has the report with them: {error!s:.200}. "
            f"Give the same command when the pool can be reached, or delete {note} if the pool is gone"
        ) from None
    note.unlink()
