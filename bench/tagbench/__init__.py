"""Find out whether domain tags help a machine translation model.

The operations are imported on first use, so that `import tagbench` loads neither torch nor MLflow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tagbench.demo import demo_study as demo_study
    from tagbench.directory.results import Results as Results
    from tagbench.directory.results import load_results as load_results
    from tagbench.directory.status import read_status as read_status
    from tagbench.directory.updating import prepare as prepare
    from tagbench.errors import UsageError as UsageError
    from tagbench.report.evidence import compare as compare
    from tagbench.report.writing import write_comparison as write_comparison
    from tagbench.running.loop import run as run
    from tagbench.running.steering import cancel as cancel
    from tagbench.running.steering import retry as retry
    from tagbench.running.steering import stop as stop
    from tagbench.scoring.files import score as score
    from tagbench.starting import init as init
    from tagbench.study.file import load_study as load_study
    from tagbench.study.schema import Study as Study
    from tagbench.sweep.forecast import forecast as forecast
    from tagbench.tracking.reporting import write_report as write_report
    from tagbench.translation import Translator as Translator

_HOMES = {
    "Results": "directory.results",
    "Study": "study.schema",
    "Translator": "translation",
    "UsageError": "errors",
    "cancel": "running.steering",
    "compare": "report.evidence",
    "demo_study": "demo",
    "forecast": "sweep.forecast",
    "init": "starting",
    "load_results": "directory.results",
    "load_study": "study.file",
    "prepare": "directory.updating",
    "read_status": "directory.status",
    "retry": "running.steering",
    "run": "running.loop",
    "score": "scoring.files",
    "stop": "running.steering",
    "write_comparison": "report.writing",
    "write_report": "tracking.reporting",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tagbench' has no attribute {name!r}")
    return getattr(import_module(f"tagbench.{_HOMES[name]}"), name)
