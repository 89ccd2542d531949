"""How an agent with an outline, or on an arc, passes a wall, a disc or another agent within a step.

No closed form gives that. So the true gap is measured at moments between which no point can move by more than half of
it. That misses no contact (conservative advancement), and finds the least gap to about 3% of itself.
"""

import math
from typing import NamedTuple

from steer_gym.sim.compiler import inline, kernel, view
from steer_gym.sim.data.model import Model, Outline, Wall
from steer_gym.sim.data.scratch import Scratch, Sweep
from steer_gym.sim.data.state import Agent, World, first_agent_body, team_of
from steer_gym.sim.maths.complex_lanes import rotation
from steer_gym.sim.maths.geometry import NEVER, clip, dot, from_wall, length, unit
from steer_gym.sim.maths.outlines import Gap, outline_gap, point_gap, segment_gap
from steer_gym.sim.motion.sweeps import leg_of
from steer_gym.sim.motion.vehicles import arc
from steer_gym.sim.space.walls import walls_near

GAP_ERROR = 1 / 32  # as a share of the gap
LEAST_ADVANCE = 0.002  # of the agent's radius; a corner that grazes something by less than half of this may pass
LEAST_SHARE = 1e-4  # of a step
HALVINGS = 20  # that find the moment of a contact

# An argument that is None in a scenario that has no use for this module. Numba then leaves out the branches
# under `is not None` before it compiles them, which keeps such scenarios quick to start and to step.
Shaped = bool | None


class Shape(NamedTuple):
    """An outline, or else all within `radius` of a segment that runs `size` metres along the heading."""

    position: complex
    heading: complex
    since: float  # the fraction of the step at which it has that pose
    travel: complex  # these three are for a whole step, and the angles are as an Agent's
    bend: float
    swing: float
    radius: float
    size: float
    has_outline: bool
    outline: Outline


class Passing(NamedTuple):
    gap: float  # the least. One over the `widest` that was asked for may be too great
    fraction: float  # of the step at the first contact, or NEVER. The rest tell of that contact
    normal: complex  # towards the agent
    point: complex  # on its outline
    place: complex  # of the other
    travel: complex  # of the other, in a whole step


@inline
def is_plain(agent: Agent) -> bool:
    """Whether it is a disc that goes straight."""
    return not agent.has_outline and agent.bend == 0


@inline
def straightened(agent: Agent, travel: complex, shaped: Shaped) -> tuple[complex, float]:
    """A straight way in place of the agent's, and the most metres by which its position strays from that."""
    if shaped is None or agent.bend == 0:
        return travel, 0.0
    return travel * complex(1, 0.5 * agent.bend), length(travel) * abs(agent.bend) * (1 / 8 + abs(agent.bend) / 6)


@inline
def needs_closer_look(has_outline: bool, gap: float, slack: float, widest: float) -> bool:
    """Whether the `gap` that a disc keeps on the straightened way is too rough, where it matters below `widest`."""
    return (has_outline or (slack > 0 and slack > GAP_ERROR * gap)) and gap - slack < widest


@inline
def go_on(agent: Agent, travel: complex, share: float, shaped: Shaped) -> None:
    """Move the agent along its way for a share of the step."""
    if shaped is None or agent.swing == 0:
        agent.position += travel * share
        return
    step, turn = arc(travel * share, agent.bend * share)
    agent.position += step
    agent.velocity *= turn
    agent.heading *= turn if agent.bend == agent.swing else rotation(agent.swing * share)


# In the next two, the agent is where it is at the fraction `start`, and is followed up to `end`.


@kernel
def pass_wall(
    world: World, number: int, wall: Wall, start: float, end: float, widest: float, overlap_counts: bool
) -> Passing:
    agent = _agent(world, number, start)
    other = Shape(wall.start, wall.direction, 0.0, 0j, 0.0, 0.0, 0.0, wall.length, False, agent.outline)
    return _pass(agent, other, start, end, widest, overlap_counts)


@kernel
def pass_disc(
    world: World, number: int, sweep: Sweep, radius: float, start: float, end: float, widest: float,
    overlap_counts: bool,
) -> Passing:  # fmt: skip
    agent, least = _agent(world, number, start), 1e300
    for leg in range(sweep.bounces + 1):
        since, until, origin, travel = leg_of(sweep, leg)
        if min(until, end) >= max(since, start) and until > since:
            disc = Shape(origin, 1 + 0j, since, travel, 0.0, 0.0, radius, 0.0, False, agent.outline)
            passing = _pass(agent, disc, max(since, start), min(until, end), min(widest, least), overlap_counts)
            if passing.fraction < NEVER:
                return passing
            least = min(least, passing.gap)
    return Passing(least, NEVER, 0j, 0j, 0j, 0j)


@kernel
def pass_agent(world: World, number: int, other: int, widest: float) -> Passing:
    """Over the whole step, for two agents that have not moved yet."""
    return _pass(_agent(world, number, 0.0), _agent(world, other, 0.0), 0.0, 1.0, widest, True)


