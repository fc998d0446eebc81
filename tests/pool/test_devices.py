"""Finding GPUs, with a stand-in for NVIDIA's library."""

from types import SimpleNamespace

import pynvml
import pytest

from tagpool import devices
from tagpool.devices import Processor
from tagpool.errors import PoolError
from tagpool.gpus import Gpu, driver_version, usable_gpus


def card(uuid, **changes):
    """What NVML tells of a card. An integer in place of a value is the code of the error that asking for it gives."""
    memory = SimpleNamespace(free=20, total=80)
    told = {"UUID": uuid, "Name": "H100", "CudaComputeCapability": (9, 0), "MemoryInfo": memory}
    return told | {"MigMode": pynvml.NVML_ERROR_NOT_SUPPORTED} | changes


def divided_card(uuid, *instances):
    return card(uuid, MigMode=[1, 1], MemoryInfo=pynvml.NVML_ERROR_NO_PERMISSION, instances=instances)


def answer(value):
    if isinstance(value, int):
        raise pynvml.NVMLError(value)
    return value


@pytest.fixture
def driver(monkeypatch, tmp_path):
    """Gives a function that installs a driver with some cards, or one that fails to start."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr("tagpool.gpus.PCI_DEVICES", tmp_path)

    def install(*cards, start=None):
        functions = {
            "Init": lambda: answer(start),
            "Shutdown": lambda: None,
            "DeviceGetCount": lambda: len(cards),
            "DeviceGetHandleByIndex": lambda number: answer(cards[number]),
            "DeviceGetMaxMigDeviceCount": lambda card: len(card["instances"]),
            "DeviceGetMigDeviceHandleByIndex": lambda card, index: answer(card["instances"][index]),
            "DeviceGetGpuInstanceId": lambda instance: int(instance["UUID"][-1]),
            "DeviceGetComputeInstanceId": lambda instance: 0,
            "SystemGetDriverVersion": lambda: "560.35.03",
            "SystemGetCudaDriverVersion": lambda: 12060,
        }
        for query in card(""):
            functions[f"DeviceGet{query}"] = lambda card, query=query: answer(card[query])
        for name, function in functions.items():
            monkeypatch.setattr(pynvml, f"nvml{name}", function)

    return install


def test_a_card_and_its_driver_are_described(driver):
    driver(card("GPU-a"))
    assert usable_gpus() == [Gpu(0, "GPU-a", free=0.25, memory=80, name="H100", capability=(9, 0))]
    assert driver_version() == "560.35.03, for CUDA up to 12.6"


@pytest.mark.parametrize("code", [pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED])
def test_without_a_driver_or_a_card_there_are_no_gpus(driver, code):
    driver(start=code)
    assert (usable_gpus(), driver_version()) == ([], None)


@pytest.mark.parametrize(
    ("code", "way_out"),
    [
        (pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH, "Restart the machine"),
        (pynvml.NVML_ERROR_NO_PERMISSION, "Ask for access"),
        (pynvml.NVML_ERROR_DRIVER_NOT_LOADED, "Install it again"),
        (pynvml.NVML_ERROR_UNKNOWN, "nvidia-smi"),
    ],
)
def test_a_broken_driver_is_an_error_with_the_way_out(driver, tmp_path, code, way_out):
    (tmp_path / "0000:01:00.0").mkdir()
    (tmp_path / "0000:01:00.0/vendor").write_text("0x10de\n")
    (tmp_path / "0000:01:00.0/class").write_text("0x030200\n")
    driver(start=code)
    with pytest.raises(PoolError, match=f"{way_out}.*CUDA_VISIBLE_DEVICES= "):
        devices.slots()


@pytest.mark.parametrize("visible", ["", "-1", "NoDevFiles"])
def test_the_driver_is_not_asked_if_all_gpus_are_hidden(monkeypatch, visible):
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: pytest.fail("it was asked"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert {slot.gpu for slot in devices.slots()} == {None}
    assert driver_version() is None


def test_a_card_that_does_not_tell_its_memory_is_usable(driver):
    driver(card("GPU-a", MemoryInfo=pynvml.NVML_ERROR_NOT_SUPPORTED))
    assert [(gpu.uuid, gpu.free, gpu.memory) for gpu in usable_gpus()] == [("GPU-a", 1, 0)]


@pytest.mark.parametrize(
    ("visible", "uuids"),
    [
        (None, ["MIG-1", "MIG-2", "GPU-b"]),
        ("MIG-2", ["MIG-2"]),
        ("MIG-GPU-a/1/0", ["MIG-1"]),
        ("0", ["MIG-1", "MIG-2"]),
    ],
)
def test_each_mig_instance_is_a_gpu(driver, monkeypatch, visible, uuids):
    driver(divided_card("GPU-a", card("MIG-1"), pynvml.NVML_ERROR_NOT_FOUND, card("MIG-2")), card("GPU-b"))
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.uuid for gpu in usable_gpus()] == uuids


def test_a_divided_card_without_instances_is_an_error(driver):
    driver(divided_card("GPU-a"))
    with pytest.raises(PoolError, match="GPU 0 cannot be used: it is in MIG mode"):
        usable_gpus()


def test_a_lost_card_is_an_error_unless_it_is_hidden(driver, monkeypatch):
    driver(pynvml.NVML_ERROR_GPU_IS_LOST, card("GPU-b"))
    with pytest.raises(PoolError, match="GPU 0 cannot be used: the card no longer answers"):
        usable_gpus()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert [gpu.number for gpu in usable_gpus()] == [1]


def test_someone_elses_card_is_passed_over(driver):
    driver(pynvml.NVML_ERROR_NO_PERMISSION, card("GPU-b"))
    assert [gpu.number for gpu in usable_gpus()] == [1]


def test_a_mistyped_gpu_does_not_mean_the_cpu(driver, monkeypatch):
    driver(card("GPU-a"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    with pytest.raises(PoolError, match="names no GPU of this machine"):
        usable_gpus()


def test_a_cpu_is_known_by_its_name_and_its_vector_instructions(monkeypatch, tmp_path):
    (tmp_path / "cpuinfo").write_text("model name\t: AMD  EPYC\nflags\t\t: fpu fma avx2\n")
    monkeypatch.setattr(devices, "CPU_INFO", tmp_path / "cpuinfo")
    assert devices.processor() == Processor("AMD EPYC", ("avx2", "fma"))
