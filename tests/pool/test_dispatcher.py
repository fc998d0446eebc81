import pytest

from tagpool.dispatcher import Dispatcher
from tagpool.ledger import Ledger
from tagpool.protocol import Heartbeat, Job, Lease, Offer, Outcome, Profile, Refusal, Release


class WorkerState:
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
        orders = self.dispatcher.hear(Heartbeat(worker=worker, lease=lease, snapshot=snapshot), now)
        return orders[0][1] if orders else None

    def end(self, name, offer, **outcome):
        orders = self.dispatcher.hear(Outcome(worker=name, lease=offer.lease, **outcome), 0)
        assert orders == [(name, Release(lease=offer.lease))]

    def results(self):
        return {id: result for _, id, _, result, _ in self.ledger.results()}


def test_long_jobs_go_first_to_workers_that_can_run_them():
    desk = WorkerState(
        "short", Job(id="long", kind="k", priority=5), Job(id="special", kind="k", priority=9, needs=("bf16",))
    )
    assert [desk.beat("a").job.id, desk.beat("b", features=("bf16",)).job.id] == ["long", "special"]


def test_a_lost_offer_is_repeated():
    desk = WorkerState("j", "k")
    assert desk.beat("a") == desk.beat("a")


def test_a_silent_workers_job_resumes_elsewhere_and_its_late_result_is_ignored():
    desk = WorkerState("j")
    first = desk.beat("a")
    desk.beat("a", first.lease, now=5, snapshot={"step": 7})
    assert desk.beat("b", now=14) is None
    assert desk.dispatcher.tick(14) == []
    ((name, second),) = desk.dispatcher.tick(16)
    assert (name, second.snapshot, second.lease.attempt) == ("b", {"step": 7}, 2)
    assert desk.beat("a", first.lease, now=17) == Release(lease=first.lease)
    desk.end("a", first, result={"by": "a"})
    desk.end("b", second, result={"by": "b"})
    assert desk.results() == {"j": {"by": "b"}}


def test_a_restarted_coordinator_takes_the_results_of_running_jobs():
    desk = WorkerState("j")
    offer = desk.beat("a")
    desk.restart(now=1000)
    assert desk.dispatcher.tick(1001) == []
    desk.end("a", offer, result={})
    assert desk.results() == {"j": {}}


def test_a_job_that_always_crashes_fails_after_three_tries_until_retried():
    desk = WorkerState("j")
    for _ in range(3):
        desk.end("a", desk.beat("a"), error="Traceback")
    assert (desk.beat("a"), desk.ledger.ids("failed")) == (None, {"j": "failed"})
    desk.ledger.retry(["j"])
    desk.end("a", desk.beat("a"), error="Traceback")
    assert isinstance(desk.beat("a"), Offer)


def test_handing_back_and_getting_further_use_no_tries():
    desk = WorkerState("j")
    for step in range(9):
        desk.end("a", desk.beat("a"))
        desk.end("a", desk.beat("a"), error="killed", snapshot={"step": step})
    assert desk.beat("a").snapshot == {"step": 8}


def test_a_machine_on_which_everything_crashes_is_set_aside_and_fails_no_job():
    desk = WorkerState(*"abcdefgh")
    offer = desk.beat("good")
    while crash := desk.beat("bad"):
        desk.end("bad", crash, error="no driver")
    for _ in range(4):
        desk.end("good", offer, result={})
        offer = desk.beat("good")
    assert "set aside" in desk.beat("bad").reason
    assert not any(map(desk.ledger.tries, "abcdefgh"))
    assert not desk.ledger.ids("failed")


def test_jobs_that_crash_everywhere_set_no_machine_aside():
    desk = WorkerState(*"abcd")
    for name in "xy" * 12:
        if offer := desk.beat(name):
            desk.end(name, offer, error="bug")
    assert len(desk.ledger.ids("failed")) == 4
    assert desk.beat("x") is desk.beat("y") is None


def test_a_job_that_ran_out_of_memory_waits_unchanged_for_a_larger_device():
    desk = WorkerState("j")
    first = desk.beat("small", memory=4)
    desk.beat("large", Lease(owner="another", job="x", attempt=1), memory=80)
    desk.end("small", first, error="full", out_of_memory=True)
    assert desk.beat("small", memory=4) is desk.beat("twin", memory=4) is None
    assert desk.beat("large", memory=80).job == first.job


def test_a_job_that_ran_out_of_memory_is_retried_alone():
    desk = WorkerState(*"jkl")
    card = {"machine": "card", "memory": 4}
    first, second = desk.beat("a", **card), desk.beat("b", **card)
    desk.end("a", first, error="full", out_of_memory=True)
    assert desk.beat("a", **card) is None
    desk.end("b", second, result={})
    assert (desk.beat("a", **card).job.id, desk.beat("b", **card)) == ("j", None)


def test_a_malformed_result_or_snapshot_never_reaches_the_ledger():
    desk = WorkerState("j")
    offer = desk.beat("a")
    desk.beat("a", offer.lease, snapshot={"step": "many"})
    desk.end("a", offer, result={"step": "many"})
    assert (desk.results(), desk.beat("a").snapshot, len(desk.ledger.tries("j"))) == ({}, None, 1)


def test_a_machine_that_was_only_cut_off_is_welcome_back():
    desk = WorkerState(*"jklm")
    for name in "abc":
        desk.beat(name, machine="host")
    desk.dispatcher.tick(11)
    for _ in range(3):
        desk.end("other", desk.beat("other"), result={})
    assert isinstance(desk.beat("a", machine="host"), Offer)


def test_another_version_is_turned_away_with_the_reason():
    answer = WorkerState("j").beat("a", version="v0")
    assert isinstance(answer, Refusal)
    assert "runs v0 but the coordinator v1" in answer.reason


def test_an_offer_that_lost_to_another_studys_is_taken_back():
    desk = WorkerState("j")
    desk.beat("a")
    assert desk.beat("a", Lease(owner="another", job="j", attempt=1)) is None
    assert (desk.beat("b").job.id, desk.ledger.failures()) == ("j", [])


def test_a_job_that_is_no_longer_wanted_is_released():
    desk = WorkerState("j")
    offer = desk.beat("a")
    desk.ledger.want([])
    assert desk.beat("a", offer.lease) == Release(lease=offer.lease)


@pytest.mark.parametrize("name", ["a/b", "#", "+", "", "../x"])
def test_a_name_cannot_reach_into_a_topic_or_a_path(name):
    with pytest.raises(ValueError, match="pattern"):
        Profile(name=name, machine="m", version="v")
