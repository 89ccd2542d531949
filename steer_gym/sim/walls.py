"""Questions about walls, answered through a grid so that far walls cost nothing."""

import math

from steer_gym.sim.compiler import kernel, view
from steer_gym.sim.geometry import NEVER, cell_of, cross, dot, from_wall, length, norm2, unit, wall_contact
from steer_gym.sim.records import Array
from steer_gym.sim.stage import Rules, Stage
from steer_gym.sim.state import Body


@view
def walls_near(rules: Rules, lists: Array, point: complex, distance: float) -> Array:
    """Indices of some walls that include all those within `distance` of `point`."""
    grid = rules.wall_grid
    # One more list follows the cells', and holds every wall.
    cell = cell_of(grid, point) if distance <= rules.wall_reach else grid.columns * grid.rows
    return lists[lists[cell] : lists[cell + 1]]


@kernel
def is_clear_of_walls(stage: Stage, point: complex, radius: float) -> bool:
    for index in walls_near(stage.rules[0], stage.wall_lists, point, radius):
        if norm2(from_wall(stage.walls[index], point)) <= radius * radius:
            return False
    return not is_in_polygon(stage.rules[0], stage.walls, point)


@kernel
def is_in_polygon(rules: Rules, walls: Array, point: complex) -> bool:
    winding = 0
    for index in range(rules.polygon_edges):
        edge = walls[index]
        start = edge.start - point
        end = start + edge.direction * edge.length
        # The small offset keeps a point level with a corner from depending on how `end` was rounded.
        if (start.imag > 1.234e-9) != (end.imag > 1.234e-9) and (cross(start, end) > 0) == (end.imag > start.imag):
            winding += 1 if end.imag > start.imag else -1
    return winding != 0


@kernel
def bounce(rules: Rules, walls: Array, lists: Array, body: Body) -> None:
    """Move a body for one step, reflecting it off any walls in its way, and renew its slack."""
    reach = body.radius + body.speed * rules.dt
    near = walls_near(rules, lists, body.position, reach)
    gap2 = rules.wall_reach**2
    for index in near:
        gap2 = min(gap2, norm2(from_wall(walls[index], body.position)))
    body.slack = math.sqrt(gap2) - reach
    seconds = rules.dt
    for _ in range(8):  # still going after so many is wedged in a corner, and waits
        travel = body.velocity * seconds
        first, hit = NEVER, -1
        if body.slack <= 0:
            for index in near:
                fraction = wall_contact(walls[index], body.position, travel, body.radius)
                if fraction < first:
                    first, hit = fraction, index
        if first > 1:
            body.position += travel
            return
        body.position += travel * first
        normal = unit(from_wall(walls[hit], body.position), -body.velocity * (1 / length(body.velocity)))
        body.velocity -= normal * (2 * dot(body.velocity, normal))
        seconds *= 1 - first
