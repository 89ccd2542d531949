"""Casting rays at other agents' outlines, which take the place of the discs round them in `scratch.seen_discs`."""

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.scratch import Scratch, SeenDisc
from steer_gym.sim.data.state import World, first_agent_body, team_of
from steer_gym.sim.maths.geometry import cross, dot
from steer_gym.sim.maths.outlines import corner_after, point_gap
from steer_gym.sim.maths.simd import RAY_LANES, load, store, where
from steer_gym.sim.sensing.rays import SEAM, TINY, cast_at_wall


@inline
def _outlined_agent(world: World, disc: SeenDisc) -> int:
    """The number of the agent that was seen, if it has an outline, or else -1."""
    number = int(disc.body) - first_agent_body(world)
    return number if number >= 0 and world.agents[number].has_outline else -1


@kernel
def see_outlines(scratch: Scratch, world: World, discs: int, around: int, frame: complex) -> int:
    """Shrink the disc round each outline to the outline's nearest point, which sectors need. Returns `around` anew."""
    for index in range(discs):
        disc = scratch.seen_discs[index]
        number = _outlined_agent(world, disc)
        if number >= 0:
            other = world.agents[number]
            offset = (scratch.scanner.position - other.position) * other.heading.conjugate()
            gap, normal, _ = point_gap(team_of(world, number).agent.outline, offset)
            nearest = normal * other.heading * frame.conjugate() * -max(gap, SEAM)
            disc.x, disc.y, disc.radius = nearest.real, nearest.imag, TINY
            around = index if gap <= 0 else -1 if around == index else around
    return around


@kernel
def cast_at_outlines(scratch: Scratch, world: World, discs: int, casts: int, frame: complex) -> None:
    """Each side that faces the scanner is cast at like a wall."""
    hits, wall = scratch.hits, scratch.seen_side
    for index in range(discs):
        disc = scratch.seen_discs[index]
        number = _outlined_agent(world, disc)
        if number < 0:
            continue
        other, outline = world.agents[number], team_of(world, number).agent.outline
        scanner = (scratch.scanner.position - other.position) * other.heading.conjugate()
        for side in range(outline.count):
            start, end, normal = outline.corners[side], corner_after(outline, side), outline.normals[side]
            turned = normal * other.heading * frame.conjugate()
            wall.normal_x, wall.normal_y, wall.height = turned.real, turned.imag, dot(scanner - start, normal)
            wall.low, wall.high = cross(end - scanner, normal) - SEAM, cross(start - scanner, normal) + SEAM
            for first in range(0, casts if wall.height > 0 else 0, RAY_LANES):
                is_hit = cast_at_wall(scratch, wall, first)
                store(hits.velocity_x, first, where(is_hit, disc.velocity_x, load(hits.velocity_x, first)))
                store(hits.velocity_y, first, where(is_hit, disc.velocity_y, load(hits.velocity_y, first)))
                store(hits.body, first, where(is_hit, disc.body, load(hits.body, first)))
