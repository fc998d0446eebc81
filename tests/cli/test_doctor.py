"""`tagbench doctor`, and what `tagbench plan` makes of its measurement."""

import getpass
import logging
import socket
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import torch

import tagbench
from support import write_study
from tagbench.cli import planning
from tagbench.cli.doctor import measuring
from tagbench.cli.doctor.diagnosis import Findings, Outcome, Request
from tagbench.cli.doctor.privacy import anonymous
from tagbench.cli.main import main
from tagbench.common.user_cache import cache_folder
from tagbench.engine import device, timing, training_step
from tagbench.engine.workloads import BILSTM, REFERENCE, Timing, Workload
from tagbench.study.options import ModelOptions
from tagbench.sweep import speed
from tagbench.sweep.speed import Speed, fitted_speed, save_speed, saved_speed
from tagpool.devices import Processor
from tagpool.errors import PoolError
from tagpool.gpus import Gpu

doctoring = import_module("tagbench.cli.doctor")

TINY = Workload(
    name="Tiny", model=ModelOptions(layers=1, hidden_size=16, word_vec_size=16), vocabulary=50, batch_size=4
)
H100 = Gpu(0, "GPU-aa", free=1, memory=80 * 2**30, name="H100", capability=(9, 0))
SPEED = Speed(precision="bf16", step_seconds=600, flop_seconds=1e-12, tokens=20)


def timed(seconds, **changes):
    return Timing(**{"steps": 1, "sentences": 32, "tokens": 800, "seconds": seconds, "is_tuned": True} | changes)


def printed(capsys, *arguments):
    """The exit status of a command, and its output on one line."""
    status = main([str(argument) for argument in arguments])
    return status, " ".join(capsys.readouterr().out.split())


@pytest.fixture
def program(monkeypatch, tmp_path):
    """Gives a function that replaces the measuring program by one that prints findings, and then runs some code."""

    def replace(findings, then=""):
        (tmp_path / "stand_in.py").write_text(
            f"print('noise')\nprint({findings.model_dump_json()!r}, flush=True)\n{then}"
        )
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setattr(doctoring, "PROGRAM", "stand_in")

    return replace


@pytest.fixture
def examined(monkeypatch, tmp_path):
    """Gives a function that runs the measuring program in this process, without its lasting settings."""
    monkeypatch.setattr(device, "claim_device", lambda threads: device.CPU)
    monkeypatch.setattr(device, "keep_freed_memory", lambda: None)
    monkeypatch.setattr(measuring.gc, "freeze", lambda: None)
    return lambda gpu=None: list(measuring.examine(Request(workloads=(TINY,), gpu=gpu, folder=tmp_path)))[-1]


def test_plan_uses_the_speed_that_doctor_measured_and_loads_no_torch(tmp_path, capsys):
    study = write_study(tmp_path)
    assert "Run `tagbench doctor`" in printed(capsys, "plan", study)[1]

    diagnosis = tagbench.doctor(workloads=[TINY], seconds=600)
    assert diagnosis.problems == ()
    assert [outcome.timing.is_tuned for outcome in diagnosis.findings.outcomes] == [True, False]
    assert torch.__version__ in str(diagnosis) and "OpenNMT's own pass in fp32" in str(diagnosis)

    code = f"import sys, tagbench.cli.main as m; m.main(['plan', {str(study)!r}]); assert 'torch' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "at the speed that `doctor` measured" in " ".join(done.stdout.split())


def test_on_a_gpu_only_shapes_that_were_met_twice_are_timed(examined, monkeypatch):
    calls = []
    update = training_step.Trainer.update

    def noting(trainer, batches, *others):
        calls.append([tuple(rows) for rows in batches])
        return update(trainer, batches, *others)

    monkeypatch.setattr(training_step.Trainer, "update", noting)
    monkeypatch.setattr(timing, "_time_on_cpu", timing._time_on_gpu)
    found = examined().outcome(TINY, tuned=True).timing
    warm_up, measured = calls[:2]
    assert {warm_up.count(rows) for rows in measured} == {2} and found.steps == len(measured)


def test_a_fallback_is_given_with_its_cause(examined, monkeypatch):
    def fail(*arguments):
        raise RuntimeError("the losses differ")

    monkeypatch.setattr(training_step, "can_capture", lambda device: True)
    monkeypatch.setattr(training_step, "TrainingCheck", fail)
    found = examined().outcome(TINY, tuned=True).timing
    assert not found.is_tuned and "the losses differ" in found.warnings[0]


@pytest.mark.parametrize(
    ("error", "failure", "problems"),
    [(torch.cuda.OutOfMemoryError(), "out of memory", 0), (RuntimeError("no capture"), "failed", 1)],
)
def test_a_model_that_fails_leaves_the_others_to_be_timed(examined, monkeypatch, error, failure, problems):
    def time_training(workload, tuned, *others):
        if tuned:
            raise error
        return timed(1)

    monkeypatch.setattr(timing, "time_training", time_training)
    findings = examined()
    assert [outcome.failure for outcome in findings.outcomes] == [failure, ""]
    assert len(findings.problems) == problems


def test_a_card_that_torch_does_not_see_is_a_problem(examined):
    (problem,) = examined(H100._replace(capability=(5, 2))).problems
    assert "torch cannot use GPU 0" in problem and "cu126" in problem