@kernel
def gap_between(world: World, number: int, other: int, share: float) -> Gap:
    """After both agents have gone on for a share of the step. The normal is towards the first."""
    return _gap_at(_agent(world, number, 0.0), _agent(world, other, 0.0), share)


# The next two are for the agents as they stand.


@inline
def gap_to_body(world: World, number: int, index: int, place: complex) -> float:
    """To the body with this index, which is at `place`."""
    agent, other = world.agents[number], index - first_agent_body(world)
    if other >= 0 and (agent.has_outline or world.agents[other].has_outline):
        return gap_between(world, number, other, 0.0)[0]
    radius = world.agents[other].radius if other >= 0 else world.bodies.radius[index]
    if agent.has_outline:
        offset = (place - agent.position) * agent.heading.conjugate()
        return point_gap(team_of(world, number).agent.outline, offset)[0] - radius
    return length(place - agent.position) - agent.radius - radius


@kernel
def gap_to_walls(model: Model, scratch: Scratch, world: World, number: int, widest: float) -> float:
    """Or `widest`, if that is less."""
    agent, gap = world.agents[number], widest
    for index in walls_near(model, scratch, agent.position, widest + agent.radius):
        wall, into_frame = model.walls[index], agent.heading.conjugate()
        found = length(from_wall(wall, agent.position)) - agent.radius
        if agent.has_outline and found < gap:
            start, direction = (wall.start - agent.position) * into_frame, wall.direction * into_frame
            found = segment_gap(team_of(world, number).agent.outline, start, direction, wall.length)[0]
        gap = min(gap, found)
    return gap


@view
def _agent(world: World, number: int, since: float) -> Shape:
    agent, outline = world.agents[number], team_of(world, number).agent.outline
    travel, swing = agent.velocity * world.params.dt, agent.swing if agent.has_outline else 0.0
    return Shape(
        agent.position, agent.heading, since, travel, agent.bend, swing, agent.radius, 0.0, agent.has_outline, outline
    )


@kernel
def _pass(agent: Shape, other: Shape, start: float, end: float, widest: float, overlap_counts: bool) -> Passing:
    """An overlap that does not count is a contact only once it gets deeper."""
    speed = length(agent.travel - other.travel) + _turning(agent) + _turning(other) + 1e-300  # in metres a step
    share, gap = start, _gap_at(agent, other, start)[0]
    least, has_met = gap, gap <= 0 and overlap_counts
    while not has_met and share < end and gap - speed * (end - share) < min(least, widest):
        # A wide gap allows a long advance, but not so long that a corner swings past its nearest point.
        advance = max(0.5 * min(gap, math.sqrt(abs(gap) * agent.radius)), LEAST_ADVANCE * agent.radius)
        later = min(share + max(advance / speed, LEAST_SHARE), end)
        later_gap = _gap_at(agent, other, later)[0]
        has_met = later_gap <= 0 and later_gap < gap - 1e-12
        if has_met and gap > 0:
            share = _last_clear(agent, other, share, later)
        elif not has_met:
            share, gap = later, later_gap
        least = min(least, later_gap)
    if not has_met:
        return Passing(least, NEVER, 0j, 0j, 0j, 0j)
    _, normal, point = _gap_at(agent, other, share)
    return Passing(least, share, normal, point, _pose_at(other, share)[0], other.travel)


@inline
def _turning(shape: Shape) -> float:
    """The most that turning adds to the speed of any of its points."""
    return length(shape.travel) * abs(shape.bend) + abs(shape.swing) * shape.radius


@inline
def _last_clear(agent: Shape, other: Shape, clear: float, touching: float) -> float:
    for _ in range(HALVINGS):
        middle = 0.5 * (clear + touching)
        clear, touching = (middle, touching) if _gap_at(agent, other, middle)[0] > 0 else (clear, middle)
    return clear


@inline
def _pose_at(shape: Shape, share: float) -> tuple[complex, complex]:
    share -= shape.since
    if share == 0 or (shape.bend == 0 and shape.swing == 0):
        return shape.position + shape.travel * share, shape.heading
    step, turn = arc(shape.travel * share, shape.bend * share)
    return shape.position + step, shape.heading * (turn if shape.bend != 0 else rotation(shape.swing * share))


@kernel
def _gap_at(agent: Shape, other: Shape, share: float) -> Gap:
    """In the world's frame, with the normal towards the agent."""
    (position, heading), (place, facing) = _pose_at(agent, share), _pose_at(other, share)
    if agent.has_outline:
        offset, turn = (place - position) * heading.conjugate(), facing * heading.conjugate()
        if other.has_outline:
            gap, normal, point = outline_gap(agent.outline, other.outline, offset, turn)
        else:
            gap, normal, point = segment_gap(agent.outline, offset, turn, other.size)
        return gap - (0.0 if other.has_outline else other.radius), -normal * heading, position + point * heading
    if other.has_outline:
        gap, normal, _ = point_gap(other.outline, (position - place) * facing.conjugate())
        return gap - agent.radius, normal * facing, position
    away = position - place - facing * clip(dot(position - place, facing), 0.0, other.size)
    return length(away) - agent.radius - other.radius, unit(away, 1 + 0j), position
