"""Contacts between agents.

All pairs are tested on the paths that the agents mean to take, and their meetings are then taken in order of
time, so that no result depends on an agent's number. An agent that has been stopped meets nobody later in the step.
"""

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import Goal, Model
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Meeting, Scratch
from steer_gym.sim.data.state import World, first_agent_body, is_playing, team_of
from steer_gym.sim.maths.geometry import NEVER, closest_approach, disc_contact, dot, length, limit, norm2, unit
from steer_gym.sim.maths.simd import part
from steer_gym.sim.motion import shapes
from steer_gym.sim.motion.contacts import begin_contact, own_stop
from steer_gym.sim.motion.shapes import Shaped
from steer_gym.sim.phases import world_phase
from steer_gym.sim.space.neighbours import sweeps_near

UNKNOWN = -1.0


@world_phase
def meet_discs(model: Model, scratch: Scratch, world: World) -> None:
    _meet(model, scratch, world, None)


@world_phase
def meet_shapes(model: Model, scratch: Scratch, world: World) -> None:
    _meet(model, scratch, world, True)


@inline
def _meet(model: Model, scratch: Scratch, world: World, shaped: Shaped) -> None:
    """Set where each agent stops for another or how it slides past, and count the contacts."""
    for jostle in scratch.jostles:
        jostle.own_stop, jostle.push = UNKNOWN, 0j
    for meeting in part(scratch.meetings, 0, _list_meetings(scratch, world, shaped)):
        one, other = meeting.first, meeting.second
        if meeting.fraction > min(
            _stop_of(model, scratch, world, one, shaped), _stop_of(model, scratch, world, other, shaped)
        ):
            continue
        if _catches(world, one, other):
            _catch(world, one, other, meeting.fraction)
        if _catches(world, other, one):
            _catch(world, other, one, meeting.fraction)
        if not is_a_chase(world, one, other):
            _collide(scratch, world, meeting, shaped)
    for number in range(len(world.agents)):
        agent, push = world.agents[number], scratch.jostles[number].push
        if push != 0:
            agent.velocity = limit(agent.velocity + push, team_of(world, number).agent.max_speed)


@kernel
def _list_meetings(scratch: Scratch, world: World, shaped: Shaped) -> int:
    """Fill `scratch.meetings`, earliest first, and return how many there are. Also lowers each agent's `gap`."""
    first, count = first_agent_body(world), 0
    for me in range(len(world.agents)):
        agent, sweep = world.agents[me], scratch.sweeps[first + me]
        agent.has_caught = False
        if not agent.is_solid:
            continue
        for body in sweeps_near(scratch, world, sweep.start, sweep.reach + agent.gap, first, len(world.bodies.radius)):
            you = body - first
            if you == me:
                continue
            gap, fraction = _pass(scratch, world, me, you, shaped)
            if gap < agent.gap and is_playing(world, me) and not is_a_chase(world, me, you):
                agent.gap = max(gap, 0.0)
            if you > me and fraction <= 1:
                count = _insert(scratch.meetings, count, fraction, me, you)
    return count


@inline
def _pass(scratch: Scratch, world: World, me: int, you: int, shaped: Shaped) -> tuple[float, float]:
    """The least gap between two agents, and the fraction of the step at which they meet."""
    agent, other, dt, first = world.agents[me], world.agents[you], world.params.dt, first_agent_body(world)
    sweep, others_sweep, radii = (
        scratch.sweeps[first + me],
        scratch.sweeps[first + you],
        agent.radius + world.bodies.radius[first + you],
    )
    offset, travel = sweep.start - others_sweep.start, sweep.travel - others_sweep.travel
    gap = length(closest_approach(offset, travel)) - radii
    if shaped is not None:
        slack = shapes.straightened(agent, agent.velocity * dt, shaped)[1]
        slack += shapes.straightened(other, other.velocity * dt, shaped)[1]
        if shapes.needs_closer_look(agent.has_outline or other.has_outline, gap, slack, agent.gap):
            passing = shapes.pass_agent(world, me, you, agent.gap)
            return passing.gap, passing.fraction
    if gap > 1e-9:
        return gap, NEVER
    return gap, 0.0 if norm2(offset) < radii * radii else disc_contact(offset, travel, radii)


