"""`keep_weights: chosen` with real workers: the disk that it takes, and the commands that need removed weights."""

import shutil
from contextlib import suppress
from unittest.mock import patch

import pytest

import tagbench
from support import contents, fingerprint, jobs, result_rows, unpack_stored, write_study
from tagbench.cli.main import main
from tagpool.blobs import Blobs

SETTINGS = {
    "model": {"layers": 1, "hidden_size": 48, "word_vec_size": 48},
    "train": {"epochs": 3, "optim": "adam"},
    "grid": {"learning_rate": [0.01, 0.001, 0.0001], "decay_start": ["off", 1]},
    "decode": {"beam_size": 1, "max_length": 12},
    "variants": "clean",
    "probes": False,
    "precision": "fp32",
    "keep_optimizer": "none",
    "keep_weights": "chosen",
}
SMALLEST_MODEL = 200_000  # Bytes. No other file of this study is as large.


def checkpoint_bytes(out):
    sizes = []
    for path in (out / "blobs").rglob("*"):
        with suppress(FileNotFoundError):
            sizes.append(path.stat().st_size)
    return sum(size for size in sizes if size > SMALLEST_MODEL)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """The folder of a finished study, the forecast for it, and the bytes that it had before each removal."""
    folder = tmp_path_factory.mktemp("chosen")
    study, out = tagbench.load_study(write_study(folder, **SETTINGS)), folder / "out"
    tagbench.prepare(study, out)
    forecast, sizes, remove = tagbench.remaining(study, out, workers=1), [], Blobs.remove

    def measure_and_remove(blobs, digest):
        sizes.append(checkpoint_bytes(out))
        remove(blobs, digest)

    with patch.object(Blobs, "remove", measure_and_remove):
        tagbench.run(study, out, workers=1)
    return folder, forecast, sizes


@pytest.fixture
def out(measured, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(measured[0], tmp_path / "copy"))
    return tmp_path / "copy/out"


def run(*arguments):
    return main(["run", "study.yaml", "--out", "out", "--workers", "1", *arguments])


def without_weights(out):
    results = tagbench.load_results(out)
    return [run.name for run in results.runs if run.checkpoint.best not in results.blobs]


def test_the_forecast_bounds_the_real_disk(measured):
    folder, forecast, sizes = measured
    assert checkpoint_bytes(folder / "out") == pytest.approx(forecast.disk, rel=0.02)  # A file has a header too.
    assert forecast.peak_disk / 4 < max(sizes) <= forecast.peak_disk


def test_the_results_are_those_of_keeping_all_and_switching_on_frees_the_disk(out):
    assert main(["run", "study.yaml", "--out", "all", "--workers", "1", "--set", "keep_weights=all"]) == 0
    other = out.with_name("all")
    assert (fingerprint(other), without_weights(other)) == (fingerprint(out), [])
    seconds = tagbench.load_results(other).seconds
    before = contents(other)
    with pytest.raises(tagbench.UsageError, match="would remove the weights of finished runs"):
        tagbench.run(tagbench.load_study("study.yaml"), other, workers=1)
    assert contents(other) == before
    assert tagbench.run(tagbench.load_study("study.yaml"), other, workers=1, replace=True).seconds == seconds
    assert without_weights(other) == without_weights(out) != []


def test_an_interruption_between_listing_files_and_removing_them_loses_nothing(out):
    study, other = tagbench.load_study("study.yaml"), out.with_name("other")
    with patch.object(Blobs, "remove", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        tagbench.run(study, other, workers=1)
    tagbench.run(study, other, workers=1)
    assert (fingerprint(other), checkpoint_bytes(other)) == (fingerprint(out), checkpoint_bytes(out))


def test_a_removed_model_is_named_with_the_way_out_and_can_be_restored(out, capsys):
    name, *others = without_weights(out)
    for command in ("translate", "export"):
        assert main([command, "out", "--run", name]) == 2
        assert "--restore" in capsys.readouterr().err
    assert main(["export", "out"]) == 0
    before = fingerprint(out)
    assert run("--restore", name) == 0
    assert (fingerprint(out), without_weights(out)) == (before, others)
    assert main(["export", "out", "--run", name]) == 0


@pytest.mark.parametrize("arguments", [[], ["--detach"], ["--set", "keep_weights=all"]], ids=str)
def test_a_change_that_needs_removed_weights_is_refused_and_changes_nothing(out, capsys, arguments):
    before = contents(out)
    assert run("--set", "decode.beam_size=2", *arguments) == 2
    assert "add --retrain" in " ".join(capsys.readouterr().err.split())
    assert contents(out) == before


def test_plan_counts_the_training_that_retrain_then_does(out, capsys):
    removed = len(without_weights(out))
    assert main(["plan", "study.yaml", "--out", "out", "--set", "decode.beam_size=2"]) == 0
    assert f"The weights of {removed} runs were removed" in " ".join(capsys.readouterr().out.split())
    assert run("--set", "decode.beam_size=2", "--retrain") == 0
    assert {run.status for run in tagbench.load_results(out).runs} == {"finished"}
    assert without_weights(out)


def test_a_need_that_shows_only_during_the_run_stops_it_with_the_way_out(out):
    """Cancelling the winner's new seed makes a cell win whose first seed has no weights."""
    study, results = tagbench.load_study("study.yaml", ["seeds=[1, 2]"]), tagbench.load_results(out)
    kept = {run.name for run in results.runs} - set(without_weights(out))
    results.layout.write_cancelled({name.replace("seed1", "seed2") for name in kept})
    with pytest.raises(tagbench.UsageError, match=r"(?s)has stopped after.*seed1.*--retrain"):
        tagbench.run(study, out, workers=1)
    assert tagbench.read_status(out).activity == "Stopped"
    assert "needs the removed weights of 1 of" in (out / "report/report.md").read_text()
    assert {entry.attempt for entry in jobs(out, "done")} == {1}


def test_the_record_is_made_again_without_the_removed_weights(out):
    before = tagbench.load_results(out)
    before.layout.record.unlink()
    assert tagbench.load_results(out).runs == before.runs


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_stored_study_can_switch_it_on(tmp_path, monkeypatch, name):
    out = unpack_stored(tmp_path, name)
    monkeypatch.chdir(tmp_path)
    rows = result_rows(out)
    assert run("--set", "keep_weights=chosen") == 0
    assert (result_rows(out), without_weights(out)) == (rows, [])  # Each of its cells is a setup's matched one.


def test_a_damaged_list_of_removed_files_is_named(out, capsys):
    (out / "removed.json").write_text("{")
    assert run() == 2
    assert "removed.json is damaged" in capsys.readouterr().err
