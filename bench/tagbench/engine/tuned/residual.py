"""What lies between two blocks of a Transformer: dropout, the residual sum and layer normalisation."""

from torch import Tensor
from torch.nn import LayerNorm

from tagbench.engine.tuned.dispatch import with_cpu_kernel
from tagbench.engine.tuned.dropout import dropout


@with_cpu_kernel
def add_and_normalise(residual: Tensor, update: Tensor, rate: float, norm: LayerNorm) -> tuple[Tensor, Tensor]:
    """The fp32 `residual` plus the `update` after dropout, and that sum normalised, in the update's precision.

    All four are [tokens, hidden].
    """
    total = residual + dropout(update, rate)
    return total, norm(total).to(update.dtype)
