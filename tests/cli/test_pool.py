"""Faults in a pool, with real processes: Mosquitto and MLflow behind TLS, workers and a coordinator."""

import json
import os
import shutil
import signal
import socket
from contextlib import ExitStack, closing, contextmanager, suppress
from unittest.mock import Mock

import psutil
import pytest
import requests

import tagbench
from support import fingerprint, jobs, needs_mosquitto, started, tagbench_command, wait_for, write_study
from tagbench.engine.checkpoint import Checkpoint, State
from tagbench.jobs.snapshots import AttemptMonitor
from tagbench.runner.shared_pool import shared_pool
from tagbench.store.identity import Identity
from tagbench.store.layout import Layout
from tagpool import hosting
from tagpool.blobs import digests_in
from tagpool.errors import BlobError, PoolError
from tagpool.joining import read_join
from tagpool.ledger import Ledger
from tagpool.protocol import Job
from tagpool.services import free_port
from tagpool.store import RemoteBlobs

pytestmark = needs_mosquitto


class Lab:
    def __init__(self, folder, stack):
        self.folder, self.path = folder, folder / "pool/join.json"
        ports = ["--broker-port", free_port(), "--mlflow-port", free_port()]
        assert tagbench_command("pool", "init", "--dir", folder / "pool", *ports).returncode == 0
        pace = {"heartbeat": 0.1, "lease": 3, "snapshot": 0.2}
        self.path.write_text(json.dumps(json.loads(self.path.read_text()) | {"pace": pace}))
        self.join = read_join(self.path)
        self.broker = stack.enter_context(ExitStack())
        self.broker.enter_context(hosting.serve_broker(folder / "pool"))
        self.mlflow = stack.enter_context(ExitStack())
        self.mlflow.enter_context(hosting.serve_mlflow(folder / "pool"))
        self.processes = stack.enter_context(
            started("worker", "--pool", self.path, "--workers", 2, log=folder / "worker.log")
        )

    def ask(self, method, path, **options):
        server = self.join.mlflow
        url, auth = f"{server.url}/api/2.0/mlflow/{path}", (server.username, server.password)
        return requests.request(
            method, url, auth=auth, verify=self.folder / "pool/ca.pem", timeout=60, **options
        ).json()

    def store(self, out):
        """The folder of a study's blobs on the server."""
        return self.folder / "pool/artifacts/tagpool" / Layout(out).identity

    def stored(self, out):
        return {path.name for path in self.store(out).iterdir()}

    def run(self, study, out, *options):
        done = tagbench_command("run", study, "--out", out, "--pool", self.path, *options)
        assert done.returncode == 0, done.stderr

    def mirrored(self, out):
        """The status and the epochs of each of a study's training runs in MLflow."""
        name = f"tiny ({tagbench.load_results(out).layout.identity[:6]})"
        experiment = self.ask("GET", "experiments/get-by-name", params={"experiment_name": name})["experiment"]
        runs = self.ask("POST", "runs/search", json={"experiment_ids": [experiment["experiment_id"]]})["runs"]
        return [
            (run["status"], [p["step"] for p in self.ask("GET", "metrics/get-history", params=query)["metrics"]])
            for run in (each["info"] for each in runs)
            if run["run_name"] != "tiny" and (query := {"run_id": run["run_id"], "metric_key": "train_loss"})
        ]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("lab")
        patch.setenv("TMPDIR", str(folder))
        patch.setenv("OMP_NUM_THREADS", "1")
        yield Lab(folder, stack)


@pytest.fixture
def sweep(lab, undisturbed, tmp_path):
    """Runs the study on the pool. Whatever the test does to it midway, it must end as if undisturbed."""
    (study, expected), out = undisturbed, tmp_path / "out"
    arguments = "run", study, "--out", out, "--pool", lab.path

    @contextmanager
    def sweep():
        with started(*arguments, log=tmp_path / "log") as run:
            (entry,) = wait_for(lambda: saved_training(out))
            (worker,) = [child for child in lab.processes.children() if f"-{child.pid}-" in entry.worker]
            yield run, worker, out
            status = run.wait(300)
        if status == -signal.SIGKILL:
            status = tagbench_command(*arguments).returncode
        assert status == 0, (tmp_path / "log").read_text()
        assert fingerprint(out) == expected
        assert lab.mirrored(out) == [("FINISHED", [1, 2, 3])]
        assert lab.stored(out) <= named_by_ledger(out)

    return sweep


