"""Checkpoint averaging: an epoch's model as the mean of the weights at the ends of the last few epochs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import safetensors.torch
import torch
from torch.nn.utils import parameters_to_vector

from tagbench.engine.model import Model


class RecentWeights:
    """A model's weights at the ends of its last epochs, in the host's memory. `count` epochs make an average."""

    def __init__(self, model: Model, count: int) -> None:
        self._parameters = list(model.parameters())
        self._count = count
        self._earlier: list[torch.Tensor] = []  # Each has all parameters end to end. The oldest is first.

    @contextmanager
    def end_of_epoch(self) -> Iterator[None]:
        """Within this context the model has the average. Its own weights are kept for the next epochs' averages."""
        own = parameters_to_vector(self._parameters).detach().cpu()
        window = [*self._earlier, own]
        self._set(sum(self._earlier, start=own) / len(window))
        yield
        self._set(own)
        self._earlier = window[1:] if len(window) == self._count else window

    def save(self, path: Path) -> None:
        safetensors.torch.save_file({str(number): weights for number, weights in enumerate(self._earlier)}, path)

    def load(self, path: Path) -> None:
        by_number = safetensors.torch.load_file(path)
        self._earlier = [by_number[str(number)] for number in range(len(by_number))]

    @torch.no_grad()
    def _set(self, weights: torch.Tensor) -> None:
        """Copy weights into the parameters, which stay where they are in memory, as the optimizer needs."""
        parts = weights.split([parameter.numel() for parameter in self._parameters])
        for parameter, part in zip(self._parameters, parts, strict=True):
            parameter.copy_(part.view_as(parameter))
