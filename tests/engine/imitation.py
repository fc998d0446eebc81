"""What a CUDA graph and the fused LSTM and GRU cells do, on the CPU, so that the GPU's path is tested everywhere."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
# They wait for the GPU, or copy from the host.
UNCAPTURABLE = {"_local_scalar_dense", "equal", "nonzero", "masked_select", "repeat_interleave", "lift_fresh"}
UNCAPTURABLE |= {"index", "index_put", "index_put_", "_index_put_impl_"}


class Tape(TorchDispatchMode):
    """Notes each kernel with its very tensors and numbers, and what it overwrote."""

    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        if kernel.overloadpacket.__name__ in UNCAPTURABLE:
            raise RuntimeError(f"{kernel} cannot be captured")
        parameters, kwargs = kernel._schema.arguments, kwargs or {}
        given = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | kwargs
        written = [given[p.name] for p in parameters if p.alias_info and p.alias_info.is_write]
        self.overwritten += [(tensor, tensor.clone()) for tensor in tree_leaves(written)]
        result = kernel(*args, **kwargs)
        if not kernel.is_view:
            self.calls.append((kernel, args, kwargs, result))
        return result

    @torch.no_grad()
    def undo(self):
        while self.overwritten:
            torch.Tensor.copy_(*self.overwritten.pop())

    @torch.no_grad()
    def replay(self):
        for kernel, args, kwargs, result in self.calls:
            for place, value in zip(tree_leaves(result), tree_leaves(kernel(*args, **kwargs)), strict=True):
                if place is not value:
                    place.copy_(value)


class Recorder:
    """As on a GPU, a recording has no effect, and a replay runs no Python of ours and keeps every address."""

    def __init__(self, device):
        pass

    def upload(self, values, destination):
        destination.copy_(values)

    def run_uncaptured(self, work):
        work()

    def record(self, work):
        with torch.random.fork_rng(devices=[]), Tape() as tape:
            work()
        tape.undo()
        return tape.replay


def _cell(input_gates, hidden_gates, previous, *biases):
    i, f, c, o = (input_gates + hidden_gates).chunk(4, 1)
    i, f, c, o = i.sigmoid(), f.sigmoid(), c.tanh(), o.sigmoid()
    memory = f * previous + i * c
    return o * memory.tanh(), memory, torch.cat([i, f, c, o], 1)


def _cell_backward(d_hidden, d_memory, previous, memory, activations, has_bias):
    i, f, c, o = activations.chunk(4, 1)
    d_memory = d_memory + d_hidden * o * (1 - memory.tanh() ** 2)
    d_i, d_f, d_o = d_memory * c, d_memory * previous, d_hidden * memory.tanh()
    d_gates = d_i * i * (1 - i), d_f * f * (1 - f), d_memory * i * (1 - c * c), d_o * o * (1 - o)
    return torch.cat(d_gates, 1), d_memory * f, None


def _gru_cell(input_gates, hidden_gates, previous, *biases):
    (input_r, input_z, input_n), (hidden_r, hidden_z, hidden_n) = input_gates.chunk(3, 1), hidden_gates.chunk(3, 1)
    r, z = (input_r + hidden_r).sigmoid(), (input_z + hidden_z).sigmoid()
    n = (input_n + r * hidden_n).tanh()
    return n + z * (previous - n), torch.cat([r, z, n, previous, hidden_n], 1)


def _gru_cell_backward(d_hidden, workspace, has_bias):
    r, z, n, previous, hidden_n = workspace.chunk(5, 1)
    d_n = d_hidden * (1 - z) * (1 - n * n)
    d_r, d_z = d_n * hidden_n * r * (1 - r), d_hidden * (previous - n) * z * (1 - z)
    return torch.cat([d_r, d_z, d_n], 1), torch.cat([d_r, d_z, d_n * r], 1), d_hidden * z, None, None


KERNELS = torch.library.Library("aten", "IMPL")
KERNELS.impl("_thnn_fused_lstm_cell", _cell, "CPU")
KERNELS.impl("_thnn_fused_lstm_cell_backward_impl", _cell_backward, "CPU")
KERNELS.impl("_thnn_fused_gru_cell", _gru_cell, "CPU")
KERNELS.impl("_thnn_fused_gru_cell_backward", _gru_cell_backward, "CPU")
