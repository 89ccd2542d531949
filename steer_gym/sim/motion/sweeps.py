"""How a disc that goes straight and one moving body pass each other within a step.

Each function takes the disc at `position` when `start` of the step has gone, going on by `travel` in a whole step,
and looks as far as the fraction `end`. A body that bounced off a wall is followed along each leg of its path.
"""

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.scratch import Sweep
from steer_gym.sim.maths.geometry import NEVER, closest_approach, disc_contact, length, norm2


@inline
def least_gap(sweep: Sweep, position: complex, travel: complex, radii: float, end: float) -> float:
    """The least gap between the two surfaces, from the start of the step."""
    if sweep.bounces > 0:
        return _follow_bounces(sweep, position, travel, radii, 0.0, end, False)[0]
    return length(closest_approach(position - sweep.start, (travel - sweep.travel) * end)) - radii


@inline
def first_contact(
    sweep: Sweep, position: complex, travel: complex, radii: float, start: float, end: float, overlap_counts: bool
) -> tuple[float, complex, complex]:
    """The fraction of the step at which the two meet, where the body then is, and its travel in a whole step."""
    if sweep.bounces > 0:
        _, fraction, place, body_travel = _follow_bounces(sweep, position, travel, radii, start, end, overlap_counts)
        return fraction, place, body_travel
    fraction = start + _contact(
        position - sweep.start - sweep.travel * start, travel - sweep.travel, radii, overlap_counts
    )
    return fraction, sweep.start + sweep.travel * fraction, sweep.travel


@inline
def _contact(offset: complex, travel: complex, radii: float, overlap_counts: bool) -> float:
    return 0.0 if overlap_counts and norm2(offset) <= radii * radii else disc_contact(offset, travel, radii)


@kernel
def _follow_bounces(
    sweep: Sweep, position: complex, travel: complex, radii: float, start: float, end: float, overlap_counts: bool
) -> tuple[float, float, complex, complex]:
    """The least gap, and the first contact as `first_contact` gives it."""
    gap, fraction, place, place_travel = 1e300, NEVER, sweep.start, sweep.travel
    for leg in range(sweep.bounces + 1):
        leg_start, leg_end, leg_origin, body_travel = leg_of(sweep, leg)
        since, until = max(leg_start, start), min(leg_end, end)
        if until >= since and leg_end > leg_start:
            body = leg_origin + body_travel * (since - leg_start)
            offset, relative = position + travel * (since - start) - body, travel - body_travel
            gap = min(gap, length(closest_approach(offset, relative * (until - since))) - radii)
            meeting = since + _contact(offset, relative, radii, overlap_counts)
            if meeting <= until and meeting < fraction:
                fraction, place, place_travel = meeting, body + body_travel * (meeting - since), body_travel
    return gap, fraction, place, place_travel


@inline
def leg_of(sweep: Sweep, leg: int) -> tuple[float, float, complex, complex]:
    """The fractions of the step at which a leg begins and ends, its first point, and its travel in a whole step."""
    start, origin = (sweep.bounce_fractions[leg - 1], sweep.bounce_points[leg - 1]) if leg else (0.0, sweep.start)
    is_last = leg == sweep.bounces
    end, goal = (
        (1.0, sweep.start + sweep.travel) if is_last else (sweep.bounce_fractions[leg], sweep.bounce_points[leg])
    )
    return start, end, origin, (goal - origin) * (1 / max(end - start, 1e-300))
