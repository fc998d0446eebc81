"""A study's runs in MLflow. The mirror holds nothing of its own, and can be made again from the record."""

import os
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlparse

from mlflow import MlflowClient
from mlflow.entities import Param, RunTag, ViewType
from mlflow.entities import Run as Mirrored
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from tagbench.common.files import write_file
from tagbench.common.values import fingerprint
from tagbench.engine.checkpoint import Epoch
from tagbench.report.outputs import hypotheses
from tagbench.store.layout import Layout
from tagbench.store.results import Results
from tagbench.store.runs import Run, Status
from tagbench.tracking.reporting import experiment_folder, report_artifacts
from tagbench.tracking.run_data import (
    end_time,
    identifying_params,
    metric_suffix,
    milliseconds,
    run_metrics,
    run_params,
    run_tags,
)
from tagpool.databases import is_damaged
from tagpool.services import mlflow_artifacts, mlflow_store
from tagpool.store import Server

# Our own tags on an MLflow run.
KEY = "tagbench.key"  # Tells which of the study's runs it shows.
STATE = "tagbench.state"  # A hash of what was sent last, so that an unchanged run is not sent again.
EPOCHS = "tagbench.epochs"  # How many are logged.
PARENT = "study"  # The key of the run under which all others stand.
BATCH = 900  # MLflow takes 1,000 items in a call.

STATUSES: dict[Status, str] = {
    "finished": "FINISHED",
    "diverged": "FINISHED",  # A result, not a failure.
    "pruned": "KILLED",
    "cancelled": "KILLED",
    "failed": "FAILED",
}


def _put_aside_if_damaged(store: Path) -> None:
    """A new store is then filled from the record. The old file stays, since it may hold the user's own notes."""
    if is_damaged(store):
        store.replace(store.with_name(f"damaged-{time.time_ns()}.sqlite"))
        for journal in store.parent.glob(f"{store.name}-*"):
            journal.unlink()


def _client(layout: Layout, server: Server | None) -> MlflowClient:
    """A client of a pool's server, or else of the store in the study's directory."""
    if not server:
        layout.mlflow.mkdir(exist_ok=True)
        _put_aside_if_damaged(layout.mlflow / "mlflow.sqlite")
        return MlflowClient(mlflow_store(layout.mlflow))
    # MLflow's client takes these from the environment alone.
    os.environ.update(MLFLOW_TRACKING_USERNAME=server.username, MLFLOW_TRACKING_PASSWORD=server.password)
    if authority := server.ca_file(layout.cache):
        os.environ["MLFLOW_TRACKING_SERVER_CERT_PATH"] = authority
    return MlflowClient(server.url)


