"""Making a study the directory's own: preparing its data, checking it against the one there, and writing it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tagbench.common.errors import UsageError
from tagbench.common.files import write_file
from tagbench.common.progress import Progress, silent
from tagbench.data.kept import TrainedOn
from tagbench.data.prepared import Data, data_files
from tagbench.data.preparing import prepare_data
from tagbench.store import guard
from tagbench.store.layout import Layout
from tagbench.store.ledger_reader import parsed_ledger
from tagbench.store.manifest import Manifest, stored_manifest
from tagbench.store.opening import recorded_results
from tagbench.store.publishing import Contents, publish
from tagbench.store.rebuilding import discard_record, results_in_ledger, write_record
from tagbench.store.retraining import NeedsRetraining, refuse_retraining
from tagbench.study.consistency import check_size
from tagbench.study.options import Precision
from tagbench.study.schema import Study
from tagbench.sweep.ledger_state import Retraining
from tagpool.blobs import Blobs, digests_in
from tagpool.errors import BlobError


class Update:
    """A study on its way into a directory, whose lock the caller holds. Until `write`, it only adds to the cache."""

    def __init__(self, layout: Layout, study: Study, replace: bool, progress: Progress) -> None:
        check_size(study)
        self._layout, self._study, self._replace, self._progress = layout, study, replace, progress
        with parsed_ledger(layout) as (ledger, _):  # So a damaged one is named before anything is changed.
            self._ledger_has_results = ledger.last_serial > 0
        self._old_manifest = stored_manifest(layout)
        if self._old_manifest:
            self._study = self._old_manifest.as_continued(study)
        self._old_record = recorded_results(layout)  # None in format 1, and if it is lost.
        self._earlier = None  # The directory's results, if some job has ever finished there.
        if self._old_manifest and self._ledger_has_results:
            self._earlier = self._old_record or results_in_ledger(layout, self._old_manifest)
        # What `precision: auto` means here.
        self.automatic = self._old_manifest.automatic if self._old_manifest else None
        self._data: Data | None = None
        self.is_written = False

    @property
    def precision(self) -> Precision | None:
        """That of the study's runs. None while it is `auto`, and the workers have yet to decide it."""
        return self.automatic if self._study.precision == "auto" else self._study.precision

    def prepare(self) -> Data:
        """The study's data, which the first call makes."""
        damaged: set[str] = set()
        while not self._data:
            try:
                self._data = self._make_data()
            except BlobError as error:  # The store has removed the damaged file, so the next try makes it again.
                if str(error) in damaged:
                    raise
                damaged.add(str(error))
        return self._data

    def _make_data(self) -> Data:
        layout, earlier, blobs = self._layout, self._earlier, Blobs(self._layout.blobs)
        kept = TrainedOn(earlier.study, earlier.data) if earlier else None
        data = prepare_data(self._study, blobs, layout.cache, self._progress, kept)
        for path in data.sources:
            if any(Path(path).resolve().is_relative_to(own.resolve()) for own in layout.own_paths):
                raise UsageError(f"{path} lies among the files that the study would write: choose another --out")
        for digest in digests_in(data.model_dump(exclude={"sources"})):
            blobs.path(digest)  # It checks the content.
        return data

    def check(self) -> None:
        """Refuse to set finished runs aside, unless `replace` allows it. With no results here, it does nothing."""
        if self._earlier:
            if not self._replace:
                guard.refuse_unrelated(self._earlier, self._study)
                guard.refuse_removing_weights(self._earlier, self._study)
                guard.refuse_setting_aside(self._earlier, self._manifest(has_run=True))
        elif self._ledger_has_results and not (self._replace or self.automatic):
            found = guard.check_against_ledger(self._layout, self._manifest(has_run=True))
            self.automatic = found if self._study.precision == "auto" else None

    def check_weights(self, retraining: Retraining) -> None:
        """Refuse a study that is already known to need weights that were removed, unless `retraining` allows that."""
        if self._earlier and self._layout.removed.exists() and not retraining.where_needed:
            planned = results_in_ledger(self._layout, self._manifest(has_run=True), retraining)
            refuse_retraining(planned, "so nothing was changed")

    def write(self, is_running: bool) -> Manifest:
        """Write the study, its data and its record. Outputs that would stand beside other references or runs go."""
        layout, has_run = self._layout, bool(self._old_manifest and self._old_manifest.has_run)
        manifest = self._manifest(is_running or has_run or self._ledger_has_results)
        folders: dict[Path, Contents] = {layout.data: data_files(manifest.data, Blobs(layout.blobs))}
        is_outdated = self._outdates_results(manifest)
        if is_outdated:
            folders |= {layout.outputs: {}, layout.report: {}}
        # The record of an unchanged study stays as it is, whatever this version would make of the ledger.
        results = None if self._old_record and manifest == self._old_manifest else results_in_ledger(layout, manifest)
        publish(layout, folders, beside={layout.manifest: manifest.model_dump_json().encode()})
        if results:
            if not self._old_record:
                discard_record(layout)
            write_record(results, manifest)
        if is_outdated:
            layout.results.unlink(missing_ok=True)
        self.is_written = True
        return manifest

    def _manifest(self, has_run: bool) -> Manifest:
        """While `auto` is undecided, the runs keep the precision that they have."""
        precision = self.precision or (self._old_manifest.precision if self._old_manifest else None)
        return Manifest(
            study=self._study, data=self.prepare(), precision=precision if has_run else None, automatic=self.automatic
        )

    def _outdates_results(self, new: Manifest) -> bool:
        if not self._earlier:
            return self._ledger_has_results and self._replace
        for pair, data in self._earlier.data.pairs.items():
            if pair not in new.data.pairs or data.pooled != new.data.pairs[pair].pooled:
                return True
        return self._replace and bool(guard.set_aside(self._earlier, new) or any(guard.lost_scores(self._earlier, new)))


@contextmanager
def updating(layout: Layout, study: Study, replace: bool, progress: Progress) -> Iterator[Update]:
    """Lock the directory, and give the study's checked update. A refusal leaves the directory as it was."""
    layout.create()
    with layout.exclusive():
        update = Update(layout, study, replace, progress)
        cached = _cached_files(layout)
        status = layout.status.read_bytes() if layout.status.exists() else None
        try:
            update.check()
            yield update
        except UsageError as error:
            if status is not None and not update.is_written:
                write_file(layout.status, status)
            if isinstance(error, guard.WouldSetAside | NeedsRetraining) and not update.is_written:
                for path in _cached_files(layout) - cached:
                    with suppress(OSError):
                        path.unlink()
            raise


def _cached_files(layout: Layout) -> set[Path]:
    return {*layout.blobs.glob("*"), *layout.cache.glob("*")}


def prepare(study: Study, out: Path | str, progress: Progress = silent, *, replace: bool = False) -> Data:
    """Cut the slices, learn the subwords, and write both to `out/data`.

    A study that would set finished runs in `out` aside is refused, unless `replace` is true.
    """
    layout = Layout(out)
    with updating(layout, study, replace, progress) as update:
        manifest = update.write(is_running=False)
        layout.status.unlink(missing_ok=True)  # It may tell of another study. Without it, the record is asked.
        return manifest.data
