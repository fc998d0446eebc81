"""Every kind of job that a worker can do."""

from importlib import import_module
from typing import Any

from tagbench.jobs.spec import Spec

# Each is a module of this package, and the class of its spec.
_SPECS = (
    "train:Train",
    "decode:Decode",
    "score:Score",
    "attend:Attend",
    "propose:Propose",
    "resample:Resample",
    "induce:Induce",
    "reverse_nmt:NeuralReverse",
    "reverse_usmt:StatisticalReverse",
    "mix:Mix",
)
REVISION = 5  # Raised when workers must be updated, although no kind of job has a new version.


def _load(place: str) -> type[Spec[Any]]:
    module, name = place.split(":")
    spec: type[Spec[Any]] = getattr(import_module(f"{__package__}.{module}"), name)
    return spec


KINDS = {spec.kind: spec for spec in map(_load, _SPECS)}

# A worker serves only coordinators that have the same.
ENGINE = f"engine {REVISION}-" + ".".join(str(spec.version) for spec in KINDS.values())
