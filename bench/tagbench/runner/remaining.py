"""What a study still has to do in a directory, for `plan --out`. No result there is changed."""

from pathlib import Path

from tagbench.common.progress import Progress, silent
from tagbench.data.prepared import Data
from tagbench.evaluation.statistics.noise import Noise
from tagbench.report.evidence import compare
from tagbench.store.layout import Layout
from tagbench.store.ledger_reader import parsed_ledger
from tagbench.store.manifest import Manifest, stored_manifest
from tagbench.store.opening import load_results
from tagbench.store.updating import updating
from tagbench.study.schema import POOLED, Study
from tagbench.sweep.forecast import Forecast, forecast, forecast_rest
from tagbench.sweep.unread_corpora import sentence_tokens


def remaining(study: Study, out: Path | str, progress: Progress = silent, workers: int = 1) -> Forecast:
    """The work that `run(study, out)` would do. It is refused if `run` would be, for setting finished runs aside."""
    layout = Layout(out)
    manifest = stored_manifest(layout) if layout.marker.exists() else None
    if manifest is None or not (manifest.has_run or study == manifest.study):
        return forecast(study, workers=workers)
    study = manifest.as_continued(study)
    precision = manifest.automatic if study.precision == "auto" else study.precision
    data = _data_of(study, manifest, layout, progress)
    with parsed_ledger(layout) as (_, reader):
        ledger = reader.state(layout.read_cancelled())
    measured = _measured_noises(study, data, layout)
    return forecast_rest(
        study, data, precision or manifest.precision or "fp32", ledger, measured, sentence_tokens(study), workers
    )


def _data_of(study: Study, manifest: Manifest, layout: Layout, progress: Progress) -> Data:
    """The study's data, prepared in the directory's cache. While that is locked, its own study has the stored data."""
    if study == manifest.study and (layout.is_busy or layout.is_read_only):
        return manifest.data
    with updating(layout, study, replace=False, progress=progress) as update:
        return update.prepare()


def _measured_noises(study: Study, data: Data, layout: Layout) -> dict[str, list[Noise]]:
    """By pair, the noise of each contrast that the directory has tested, as it would be on the study's test set."""
    results = load_results(layout.root)
    if results.study.metric != study.metric:
        return {}
    noises: dict[str, list[Noise]] = {}
    for comparison in (*compare(results), *compare(results, placebo=True)):
        pair, seeds = comparison.pair, len(comparison.seeds)
        if pair in data.pairs and seeds > 1 and (comparison.variant, comparison.baseline) in study.contrasts:
            test_factor = data.pairs[pair].size("test") / results.data.pairs[pair].size("test")
            noises.setdefault(pair, []).append(comparison.effect(POOLED).noise.with_more(seeds, test_factor))
    return noises
