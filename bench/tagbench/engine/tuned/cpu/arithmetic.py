"""Arithmetic in fp32 for kernels, in forms that the compiler turns into vector instructions.

Numba takes a plain 1.0 as fp64, which would halve a loop's speed. So constants are named here, in fp32.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from tagbench.engine.tuned.cpu.compiling import Array, inlined

Number = Any  # One fp32 number.

ZERO = np.float32(0)
ONE = np.float32(1)
TWO = np.float32(2)
MINUS_INFINITY = np.float32(-np.inf)

_LOWEST_EXPONENT = np.float32(-87)  # Beyond these two, e to that power is not a normal fp32 number.
_HIGHEST_EXPONENT = np.float32(87)
_LOG2_E = np.float32(np.log2(np.e))
_LN_2 = np.float32(np.log(2))
_TAYLOR = tuple(np.float32(1 / factorial) for factorial in (2, 6, 24, 120, 720))
_EXPONENT_OFFSET = np.float32(2**23 + 127)  # Added to a whole number n, it leaves n + 127 in the lowest bits.


def read(array: Array, index: Any) -> Number:
    """An element of an array of fp32 or bf16, in fp32. Only kernels can call this."""
    raise NotImplementedError


def write(array: Array, index: Any, value: Number) -> None:
    """Set an element of an array of fp32 or bf16, rounding to the nearest. Only kernels can call this."""
    raise NotImplementedError


@overload(read, jit_options={"forceinline": True}, strict=False)
def _read_by_type(array: Any, index: Any) -> Any:
    if array.dtype == types.float32:
        return lambda array, index: array[index]
    return lambda array, index: _from_bits(array[index] << 16)  # bf16 is the upper half of fp32.


@overload(write, jit_options={"forceinline": True}, strict=False)
def _write_by_type(array: Any, index: Any, value: Any) -> Any:
    def write_fp32(array: Array, index: Any, value: Number) -> None:
        array[index] = value

    def write_bf16(array: Array, index: Any, value: Number) -> None:
        bits = _to_bits(value)
        is_odd = (bits >> 16) & 1  # A tie goes to the even neighbour.
        array[index] = np.uint32(bits + 0x7FFF + is_odd) >> 16

    return write_fp32 if array.dtype == types.float32 else write_bf16


@inlined
def _from_bits(bits: Any) -> Number:
    return np.uint32(bits).view(np.float32)


@inlined
def _to_bits(value: Number) -> Any:
    return np.float32(value).view(np.uint32)


@inlined
def exp(value: Number) -> Number:
    """e to the power of `value`, as 2**n * e**rest for a whole n. libm's would be called for one number at a time."""
    value = _HIGHEST_EXPONENT if value > _HIGHEST_EXPONENT else value
    whole = np.rint(value * _LOG2_E)
    rest = value - whole * _LN_2  # Within 0.35 of 0, where seven terms of the series are exact in fp32.
    second, third, fourth, fifth, sixth = _TAYLOR
    series = ONE + rest * (ONE + rest * (second + rest * (third + rest * (fourth + rest * (fifth + rest * sixth)))))
    power_of_two = _from_bits(_to_bits(whole + _EXPONENT_OFFSET) << 23)
    return ZERO if value < _LOWEST_EXPONENT else series * power_of_two


@inlined
def sigmoid(value: Number) -> Number:
    return ONE / (ONE + exp(-value))


@inlined
def tanh(value: Number) -> Number:
    return TWO * sigmoid(TWO * value) - ONE


@inlined
def _flip_negative(bits: Any) -> Any:
    """The bits of an fp32 number as an integer that is in the same order as the numbers are, and back again."""
    signed = np.int32(bits)
    return np.int32(signed ^ ((signed >> 31) & 0x7FFFFFFF))


@inlined
def largest(matrix: Array, row: int) -> Number:
    """The largest number in a row. It is sought among integers, since only that search becomes vector code."""
    best = _flip_negative(_to_bits(MINUS_INFINITY))
    for column in range(matrix.shape[1]):
        best = max(best, _flip_negative(_to_bits(read(matrix, (row, column)))))
    return _from_bits(_flip_negative(best))


@inlined
def softmax(matrix: Array, row: int) -> None:
    """Replace a row of an fp32 matrix by its softmax."""
    shift = largest(matrix, row)
    total = ZERO
    for column in range(matrix.shape[1]):
        matrix[row, column] = exp(matrix[row, column] - shift)
        total += matrix[row, column]
    for column in range(matrix.shape[1]):
        matrix[row, column] /= total


@inlined
def softmax_backward(probabilities: Array, gradients: Array, row: int) -> None:
    """Replace the gradient of a row's probabilities by that of the scores whose softmax they are."""
    expected = ZERO
    for column in range(gradients.shape[1]):
        expected += probabilities[row, column] * gradients[row, column]
    for column in range(gradients.shape[1]):
        gradients[row, column] = probabilities[row, column] * (gradients[row, column] - expected)
