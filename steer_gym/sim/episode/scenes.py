"""Between one world of a batch and the Scene and Snapshot that users see."""

import cmath
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.maps import OccupancyMap
from steer_gym.scenario import Scenario
from steer_gym.sim.data.arrays import ArraysList, Columns
from steer_gym.sim.data.model import Motion, Placement
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scene import Disc, Member, Scene, Snapshot
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Outcome, World


def check_scene(scene: Any, scenario: Scenario, groups: Array) -> None:
    """Refuse a scene that the scenario cannot hold, before any state is touched."""
    if not isinstance(scene, Scene):
        raise SteerGymError(f"The scene must be a steer_gym.Scene, not {type(scene).__name__}.")
    if scenario.teams:
        raise SteerGymError("A Scene places one agent, so it cannot start a world with teams. Use a Task's start().")
    if scenario.recording is not None:
        raise SteerGymError("A scenario that replays a recording cannot start from a hand-placed scene.")
    if scene.target is not None and not scenario.has_target:
        raise SteerGymError('The scene has a target, but target.motion is "none".')
    places = int(groups["count"].sum())
    if len(scene.obstacles) > places:
        raise SteerGymError(
            f"The scene has {len(scene.obstacles)} obstacles but the scenario {places}; raise obstacles.count."
        )
    if scene.heading is not None and not np.isfinite(scene.heading):
        raise SteerGymError("The scene's heading is not finite.")
    bodies = [("agent", scene.agent, False)]
    if scene.target is not None:
        bodies.append(("target", scene.target, scenario.target.motion == "still"))
    bodies += [(f"obstacle {i}", disc, _motion_of(groups, i) == Motion.STILL) for i, disc in enumerate(scene.obstacles)]
    low, high = scenario.bounds
    for name, disc, is_still in bodies:
        is_whole = isinstance(disc, Disc) and np.shape(disc.position) == np.shape(disc.velocity) == (2,)
        if not (is_whole and (np.abs([disc.position, disc.velocity]) < 1e6).all()):
            raise SteerGymError(f"The scene's {name} must be a Disc with a finite (x, y) position and velocity.")
        if disc.radius is not None and not 0 < disc.radius < 1e6:
            raise SteerGymError(f"The scene's {name} needs a radius above 0.")
        x, y = disc.position
        if (
            scenario.world.walled
            and not scenario.world.map
            and not (low.real < x < high.real and low.imag < y < high.imag)
        ):
            raise SteerGymError(f"The scene's {name} is outside the arena, whose centre is (0, 0).")
        if is_still and any(disc.velocity):
            raise SteerGymError(f'The scene\'s {name} has a velocity, but its motion is "still".')
    if np.hypot(*scene.agent.velocity) > scenario.agent.max_speed * (1 + 1e-9):
        raise SteerGymError("The scene's agent is faster than agent.max_speed.")


def place(scene: Scene, scenario: Scenario, worlds: World, row: int) -> None:
    """Overwrite a world that has just been reset."""
    agent, groups = worlds.agents[row, 0], _of_world(worlds.groups, row)
    check_scene(scene, scenario.largest, groups)  # again, as this episode may have drawn fewer obstacles
    _check_on_map(scene, scenario.map_of(int(worlds.episode["seed"][row])))
    agent["position"] = complex(*scene.agent.position)
    agent["velocity"] = complex(*scene.agent.velocity)
    if scene.agent.radius and not agent["has_outline"]:
        agent["radius"] = scene.agent.radius
    agent["heading"] = cmath.rect(1, cmath.phase(agent["velocity"]) if scene.heading is None else scene.heading)
    if scene.target is not None:
        _place_body(worlds.targets, (row, 0), scene.target, _of_world(worlds.params, row)["target"]["mover"]["motion"])
    for group in groups[groups["placement"] != Placement.GIVEN]:
        worlds.bodies.present[row, group["first"] : group["first"] + group["count"]] = False
    for index, disc in enumerate(scene.obstacles):
        _place_body(worlds.bodies, (row, index), disc, _motion_of(groups, index))


def _check_on_map(scene: Scene, grid: OccupancyMap | None) -> None:
    for disc in (scene.agent, scene.target, *scene.obstacles):
        if grid is not None and disc is not None:
            row, column = grid.to_cell(complex(*disc.position))
            if not (0 <= row < grid.free.shape[0] and 0 <= column < grid.free.shape[1] and grid.free[row, column]):
                raise SteerGymError(f"The scene has a body at {disc.position}, which is not in the map's free space.")


