"""After an error in CUDA, a worker's process takes no further job."""

import threading
from types import SimpleNamespace

import pytest

from tagbench.runner import job_runner
from tagpool.protocol import Job, Lease, Offer
from tagpool.worker import Attempt, Pace, _StopJob


def test_the_first_job_to_meet_the_error_fails_and_the_others_are_handed_back(monkeypatch, tmp_path):
    def fail(*_):
        raise RuntimeError("capturing a CUDA graph failed")

    monkeypatch.setattr(job_runner, "use_own_stream", fail)
    runner = object.__new__(job_runner.JobRunner)
    runner._device = SimpleNamespace(type="cuda")
    leaving = threading.Event()
    offer = Offer(lease=Lease(owner="study", job="job", attempt=1), job=Job(id="job", kind="train"))

    with pytest.raises(RuntimeError, match="capturing"):
        runner.run(offer.job, Attempt(offer, Pace(), leaving))
    assert leaving.is_set()
    with pytest.raises(_StopJob):
        runner.run(offer.job, Attempt(offer, Pace(), leaving))