@inline
def _insert(meetings: Array, count: int, fraction: float, first: int, second: int) -> int:
    """Returns the new count. A full list loses its latest meeting."""
    place = count
    while place > 0 and meetings[place - 1].fraction > fraction:
        meetings[place] = meetings[place - 1]
        place -= 1
    meetings[place].fraction, meetings[place].first, meetings[place].second = fraction, first, second
    return min(count + 1, len(meetings) - 1)


@kernel
def _stop_of(model: Model, scratch: Scratch, world: World, number: int, shaped: Shaped) -> float:
    """Where anything but an agent stops it is worked out only for the few agents that meet another."""
    if not is_playing(world, number):
        return 1.0
    jostle = scratch.jostles[number]
    if jostle.own_stop == UNKNOWN:
        jostle.own_stop = own_stop(model, scratch, world, number, shaped)
    return min(jostle.own_stop, world.agents[number].stop)


@kernel
def _catches(world: World, one: int, other: int) -> bool:
    """Whether a touch between the two is the first one's catch of the second."""
    its_team, others_team = team_of(world, one), team_of(world, other)
    hunts = its_team.task.goal == Goal.CATCH and its_team.target == world.agents[other].team
    is_fled = others_team.task.goal == Goal.SURVIVE and others_team.target == world.agents[one].team
    return (hunts or is_fled) and is_playing(world, one) and is_playing(world, other)


@inline
def is_a_chase(world: World, one: int, other: int) -> bool:
    """Then a touch is no collision, and closing in is no near miss."""
    is_rival = world.agents[one].team != world.agents[other].team
    return is_rival and (_catches(world, one, other) or _catches(world, other, one))


@inline
def _catch(world: World, catcher: int, caught: int, fraction: float) -> None:
    world.agents[catcher].has_caught = world.agents[caught].is_caught = True
    world.agents[catcher].stop = world.agents[caught].stop = fraction


@inline
def slides(world: World, number: int) -> bool:
    return team_of(world, number).task.slides and is_playing(world, number)


@kernel
def _collide(scratch: Scratch, world: World, meeting: Meeting, shaped: Shaped) -> None:
    one, other, first, dt = meeting.first, meeting.second, first_agent_body(world), world.params.dt
    sweep, others_sweep = scratch.sweeps[first + one], scratch.sweeps[first + other]
    offset, travel = sweep.start - others_sweep.start, sweep.travel - others_sweep.travel
    normal = unit(offset + travel * meeting.fraction, 0j)
    overlap = world.agents[one].radius + world.agents[other].radius - length(offset)
    if shaped is not None and (world.agents[one].has_outline or world.agents[other].has_outline):
        overlap = -shapes.gap_between(world, one, other, 0.0)[0]
        normal = shapes.gap_between(world, one, other, meeting.fraction)[1]
    closing_speed = max(-dot(travel, normal), 0.0) / dt
    # So much of the speed must go for the two to end the step just touching.
    excess = closing_speed * (1 - meeting.fraction) + max(overlap, 0.0) / dt
    push = normal * (excess * (0.5 if slides(world, one) and slides(world, other) else 1.0))
    for me, you, my_push in ((one, other, push), (other, one, -push)):
        if slides(world, me):
            scratch.jostles[me].push += my_push
        else:
            world.agents[me].stop = meeting.fraction
        count_contact(world, me, you, closing_speed)


@kernel
def count_contact(world: World, me: int, you: int, closing_speed: float) -> None:
    if is_playing(world, me):
        world.stats[me].agent_collisions += begin_contact(world, me, first_agent_body(world) + you, closing_speed)
