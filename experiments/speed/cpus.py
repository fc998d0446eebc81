"""The kinds of CPU that a benchmark measures on: this one, and an older one that it imitates."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from speed.processes import ON_GPU, measure
from tagbench.study.options import Precision


class Cpu(NamedTuple):
    name: str
    variables: Mapping[str, str]  # For the environment of every process that is measured.
    precisions: tuple[Precision, ...]  # Those that tagbench is measured in. The first is its default there.


# Every library that chooses its code by the CPU is told that this one has AVX2 and nothing newer.
AVX2_ONLY = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "CT2_FORCE_CPU_ISA": "AVX2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
}


@cache
def cpus() -> list[Cpu]:
    """This CPU first. The older one is left out unless this one has AVX-512. A GPU stands in for both."""
    code = "from tagbench.engine.device import *; print(device_name(CPU), has_bf16(claim_device()))"
    name, has_bf16 = measure("python", "-c", code).output.splitlines()[-1].rsplit(" ", 1)
    this = Cpu("this", {}, ("bf16", "fp32") if has_bf16 == "True" else ("fp32",))
    if ON_GPU:
        return [Cpu("GPU", {}, this.precisions[:1])]
    if "AVX512" not in name:
        return [this]
    return [this, Cpu("AVX2", AVX2_ONLY, ("fp32",))]
