"""Random numbers whose whole state lives in a world, so that no two worlds share any."""

import math

import numpy as np

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.humans import Twister
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.state import Stream
from steer_gym.sim.maths.formulas import GOLDEN, scramble, unit_interval

# An episode's seed and one of these numbers are hashed to start a stream. Policies use those from 2**63.
OBSTACLE_STREAM, TARGET_STREAM = 0, 1
FIRST_SENSOR_STREAM = 2  # and one more for each observation
FIRST_GOAL_STREAM = 2**60
FIRST_TASK_STREAM = 2**61
FIRST_DRAW_STREAM = 2**62
TAIL, LAYER_AREA = 3.442619855899, 9.91256303526217e-3  # of a ziggurat with 128 layers


@inline
def uniform(stream: Stream) -> float:
    stream.state += GOLDEN  # type: ignore[assignment]
    return unit_interval(scramble(stream.state))


@inline
def between(stream: Stream, low: float, high: float) -> float:
    return low + (high - low) * uniform(stream)


@kernel
def any_direction(stream: Stream) -> complex:
    while True:  # quicker than a sine and a cosine
        x, y = between(stream, -1.0, 1.0), between(stream, -1.0, 1.0)
        if 1e-6 < x * x + y * y <= 1:
            return complex(x, y) * (1 / math.sqrt(x * x + y * y))


@kernel
def any_point(stream: Stream, low: complex, high: complex) -> complex:
    x = between(stream, low.real, high.real)
    return complex(x, between(stream, low.imag, high.imag))


def _ziggurat_edges() -> Array:
    """The widths of 128 layers of equal area under the bell curve, from the bottom, and a last 0."""
    edges = [LAYER_AREA / math.exp(-0.5 * TAIL**2), TAIL]
    while len(edges) < 128:
        edges.append(math.sqrt(-2 * math.log(LAYER_AREA / edges[-1] + math.exp(-0.5 * edges[-1] ** 2))))
    return np.array([*edges, 0.0])


_EDGES = _ziggurat_edges()


@inline
def gaussian(stream: Stream) -> float:
    """Marsaglia and Tsang's ziggurat method (2000). All but one draw in 36 need only a multiplication."""
    while True:
        stream.state += GOLDEN  # type: ignore[assignment]
        bits = scramble(stream.state)
        layer = np.int64(bits & np.uint64(127))
        x = (2 * unit_interval(bits) - 1) * _EDGES[layer]
        if abs(x) < _EDGES[layer + 1]:
            return x
        if layer == 0:
            return math.copysign(_beyond_tail(stream), x)
        if between(stream, _bell(_EDGES[layer]), _bell(_EDGES[layer + 1])) < _bell(x):
            return x


@inline
def _bell(x: float) -> float:
    return math.exp(-0.5 * x * x)


@kernel
def _beyond_tail(stream: Stream) -> float:
    while True:
        excess = -math.log(1 - uniform(stream)) / TAIL
        if -2 * math.log(1 - uniform(stream)) > excess * excess:
            return TAIL + excess


@kernel
def seed_twister(twister: Twister, seed: int) -> None:
    """Start the stream of NumPy's legacy `RandomState(seed)`, which defines CrowdNav's test cases.

    Numba has this generator too, but only as one global that users' own kernels share.
    """
    word = seed & 0xFFFFFFFF
    for i in range(624):
        twister.words[i] = word
        word = (1812433253 * (word ^ (word >> 30)) + i + 1) & 0xFFFFFFFF
    twister.next = 0


@kernel
def _twister_word(twister: Twister) -> int:
    words, i = twister.words, twister.next
    twister.next = (i + 1) % 624
    joined = (words[i] & 0x80000000) | (words[twister.next] & 0x7FFFFFFF)
    word = words[(i + 397) % 624] ^ (joined >> 1) ^ ((joined & 1) * 0x9908B0DF)
    words[i] = word
    word ^= word >> 11
    word ^= (word << 7) & 0x9D2C5680
    word ^= (word << 15) & 0xEFC60000
    return word ^ (word >> 18)


@kernel
def twister_uniform(twister: Twister) -> float:
    high = _twister_word(twister) >> 5
    return np.float64((high << 26) + (_twister_word(twister) >> 6)) * 2.0**-53
