"""Faults in a pool, with real processes: Mosquitto and MLflow behind TLS, workers and a coordinator."""

import json
import os
import signal
from contextlib import ExitStack, contextmanager

import psutil
import pytest
import requests

import tagbench
from support import fingerprint, jobs, needs_mosquitto, started, tagbench_command, wait_for
from tagpool import hosting
from tagpool.blobs import BlobError
from tagpool.errors import PoolError
from tagpool.joining import read_join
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
        self.crew = stack.enter_context(
            started("worker", "--pool", self.path, "--workers", 2, log=folder / "worker.log")
        )

    def ask(self, method, path, **options):
        server = self.join.mlflow
        url, auth = f"{server.url}/api/2.0/mlflow/{path}", (server.username, server.password)
        return requests.request(
            method, url, auth=auth, verify=self.folder / "pool/ca.pem", timeout=60, **options
        ).json()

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
            (entry,) = wait_for(
                lambda: [entry for entry in jobs(out, "running") if entry.snapshot and entry.snapshot["step"]]
            )
            (worker,) = [child for child in lab.crew.children() if f"-{child.pid}-" in entry.worker]
            yield run, worker, out
            status = run.wait(300)
        if status == -signal.SIGKILL:
            status = tagbench_command(*arguments).returncode
        assert status == 0, (tmp_path / "log").read_text()
        assert fingerprint(out) == expected
        assert lab.mirrored(out) == [("FINISHED", [1, 2, 3])]

    return sweep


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


def test_a_blob_damaged_on_the_server_is_found_by_its_hash(lab, tmp_path):
    sender, receiver = (RemoteBlobs(tmp_path / name, lab.join.mlflow, "damage") for name in ("a", "b"))
    sender.send([digest := sender.write(b"weights")])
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
