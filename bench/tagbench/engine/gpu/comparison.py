"""Comparing the results of the tuned step with those that it should equal, but for rounding."""

from torch import Tensor

from tagbench.study.options import Precision

TOLERANCE: dict[Precision, float] = {"fp32": 0.01, "bf16": 0.1}  # As a share of a tensor's norm.


class Disagreement(RuntimeError):
    """The tuned step, or a replay of it, gives another result than it should."""


def require_near(what: str, got: dict[str, Tensor], wanted: dict[str, Tensor], tolerance: float) -> None:
    """Raise `Disagreement` unless each tensor is within `tolerance` of the wanted one, as a share of that one's norm.

    A very small tensor is mostly rounding, so it is judged by a thousandth of the largest norm. A NaN always fails.
    `what` begins the error's message.
    """
    largest_norm = max(tensor.norm().item() for tensor in wanted.values())
    for name, tensor in wanted.items():
        scale = tensor.norm().clamp(min=0.001 * largest_norm)
        distance = (got[name] - tensor).norm()
        error = (distance / scale).item()
        if not error <= tolerance:
            raise Disagreement(f"{what} by {error:.1%} in {name}")


def error_text(error: Exception) -> str:
    """Why a check failed, for the log: the error's message, or its type if it has none."""
    message = str(error)
    if message:
        return message
    return repr(error)
