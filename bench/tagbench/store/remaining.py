"""What a study still has to do in a directory, for `plan --out`. No result there is changed."""

from pathlib import Path

from tagbench.common.progress import Progress, silent
from tagbench.data.prepared import Data
from tagbench.store.layout import Layout
from tagbench.store.ledger_reader import parsed_ledger
from tagbench.store.manifest import Manifest, stored_manifest
from tagbench.store.updating import updating
from tagbench.study.schema import Study
from tagbench.sweep.forecast import Forecast, forecast, forecast_rest
from tagbench.sweep.unread_corpora import sentence_tokens


def remaining(study: Study, out: Path | str, progress: Progress = silent) -> Forecast:
    """The work that `run(study, out)` would do. It is refused if `run` would be, for setting finished runs aside."""
    layout = Layout(out)
    manifest = stored_manifest(layout) if layout.marker.exists() else None
    if manifest is None or manifest.precision is None:
        return forecast(study)
    precision = manifest.automatic if study.precision == "auto" else study.precision
    data = _data_of(study, manifest, layout, progress)
    with parsed_ledger(layout) as (_, reader):
        ledger = reader.state(layout.read_cancelled())
    return forecast_rest(study, data, precision or manifest.precision, ledger, sentence_tokens(study))


def _data_of(study: Study, manifest: Manifest, layout: Layout, progress: Progress) -> Data:
    """The directory's data if the study is its own, which needs no lock. Another study's is prepared in the cache."""
    if study == manifest.study:
        return manifest.data
    with updating(layout, study, replace=False, progress=progress) as update:
        return update.prepare()
