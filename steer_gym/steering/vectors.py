"""Arithmetic on arrays of (x, y) vectors, shaped (..., 2)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def dot(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1]


def cross(a: Floats, b: Floats) -> Floats:
    """Positive where `b` points to the left of `a`."""
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def length(vectors: Floats) -> Floats:
    return np.sqrt(dot(vectors, vectors))


def scale(vectors: Floats, factors: ArrayLike) -> Floats:
    """Each vector times its own factor."""
    return vectors * np.asarray(factors)[..., None]


def unit(vectors: Floats) -> Floats:
    """Zero stays zero."""
    return scale(vectors, 1 / np.maximum(length(vectors), 1e-12))


def limit(vectors: Floats, most: ArrayLike) -> Floats:
    return scale(vectors, np.minimum(1, np.asarray(most) / np.maximum(length(vectors), 1e-12)))


def left_of(vectors: Floats) -> Floats:
    return np.stack([-vectors[..., 1], vectors[..., 0]], axis=-1)


def rotate(vectors: Floats, direction: Floats) -> Floats:
    """Turn vectors by the angle that takes the x axis to the unit vector `direction`."""
    return scale(direction, vectors[..., 0]) + scale(left_of(direction), vectors[..., 1])


def unrotate(vectors: Floats, direction: Floats) -> Floats:
    return np.stack([dot(direction, vectors), cross(direction, vectors)], axis=-1)


def at_angle(radians: ArrayLike) -> Floats:
    return np.stack([np.cos(radians), np.sin(radians)], axis=-1)


def pick(values: Floats, index: NDArray[np.intp]) -> Floats:
    """From (batch, many, ...) values, row i's entry index[i]."""
    return values[np.arange(len(values)), index]


def as_complex(vectors: Floats) -> NDArray[np.complex128]:
    """A copy as x + yj, the form that kernels take."""
    return np.array(vectors, np.float64, order="C").view(np.complex128).reshape(vectors.shape[:-1])


def as_vectors(numbers: NDArray[np.complex128]) -> Floats:
    """The reverse of `as_complex`."""
    return np.array(numbers, np.complex128, order="C")[..., None].view(np.float64)
