"""The real dispatcher and workers, over a network that loses, repeats and reorders, with crashes on both sides."""

import random
from collections import Counter

import pytest

from tagpool.dispatcher import Dispatcher
from tagpool.ledger import Ledger
from tagpool.protocol import Job, Outcome, Profile
from tagpool.worker import Pace, WorkerState

JOBS = [f"job{number}" for number in range(8)]


@pytest.mark.parametrize("seed", range(30))
def test_each_job_ends_once_with_one_result(seed):
    draw, ledger, accepted = random.Random(seed), Ledger(":memory:"), Counter()
    ledger.want(Job(id=id, kind="k") for id in JOBS)
    finish, in_transit, now = ledger.finish, [], 0

    def checked_finish(job, result, seconds):
        accepted[job.id] += 1
        assert result == {"job": job.id, "attempt": ledger.entry(job.id).attempt}
        finish(job, result, seconds)

    def new_worker():
        return WorkerState(
            Profile(name=f"w{draw.getrandbits(40)}", machine=f"m{draw.randrange(3)}", version="v"), Pace()
        )

    ledger.finish = checked_finish
    dispatcher, workers = Dispatcher(ledger, "me", "v", 30, now), [new_worker() for _ in range(3)]
    for step in range(20_000):
        has_faults = step < 600
        worker = draw.choice(workers)
        now += 0.1
        fault_weight = 0.15 if has_faults else 0
        (event,) = draw.choices(
            ["report", "work", "tick", "deliver", "kill", "restart", "stall"], [6, 1, 2, 25, *[fault_weight] * 3]
        )
        if event == "report":
            in_transit += [(None, message) for message in worker.reports()]
        elif event == "work" and (attempt := worker.attempt):
            result = {"job": attempt.job.id, "attempt": attempt.lease.attempt}
            ending = draw.choice([{}, {"error": "crash"}, {"result": result}]) if has_faults else {"result": result}
            worker.conclude(Outcome(worker=worker.profile.name, lease=attempt.lease, **ending))
        elif event == "tick":
            in_transit += dispatcher.tick(now)
            ledger.retry(ledger.ids("failed"))
        elif event == "deliver" and in_transit:
            recipient, message = in_transit.pop(draw.randrange(len(in_transit)) if has_faults else 0)
            if has_faults and draw.random() < 0.3:  # It is repeated.
                in_transit.append((recipient, message))
            if has_faults and draw.random() < 0.3:  # It is lost.
                continue
            if recipient is None:
                in_transit += dispatcher.handle(message, now)
            for listener in workers:
                listener.handle(message if listener.profile.name == recipient else None)
        elif event == "kill":
            workers[workers.index(worker)] = new_worker()
        elif event == "restart":
            dispatcher = Dispatcher(ledger, "me", "v", 30, now)
        elif event == "stall":
            now += 40
        if not has_faults and len(accepted) == len(JOBS) and not any(w.attempt or w.unacknowledged for w in workers):
            break
    else:
        pytest.fail("the pool never came to rest")
    assert accepted == Counter(JOBS)
    assert ledger.ids("done").keys() == set(JOBS)
