"""The real dispatcher and desks, over a network that loses, repeats and reorders, with crashes on both sides."""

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
    finish, flying, now = ledger.finish, [], 0

    def checked_finish(job, result, seconds):
        accepted[job.id] += 1
        assert result == {"job": job.id, "attempt": ledger.entry(job.id).attempt}
        finish(job, result, seconds)

    def new_desk():
        return WorkerState(
            Profile(name=f"w{draw.getrandbits(40)}", machine=f"m{draw.randrange(3)}", version="v"), Pace()
        )

    ledger.finish = checked_finish
    dispatcher, desks = Dispatcher(ledger, "me", "v", 30, now), [new_desk() for _ in range(3)]
    for step in range(20_000):
        is_storm, desk, now = step < 600, draw.choice(desks), now + 0.1
        event = draw.choices(
            ["report", "work", "tick", "deliver", "kill", "restart", "stall"], [6, 1, 2, 25, *[0.15 * is_storm] * 3]
        )[0]
        if event == "report":
            flying += [(None, message) for message in desk.reports()]
        elif event == "work" and (attempt := desk.attempt):
            result = {"job": attempt.job.id, "attempt": attempt.lease.attempt}
            ending = draw.choice([{}, {"error": "crash"}, {"result": result}]) if is_storm else {"result": result}
            desk.conclude(Outcome(worker=desk.profile.name, lease=attempt.lease, **ending))
        elif event == "tick":
            flying += dispatcher.tick(now)
            ledger.retry(ledger.ids("failed"))
        elif event == "deliver" and flying:
            to, message = letter = flying.pop(draw.randrange(len(flying)) if is_storm else 0)
            flying += [letter] * (is_storm and draw.random() < 0.3)
            if is_storm and draw.random() < 0.3:
                continue
            flying += dispatcher.hear(message, now) if to is None else []
            for listener in desks:
                listener.hear(message if listener.profile.name == to else None)
        elif event == "kill":
            desks[desks.index(desk)] = new_desk()
        elif event == "restart":
            dispatcher = Dispatcher(ledger, "me", "v", 30, now)
        elif event == "stall":
            now += 40
        if not is_storm and len(accepted) == len(JOBS) and not any(d.attempt or d.unacknowledged for d in desks):
            break
    else:
        pytest.fail("the pool never came to rest")
    assert accepted == Counter(JOBS)
    assert ledger.ids("done").keys() == set(JOBS)
