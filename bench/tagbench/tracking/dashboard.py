"""MLflow's dashboard for one study."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, urlencode

from tagbench.common.errors import UsageError
from tagbench.store.opening import load_results
from tagbench.tracking.mirror import Mirror
from tagpool.services import LOOPBACK, Service, mlflow_server

# In its default order MLflow folds the training runs away under their parent.
VIEW = {"workflowType": "machine_learning", "orderByKey": "metrics.`valid_bleu`", "orderByAsc": "false"}


@contextmanager
def dashboard(directory: Path | str, port: int) -> Iterator[tuple[str, Service]]:
    """Serve a study's runs on loopback. Gives the address of its experiment, and the server."""
    results = load_results(directory)
    layout = results.layout
    if not layout.is_busy:
        with layout.exclusive():
            mirror = Mirror(layout, results.study.name)
            mirror.sync(results, stopped=True)
    elif layout.mlflow.exists():
        mirror = Mirror(layout, results.study.name)
    else:
        raise UsageError("there are no runs here yet: a study on a pool is shown by the pool's own MLflow")
    with mlflow_server(layout.mlflow, port, layout.logs / "mlflow.log", {}) as server:
        yield (
            f"http://{LOOPBACK}:{port}/#/experiments/{mirror.experiment}/runs?{urlencode(VIEW, quote_via=quote)}",
            server,
        )
