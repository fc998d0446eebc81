"""Faults on one machine, with real processes."""

import re
import resource
import shutil
import signal

import psutil
import pytest
from mlflow import MlflowClient

import tagbench
from support import fingerprint, jobs, result_rows, started, tagbench_command, wait_for, write_study
from tagpool.services import mlflow_store


def is_training(out):
    return [entry for entry in jobs(out, "running") if entry.progress]


def mlflow_statuses(out):
    client = MlflowClient(mlflow_store(out / "mlflow"))
    return [run.info.status for run in client.search_runs([client.get_experiment_by_name("tiny").experiment_id])]


def test_ctrl_c_stops_every_process_and_the_same_command_resumes(undisturbed, tmp_path):
    (study, expected), out = undisturbed, tmp_path / "out"
    with started("run", study, "--out", out, log=tmp_path / "log") as run:
        wait_for(lambda: is_training(out))
        family = run.children(recursive=True)
        run.send_signal(signal.SIGINT)
        assert run.wait(120) == 130
    assert family and not any(member.is_running() for member in family)
    assert (tmp_path / "log").read_text().endswith("Stopped. The same command resumes.\n")
    assert mlflow_statuses(out) == ["KILLED", "KILLED"]
    assert "unfinished" in tagbench_command("report", out).stdout

    assert tagbench_command("run", study, "--out", out).returncode == 0
    assert "Resuming from step" in tagbench_command("logs", out).stdout
    assert fingerprint(out) == expected
    assert mlflow_statuses(out) == ["FINISHED", "FINISHED"]
    assert {p.name for p in out.glob("blobs/*")} == {p.name for p in study.parent.glob("out/blobs/*")}


def test_workers_do_not_outlive_a_killed_run_and_a_second_run_is_refused(undisturbed, tmp_path):
    study, out = undisturbed[0], tmp_path / "out"
    with started("run", study, "--out", out, "--workers", 1, "--set", "train.epochs=900", log=tmp_path / "log") as run:
        wait_for(lambda: is_training(out))
        with pytest.raises(tagbench.UsageError, match="another tagbench is working"):
            tagbench.run(tagbench.load_study(study), out)
        (worker,) = run.children()
        run.kill()
        wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert tagbench.read_status(out).activity == "Stopped"


def test_running_a_finished_study_again_repeats_nothing_and_remakes_a_damaged_file(finished, tmp_path):
    out = shutil.copytree(finished.layout.root, tmp_path / "copy")
    attempts = {entry.job.id: entry.attempt for entry in jobs(out, "done")}
    damaged = out / "blobs" / finished.runs[0].evaluations["valid"].outputs[0].text
    damaged.write_bytes(b"cut")
    assert re.search("was damaged.* `run` command makes it again", tagbench_command("report", out).stderr)
    tagbench.run(finished.study, out, workers=1)
    again = [entry.job.kind for entry in jobs(out, "done") if entry.attempt != attempts[entry.job.id]]
    assert set(again) <= {"decode"} and again
    assert result_rows(out) == result_rows(finished.layout.root)


def test_a_job_that_always_runs_out_of_memory_fails_and_leaves_a_visible_gap(tmp_path):
    study, out = write_study(tmp_path, variants="clean", grid={"hidden_size": [16, 2 * 10**8]}), tmp_path / "out"
    assert tagbench_command("run", study, "--out", out, "--workers", 1).returncode == 1
    ((job, _, attempts, *_),) = jobs(out, "failed")
    assert (attempts, job.payload["recipe"]["batch_size"]) == (3, 32)
    assert "MemoryError: the model or its batch does not fit" in tagbench_command("logs", out).stdout
    assert {(row["hidden_size"], row["status"]) for row in result_rows(out)} == {
        ("16", "finished"),
        ("200000000", "failed"),
    }
    assert "1 run failed" in (out / "report/index.html").read_text()
    assert "Retrying qaa-en.clean.hidden_size=200000000.seed1" in tagbench_command("retry", out).stdout
    assert not jobs(out, "failed")


def test_a_full_disk_fails_the_job_clearly_and_spoils_nothing(undisturbed, tmp_path):
    (study, expected), out = undisturbed, tmp_path / "out"
    with started("run", study, "--out", out, "--workers", 2, log=tmp_path / "log") as run:
        for worker in wait_for(lambda: len(run.children()) == 2 and run.children()):
            worker.rlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))  # Writes fail beyond this, as on a full disk.
        assert run.wait(300) == 1
    assert "File too large" in tagbench_command("logs", out).stdout
    tagbench.run(tagbench.load_study(study), out)
    assert fingerprint(out) == expected


def test_a_detached_run_is_watched_and_cancelled_from_another_terminal(undisturbed, tmp_path):
    out, settings = tmp_path / "out", ["--set", "train.epochs=900", "--set", "seeds=[1, 2]"]
    assert tagbench_command("run", undisturbed[0], "--out", out, "--workers", 1, "--detach", *settings).returncode == 0
    try:
        first = wait_for(lambda: is_training(out))[0].job.label
        assert tagbench_command("cancel", out, first).stdout == f"Cancelled {first}\n"
        wait_for(lambda: [entry for entry in is_training(out) if entry.job.label != first])
        assert "1 cancelled, 1 running" in wait_for(
            lambda: "1 running" in (s := tagbench_command("status", out).stdout) and s
        )
    finally:
        assert tagbench.stop(out)
    last = tagbench_command("status", out, "--watch", "--json").stdout.splitlines()[-1]
    assert '"active":false' in last
