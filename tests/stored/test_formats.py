"""A finished study of each directory format, which every later version must open. Never make one of them again.

format-1 is the demo's text under two segmentations, with and without back-translation. format-2 is the same study,
whose test sets have grown from 10 sentences to 12.
"""

import shutil
from urllib.parse import urlparse

import pytest
from mlflow import MlflowClient

import tagbench
from support import headline_scores, lines, result_rows, unpack_stored
from tagbench.store.layout import FORMAT
from tagpool.services import mlflow_artifacts, mlflow_store


@pytest.fixture(scope="module", params=range(1, FORMAT + 1))
def stored(request, tmp_path_factory):
    return unpack_stored(tmp_path_factory.mktemp("stored"), f"format-{request.param}")


def test_its_scores_and_report_come_back_whole(stored):
    rows, headline = result_rows(stored), headline_scores(stored)
    results = tagbench.load_results(stored)
    assert not results.open_jobs and {run.status for run in results.everything} == {"finished"}
    shutil.rmtree(stored / "report")
    (stored / "results.csv").unlink()
    tagbench.write_report(results)
    assert (result_rows(stored), headline_scores(stored)) == (rows, headline)
    assert tagbench.read_status(stored).activity == "Finished"


@pytest.mark.filterwarnings("ignore::tagbench.common.errors.CutTranslation")
def test_its_models_translate_as_they_did(stored):
    for name in {row["run"] for row in result_rows(stored) if row["seed"] == "1"}:
        translated = tagbench.Translator(stored, run=name).translate(lines(stored / "data/qaa-en/test.Law.qaa"), "Law")
        assert translated == lines(stored / "outputs" / name / "test.Law.en")


def test_running_it_again_finds_nothing_to_do_and_mlflow_keeps_its_runs_and_artifacts(stored):
    def mirrored():
        client = MlflowClient(mlflow_store(stored / "mlflow"))
        return {
            run.info.run_name: run
            for run in client.search_runs([client.get_experiment_by_name("stored").experiment_id])
        }

    before, rows, seconds = mirrored(), result_rows(stored), tagbench.load_results(stored).seconds
    again = tagbench.run(tagbench.load_study(stored.with_name("study.yaml")), stored, workers=1)
    assert (again.seconds, result_rows(stored)) == (seconds, rows)
    assert {run.info.run_id for run in mirrored().values()} == {run.info.run_id for run in before.values()}
    artifacts = mlflow_artifacts(stored / "mlflow") / urlparse(before[rows[0]["run"]].info.artifact_uri).path[1:]
    assert lines(artifacts / "outputs/valid.Finance.en") == lines(stored / rows[0]["hypotheses"])