def named_by_ledger(out):
    with closing(Ledger(out / "ledger.sqlite")) as ledger:
        results = [result for *_, result, _ in ledger.results()]
    return digests_in([results, [entry.job.payload for entry in jobs(out, "done")]])


def training_attempts(out):
    return [entry.attempt for entry in jobs(out, "done") if entry.job.kind == "train"]


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM], ids=lambda blow: blow.name)
def test_a_lost_workers_job_resumes_elsewhere_bit_for_bit(lab, sweep, blow):
    resumed = (lab.folder / "worker.log").read_text().count("Resuming from step")
    with sweep() as (_, worker, out):
        worker.send_signal(blow)
        wait_for(lambda: [entry for entry in jobs(out, "running") if entry.attempt > 1])
        if blow == signal.SIGSTOP:
            worker.resume()
    assert (lab.folder / "worker.log").read_text().count("Resuming from step") > resumed
    if blow == signal.SIGTERM:
        assert not worker.is_running()
        assert "crashed" not in tagbench_command("logs", out).stdout


def test_training_outlasts_a_killed_coordinator(lab, sweep):
    with sweep() as (run, _, out):
        run.kill()
        finished = (lab.folder / "worker.log").read_text().count("Finished train")
        wait_for(lambda: (lab.folder / "worker.log").read_text().count("Finished train") > finished)
    assert training_attempts(out) == [1]


def test_training_outlasts_a_restart_of_the_broker(lab, sweep):
    with sweep() as (_, _, out):
        lab.broker.close()
        wait_for(lambda: any("broker" in warning for warning in tagbench.read_status(out).warnings))
        lab.broker.enter_context(hosting.serve_broker(lab.folder / "pool"))
    assert training_attempts(out) == [1]


def test_training_goes_on_while_mlflow_is_down_and_the_mirror_catches_up(lab, sweep):
    with sweep() as (_, _, out):
        lab.mlflow.close()
        wait_for(lambda: "Waiting: MLflow" in (lab.folder / "worker.log").read_text())
        lab.mlflow.enter_context(hosting.serve_mlflow(lab.folder / "pool"))
    assert training_attempts(out) == [1]
    assert tagbench.Translator(out).translate(["a"])
    secrets = lab.join.broker.password.encode(), lab.join.mlflow.password.encode()
    logs = [*lab.folder.rglob("*.log"), *(path for path in out.rglob("*") if path.is_file())]
    texts = [path.read_bytes() for path in logs] + [os.fsencode(str(p.info)) for p in psutil.process_iter(["cmdline"])]
    assert not any(secret in text for secret in secrets for text in texts)


def saved_training(out):
    return [entry for entry in jobs(out, "running") if entry.snapshot and entry.snapshot["step"]]


def test_a_cancelled_run_leaves_no_snapshot_on_the_server(lab, undisturbed, tmp_path):
    out = tmp_path / "out"
    arguments = "run", undisturbed[0], "--out", out, "--pool", lab.path, "--set", "train.epochs=900"
    with started(*arguments, log=tmp_path / "log") as run:
        (entry,) = wait_for(lambda: saved_training(out))
        wait_for(lambda: tagbench.read_status(out).runs)
        tagbench.cancel(out, entry.job.label)
        run.wait(300)
    assert lab.stored(out) == digests_in(entry.job.payload)


