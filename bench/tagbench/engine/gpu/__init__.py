"""The tuned step on a card, where launching its thousands of small kernels costs more than running them.

Batches are padded to a few shapes, and each shape's whole step is replayed as one CUDA graph.
"""
