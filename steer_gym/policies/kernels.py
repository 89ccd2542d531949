"""The arithmetic that networks are made of.

BLAS would round differently for each size of batch, and is several times slower on layers this narrow. In the inline
kernels, arrays are contiguous unless they say otherwise, and their last axis is a multiple of `WIDTH_STEP` long.
"""

import numpy as np
from numpy.typing import NDArray

from steer_gym.sim.compiler import entry, inline, kernel
from steer_gym.sim.data.records import aligned_zeros
from steer_gym.sim.maths.simd import MOST_RAY_LANES, RAY_LANES, load, padded, store, where

Matrix = NDArray[np.float32]
WIDTH_STEP = MOST_RAY_LANES
LINEAR, RELU = np.float32(-np.inf), np.float32(0)  # the floors of a layer's outputs


def zeros(*shape: int) -> Matrix:
    return aligned_zeros(shape, np.float32)


def aligned(array: Matrix) -> Matrix:
    copy = zeros(*array.shape)
    copy[...] = array
    return copy


def dense(inputs: Matrix, weights: Matrix, biases: Matrix | float = 0.0) -> Matrix:
    """`inputs @ weights + biases`, of any width."""
    width = weights.shape[1]
    layer = zeros(len(weights) + 1, padded(width, WIDTH_STEP))
    layer[:-1, :width], layer[-1, :width] = weights, biases
    out = zeros(len(inputs), layer.shape[1])
    _dense(out, layer[-1:], np.require(inputs, np.float32, ["C", "W"]), layer[:-1])
    return out[:, :width]


@entry
def _dense(out: Matrix, biases: Matrix, inputs: Matrix, weights: Matrix) -> None:
    multiply(out, biases, inputs, weights, LINEAR)


@kernel
def multiply(out: Matrix, start: Matrix, left: Matrix, right: Matrix, floor: np.float32) -> None:
    """`out = max(start + left @ right, floor)`. `start` may have one row for all, and `left` may be transposed.

    Four rows at a time keep the processor busy, and the last is repeated to make up four.
    """
    last, own = len(out) - 1, len(start) > 1
    for a in range(0, len(out), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        for first in range(0, out.shape[1], RAY_LANES):
            w, x = load(start[a * own], first), load(start[b * own], first)
            y, z = load(start[c * own], first), load(start[d * own], first)
            for inner in range(len(right)):
                values = load(right[inner], first)
                w, x = w + values * left[a, inner], x + values * left[b, inner]
                y, z = y + values * left[c, inner], z + values * left[d, inner]
            store(out[a], first, max(w, floor))
            store(out[b], first, max(x, floor))
            store(out[c], first, max(y, floor))
            store(out[d], first, max(z, floor))


@kernel
def add_correlation(out: Matrix, ring: Matrix, taps: Matrix) -> None:
    """`out[i] += ring[(i + j) % n] * taps[j]` for all i and j. Each array has n rows, and n is a multiple of 4."""
    count = len(out)
    for first in range(0, out.shape[1], RAY_LANES):
        for i in range(0, count, 4):
            a, b, c = load(ring[i], first), load(ring[i + 1], first), load(ring[i + 2], first)
            w, x, y, z = load(out[i], first), load(out[i + 1], first), load(out[i + 2], first), load(out[i + 3], first)
            for j in range(count):
                source = i + 3 + j
                d, tap = load(ring[np.uint64(source - count * (source >= count))], first), load(taps[j], first)
                w, x, y, z = w + a * tap, x + b * tap, y + c * tap, z + d * tap
                a, b, c = b, c, d
            store(out[i], first, w)
            store(out[i + 1], first, x)
            store(out[i + 2], first, y)
            store(out[i + 3], first, z)


@inline
def fill(out: Matrix, values: Matrix, factor: float) -> None:
    """Every row of `out` becomes the first of the values, times the factor."""
    for row in range(len(out)):
        for first in range(0, out.shape[1], RAY_LANES):
            store(out[row], first, load(values, first) * factor)


@inline
def add(out: Matrix, values: Matrix, factor: float) -> None:
    for first in range(0, out.size, RAY_LANES):
        store(out, first, load(out, first) + load(values, first) * factor)


@inline
def keep_active(out: Matrix, given: Matrix, values: Matrix) -> None:
    """`out` becomes `given` where `values` are positive, and 0 elsewhere: a ReLU, or its derivative."""
    for first in range(0, out.size, RAY_LANES):
        store(out, first, where(load(values, first) > 0, load(given, first), 0))
