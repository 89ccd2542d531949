"""Getting a blocked agent moving again. Without this, standing before a wide obstacle beats going round it."""

from steer_gym.sim.compiler import kernel
from steer_gym.sim.data.records import Record
from steer_gym.sim.maths.geometry import clip, dot, norm2

PATIENCE = 2.0  # seconds of standing blocked, after which moving on in any safe direction is preferred for as long
RETREAT = 3.0  # seconds in which a vehicle turns round and makes way
BLOCKED = 0.25  # the share of the preferred velocity below which the agent counts as blocked
MOST_SHORTFALL = 0.15  # seconds at the preferred velocity that a blocked agent must make up, to count as free
SLOWNESS_COST = 1.5


class Patience(Record):
    """In seconds."""

    blocked_for: float
    hurry_left: float
    shortfall: float  # of its progress; shaking to and fro does not make it up


@kernel
def cost_of_slowness(patience: Patience, is_new: bool, velocity: complex, preferred: complex, dt: float) -> float:
    """Bring one row's patience up to this step. The cost is 0 until that runs out."""
    if is_new:
        patience.blocked_for = patience.hurry_left = patience.shortfall = 0.0
    share = dot(velocity, preferred) / norm2(preferred) if norm2(preferred) > 1e-12 else 1.0
    patience.shortfall = clip(patience.shortfall + (BLOCKED - share) * dt, 0.0, MOST_SHORTFALL)
    patience.blocked_for = patience.blocked_for + dt if patience.shortfall > 0 else 0.0
    patience.hurry_left = PATIENCE if patience.blocked_for > PATIENCE else patience.hurry_left - dt
    return SLOWNESS_COST if patience.hurry_left > 0 else 0.0


@kernel
def is_time_to_retreat(patience: Patience) -> bool:
    """Whether hurrying has not helped either. While the agent stays blocked, it tries again and retreats in turn."""
    return patience.blocked_for % (2 * PATIENCE + RETREAT) > 2 * PATIENCE
