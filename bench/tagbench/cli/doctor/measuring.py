"""The program that loads torch and times the models. After each thing it does, it prints all its findings as JSON."""

import gc
import os
import sys
from collections.abc import Iterator

import tagbench.engine  # noqa: F401 - It sets the environment, which NumPy and torch read as they load.
from tagbench.cli.doctor.diagnosis import Findings, Outcome, Request
from tagbench.cli.doctor.privacy import anonymous
from tagbench.engine.torch_build import TURING, TorchBuild, build_to_install
from tagpool.blobs import Blobs
from tagpool.gpus import USE_THE_CPU, Gpu


def examine(request: Request) -> Iterator[Findings]:
    """The findings so far, before each slow step and at the end."""
    from tagbench.engine.device import claim_device, device_name, has_bf16, keep_freed_memory, memory_errors
    from tagbench.engine.gpu.start_check import installed_build

    build = installed_build()
    findings = Findings(build=build, activity="Starting the device")
    yield findings
    try:
        device = claim_device(threads=1)
        if request.gpu and device.type != "cuda":
            raise OSError(_unseen_gpu(request.gpu, build))
    except OSError as error:
        yield findings.with_problem(str(error)).model_copy(update={"is_complete": True})
        return
    keep_freed_memory()
    precision = "bf16" if has_bf16(device) else "fp32"
    found = {"device": device_name(device), "precision": precision, "activity": "Loading OpenNMT"}
    findings = findings.model_copy(update=found)
    yield findings
    from tagbench.engine.timing import time_training, triton_use

    gc.freeze()  # The libraries have loaded a million lasting objects, which collections would only walk through.
    gc.enable()
    if request.gpu:
        findings = findings.model_copy(update={"activity": "Starting Triton"})
        yield findings
        findings = findings.model_copy(update={"triton": anonymous(triton_use(device))})
    blobs = Blobs(request.folder / "blobs")
    for tuned in (True, False):  # If the time runs out, the steps that a study takes have been timed.
        for workload in request.workloads:
            activity = f"Timing {workload.name}, {'tuned' if tuned else 'stock'}"
            findings = findings.model_copy(update={"activity": activity})
            yield findings
            outcome = Outcome(workload=workload, asks_for_tuned=tuned)
            try:
                with memory_errors():
                    timing = time_training(workload, tuned, blobs, device)
                warnings = tuple(anonymous(warning) for warning in timing.warnings)
                outcome = outcome.model_copy(update={"timing": timing.model_copy(update={"warnings": warnings})})
            except MemoryError:
                outcome = outcome.model_copy(update={"failure": "out of memory"})
            except Exception as error:  # Whatever would fail a job belongs in the bug report.
                outcome = outcome.model_copy(update={"failure": "failed"})
                cause = anonymous(f"{type(error).__name__}: {error}")
                way_out = "With `step: stock` under `train`, a study may still run" if tuned else "Please report this"
                findings = findings.with_problem(f"{activity}: {cause}. {way_out}")
            findings = findings.model_copy(update={"outcomes": (*findings.outcomes, outcome)})
            gc.collect()  # The next model needs this one's memory.
    if findings.outcomes and not findings.problems and not any(each.timing for each in findings.outcomes):
        findings = findings.with_problem("no model fits the free memory. End other work on this device")
    yield findings.model_copy(update={"is_complete": True})


def _unseen_gpu(gpu: Gpu, build: TorchBuild) -> str:
    """Why torch finds no GPU where the driver has one, and the way out."""
    from tagbench.engine.gpu.start_check import why_cuda_fails

    cause = anonymous(why_cuda_fails()).partition(". ")[0]
    if gpu.capability and gpu.capability < TURING:
        way_out = build_to_install(gpu.capability)
    elif build.cuda is None:
        way_out = "Install a build of torch for CUDA"
    else:
        way_out = f"Install a driver for CUDA {build.cuda} or a build of torch for the driver's CUDA"
    return f"torch cannot use GPU {gpu.number}: {cause}. {way_out}, or {USE_THE_CPU}"


def main() -> None:
    gc.disable()
    for findings in examine(Request.model_validate_json(sys.argv[1])):
        print(f"\n{findings.model_dump_json()}", flush=True)  # A library may have left a line unfinished.
    os._exit(0)  # A normal exit would spend a second on unloading torch.


if __name__ == "__main__":
    main()
