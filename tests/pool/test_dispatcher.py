import pytest

from tagpool.dispatcher import Dispatcher
from tagpool.ledger import Ledger
from tagpool.protocol import Heartbeat, Job, Lease, Offer, Outcome, Profile, Refusal, Release


class Harness:
    """A dispatcher, and shorthand for what workers say to it."""

    def __init__(self, *jobs):
        self.ledger = Ledger(":memory:")
        self.ledger.want(job if isinstance(job, Job) else Job(id=job, kind="k") for job in jobs)
        self.restart()

    def restart(self, now=0):
        self.dispatcher = Dispatcher(
            self.ledger, "me", "v1", lease_seconds=10, now=now, check=lambda job, value: int(value.get("step", 0))
        )

    def beat(self, name, lease=None, now=0, snapshot=None, **profile):
        worker = Profile(**{"name": name, "machine": name, "version": "v1"} | profile)
        orders = self.dispatcher.handle(Heartbeat(worker=worker, lease=lease, snapshot=snapshot), now)
        return orders[0][1] if orders else None

    def end(self, name, offer, **outcome):
        orders = self.dispatcher.handle(Outcome(worker=name, lease=offer.lease, **outcome), 0)
        assert orders == [(name, Release(lease=offer.lease))]

    def results(self):
        return {id: result for _, id, _, result, _ in self.ledger.results()}


def test_long_jobs_go_first_to_workers_that_can_run_them():
    pool = Harness(
        "short", Job(id="long", kind="k", priority=5), Job(id="special", kind="k", priority=9, needs=("bf16",))
    )
    assert [pool.beat("a").job.id, pool.beat("b", features=("bf16",)).job.id] == ["long", "special"]


def test_an_offer_costs_the_same_however_many_jobs_the_worker_cannot_take():
    def sqlite_steps(count):
        pool = Harness("plain", *(Job(id=str(n), kind="k", priority=1, needs=("bf16",)) for n in range(count)))
        steps = []
        pool.ledger._db.set_progress_handler(lambda: steps.append(1), 1)
        assert pool.beat("a").job.id == "plain"
        assert pool.beat("b") is None
        assert pool.dispatcher.tick(1) == []
        return len(steps)

    assert sqlite_steps(20_000) == sqlite_steps(20)


def test_a_lost_offer_is_repeated():
    pool = Harness("j", "k")
    assert pool.beat("a") == pool.beat("a")


def test_a_silent_workers_job_resumes_elsewhere_and_its_late_result_is_ignored():
    pool = Harness("j")
    first = pool.beat("a")
    pool.beat("a", first.lease, now=5, snapshot={"step": 7})
    assert pool.beat("b", now=14) is None
    assert pool.dispatcher.tick(14) == []
    ((name, second),) = pool.dispatcher.tick(16)
    assert (name, second.snapshot, second.lease.attempt) == ("b", {"step": 7}, 2)
    assert pool.beat("a", first.lease, now=17) == Release(lease=first.lease)
    pool.end("a", first, result={"by": "a"})
    pool.end("b", second, result={"by": "b"})
    assert pool.results() == {"j": {"by": "b"}}


def test_a_restarted_coordinator_takes_the_results_of_running_jobs():
    pool = Harness("j")
    offer = pool.beat("a")
    pool.restart(now=1000)
    assert pool.dispatcher.tick(1001) == []
    pool.end("a", offer, result={})
    assert pool.results() == {"j": {}}


def test_a_job_that_always_crashes_fails_after_three_tries_until_retried():
    pool = Harness("j")
    for _ in range(3):
        pool.end("a", pool.beat("a"), error="Traceback")
    assert (pool.beat("a"), pool.ledger.ids("failed")) == (None, {"j": "failed"})
    pool.ledger.retry(["j"])
    pool.end("a", pool.beat("a"), error="Traceback")
    assert isinstance(pool.beat("a"), Offer)


def test_handing_back_and_getting_further_use_no_tries():
    pool = Harness("j")
    for step in range(9):
        pool.end("a", pool.beat("a"))
        pool.end("a", pool.beat("a"), error="killed", snapshot={"step": step})
    assert pool.beat("a").snapshot == {"step": 8}


