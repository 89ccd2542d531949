"""Many agents in a world that the caller owns."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.control import contacts, inputs, sensing
from steer_gym.control.observing import Agents, Blocks, direction_of, frame_of, heading_of, pack, state_blocks
from steer_gym.control.pilot import Pilot, View
from steer_gym.policies import Policy
from steer_gym.sim.data.model import Wall
from steer_gym.sim.data.records import Array
from steer_gym.steering.vectors import Floats, as_complex, as_vectors

JUMP = 4.0  # times the top speed of agent or target; a target that seems faster has been put somewhere else


class Game:
    def __init__(self, policy: Policy, seed: int, trip: int) -> None:
        self.pilot = Pilot(policy.for_scenario(policy.scenario), seed, trip)

    def steer(
        self, bodies: tuple[Any, ...], aims: tuple[Any, ...], world: tuple[Any, ...], dt: Any, ids: Any,
        see_each_other: bool, blocks: Any,
    ) -> Floats:  # fmt: skip
        pilot, scenario = self.pilot, self.pilot.scenario
        # All is checked before anything is remembered, so that a refused call changes nothing.
        dt = inputs.seconds(dt, scenario.world.step, pilot.last_dt)
        positions, velocities, headings = _read_bodies(*bodies)
        count = len(positions)
        targets, target_velocities, routes = self._read_aims(count, *aims)
        discs, rivals, walls = _read_world(*world)
        own = inputs.own_blocks(blocks, pilot.layout, (count,))
        pilot.enrol(_read_ids(ids, count))
        if count == 0:
            return np.zeros((0, 2))

        kept = pilot.rows
        if headings is None:
            headings = np.where(kept["is_new"], direction_of(velocities, 1), kept["heading"])
        kept["heading"] = heading_of(scenario, velocities, headings)

        def look(rows: Array) -> View:
            everyone = Agents(
                position=positions,
                velocity=velocities,
                heading=kept["heading"],
                target_offset=targets - positions,
                target_velocity=self._watch(targets, rows) if target_velocities is None else target_velocities,
                route_offset=routes - positions,
                age=kept["age"],
            )
            mates = np.c_[as_vectors(positions), as_vectors(velocities), np.full(count, scenario.agent.radius)]
            others = sensing.discs_of(discs, mates if see_each_other else mates[:0], rivals)
            seen, frames = self._sense(everyone.take(rows), others, sensing.walls_of(walls))
            seen |= {name: values[rows] for name, values in own.items()}
            return View(pack(pilot.layout, seen), frames, (positions[rows], frames))

        pilot.decide(dt, look)
        velocities = self._drive(velocities, dt)
        agent = scenario.agent
        if see_each_other and dt:
            contacts.part_agents(positions, velocities, positions.real.argsort(), agent.radius, agent.max_speed, dt)
        real = sensing.walls_of(walls)
        solid = Wall.zeros(len(real.length))
        solid["start"], solid["direction"], solid["length"] = real
        # Within one step, a disc is the policy's to avoid, and the game may want it touched.
        is_long = dt > scenario.world.step
        contacts.keep_out(
            positions, velocities, agent.radius, dt, solid, np.ascontiguousarray(discs[: is_long * len(discs)])
        )
        return as_vectors(velocities)

    def _drive(self, velocities: Array, dt: float) -> Array:
        """A point mass loses a knock-back by its own rule. Other vehicles would lose it at once, so here it fades."""
        agent, headings = self.pilot.scenario.agent, self.pilot.rows["heading"]
        fading = agent.max_acceleration * dt
        slips = (velocities * headings.conjugate()).imag
        driven = self.pilot.drive(velocities, dt, is_delayed=True)
        if agent.vehicle == "unicycle":
            return driven + 1j * headings * (slips - slips.clip(-fading, fading))
        if agent.vehicle == "velocity":
            changes = driven - velocities
            slowed = velocities + direction_of(changes, 0) * np.minimum(np.abs(changes), fading)
            return np.where(np.abs(velocities) > agent.max_speed * 1.001, slowed, driven)
        return driven.copy()

    def _read_aims(self, count: int, targets: Any, target_velocities: Any, routes: Any) -> tuple[Array, Any, Array]:
        if targets is None and "target_direction" in self.pilot.layout:
            raise SteerGymError("This policy has a target. Pass targets: one (x, y), or a row for each agent.")
        targets = inputs.one_or_each((0, 0) if targets is None else targets, "targets", count)
        if target_velocities is not None:
            target_velocities = inputs.one_or_each(target_velocities, "target_velocities", count)
        if routes is None and "route_point" in self.pilot.layout:
            raise SteerGymError(
                "This policy follows a route. Pass routes: for each agent, an (x, y) on its way, "
                "or load it with sensor={'route': False}."
            )
        return targets, target_velocities, targets if routes is None else inputs.one_or_each(routes, "routes", count)

    def _watch(self, targets: Array, rows: Array) -> Array:
        """(n,) each target's velocity since the last decision. `rows` are deciding now."""
        kept, scenario = self.pilot.rows, self.pilot.scenario
        velocities = (targets - kept["target"]) / np.maximum(kept["age"] - kept["target_age"], 1e-9)
        fastest = JUMP * max(scenario.agent.max_speed, scenario.target.speed)
        kept["target"][rows] = targets[rows]
        kept["target_age"][rows] = kept["age"][rows]
        return np.where(kept["is_new"] | (np.abs(velocities) > fastest), 0, velocities)

    def _sense(self, agents: Agents, discs: sensing.Discs, walls: sensing.Walls) -> tuple[Blocks, Array]:
        scenario, layout = self.pilot.scenario, self.pilot.layout
        frames = frame_of(layout, agents)
        sees_target = np.ones(len(frames), bool)
        if scenario.sensor.sight != "always":
            sees_target = sensing.in_sight(agents.position, agents.target_offset, scenario.sensor.sight, walls)
        blocks = state_blocks(scenario, agents, frames, sees_target)
        if "ray_distance" in layout:
            blocks |= sensing.ray_blocks(layout, scenario.sensor.sectors, agents.position, frames, discs, walls)
        if "neighbour_offset" in layout:
            blocks |= sensing.neighbour_blocks(scenario.sensor.neighbours, agents.position, frames, discs)
        if "mate_offset" in layout:
            sensor = scenario.sensor
            blocks |= sensing.mate_blocks(sensor.mates, sensor.mate_range, agents.position, frames, discs)
        return blocks, frames


