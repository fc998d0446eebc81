import re
import shutil
import signal
import subprocess

import optuna
import pytest
import requests
from mlflow import MlflowClient

import tagbench
from support import program, result_rows, small_study
from tagbench.tracking.mirror import STATE, Mirror
from tagbench.tracking.run_data import metric_suffix
from tagpool.services import free_port, mlflow_store


def mirrored(layout):
    client = MlflowClient(mlflow_store(layout.mlflow))
    experiment = client.get_experiment_by_name("tiny").experiment_id
    return client, {run.info.run_name: run for run in client.search_runs([experiment])}


@pytest.fixture
def moved(finished, tmp_path):
    return tagbench.load_results(shutil.copytree(finished.layout.root, tmp_path / "moved 100% #1?"))


def test_each_run_is_one_mlflow_run_with_its_whole_curve(finished):
    client, runs = mirrored(finished.layout)
    assert runs.keys() == {"tiny", *(run.name for run in finished.runs)}
    for run in finished.runs:
        mirror = runs[run.name]
        assert (mirror.info.status, mirror.data.tags["status"]) == ("FINISHED", run.status)
        assert (mirror.data.params["variant"], mirror.data.params["seed"]) == (run.variant, str(run.seed))
        assert mirror.data.tags.keys() >= {"device", "precision", "version.torch", "mlflow.parentRunId"}
        history = client.get_metric_history(mirror.info.run_id, "learning_rate")
        epochs = len(run.checkpoint.curve)
        assert [(point.step, point.value) for point in history] == list(enumerate(run.cell.train.rates[:epochs], 1))
        assert mirror.data.metrics.keys() >= {"train_loss", "valid_perplexity", "train_accuracy", "tokens_per_second"}
        for split in run.evaluations:
            assert mirror.data.metrics[f"{split}_bleu/Law"] == run.score(split, "Law")


def test_sending_a_run_again_adds_no_points(moved):
    client, runs = mirrored(moved.layout)
    id = runs[moved.runs[0].name].info.run_id
    client.set_tag(id, STATE, "cut short")
    client.set_tag(id, "tagbench.epochs", "0")
    Mirror(moved.layout, "tiny").sync(moved, stopped=True)
    assert [len(client.get_metric_history(id, name)) for name in ("train_loss", "valid_bleu")] == [3, 1]


def test_runs_that_left_the_study_are_hidden_and_come_back_with_it(moved):
    tagbench.prepare(moved.study.model_copy(update={"seeds": (1,)}), moved.layout.root, replace=True)
    Mirror(moved.layout, "tiny").sync(tagbench.load_results(moved.layout.root), stopped=True)
    assert len(mirrored(moved.layout)[1]) == 1 + 6
    Mirror(moved.layout, "tiny").sync(moved, stopped=True)
    assert len(mirrored(moved.layout)[1]) == 1 + 18


def test_ui_serves_the_runs_and_outputs_of_a_moved_directory(moved):
    port, run = free_port(), moved.runs[0]
    id = mirrored(moved.layout)[1][run.name].info.run_id
    command = program("tagbench", "ui", moved.layout.root, "--port", port, "--no-browser")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
        try:
            address = re.search(r"http://[^/]+", ui.stdout.readline())[0]
            served = requests.get(
                f"{address}/get-artifact", {"run_uuid": id, "path": "outputs/valid.Law.en"}, timeout=90
            )
        finally:
            ui.send_signal(signal.SIGINT)
    assert served.content == (moved.layout.outputs / run.name / "valid.Law.en").read_bytes()
    assert ui.returncode == 0
    with pytest.raises(requests.ConnectionError):
        requests.get(address, timeout=5)


def test_every_domain_has_a_metric_of_its_own(moved):
    client, runs = mirrored(moved.layout)
    domains = ["a+b", "a_b", "a.b", "a..b", "a_.b", "a.", "a_", "C++", "हिंदी", "हद"]
    for value, domain in enumerate(domains):
        client.log_metric(runs["tiny"].info.run_id, f"test_bleu{metric_suffix(domain)}", value)
    logged = mirrored(moved.layout)[1]["tiny"].data.metrics
    assert sorted(logged.values()) == list(range(len(domains)))
    assert (logged["test_bleu/a:plus:b"], logged["test_bleu/a_b"]) == (0, 1)


def test_a_damaged_store_is_put_aside_and_made_again(moved):
    store = moved.layout.mlflow / "mlflow.sqlite"
    store.write_bytes(damaged := store.read_bytes()[:9000])
    Mirror(moved.layout, "tiny").sync(moved, stopped=True)
    assert len(mirrored(moved.layout)[1]) == 1 + 18
    assert [path.read_bytes() for path in moved.layout.mlflow.glob("damaged-*")] == [damaged]


@pytest.mark.parametrize("has_cache", [True, False])
def test_a_report_without_quotes_takes_the_place_of_mlflows_copy(moved, has_cache):
    layout = moved.layout
    (copy,) = layout.mlflow.glob("artifacts/*/*/artifacts/report")
    assert list(copy.glob("tables/terms-*"))
    (layout.report / "my notes.txt").write_text("mine")
    if not has_cache:
        shutil.rmtree(layout.cache)
    page = tagbench.write_report(moved, quote=False)
    assert (copy / "index.html").read_bytes() == page.read_bytes()
    assert not [*copy.glob("tables/terms-*"), *layout.report.glob("tables/terms-*"), *copy.glob("my*")]
    assert (layout.report / "my notes.txt").exists()


def test_the_cells_are_optuna_trials(finished):
    trials = optuna.load_study(study_name="tiny qaa-en", storage=f"sqlite:///{finished.layout.optuna}")
    assert len(trials.trials) == 3
    assert trials.best_params == finished.choices["qaa-en"].matched.axes


def test_a_tpe_study_runs_to_its_report_and_opens_in_optuna(tmp_path):
    grid = {"learning_rate": {"low": 1e-3, "high": 0.1, "log": True}, "hidden_size": {"low": 8, "high": 24}}
    study = small_study(tmp_path, search="tpe", trials=5, variants="clean", grid=grid | {"decay_start": ["off", 1]})
    results = tagbench.run(study, tmp_path / "out", workers=1)
    trials = optuna.load_study(study_name="tiny qaa-en", storage=f"sqlite:///{results.layout.optuna}")
    assert [trial.params for trial in trials.trials] == [run.cell.axes for run in results.runs]
    assert len(result_rows(tmp_path / "out")) == (5 + 1) * 4
