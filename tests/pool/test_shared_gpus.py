"""Several workers in one process, as a GPU has them."""

import os
import signal

import pytest

import tagbench
from support import TINY, fingerprint, jobs, small_study
from tagbench.runner import slots as runner_slots
from tagpool import devices, processes
from tagpool.devices import Slot
from tagpool.gpus import Gpu
from tagpool.link import BrokerAccess
from tagpool.worker import Pace

GB = 2**30


@pytest.mark.parametrize(("torch", "counts"), [("2.11.0+cu130", [1, 2, 4, 1]), ("2.2.2", [1, 1, 1, 1])])
def test_a_gpu_gets_the_workers_that_its_memory_and_this_torch_allow(monkeypatch, torch, counts):
    gpus = [Gpu(number, f"GPU-{number}", 1, size * GB) for number, size in enumerate((8, 24, 80, 0))]
    monkeypatch.setattr(devices, "usable_gpus", lambda chosen: list(gpus))
    monkeypatch.setattr(runner_slots, "version", lambda package: torch)
    numbers = [slot.gpu for slot in runner_slots.worker_slots()]
    assert [numbers.count(number) for number in range(4)] == counts
    assert [slot.gpu for slot in runner_slots.worker_slots(6)] == [0, 1, 2, 3, 0, 1]


def test_the_slots_of_a_gpu_have_one_process_whose_end_ends_them_all(monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "installed_gpus", list)
    first, second = Slot(gpu=0, uuid="GPU-0"), Slot(gpu=1, uuid="GPU-1")
    access = BrokerAccess(host="127.0.0.1", port=1, username="", password="")
    waits_for_input = "code"
    arguments = waits_for_input, [first, second, first, Slot(), Slot()], access, Pace(), {}, tmp_path
    with processes.WorkerProcesses(*arguments, shares_gpus=True) as workers:
        workers.replace_ended()
        names = workers.names
        process_ids = [int(name.split("-")[1]) for name in names]
        assert (len(set(names)), len(set(process_ids)), process_ids[0]) == (5, 4, process_ids[1])
        os.kill(process_ids[0], signal.SIGKILL)
        os.waitid(os.P_PID, process_ids[0], os.WEXITED | os.WNOWAIT)
        assert workers.replace_ended() == [(name, "the worker process ended with SIGKILL") for name in names[:2]]
        assert len(set(workers.names) - set(names)) == 2


def test_workers_that_are_threads_of_one_process_give_the_results_of_separate_ones(monkeypatch, tmp_path):
    """On the CPU, whose threads share one random generator, and so without dropout."""
    study = small_study(tmp_path, model=TINY["model"] | {"dropout": 0}, seeds=[1, 2], precision="fp32")
    workers = max(3, devices.cores())  # So that each has one thread.
    monkeypatch.setattr(processes, "_slots_by_process", lambda slots, _: {0: list(range(len(slots)))})
    tagbench.run(study, tmp_path / "shared", workers=workers)
    monkeypatch.setattr(processes, "_slots_by_process", lambda slots, _: {0: [0]})
    tagbench.run(study, tmp_path / "alone", workers=workers)

    assert fingerprint(tmp_path / "shared") == fingerprint(tmp_path / "alone")
    assert len(list((tmp_path / "shared").rglob("worker-*.log"))) == 1
    assert len({entry.worker for entry in jobs(tmp_path / "shared", "done")}) == workers