class Mirror:
    """The one writer of a study's experiment. Artifact locations are `mlflow-artifacts:/`, so they can move."""

    def __init__(self, layout: Layout, name: str, server: Server | None = None) -> None:
        self._layout, self._server, self._client = layout, server, _client(layout, server)
        name = f"{name} ({layout.identity[:6]})" if server else name  # Others there may have used the name.
        location = None if server else f"mlflow-artifacts:/{experiment_folder(name)}"
        experiment = self._client.get_experiment_by_name(name)
        if experiment and experiment.lifecycle_stage != "active":
            self._client.restore_experiment(experiment.experiment_id)
        self.experiment = experiment.experiment_id if experiment else self._client.create_experiment(name, location)
        self._known: dict[str, Mirrored] = {}
        page = None
        while page is None or page.token:
            page = self._client.search_runs(
                [self.experiment], run_view_type=ViewType.ALL, page_token=page.token if page else None
            )
            self._known |= {run.data.tags[KEY]: run for run in page if KEY in run.data.tags}

    def sync(self, results: Results, stopped: bool) -> None:
        """Bring MLflow up to date with a whole study. Once it has `stopped`, no run is left as running."""
        keys = self.sync_runs(results, stopped)
        for key in self._known.keys() - keys - {PARENT}:
            self._hide(key)
        status = "RUNNING"
        if stopped:
            status = "KILLED" if results.has_work_left else "FINISHED"
        self._set_status(self._known[PARENT], status)
        if stopped and self._layout.results.exists():
            self.replace_report()
        self._refresh(PARENT)

    def sync_runs(self, results: Results, stopped: bool) -> set[str]:
        """Send those of these runs that have begun or ended. Gives the keys of them all."""
        parent = self._ensure(PARENT, results.study.name, {}, {})
        # A metric cannot be taken back, so runs that were logged under other spellings of these are logged anew.
        escaped = [suffix for suffix in map(metric_suffix, results.study.domains) if ":" in suffix]
        keys = set()
        for run in results.everything:
            key = fingerprint(*(model.training_id for model in run.models), str(identifying_params(run)), *escaped)
            keys.add(key)
            if run.latest.step or run.is_settled:
                self._sync_run(key, run, run_params(run), parent.info.run_id, results, stopped)
        return keys

    def _hide(self, key: str) -> None:
        """Delete a run of the study as it was before a change, so that the two never mix. MLflow can restore it."""
        if self._known[key].info.lifecycle_stage == "active":
            self._set_status(self._known[key], "KILLED", only_from="RUNNING")
            self._client.delete_run(self._known[key].info.run_id)
            self._refresh(key)

    def replace_report(self) -> None:
        """Make the directory's report the parent run's artifact, with nothing left of an earlier one."""
        if not (parent := self._known.get(PARENT)):
            return
        folder = self._layout.report.name
        if not self._server:
            shutil.rmtree(self._artifact_folder(parent) / folder, ignore_errors=True)
        elif self._client.list_artifacts(parent.info.run_id, folder):
            get_artifact_repository(parent.info.artifact_uri, self._server.url).delete_artifacts(folder)
        self._upload(parent, report_artifacts(self._layout))

    def _sync_run(
        self, key: str, run: Run, params: dict[str, str], parent: str, results: Results, stopped: bool
    ) -> None:
        """Send whatever MLflow lacks of one run."""
        # A resumed run repeats the epochs since its snapshot, and they are not logged again.
        logged = int(self._known[key].data.tags[EPOCHS]) if key in self._known else 0
        tags = run_tags(run, results) | {"mlflow.parentRunId": parent, EPOCHS: str(max(logged, len(run.latest.curve)))}
        if run.is_settled:
            status = STATUSES[run.status]
        elif stopped:
            status, tags["status"] = "KILLED", "stopped"
        else:
            status, tags["status"] = "RUNNING", "running"
        scores = [evaluation.scored.statistics for evaluation in run.evaluations.values()]
        state = fingerprint(status, str(tags), str(bool(run.reverse)), *scores)
        mirrored = self._ensure(key, run.name, params, tags | {EPOCHS: "0"}, run.latest.curve[:1])
        if mirrored.data.tags.get(STATE) == state:
            return

        id = mirrored.info.run_id
        metrics = list(run_metrics(run, logged, mirrored.data.metrics))
        for start in range(0, len(metrics), BATCH):
            self._client.log_batch(id, metrics[start : start + BATCH])
        self._upload(mirrored, {f"outputs/{name}": text for name, text in hypotheses(run, results).items()})
        self._set_status(mirrored, status, at=end_time(run))
        # Last, so that whatever was cut short is sent again.
        self._client.log_batch(id, tags=[RunTag(*tag) for tag in (tags | {STATE: state}).items()])
        self._refresh(key)

    def _ensure(
        self, key: str, name: str, params: Mapping[str, str], tags: Mapping[str, str], first: tuple[Epoch, ...] = ()
    ) -> Mirrored:
        """The MLflow run with this key: made now if it is new, and restored if it was hidden."""
        if key not in self._known:
            began = first[0].time - first[0].train.seconds if first else time.time()
            self._known[key] = self._client.create_run(self.experiment, milliseconds(began), {**tags, KEY: key}, name)
        if self._known[key].info.lifecycle_stage != "active":
            self._client.restore_run(self._known[key].info.run_id)
            self._refresh(key)
        if params and not self._known[key].data.params:
            self._client.log_batch(self._known[key].info.run_id, params=[Param(*param) for param in params.items()])
        return self._known[key]

    def _refresh(self, key: str) -> None:
        self._known[key] = self._client.get_run(self._known[key].info.run_id)

    def _set_status(self, run: Mirrored, status: str, at: float | None = None, only_from: str | None = None) -> None:
        if run.info.status == status or (only_from and run.info.status != only_from):
            return
        if status == "RUNNING":
            self._client.update_run(run.info.run_id, status)
        else:
            self._client.set_terminated(run.info.run_id, status, milliseconds(at or time.time()))

    def _artifact_folder(self, run: Mirrored) -> Path:
        return mlflow_artifacts(self._layout.mlflow) / str(urlparse(run.info.artifact_uri).path).lstrip("/")

    def _upload(self, run: Mirrored, files: Mapping[str, bytes]) -> None:
        """Without a server, files go where one would put them."""
        place = self._artifact_folder(run)
        with tempfile.TemporaryDirectory() as staging:
            for name, content in files.items():
                write_file((Path(staging) if self._server else place) / name, content)
            if self._server and files:
                self._client.log_artifacts(run.info.run_id, staging)
