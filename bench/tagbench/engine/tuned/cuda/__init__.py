"""The operations of `tuned/` as Triton kernels, for a GPU. Each module has the name of the one whose work it does.

A kernel is launched as a grid of programs, and its arguments are pointers. A model's widths are constants of the
kernel, so it is compiled once for each width. Arithmetic is in fp32, and a store rounds to its tensor's type.
"""