def test_a_directory_that_is_moved_midway_keeps_its_attempt_and_a_copy_has_its_own(lab, undisturbed, tmp_path):
    (study, expected), out = undisturbed, tmp_path / "out"
    with started("run", study, "--out", out, "--pool", lab.path, log=tmp_path / "log") as run:
        wait_for(lambda: saved_training(out))
        run.kill()
    identity = Layout(out).identity
    copy = shutil.copytree(out, tmp_path / "copy")
    moved = out.rename(tmp_path / "moved")
    lab.run(study, copy)
    lab.run(study, moved)
    assert Layout(moved).identity == identity != Layout(copy).identity
    assert training_attempts(moved) == [1]
    assert fingerprint(moved) == fingerprint(copy) == expected
    assert lab.stored(moved) == lab.stored(copy) <= named_by_ledger(moved)


@pytest.fixture(scope="module")
def original(lab, tmp_path_factory):
    """A finished study of two cells. The weights of the one that lost are on the server alone."""
    folder = tmp_path_factory.mktemp("original")
    study = write_study(folder, variants="clean", precision="fp32", grid={"learning_rate": [0.01, 0.02]})
    lab.run(study, folder / "out")
    return study, folder / "out"


def is_copy(lab, out):
    with closing(Ledger(out / "ledger.sqlite")) as ledger:
        return Identity(Layout(out), ledger, lab.join.mlflow).is_copy


def test_a_copy_trains_nothing_again_and_leaves_the_originals_checkpoints_and_runs(lab, original, tmp_path):
    study, out = original
    stored, mirrored = lab.stored(out), lab.mirrored(out)
    weights = {run.checkpoint.best for run in tagbench.load_results(out).runs}
    copy = shutil.copytree(out, tmp_path / "copy")
    assert not all((copy / "blobs" / digest).exists() for digest in weights)
    lab.run(study, copy, "--set", "grid.learning_rate=[0.01, 0.02, 0.03]")
    assert training_attempts(copy) == [1, 1, 1]
    assert lab.store(copy) != lab.store(out)
    assert weights <= lab.stored(copy)
    assert len(lab.mirrored(copy)) == 3
    assert (lab.stored(out), lab.mirrored(out)) == (stored, mirrored)
    assert not is_copy(lab, copy)  # It now has an identity of its own.


def test_a_store_that_was_never_claimed_stays_with_the_original_though_a_copy_comes_first(lab, original, tmp_path):
    out = original[1]
    identity = Layout(out).identity
    shutil.rmtree(lab.store(out).with_name("claims") / identity)  # As release 0.1.0 left it.
    assert is_copy(lab, shutil.copytree(out, tmp_path / "copy"))
    assert not is_copy(lab, out)


def test_a_disk_image_that_has_fallen_behind_is_a_copy(lab, original):
    layout = Layout(original[1])
    assert not is_copy(lab, layout.root)
    with closing(Ledger(":memory:")) as earlier:
        assert Identity(layout, earlier, lab.join.mlflow).is_copy


def test_a_pool_that_is_left_before_any_plan_changes_neither_the_store_nor_a_copy(lab, original, tmp_path):
    out = original[1]
    (dead := lab.store(out) / ("0" * 64)).touch()
    stored = lab.stored(out)
    for layout in (Layout(out), Layout(shutil.copytree(out, tmp_path / "copy"))):
        marker = layout.marker.read_text()
        with (
            closing(Ledger(layout.ledger)) as ledger,
            suppress(tagbench.UsageError),
            shared_pool(layout, ledger, lab.join) as pool,
        ):
            pool.serve(0.2)
            raise tagbench.UsageError
        assert layout.marker.read_text() == marker
    assert lab.stored(out) == stored
    lab.run(*original)
    assert lab.stored(out) == stored - {dead.name}


