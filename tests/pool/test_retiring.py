"""After an error in CUDA, a worker's process takes no further job."""

import threading
from types import SimpleNamespace

import pytest

from tagbench.engine.gpu.graphs import CaptureFailed
from tagbench.runner import job_runner
from tagpool.protocol import Job, Lease, Offer
from tagpool.worker import Attempt, Pace


def test_the_job_fails_and_its_worker_leaves(monkeypatch, tmp_path):
    def fail(*_):
        raise CaptureFailed("capturing a CUDA graph failed")

    monkeypatch.setattr(job_runner.JobRunner, "_run", fail)
    runner = object.__new__(job_runner.JobRunner)
    runner._device, runner._server, runner._folder = SimpleNamespace(type="cuda"), None, tmp_path
    leaving = threading.Event()
    offer = Offer(lease=Lease(owner="study", job="job", attempt=1), job=Job(id="job", kind="train"))

    with pytest.raises(CaptureFailed):
        runner.run(offer.job, Attempt(offer, Pace(), leaving))
    assert leaving.is_set()
