"""A GPU on which torch cannot compute is refused at the start."""

import pytest
import torch

from tagbench.engine.device import claim_device
from tagbench.engine.gpu import start_check
from tagbench.engine.torch_build import TorchBuild

BUILD = TorchBuild(version="2.16.0", cuda="13.2", architectures=("sm_75", "sm_80", "sm_90a", "compute_100"))


@pytest.mark.parametrize(
    ("capability", "error", "message"),
    [
        ((6, 1), "no kernel image", r"no kernels for A Card \(compute capability 6.1\).*CUDA 13.2.*sm_75.*cu126"),
        ((8, 6), "out of memory", r"cannot compute on A Card \(compute capability 8.6\): CUDA error: out of memory"),
    ],
)
def test_a_gpu_that_fails_its_first_operation_is_named_with_the_way_out(monkeypatch, capability, error, message):
    def fail(*arguments, **options):
        raise RuntimeError(f"CUDA error: {error}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "A Card")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    monkeypatch.setattr(torch, "set_flush_denormal", lambda mode: True)
    monkeypatch.setattr(torch, "ones", fail)
    monkeypatch.setattr(start_check, "installed_build", lambda: BUILD)
    with pytest.raises(OSError, match=f"{message}.*CUDA_VISIBLE_DEVICES= "):
        claim_device()


def test_machine_code_serves_one_major_version_and_portable_code_all_later_ones():
    capabilities = [(5, 2), (7, 0), (7, 5), (8, 9), (9, 0), (12, 0)]
    assert [each for each in capabilities if BUILD.lacks_kernels_for(each)] == [(5, 2), (7, 0)]
    assert TorchBuild(version="2.2.2", cuda="12.1", architectures=("sm_90",)).lacks_kernels_for((12, 0))
