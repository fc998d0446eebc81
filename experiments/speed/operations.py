"""The device operations in one GPU step of the reference model. They are counted without a card, on meta tensors."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import triton
from torch.utils._python_dispatch import TorchDispatchMode

import tagbench
from speed.processes import table
from speed.setting import EXPERIMENTS
from tagbench.data.examples import Examples
from tagbench.data.text.vocabulary import SPECIALS, Sequences, Vocabulary
from tagbench.engine.batch_step import take_step
from tagbench.engine.batches import Dataset
from tagbench.engine.device import CPU
from tagbench.engine.loading import build_architecture
from tagbench.engine.optimizer import METHODS, Optimizer
from tagbench.engine.recipe import Network, Recipe
from tagbench.engine.tuned import dispatch
from tagbench.sweep.sizes import likely_vocabulary
from tagpool.blobs import Blobs

META = torch.device("meta")
LENGTH = 32  # Of the padded source, and of the padded target.
ALLOCATIONS = {"empty", "empty_like", "new_empty", "empty_strided", "_unsafe_view"}  # They launch nothing.
PRODUCTS = {"mm", "bmm", "addmm", "addmm_", "baddbmm"}
MOVES = {"_to_copy", "copy_", "clone", "cat", "stack", "constant_pad_nd", "index_select", "slice_backward"}
MOVES |= {"zeros", "zeros_like", "new_zeros", "select_backward"}
KINDS = ("Matrix products", "Triton kernels", "Other arithmetic", "Only moving data")


class _Counting(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.counts: Counter[str] = Counter()

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = operation.overloadpacket.__name__
        if name in PRODUCTS:
            self.counts["Matrix products"] += 1
        elif name in MOVES:
            self.counts["Only moving data"] += 1
        elif not operation.is_view and name not in ALLOCATIONS:
            self.counts["Other arithmetic"] += 1
        if name == "_fused_adam_":  # It has no version for meta tensors.
            return None
        return operation(*args, **(kwargs or {}))

    def launch(self, *_: object, **__: object) -> None:
        self.counts["Triton kernels"] += 1


def _count(optim: str, blobs: Blobs) -> Counter[str]:
    cell = tagbench.load_study(EXPERIMENTS / "opus.yaml").cells[0]
    tokens = (*SPECIALS, *map(str, range(likely_vocabulary(cell).target + 1)))  # Hardly any real size is aligned.
    vocabulary = blobs.write(Vocabulary(source=tokens, target=tokens).model_dump_json().encode())
    network = Network(options=cell.model.effective, vocabulary=vocabulary, tuned=True, precision="bf16")
    unread = Examples(source=vocabulary, target=vocabulary)
    size = cell.train.batch_size
    settings = {"optim": optim, "batch_size": size, "max_grad_norm": 5, "param_init": 0.1, "seed": 1}
    recipe = Recipe.model_validate({"network": network, "train": unread, "valid": unread, **settings})
    sentences = Sequences(np.full(size * (LENGTH - 1), len(SPECIALS)), np.full(size, LENGTH - 1))
    batch = Dataset(sentences, sentences).batch(np.arange(size), CPU).to_fixed_shape(size).to(META)

    architecture = build_architecture(network, blobs, META)
    optimizer = Optimizer(architecture.model.train().parameters(), recipe)
    rate = torch.ones((), device=META)
    counting = _Counting()
    with (
        counting,
        patch.object(dispatch, "uses_gpu_kernels", return_value=True),
        patch.object(triton.JITFunction, "run", counting.launch),
    ):
        take_step(architecture, optimizer, batch, rate, label_smoothing=None)
    return counting.counts


def run(folder: Path) -> Iterator[str]:
    rows = []
    for optim in METHODS:
        counts = _count(optim, Blobs(folder))
        rows.append((optim, *(f"{counts[kind]:,}" for kind in KINDS), f"**{counts.total():,}**"))
    yield table(("Optimizer", *KINDS, "All"), rows)
