"""What `tagbench doctor` finds out, and the block of text that shows it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

from tagbench.common.values import Frozen
from tagbench.engine.torch_build import TorchBuild
from tagbench.engine.workloads import Timing, Workload
from tagbench.study.options import Precision
from tagpool.gpus import Gpu

Row = tuple[str, str]  # A heading, and what it says.


class Request(Frozen):
    """What the process that loads torch is to do."""

    workloads: tuple[Workload, ...]
    gpu: Gpu | None
    folder: Path  # For its temporary files.


class Outcome(Frozen):
    """One try at timing a workload, by the tuned step or by the stock one."""

    workload: Workload
    asks_for_tuned: bool
    timing: Timing | None = None
    failure: str = ""  # In a word or three, why there is no timing.


class Findings(Frozen):
    """What the process that loads torch has found so far."""

    activity: str = "Loading torch"  # What it does next.
    build: TorchBuild | None = None
    device: str | None = None
    precision: Precision | None = None  # What `precision: auto` means on that device.
    triton: str | None = None  # Whether Triton's kernels are used, and if not, why. None on a CPU.
    outcomes: tuple[Outcome, ...] = ()
    problems: tuple[str, ...] = ()
    is_complete: bool = False

    def with_problem(self, problem: str) -> Self:
        return self.model_copy(update={"problems": (*self.problems, problem)})

    def outcome(self, workload: Workload, tuned: bool) -> Outcome:
        """The try at a workload, which has no timing if the process never came to it."""
        for outcome in self.outcomes:
            if outcome.workload == workload and outcome.asks_for_tuned == tuned:
                return outcome
        return Outcome(workload=workload, asks_for_tuned=tuned, failure="not timed")


class Diagnosis(Frozen):
    """What this machine will do. As a string, it is a block for a bug report, which names no user, host or folder."""

    versions: dict[str, str]
    system: str
    cpu: str
    cores: int
    driver: str | None
    gpus: tuple[Gpu, ...]  # Those that workers may use. The first one was measured.
    workloads: tuple[Workload, ...]
    findings: Findings
    problems: tuple[str, ...]  # What would keep a study from running here, each with the way out.
    saving: str  # What was saved for `plan`.

    def __str__(self) -> str:
        endings = [*self._notes(), ("Saved", self.saving), *(("Problem", problem) for problem in self.problems)]
        parts = [_lines(list(self._machine())), self._table(), _lines(endings)]
        return "\n\n".join(part for part in parts if part)

    def _machine(self) -> Iterator[Row]:
        findings = self.findings
        yield "Versions", ", ".join(f"{package} {version}" for package, version in self.versions.items())
        yield "torch", str(findings.build) if findings.build else "did not load"
        yield "CPU", f"{self.cpu}, {self.cores} {'core' if self.cores == 1 else 'cores'}, {self.system}"
        if self.driver:
            yield "Driver", self.driver
        for gpu in self.gpus:
            yield f"GPU {gpu.number}", _card(gpu)
        if not self.gpus:
            yield "GPU", "none that a worker may use"
        if findings.device and self.workloads:
            place = f"GPU {self.gpus[0].number}" if self.gpus else f"one thread of the {findings.device}"
            yield "Measured", f"on {place}, with precision {findings.precision}"
        if findings.triton:
            yield "Triton", findings.triton

    def _table(self) -> str:
        if not self.findings.outcomes:
            return ""
        rows = [("Model", "Step", "Tokens/s", "Stock", "Ratio")]
        for workload in self.workloads:
            ours, stock = (self.findings.outcome(workload, tuned) for tuned in (True, False))
            step = ratio = ""
            if ours.timing:
                step = "tuned" if ours.timing.is_tuned else "stock"
            if ours.timing and stock.timing:
                ratio = f"{ours.timing.tokens_a_second / stock.timing.tokens_a_second:.1f}x"
            rows.append((workload.name, step, _speed(ours), _speed(stock), ratio))
        width = max(len(row[0]) for row in rows)
        lines = [
            f"{name:{width}}  {step:5} {ours:>13} {stock:>13} {ratio:>6}".rstrip()
            for name, step, ours, stock, ratio in rows
        ]
        lines.append("Target tokens a second in training, on random sentences. Stock is OpenNMT's own pass in fp32.")
        return "\n".join(lines)

    def _notes(self) -> Iterator[Row]:
        for outcome in self.findings.outcomes:
            for warning in outcome.timing.warnings if outcome.timing else ():
                yield "Warning", f"{outcome.workload.name}: {warning}"
        if not self.findings.is_complete and not self.problems:
            yield "Note", "the time ran out before all models were timed. A second run has less to compile"


def _lines(rows: list[Row]) -> str:
    return "\n".join(f"{heading:9} {text}" for heading, text in rows)


def _card(gpu: Gpu) -> str:
    parts = [gpu.name or "unknown model"]
    parts.append(f"{gpu.memory / 2**30:.1f} GiB ({gpu.free:.0%} free)" if gpu.memory else "memory unknown")
    if gpu.capability:
        parts.append(f"compute capability {gpu.capability[0]}.{gpu.capability[1]}")
    return ", ".join(parts)


def _speed(outcome: Outcome) -> str:
    return f"{outcome.timing.tokens_a_second:,.0f}" if outcome.timing else outcome.failure