def test_without_triton_the_cause_is_given(monkeypatch):
    assert "compute capability 8.0" in timing.triton_use(device.CPU)
    monkeypatch.setattr(timing, "uses_gpu_kernels", lambda _: logging.getLogger("tagbench.engine.x").warning("no gcc"))
    assert timing.triton_use(device.CPU) == "no gcc"


def test_the_block_shows_a_card_and_its_speed_is_saved(program, monkeypatch, capsys):
    outcomes = (
        Outcome(workload=BILSTM, asks_for_tuned=True, timing=timed(0.004)),
        Outcome(workload=BILSTM, asks_for_tuned=False, timing=timed(0.02)),
        Outcome(workload=REFERENCE, asks_for_tuned=True, timing=timed(0.04, is_tuned=False, warnings=("it differs",))),
    )
    program(Findings(device="H100", precision="bf16", triton="in use", outcomes=outcomes, is_complete=True))
    monkeypatch.setattr(doctoring, "usable_gpus", lambda: [H100])
    status, text = printed(capsys, "doctor")
    assert status == 0 and H100.uuid not in text
    assert "GPU 0 H100, 80.0 GiB (100% free), compute capability 9.0" in text and "Triton in use" in text
    assert "BiLSTM 2 x 500 tuned 200,000 40,000 5.0x" in text
    assert "(opus) stock 20,000 not timed" in text and "(opus): it differs" in text
    assert saved_speed(H100) and not saved_speed(None)


def test_a_broken_driver_is_in_the_block_and_fails_the_command(program, monkeypatch, capsys):
    def fail():
        raise PoolError("the driver is broken")

    program(Findings(is_complete=True))
    monkeypatch.setattr(doctoring, "usable_gpus", fail)
    status, text = printed(capsys, "doctor")
    assert status == 1 and "Problem the driver is broken" in text


def test_a_crash_is_a_problem_and_nothing_is_saved(program):
    outcomes = (Outcome(workload=BILSTM, asks_for_tuned=True, timing=timed(1)),)
    program(Findings(activity="Timing", precision="fp32", outcomes=outcomes), then="raise OSError('/home/ada/x.so')")
    (problem,) = tagbench.doctor().problems
    assert problem.startswith("Timing: the process ended early (exit status 1: OSError: .../x.so)")
    assert saved_speed(None) is None


def test_a_hang_ends_at_the_time_limit(program):
    program(Findings(), then="import signal; signal.pause()")
    assert "nothing was measured" in tagbench.doctor(seconds=0.1).problems[0]


def test_a_cache_that_cannot_be_written_is_named(program):
    outcomes = (Outcome(workload=BILSTM, asks_for_tuned=True, timing=timed(1)),)
    program(Findings(precision="fp32", outcomes=outcomes, is_complete=True))
    cache_folder().write_text("a file")
    assert "Set TAGBENCH_CACHE" in tagbench.doctor().saving


def test_a_message_loses_the_user_the_host_and_the_folders(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "ada")
    monkeypatch.setattr(socket, "gethostname", lambda: "node7.lab.example")
    message = f"ada on node7 cannot open {Path.home()}/work/a.so or '/scratch/ada/b.so'\nTraceback"
    assert anonymous(message) == "USER on HOST cannot open .../a.so or '.../b.so'"


def test_a_speed_from_other_hardware_is_not_used(monkeypatch):
    save_speed(SPEED, None)
    save_speed(SPEED, H100)
    assert saved_speed(None) == saved_speed(H100._replace(number=1, uuid="GPU-bb")) == SPEED
    assert saved_speed(H100._replace(name="GTX 1080")) is None
    monkeypatch.setattr(speed, "processor", lambda: Processor("Another", ()))
    assert saved_speed(None) is None


@pytest.mark.parametrize(
    ("old", "new"), [(b"}", b""), (b"bf16", b"\xff"), (b"600.0", b"-1"), (b"600.0", b"Infinity"), (b"no GPU", b"H100")]
)
def test_a_damaged_speed_is_not_used(old, new):
    save_speed(SPEED, None)
    (path,) = cache_folder().glob("speeds/*.json")
    path.write_bytes(path.read_bytes().replace(old, new))
    assert saved_speed(None) is None


def test_two_sizes_of_model_tell_the_cost_of_a_step_from_that_of_its_operations():
    def fitted(small, large):
        return fitted_speed({BILSTM: timed(small), REFERENCE: timed(large)}, "bf16")

    assert 0.003 < fitted(0.004, 0.005).step_seconds < 0.004
    assert (fitted(0.005, 0.004).step_seconds, fitted(0.005, 0.004).flop_seconds) == (0.004, 0)
    assert fitted(0.001, 1).step_seconds == pytest.approx(0)


def test_plan_counts_cards_and_not_workers(tmp_path, monkeypatch, capsys):
    gpus = [H100, H100._replace(number=1, uuid="GPU-bb"), H100._replace(number=2, uuid="GPU-cc", name="GTX 1080")]
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr("tagpool.gpus.installed_gpus", lambda: gpus)
    save_speed(SPEED, H100)
    study = write_study(tmp_path)
    hours = planning.duration(SPEED.seconds(tagbench.forecast(tagbench.load_study(study))) / 2)
    _, text = printed(capsys, "plan", study, "--workers", 12)
    assert f"about {hours} on 2 GPUs with one run at a time on each" in text
    assert "CUDA_VISIBLE_DEVICES=2 tagbench doctor" in text
