"""One contract, which the embedded broker and Mosquitto both keep."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

import support
from support import needs_mosquitto, wait_for
from tagpool import hosting
from tagpool.broker import embedded_broker
from tagpool.coordinator import Coordinator
from tagpool.errors import PoolError
from tagpool.joining import read_join
from tagpool.ledger import Ledger
from tagpool.link import BrokerConnection
from tagpool.protocol import MAX_BYTES, REPORTS_TOPIC, Job, Refusal
from tagpool.services import free_port


@pytest.fixture(params=["embedded", pytest.param("mosquitto", marks=needs_mosquitto)])
def access(request, tmp_path):
    if request.param == "embedded":
        with embedded_broker() as access:
            yield access
    else:
        join = hosting.init_pool(tmp_path / "pool", "localhost", free_port(), free_port())
        with hosting.serve_broker(join.parent):
            yield read_join(join).broker


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def start_worker(stack, access, name, broken=False, hang=600):
    script = support.__file__.replace("support.py", "toy_worker.py")
    process = stack.enter_context(
        subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    )
    stack.callback(process.kill)
    process.stdin.write(
        json.dumps({"access": access.model_dump(), "name": name, "broken": broken, "hang": hang}).encode()
    )
    process.stdin.close()
    return process


def start_coordinator(stack, access, owner="me"):
    return stack.enter_context(Coordinator(access, Ledger(":memory:"), owner, "v", lease_seconds=60))


def run_jobs(numbers, *coordinators):
    def are_done():
        for coordinator in coordinators:
            coordinator.serve(0.01)
        return not any(each.dispatcher.ledger.ids("queued", "running") for each in coordinators)

    for coordinator in coordinators:
        coordinator.want(Job(id=str(number), kind="double", payload={"number": number}) for number in numbers)
    wait_for(are_done, pause=0)
    return [{int(id): result["double"] for _, id, _, result, _ in c.dispatcher.ledger.results()} for c in coordinators]


def test_workers_serve_several_studies_and_each_job_gets_its_result(access, stack):
    for name in "ab":
        start_worker(stack, access, name)
    studies = [start_coordinator(stack, access, owner) for owner in ("first", "second")]
    assert run_jobs(range(20), *studies) == [{number: 2 * number for number in range(20)}] * 2


def test_a_machine_on_which_everything_crashes_is_set_aside(access, stack):
    start_worker(stack, access, "good")
    start_worker(stack, access, "bad", broken=True)
    coordinator = start_coordinator(stack, access)
    peers = coordinator.dispatcher.workers
    wait_for(lambda: coordinator.serve(0.05) or len(peers) == 2)
    assert len(run_jobs(range(40), coordinator)[0]) == 40
    assert "set aside" in wait_for(lambda: coordinator.serve(0.05) or peers["bad"].refusal)
    assert "RuntimeError: no driver" in coordinator.dispatcher.ledger.failures()[0].error


def test_a_worker_whose_job_hangs_ends_itself(access, stack):
    worker, coordinator = start_worker(stack, access, "a", hang=0.2), start_coordinator(stack, access)
    coordinator.want([Job(id="j", kind="double", payload={"seconds": 600})])
    assert wait_for(lambda: coordinator.serve(0.05) or worker.poll()) == 1


def test_a_wrong_password_is_refused(access):
    with pytest.raises(PoolError, match="password"):
        BrokerConnection(access.model_copy(update={"password": "wröng"}), REPORTS_TOPIC)


def test_by_default_the_broker_listens_on_loopback_only(access):
    listening = [c.laddr.ip for c in psutil.net_connections() if c.status == "LISTEN" and c.laddr.port == access.port]
    assert listening == ["127.0.0.1"]


def test_malformed_messages_are_logged_and_dropped(access, stack, caplog):
    link = BrokerConnection(access, REPORTS_TOPIC)
    stack.callback(link.close)
    future = {"protocol": 2, "type": "refusal", "reason": "x"}
    for payload in (b"\x80\x04 not JSON", b"{}", json.dumps(future), b" " * (MAX_BYTES + 1)):
        link._client.publish(REPORTS_TOPIC, payload)
    link.send(REPORTS_TOPIC, Refusal(reason="sound"))
    assert wait_for(lambda: link.receive(1)) == Refusal(reason="sound")
    assert caplog.text.count("Dropped a") == 4
    assert "of protocol 2: install one version" in caplog.text


def test_a_broker_that_is_not_there_is_named(access):
    with socket.socket() as unused, pytest.raises(PoolError, match="cannot be reached"):
        unused.bind(("127.0.0.1", 0))
        BrokerConnection(
            access.model_copy(update={"host": "127.0.0.1", "port": unused.getsockname()[1]}), REPORTS_TOPIC
        )
