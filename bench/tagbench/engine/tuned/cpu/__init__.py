"""The tuned step's operations as loops that Numba compiles for the CPU at hand.

Each module has the name of the one in `tuned/` that defines its operations in torch, and says what they compute.
`compiling.py` and `arithmetic.py` are what they share.
"""
