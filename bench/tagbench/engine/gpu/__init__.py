"""The tuned step on a GPU, where launching its thousands of small kernels costs more than running them.

Batches are padded to a few shapes, and each shape's whole step is replayed as one CUDA graph. A GPU has kernels
of its own, so every job first checks its tuned architecture against the stock one.
"""
