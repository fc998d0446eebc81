"""A study's runs in MLflow. The mirror holds nothing of its own, and can be made again from the ledger."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import urlparse

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.entities import Run as Mirrored
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from tagbench.common.files import write_file
from tagbench.common.values import fingerprint
from tagbench.engine.checkpoint import Epoch
from tagbench.report.outputs import hypotheses
from tagbench.store.layout import Layout
from tagbench.store.results import Results
from tagbench.study.cell import UNSET, show
from tagbench.study.schema import POOLED
from tagbench.sweep.runs import Run, Status
from tagbench.tracking.reporting import experiment_folder, report_artifacts
from tagpool.databases import is_damaged
from tagpool.services import mlflow_artifacts, mlflow_store
from tagpool.store import Server

KEY, STATE, EPOCHS = "tagbench.key", "tagbench.state", "tagbench.epochs"
PARENT = "study"
BATCH = 900  # MLflow takes 1,000 items in a call.

STATUSES: dict[Status, str] = {
    "finished": "FINISHED",
    "diverged": "FINISHED",  # A result, not a failure.
    "pruned": "KILLED",
    "cancelled": "KILLED",
    "failed": "FAILED",
}


def _put_aside_if_damaged(store: Path) -> None:
    """A new store is then filled from the ledger. The old file stays, since it may hold the user's own notes."""
    if is_damaged(store):
        store.replace(store.with_name(f"damaged-{time.time_ns()}.sqlite"))
        for journal in store.parent.glob(f"{store.name}-*"):
            journal.unlink()


def metric_suffix(domain: str) -> str:
    """What follows a score's name, as in `test_bleu/EMEA`. No two domains have the same.

    A character that MLflow refuses stands between colons, which no domain's name has: `a+b` is `a:plus:b`.
    """
    if domain == POOLED:
        return ""
    names = {"+": "plus", ".": "dot"}
    return "/" + re.sub(r"\.(?=\.|$)|[^\w.-]", lambda found: f":{names.get(found[0], ord(found[0]))}:", domain)


def _client(layout: Layout, server: Server | None) -> MlflowClient:
    if not server:
        layout.mlflow.mkdir(exist_ok=True)
        _put_aside_if_damaged(layout.mlflow / "mlflow.sqlite")
        return MlflowClient(mlflow_store(layout.mlflow))
    # MLflow's client takes these from the environment alone.
    os.environ.update(MLFLOW_TRACKING_USERNAME=server.username, MLFLOW_TRACKING_PASSWORD=server.password)
    if authority := server.ca_file(layout.cache):
        os.environ["MLFLOW_TRACKING_SERVER_CERT_PATH"] = authority
    return MlflowClient(server.url)


def _curve_metrics(point: Epoch) -> dict[str, float]:
    metrics = {"learning_rate": point.rate, "tokens_per_second": point.train.tokens / point.train.seconds}
    for name, tally in (("train", point.train), ("valid", point.valid)):
        metrics |= {f"{name}_{what}": getattr(tally, what) for what in ("loss", "perplexity", "accuracy")}
    return metrics


def _metrics(run: Run, logged_epochs: int) -> Iterator[Metric]:
    """A point sent twice is stored once, since it carries the time of its epoch and not of its sending."""
    curve = run.latest.curve
    for epoch, point in enumerate(curve[logged_epochs:], logged_epochs + 1):
        yield from (Metric(name, value, int(1000 * point.time), epoch) for name, value in _curve_metrics(point).items())
    final: dict[str, float] = (
        {"best_epoch": run.checkpoint.best_epoch or 0} if run.status == "finished" and curve else {}
    )
    if run.reverse:
        final["reverse_test_bleu"] = run.reverse.scores[POOLED]["bleu"]
    for split, evaluation in run.evaluations.items():
        final[f"{split}_capped"] = evaluation.capped
        for domain, scores in evaluation.scored.scores.items():
            final |= {f"{split}_{metric}{metric_suffix(domain)}": score for metric, score in scores.items()}
    yield from (Metric(name, value, int(1000 * _end(run)), len(curve)) for name, value in final.items())


def _end(run: Run) -> float:
    return max((model.latest.curve[-1].time for model in run.models if model.latest.curve), default=time.time())


