"""Getting a blocked agent moving again. Without this, standing before a wide obstacle beats going round it."""

from steer_gym.sim.compiler import kernel
from steer_gym.sim.data.records import Record
from steer_gym.sim.maths.geometry import dot, norm2

PATIENCE = 2.0  # seconds of standing blocked, after which moving on in any safe direction is preferred for as long
RETREAT = 3.0  # seconds in which a vehicle turns round and makes way
BLOCKED = 0.25  # the share of the preferred velocity below which the agent counts as blocked
SLOWNESS_COST = 1.5


class Patience(Record):
    """In seconds."""

    blocked_for: float
    hurry_left: float


@kernel
def cost_of_slowness(patience: Patience, is_new: bool, velocity: complex, preferred: complex, dt: float) -> float:
    """Bring one row's patience up to this step. The cost is 0 until that runs out."""
    if is_new:
        patience.blocked_for = patience.hurry_left = 0.0
    is_blocked = dot(velocity, preferred) < BLOCKED * norm2(preferred)
    patience.blocked_for = patience.blocked_for + dt if is_blocked else 0.0
    patience.hurry_left = PATIENCE if patience.blocked_for > PATIENCE else patience.hurry_left - dt
    return SLOWNESS_COST if patience.hurry_left > 0 else 0.0


@kernel
def is_time_to_retreat(patience: Patience) -> bool:
    """Whether hurrying has not helped either. While the agent stays blocked, it tries again and retreats in turn."""
    return patience.blocked_for % (2 * PATIENCE + RETREAT) > 2 * PATIENCE