def _read_bodies(positions: Any, velocities: Any, headings: Any) -> tuple[Array, Array, Any]:
    positions = inputs.finite(positions, "positions", (-1, 2), "rows of (x, y)")
    count = len(positions)
    velocities = inputs.finite(velocities, "velocities", (count, 2), f"{count} rows of (vx, vy), one for each position")
    if headings is not None:
        headings = np.exp(1j * inputs.finite(headings, "headings", (count,), f"{count} angles in radians"))
    return as_complex(positions), as_complex(velocities), headings


def _read_world(discs: Any, rivals: Any, walls: Any) -> tuple[Floats, Floats, Floats]:
    return _read_discs(discs, "discs"), _read_discs(rivals, "rivals"), _read_walls(walls)


def _read_walls(given: Any) -> Floats:
    """A pygame.Rect would pass for a row of four numbers, but is a box."""
    if hasattr(given, "bottomright"):
        given = [given]
    if isinstance(given, Iterable) and not isinstance(given, np.ndarray):
        given = [row for each in given for row in (_sides_of(each) if hasattr(each, "bottomright") else [each])]
    return inputs.finite(given, "walls", (-1, 4), "rows of (x1, y1, x2, y2), or pygame.Rect boxes")


def _sides_of(box: Any) -> list[tuple[float, ...]]:
    corners = box.topleft, box.topright, box.bottomright, box.bottomleft, box.topleft
    return [(*start, *end) for start, end in pairwise(corners)]


def _read_discs(given: Any, name: str) -> Floats:
    rows = inputs.finite(() if given is None else given, name, (-1, 5), "rows of (x, y, vx, vy, radius)")
    if (rows[:, 4] < 0).any():
        raise SteerGymError(f"{name} holds a negative radius. A row is (x, y, vx, vy, radius).")
    return rows


def _read_ids(ids: Any, count: int) -> list[Any]:
    if ids is None:
        return list(range(count))
    try:
        names = ids.tolist() if isinstance(ids, np.ndarray) else list(ids)
        different = len(set(names))
    except TypeError:
        raise SteerGymError("ids must be a flat list of numbers, names or anything else that can be hashed.") from None
    if len(names) != count or different != count:
        problem = f"lists {len(names)}" if len(names) != count else "repeats a name"
        raise SteerGymError(f"ids must name each of the {count} agents once, but {problem}.")
    return names
