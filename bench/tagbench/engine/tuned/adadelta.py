"""Adadelta's update of one tensor (Zeiler 2012), with torch's defaults."""

from torch import Tensor

from tagbench.engine.tuned.dispatch import with_gpu_kernel

RHO = 0.9
EPSILON = 1e-6


@with_gpu_kernel
def adadelta_change(gradient: Tensor, gradient_mean_square: Tensor, change_mean_square: Tensor) -> Tensor:
    """What to subtract from the weight at rate 1. The two averages are updated, and the gradient may be overwritten."""
    gradient_mean_square.mul_(RHO).addcmul_(gradient, gradient, value=1 - RHO)
    gradient_rms = (gradient_mean_square + EPSILON).sqrt_()
    change_rms = (change_mean_square + EPSILON).sqrt_()
    change = change_rms.div_(gradient_rms).mul_(gradient)
    change_mean_square.mul_(RHO).addcmul_(change, change, value=1 - RHO)
    return change