def _tags(run: Run, results: Results) -> dict[str, str]:
    choice = results.plan.choices.get(run.pair)
    tags = {
        "mlflow.runName": run.name,
        "status": run.status,
        "cell": run.cell.name,
        "chosen": str(bool(choice and choice.matched.name == run.cell.name)).lower(),
    }
    if machine := run.latest.machine:
        tags |= {name: str(value) for name, value in machine if name != "versions"}
        tags |= {f"version.{package}": version for package, version in machine.versions.items()}
    if "valid" in run.evaluations:
        tags |= {f"signature.{name}": text for name, text in run.evaluations["valid"].scored.signatures.items()}
    return tags


def _params(run: Run) -> dict[str, str]:
    options = dict(run.cell.options)
    used = run.recipe.model_dump(include={"warmup_steps", "label_smoothing"}) | run.recipe.network.options.model_dump()
    options |= {name: used[name] or 0 for name in UNSET if name in options and name in used}
    options.update(pair=run.pair, variant=run.variant, seed=run.seed, domain=run.domain or POOLED)
    return {name: show(value, name) for name, value in options.items()}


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
        """Bring MLflow up to date. Once `stopped`, no run is left as running."""
        parent = self._ensure(PARENT, results.study.name, {}, {})
        keys = {PARENT}
        # A metric cannot be taken back, so runs that were logged under other spellings of these are logged anew.
        escaped = [suffix for suffix in map(metric_suffix, results.study.domains) if ":" in suffix]
        for run in results.plan.everything:
            params = _params(run)
            key = fingerprint(*(model.ids[-1] for model in run.models), str(params), *escaped)
            keys.add(key)
            if run.latest.step or run.is_settled:
                self._sync_run(key, run, params, parent.info.run_id, results, stopped)
        for key in self._known.keys() - keys:  # Of the study before a change: hidden, so that the two never mix.
            if self._known[key].info.lifecycle_stage == "active":
                self._set_status(self._known[key], "KILLED", only_from="RUNNING")
                self._client.delete_run(self._known[key].info.run_id)
                self._refresh(key)
        self._set_status(parent, "RUNNING" if not stopped else "KILLED" if results.plan.jobs else "FINISHED")
        if stopped and self._layout.results.exists():
            self.replace_report()
        self._refresh(PARENT)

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
        is_open = not run.is_settled
        # A resumed run repeats the epochs since its snapshot, and they are not logged again.
        logged = int(self._known[key].data.tags[EPOCHS]) if key in self._known else 0
        status = "KILLED" if stopped and is_open else "RUNNING" if is_open else STATUSES[run.status]
        tags = _tags(run, results) | {"mlflow.parentRunId": parent, EPOCHS: str(max(logged, len(run.latest.curve)))}
        if is_open:
            tags["status"] = "stopped" if stopped else "running"
        state = fingerprint(
            status, str(tags), str(bool(run.reverse)), *(each.scored.statistics for each in run.evaluations.values())
        )
        mirrored = self._ensure(key, run.name, params, tags | {EPOCHS: "0"}, run.latest.curve[:1])
        if mirrored.data.tags.get(STATE) == state:
            return
        id, metrics = mirrored.info.run_id, list(_metrics(run, logged))
        for start in range(0, len(metrics), BATCH):
            self._client.log_batch(id, metrics[start : start + BATCH])
        self._upload(mirrored, {f"outputs/{name}": text for name, text in hypotheses(run, results).items()})
        self._set_status(mirrored, status, at=_end(run))
        # Last, so that whatever was cut short is sent again.
        self._client.log_batch(id, tags=[RunTag(*tag) for tag in (tags | {STATE: state}).items()])
        self._refresh(key)

    def _ensure(
        self, key: str, name: str, params: Mapping[str, str], tags: Mapping[str, str], first: tuple[Epoch, ...] = ()
    ) -> Mirrored:
        if key not in self._known:
            began = first[0].time - first[0].train.seconds if first else time.time()
            self._known[key] = self._client.create_run(self.experiment, int(1000 * began), {**tags, KEY: key}, name)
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
            self._client.set_terminated(run.info.run_id, status, int(1000 * (at or time.time())))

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
