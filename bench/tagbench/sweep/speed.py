"""The speed of a CPU core or a GPU, as `tagbench doctor` measures it and keeps it for `tagbench plan`."""

from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator

from tagbench.common.files import write_file
from tagbench.common.user_cache import cache_folder
from tagbench.common.values import Frozen, fingerprint
from tagbench.engine.workloads import Timing, Workload
from tagbench.study.options import Precision
from tagbench.sweep.assumed_sweep import OVERHEAD
from tagbench.sweep.forecast import Forecast
from tagbench.sweep.sizes import source_side_weights, target_side_weights
from tagpool.devices import processor
from tagpool.gpus import Gpu


class Speed(Frozen):
    """What training costs one worker: some time for each step, and some for each floating-point operation."""

    precision: Precision
    step_seconds: float = Field(ge=0)  # What a GPU spends on launching kernels, however small the model.
    flop_seconds: float = Field(ge=0)
    tokens: float = Field(gt=0)  # In a sentence of the measurement. A recurrent model launches kernels for each.

    @model_validator(mode="after")
    def _check_that_work_takes_time(self) -> Self:
        if not (self.step_seconds or self.flop_seconds):
            raise ValueError("step_seconds and flop_seconds are both 0")
        return self

    def seconds(self, work: Forecast) -> float:
        """How long one worker takes for all the work."""
        return work.steps * self.step_seconds * work.tokens / self.tokens + work.flops * self.flop_seconds


def fitted_speed(timings: dict[Workload, Timing], precision: Precision) -> Speed:
    """The line through the smallest and the largest model's seconds a step, over the operations in a step.

    With one model, all its time counts as operations.
    """
    points = sorted((_step_flops(workload, each), each.seconds / each.steps) for workload, each in timings.items())
    (small_flops, small_seconds), (large_flops, large_seconds) = points[0], points[-1]
    flop_seconds = large_seconds / large_flops
    if large_flops > small_flops:
        slope = (large_seconds - small_seconds) / (large_flops - small_flops)
        flop_seconds = min(max(slope, 0), flop_seconds)  # Noise must make neither of the two costs negative.
    timing = next(iter(timings.values()))
    return Speed(
        precision=precision,
        step_seconds=max(0, large_seconds - large_flops * flop_seconds),
        flop_seconds=flop_seconds,
        tokens=timing.tokens / timing.sentences - 1,
    )


def _step_flops(workload: Workload, timing: Timing) -> float:
    """The operations in a step, counted as a `Forecast` counts them."""
    model = workload.model.effective
    weights = source_side_weights(model) + target_side_weights(model) + workload.vocabulary * model.hidden_size
    tokens_without_ends = timing.tokens - timing.sentences
    return 6 * (weights + OVERHEAD) * tokens_without_ends / timing.steps


class _SavedSpeed(Frozen):
    setting: tuple[str, ...]
    speed: Speed


def save_speed(speed: Speed, gpu: Gpu | None) -> None:
    """Keep the speed of this GPU, or else of a core of this CPU, in the user's cache."""
    setting = _setting(gpu)
    write_file(_path(setting), _SavedSpeed(setting=setting, speed=speed).model_dump_json(indent=2).encode())


def saved_speed(gpu: Gpu | None) -> Speed | None:
    """What `save_speed` has kept for such hardware and these versions. None if there is nothing, or it is damaged."""
    setting = _setting(gpu)
    try:
        saved = _SavedSpeed.model_validate_json(_path(setting).read_bytes())
    except (OSError, ValidationError):
        return None
    return saved.speed if saved.setting == setting else None


def installed_version(package: str) -> str:
    """A package's version, without importing it."""
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"


def _setting(gpu: Gpu | None) -> tuple[str, ...]:
    """What a speed depends on. The machines of a cluster share a home folder, and like ones share a measurement."""
    cpu = processor()
    card = "no GPU" if gpu is None else f"{gpu.name or gpu.uuid}, {gpu.memory} bytes"
    versions = (f"{package} {installed_version(package)}" for package in ("tagbench", "torch"))
    return (cpu.name, " ".join(cpu.vector_instructions), card, *versions)


def _path(setting: tuple[str, ...]) -> Path:
    return cache_folder() / "speeds" / f"{fingerprint(*setting)}.json"