def test_a_machine_on_which_everything_crashes_is_set_aside_and_fails_no_job():
    pool = Harness(*"abcdefgh")
    offer = pool.beat("good")
    while crash := pool.beat("bad"):
        pool.end("bad", crash, error="no driver")
    for _ in range(4):
        pool.end("good", offer, result={})
        offer = pool.beat("good")
    assert "set aside" in pool.beat("bad").reason
    assert not any(map(pool.ledger.counted_failures, "abcdefgh"))
    assert not pool.ledger.ids("failed")


def test_a_tick_does_not_read_through_the_queue_for_a_machine_that_has_just_been_set_aside(monkeypatch):
    pool = Harness(*"abcd")
    offer = pool.beat("good")
    while crash := pool.beat("bad"):
        pool.end("bad", crash, error="no driver")
    pool.end("good", offer, result={})
    for _ in range(3):
        pool.end("good", pool.beat("good"), result={})
    pool.ledger.want(Job(id=str(number), kind="k") for number in range(100))
    read = []
    parse = Job.model_validate_json
    monkeypatch.setattr(Job, "model_validate_json", lambda text: read.append(text) or parse(text))
    assert pool.dispatcher.tick(1) == []
    assert len(read) <= 1


def test_jobs_that_crash_everywhere_set_no_machine_aside():
    pool = Harness(*"abcd")
    for name in "xy" * 12:
        if offer := pool.beat(name):
            pool.end(name, offer, error="bug")
    assert len(pool.ledger.ids("failed")) == 4
    assert pool.beat("x") is pool.beat("y") is None


def test_a_job_that_ran_out_of_memory_waits_unchanged_for_a_larger_device():
    pool = Harness("j")
    first = pool.beat("small", memory=4)
    pool.beat("large", Lease(owner="another", job="x", attempt=1), memory=80)
    pool.end("small", first, error="full", out_of_memory=True)
    assert pool.beat("small", memory=4) is pool.beat("twin", memory=4) is None
    assert pool.beat("large", memory=80).job == first.job


def test_a_job_that_ran_out_of_memory_is_retried_alone():
    pool = Harness(*"jkl")
    card = {"machine": "card", "memory": 4}
    first, second = pool.beat("a", **card), pool.beat("b", **card)
    pool.end("a", first, error="full", out_of_memory=True)
    assert pool.beat("a", **card) is None
    pool.end("b", second, result={})
    assert (pool.beat("a", **card).job.id, pool.beat("b", **card)) == ("j", None)


def test_a_malformed_result_or_snapshot_never_reaches_the_ledger():
    pool = Harness("j")
    offer = pool.beat("a")
    pool.beat("a", offer.lease, snapshot={"step": "many"})
    pool.end("a", offer, result={"step": "many"})
    assert (pool.results(), pool.beat("a").snapshot, len(pool.ledger.counted_failures("j"))) == ({}, None, 1)


def test_a_machine_that_was_only_cut_off_is_welcome_back():
    pool = Harness(*"jklm")
    for name in "abc":
        pool.beat(name, machine="host")
    pool.dispatcher.tick(11)
    for _ in range(3):
        pool.end("other", pool.beat("other"), result={})
    assert isinstance(pool.beat("a", machine="host"), Offer)


def test_another_version_is_turned_away_with_the_reason():
    answer = Harness("j").beat("a", version="v0")
    assert isinstance(answer, Refusal)
    assert "runs v0 but the coordinator v1" in answer.reason


def test_an_offer_that_lost_to_another_studys_is_taken_back():
    pool = Harness("j")
    pool.beat("a")
    assert pool.beat("a", Lease(owner="another", job="j", attempt=1)) is None
    assert (pool.beat("b").job.id, pool.ledger.failures()) == ("j", [])


def test_a_job_that_is_no_longer_wanted_is_released():
    pool = Harness("j")
    offer = pool.beat("a")
    pool.ledger.want([])
    assert pool.beat("a", offer.lease) == Release(lease=offer.lease)


@pytest.mark.parametrize("name", ["a/b", "#", "+", "", "../x"])
def test_a_name_cannot_reach_into_a_topic_or_a_path(name):
    with pytest.raises(ValueError, match="pattern"):
        Profile(name=name, machine="m", version="v")
