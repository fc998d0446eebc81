"""The one place where back-translation joins the core: its jobs, its planning, its work and its part of the report.

Each part is imported where it is called, since it builds on the layer of the core that calls it.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from tagbench.backtranslation import jobs
from tagbench.jobs import CORE_KINDS, Spec
from tagbench.study.options import Frozen
from tagpool.blobs import Blobs

if TYPE_CHECKING:
    import torch

    from tagbench.backtranslation.planning import Supplier
    from tagbench.data.prepared import PairData
    from tagbench.directory.results import Results
    from tagbench.report.document import Block
    from tagbench.study.schema import Study
    from tagbench.sweep.agenda import Agenda

KINDS: dict[str, type[Spec[Any]]] = {kind.kind: kind for kind in (*CORE_KINDS, *jobs.KINDS)}
REVISION = 2  # Raised when workers must change, although no kind of job has a new version.
ENGINE = f"engine {REVISION}-" + ".".join(str(kind.version) for kind in KINDS.values())


def supplier(study: "Study", pair: str, data: "PairData", agenda: "Agenda") -> "Supplier":
    from tagbench.backtranslation.planning import Supplier

    return Supplier(study, pair, data, agenda)


def work(job: Spec[Any], blobs: Blobs, device: "torch.device", tick: Callable[[], None]) -> Frozen:
    from tagbench.backtranslation.work import work

    return work(job, blobs, device, tick)


def report_blocks(results: "Results") -> Iterator["Block"]:
    from tagbench.backtranslation.report import blocks

    return blocks(results)
