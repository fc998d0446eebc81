"""Find out whether domain tags help a machine translation model.

The operations are imported on first use, so that `import tagbench` loads neither torch nor MLflow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tagbench.cli.demo import demo_study as demo_study
    from tagbench.cli.doctor import doctor as doctor
    from tagbench.cli.init import init as init
    from tagbench.common.errors import UsageError as UsageError
    from tagbench.evaluation.files import score as score
    from tagbench.report.evidence import compare as compare
    from tagbench.report.writing import write_comparison as write_comparison
    from tagbench.runner.loop import run as run
    from tagbench.runner.remaining import remaining as remaining
    from tagbench.runner.steering import cancel as cancel
    from tagbench.runner.steering import retry as retry
    from tagbench.runner.steering import stop as stop
    from tagbench.store.opening import load_results as load_results
    from tagbench.store.results import Results as Results
    from tagbench.store.status import read_status as read_status
    from tagbench.store.updating import prepare as prepare
    from tagbench.study.file import load_study as load_study
    from tagbench.study.schema import Study as Study
    from tagbench.sweep.forecast import forecast as forecast
    from tagbench.tracking.reporting import write_report as write_report
    from tagbench.translation.translator import Translator as Translator

# The module in `tagbench` that defines each public name. The imports above say the same to type checkers.
_MODULES = {
    "Results": "store.results",
    "Study": "study.schema",
    "Translator": "translation.translator",
    "UsageError": "common.errors",
    "cancel": "runner.steering",
    "compare": "report.evidence",
    "demo_study": "cli.demo",
    "doctor": "cli.doctor",
    "forecast": "sweep.forecast",
    "init": "cli.init",
    "load_results": "store.opening",
    "load_study": "study.file",
    "prepare": "store.updating",
    "read_status": "store.status",
    "remaining": "runner.remaining",
    "retry": "runner.steering",
    "run": "runner.loop",
    "score": "evaluation.files",
    "stop": "runner.steering",
    "write_comparison": "report.writing",
    "write_report": "tracking.reporting",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Import a public name when it is first used."""
    if name not in _MODULES:
        raise AttributeError(f"module 'tagbench' has no attribute {name!r}")
    module = import_module(f"tagbench.{_MODULES[name]}")
    return getattr(module, name)
