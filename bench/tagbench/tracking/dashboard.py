"""MLflow's dashboard for one study."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, urlencode

from tagbench.common.errors import UsageError
from tagbench.store.opening import load_results
from tagbench.store.results import Results
from tagbench.tracking.mirror import Mirror
from tagpool.services import LOOPBACK, Service, mlflow_server

# Sorted by a metric, MLflow lists every training run. In its default order it hides them under their parent run.
VIEW = {"workflowType": "machine_learning", "orderByKey": "metrics.`valid_bleu`", "orderByAsc": "false"}


@contextmanager
def dashboard(directory: Path | str, port: int) -> Iterator[tuple[str, Service]]:
    """Serve a study's runs on loopback. Gives the address of its experiment, and the server."""
    results = load_results(directory)
    layout = results.layout
    mirror = _current_mirror(results)
    query = urlencode(VIEW, quote_via=quote)
    with mlflow_server(layout.mlflow, port, layout.logs / "mlflow.log", {}) as server:
        address = f"http://{LOOPBACK}:{port}/#/experiments/{mirror.experiment}/runs?{query}"
        yield address, server


def _current_mirror(results: Results) -> Mirror:
    """The study's own MLflow store. It is brought up to date, unless the study is running and does so itself."""
    layout = results.layout
    if layout.is_busy:
        if not layout.mlflow.exists():
            raise UsageError("there are no runs here yet: a study on a pool is shown by the pool's own MLflow")
        return Mirror(layout, results.study.name)
    with layout.exclusive():
        mirror = Mirror(layout, results.study.name)
        mirror.sync(results, stopped=True)
    return mirror