def test_an_attempt_deletes_its_old_snapshots_but_not_the_same_weights_of_a_finished_run(lab, tmp_path):
    blobs = RemoteBlobs(tmp_path, lab.join.mlflow, "snapshots")
    blobs.upload([finished := blobs.write(b"finished")])
    monitor = AttemptMonitor(Mock(job=Job(id="job", kind="train"), snapshot=None), blobs)
    weights = []
    for step in range(4):
        weights.append(blobs.write(bytes([step])))
        best = finished if step == 0 else None
        monitor.save(Checkpoint(step=step, state=State(weights=weights[-1], optimizer=None), best=best))
    blobs.refresh()
    assert blobs.on_server == {finished, *weights[-2:]}


def has_ended(process):
    """A process is a zombie once its first thread has ended, but holds its ports until the last one has."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


def kill_and_wait_for_descendants(process):
    descendants = process.children(recursive=True)
    process.kill()
    try:
        wait_for(lambda: all(map(has_ended, descendants)), seconds=60)
    finally:
        for survivor in descendants:
            with suppress(psutil.NoSuchProcess):
                survivor.kill()


def test_a_killed_worker_command_leaves_no_process_and_no_cache(lab, tmp_path, monkeypatch):
    (cache := tmp_path / "cache").mkdir()
    monkeypatch.setenv("TMPDIR", str(cache))
    with started("worker", "--pool", lab.path, "--workers", 1, log=tmp_path / "log") as worker:
        wait_for(lambda: len(worker.children()) == 2)  # The worker process, and the shell that removes the cache.
        assert any(cache.glob("tagbench-*"))
        kill_and_wait_for_descendants(worker)
    assert not any(cache.glob("tagbench-*"))


def test_a_killed_pool_serve_leaves_no_process_and_frees_its_ports(tmp_path):
    folder, ports = tmp_path / "pool", (free_port(), free_port())
    hosting.init_pool(folder, "localhost", *ports)
    (folder / "artifacts").mkdir()
    (partial := folder / "artifacts/.artifact.uploading.cut").touch()  # As an earlier kill may leave it.
    with started("pool", "serve", "--dir", folder, log=tmp_path / "log") as serve:
        wait_for(lambda: "Serving" in (tmp_path / "log").read_text())
        kill_and_wait_for_descendants(serve)
    assert not partial.exists()
    for port in ports:
        socket.create_server(("127.0.0.1", port)).close()


def test_a_blob_damaged_on_the_server_is_found_by_its_hash(lab, tmp_path):
    sender, receiver = (RemoteBlobs(tmp_path / name, lab.join.mlflow, "damage") for name in ("a", "b"))
    sender.upload([digest := sender.write(b"weights")])
    next((lab.folder / "pool/artifacts").rglob(digest)).write_bytes(b"weigh")
    with pytest.raises(BlobError, match="was damaged"):
        receiver.read(digest)
    receiver.refresh()
    assert digest not in receiver


@pytest.mark.parametrize(
    ("service", "change", "cause"),
    [
        ("mlflow", {"password": "wrong"}, "MLflow at .* refused the user name or password"),
        ("mlflow", {"password": ""}, "refused the user name or password"),
        ("mlflow", {"ca": None}, "certificate verify failed"),
        ("broker", {"ca": None}, "the broker at .* certificate verify failed"),
        ("broker", {"tls": False}, "check the password and TLS"),
    ],
)
def test_a_fault_in_the_set_up_is_named_before_any_work(lab, service, change, cause):
    with pytest.raises(PoolError, match=cause):
        lab.join.model_copy(update={service: getattr(lab.join, service).model_copy(update=change)}).check()


def test_weights_that_cannot_be_chosen_leave_the_server_and_a_restored_run_reaches_the_directory(lab, tmp_path):
    settings = {"variants": "clean", "grid": {"learning_rate": [0.01, 0.001]}, "probes": False, "precision": "fp32"}
    study, out = write_study(tmp_path, **settings, keep_weights="chosen"), tmp_path / "out"
    lab.run(study, out)
    results = tagbench.load_results(out)
    (beaten,) = [run for run in results.runs if run.checkpoint.best not in lab.stored(out)]
    assert "test" not in beaten.evaluations
    lab.run(study, out, "--restore", beaten.name)
    assert beaten.checkpoint.best in results.blobs
