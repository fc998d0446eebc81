import json

import pytest

from tagpool import devices, processes
from tagpool.blobs import Blobs
from tagpool.devices import Slot
from tagpool.errors import BlobError, PoolError
from tagpool.gpus import Gpu, allowed_gpus
from tagpool.hosting import init_pool
from tagpool.joining import read_join
from tagpool.link import BrokerAccess
from tagpool.worker import Pace

GPUS = [Gpu(0, "GPU-aa", 1), Gpu(1, "GPU-bb", 0.1), Gpu(2, "GPU-cc", 1)]


@pytest.fixture
def join(tmp_path):
    return init_pool(tmp_path / "pool", "lab.example", 8883, 5443)


def test_a_pools_files_are_private_and_never_overwritten(join):
    assert {path.stat().st_mode & 0o777 for path in join.parent.iterdir()} == {0o600}
    read = read_join(join)
    assert read.broker.password not in repr(read) and read.mlflow.password not in repr(read)
    with pytest.raises(PoolError, match="not empty"):
        init_pool(join.parent, "lab.example", 8883, 5443)


def test_a_join_file_that_others_can_read_is_refused(join):
    join.chmod(0o644)
    with pytest.raises(PoolError, match="chmod 600"):
        read_join(join)


@pytest.mark.parametrize(
    ("service", "change"),
    [
        ("broker", {"tls": False}),
        ("broker", {"password": ""}),
        ("mlflow", {"url": "http://lab.example"}),
        ("mlflow", {"password": ""}),
    ],
)
def test_beyond_loopback_both_services_need_a_password_and_tls(join, service, change):
    settings = json.loads(join.read_text())
    secret = settings[service]["password"]
    join.write_text(json.dumps(settings | {service: settings[service] | change}))
    with pytest.raises(PoolError, match="on another machine needs") as error:
        read_join(join)
    assert secret[:8] not in str(error.value)


@pytest.mark.parametrize(
    ("visible", "chosen", "numbers"),
    [
        (None, None, [0, 1, 2]),
        ("", None, []),
        ("-1", None, []),
        ("2, 0", None, [0, 2]),
        ("GPU-b", None, [1]),
        ("0,2", [2], [2]),
    ],
)
def test_a_worker_keeps_to_the_gpus_it_is_given(visible, chosen, numbers):
    assert [gpu.number for gpu in allowed_gpus(GPUS, visible, chosen)] == numbers


def test_a_hidden_gpu_cannot_be_chosen():
    with pytest.raises(PoolError, match="GPU 1 is not there"):
        allowed_gpus(GPUS, "0", [1])


def test_there_is_a_worker_for_each_gpu_or_else_each_core(monkeypatch):
    monkeypatch.setattr("tagpool.gpus.installed_gpus", lambda: GPUS)
    assert devices.slots() == [Slot()] * devices.cores()
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert sorted(slot.uuid for slot in devices.slots()) == ["GPU-aa", "GPU-bb", "GPU-cc"]


def test_no_worker_starts_on_a_gpu_that_someone_has_filled(monkeypatch, tmp_path):
    gpus = list(GPUS)
    monkeypatch.setattr(processes, "installed_gpus", lambda: gpus)
    slots, access = (
        [Slot(gpu=gpu.number, uuid=gpu.uuid) for gpu in GPUS],
        BrokerAccess(host="127.0.0.1", port=1, username="", password=""),
    )
    with processes.WorkerProcesses(
        "code", slots, access, Pace(), {}, tmp_path
    ) as workers:  # A module that reads its input and waits.
        workers.replace_ended()
        assert workers.waiting == [slots[1]]
        gpus[1] = gpus[1]._replace(free=1)
        workers.replace_ended()
        assert workers.waiting == []


def test_a_damaged_blob_is_found_by_its_hash_and_a_name_is_never_a_path(tmp_path):
    blobs = Blobs(tmp_path)
    digest = blobs.write(b"weights")
    (tmp_path / digest).write_bytes(b"weight")
    with pytest.raises(BlobError, match="damaged"):
        blobs.read(digest)
    assert digest not in blobs
    with pytest.raises(ValueError, match="not a SHA-256"):
        blobs.read("../secret")