def _of_world(array: Any, row: int) -> Any:
    """A world's own parameters, or those that all share."""
    return array[row if len(array) > 1 else 0]


def _motion_of(groups: Array, index: int) -> int:
    return int(groups["mover"]["motion"][np.searchsorted(groups["first"] + groups["count"], index, side="right")])


def _place_body(bodies: Columns, place: tuple[int, int], disc: Disc, motion: int) -> None:
    bodies.position[place] = complex(*disc.position)
    bodies.velocity[place] = complex(*disc.velocity)
    bodies.present[place] = True
    if disc.radius is not None:
        bodies.radius[place] = disc.radius
    if motion not in (Motion.EXTERNAL, Motion.ORCA, Motion.ROUTE, Motion.WAYPOINTS):  # these set off by themselves
        bodies.speed[place] = abs(bodies.velocity[place])


def take_snapshot(models: ArraysList, scratch: Scratch, worlds: World, row: int, number: int) -> Snapshot:
    """`scratch` must hold the rays of this world's agent `number`."""
    agent, stats, hits = worlds.agents[row, number], worlds.stats[row, number], scratch.hits
    model = models[agent["model"]]
    rays = int(model.sensor["rays"])
    frame = complex(agent["frame"])
    scanner, body = scratch.scanner, _of_world(worlds.teams, row)[agent["team"]]["agent"]
    directions = (scratch.casts.x + 1j * scratch.casts.y)[:rays].astype(complex) * frame
    if model.sensor["has_sectors"]:  # what was cast is their edges
        directions = np.exp(1j * (scanner["first_angle"] + scanner["spacing"] * np.arange(rays))) * frame
    normals = (hits.normal_x + 1j * hits.normal_y)[:rays].astype(complex) * frame
    params = _of_world(worlds.params, row)
    return Snapshot(
        agent=_body_of(agent),
        target=_target_of(worlds, row, agent),
        obstacles=_present_discs(worlds.bodies, row, slice(worlds.crowd_velocities.shape[1])),
        heading=cmath.phase(agent["heading"]),
        frame=cmath.phase(frame),
        seed=int(stats["seed"]),
        steps=int(stats["steps"]),
        time=float(stats["time"]),
        outcome=Outcome(stats["outcome"]).name.lower(),
        collisions=int(stats["obstacle_collisions"] + stats["wall_collisions"] + stats["agent_collisions"]),
        cells_visited=int(stats["cells_visited"]),
        ray_ends=(scanner["position"] + directions * hits.distance[:rays]).view(float).reshape(-1, 2),
        ray_normals=normals.view(float).reshape(-1, 2),
        outline=_corners_of(body),
        mount=complex(body["mount"]),
        arena=(complex(params["low"]), complex(params["high"])),
    )


def members_of(worlds: World, row: int, teams: list[str]) -> tuple[Member, ...]:
    """Every agent of the teams with these names."""
    return tuple(
        Member(
            name=f"{name}_{number}",
            team=name,
            body=_body_of(agent),
            heading=cmath.phase(agent["heading"]),
            target=_target_of(worlds, row, agent),
            outcome=Outcome(worlds.stats["outcome"][row, team["first"] + number]).name.lower(),
            is_present=bool(agent["is_solid"]),
            outline=_corners_of(team["agent"]),
        )
        for name, team in zip(teams, _of_world(worlds.teams, row), strict=False)
        for number, agent in enumerate(worlds.agents[row, team["first"] : team["first"] + team["count"]])
    )


def _corners_of(body: Any) -> tuple[complex, ...]:
    return tuple(body["outline"]["corners"][: body["outline"]["count"]].tolist())


def _body_of(agent: Any) -> Disc:
    return _disc(complex(agent["position"]), complex(agent["velocity"]), float(agent["radius"]))


def _target_of(worlds: World, row: int, agent: Any) -> Disc | None:
    return next(iter(_present_discs(worlds.targets, row, slice(agent["target"], agent["target"] + 1))), None)


def _present_discs(bodies: Columns, row: int, slots: slice) -> tuple[Disc, ...]:
    is_present = bodies.present[row, slots]
    columns = (column[row, slots][is_present].tolist() for column in (bodies.position, bodies.velocity, bodies.radius))
    return tuple(map(_disc, *columns))


def _disc(position: complex, velocity: complex, radius: float) -> Disc:
    return Disc((position.real, position.imag), (velocity.real, velocity.imag), radius)
