"""Many agents in a world that the caller owns."""

from functools import cached_property
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.control import inputs, level
from steer_gym.control.runner import PolicyRunner, View
from steer_gym.control.world import Aims, OutsideWorld, Surroundings
from steer_gym.policies import Policy
from steer_gym.sim.data.records import Array
from steer_gym.steering.vectors import Floats, as_complex, as_vectors

JUMP = 4.0  # times the top speed of agent or target; a target that seems faster has been put somewhere else


class Game:
    def __init__(self, policy: Policy, seed: int, trip: int) -> None:
        self.runner = PolicyRunner(policy.for_scenario(policy.scenario), seed, trip)
        self._world = OutsideWorld(policy.scenario, policy.layout, has_surroundings=True)

    def steer(
        self, bodies: tuple[Any, ...], aims: tuple[Any, ...], world: tuple[Any, Any, Any], dt: Any, ids: Any,
        see_each_other: bool, blocks: Any,
    ) -> Floats:  # fmt: skip
        runner = self.runner
        # All is checked before anything is remembered, so that a refused call changes nothing.
        dt = inputs.seconds(dt, runner.step, runner.last_dt)
        positions, velocities, headings = _read_bodies(*bodies)
        count = len(positions)
        targets, target_velocities, routes = self._read_aims(count, *aims)
        around = self._read_world(*world, see_each_other)
        own = inputs.own_blocks(blocks, runner.layout, (count,))
        runner.enrol(_read_ids(ids, count))
        if count == 0:
            return np.zeros((0, 2))

        kept = runner.rows
        if headings is not None:
            kept["heading"] = headings
        elif kept["is_new"].any():
            sets_out = kept["is_new"] & (velocities != 0)
            kept["heading"][sets_out] = velocities[sets_out] / np.abs(velocities[sets_out])
        runner.measure(velocities)
        self._world.place(positions, velocities, count, around)

        def look(rows: Array) -> View:
            moving = self._watch(targets, rows) if target_velocities is None else target_velocities
            aims = Aims(targets, moving, True, routes)
            observations, frames = self._world.observe(rows, kept, runner.queue, aims, own)
            return View(observations, frames, (positions[rows], frames))

        runner.decide(dt, look)
        if not dt:
            return as_vectors(velocities)
        old_headings = kept["heading"].copy()
        runner.drive(dt)
        return as_vectors(self._world.corrected(kept, old_headings, dt))

    def _read_aims(self, count: int, targets: Any, target_velocities: Any, routes: Any) -> tuple[Array, Any, Array]:
        if targets is None and "target_direction" in self.runner.layout:
            raise SteerGymError("This policy has a target. Pass targets: one (x, y), or a row for each agent.")
        targets = inputs.one_or_each((0, 0) if targets is None else targets, "targets", count)
        if target_velocities is not None:
            target_velocities = inputs.one_or_each(target_velocities, "target_velocities", count)
        if routes is None and "route_point" in self.runner.layout:
            raise SteerGymError(
                "This policy follows a route. Pass routes: for each agent, an (x, y) on its way, "
                "or load it with sensor={'route': False}."
            )
        return targets, target_velocities, targets if routes is None else inputs.one_or_each(routes, "routes", count)

    def _read_world(self, discs: Any, rivals: Any, walls: Any, see_each_other: bool) -> Surroundings:
        return Surroundings(
            level.own_discs(self.runner.scenario) if discs is None else level.read_discs(discs, "discs"),
            level.read_discs(rivals, "rivals"),
            self._own_walls if walls is None else level.read_walls(walls),
            see_each_other,
        )

    @cached_property
    def _own_walls(self) -> Floats:
        """Read on first use, as a game that passes its walls needs no map."""
        return level.own_walls(self.runner.scenario)

    def _watch(self, targets: Array, rows: Array) -> Array:
        """(n,) each target's velocity since the last decision. `rows` are deciding now."""
        kept = self.runner.rows
        velocities = (targets - kept["target"]) / np.maximum(kept["age"] - kept["target_age"], 1e-9)
        fastest = JUMP * max(self.runner.agent.max_speed, self.runner.scenario.target.speed)
        kept["target"][rows] = targets[rows]
        kept["target_age"][rows] = kept["age"][rows]
        return np.where(kept["is_new"] | (np.abs(velocities) > fastest), 0, velocities)


def _read_bodies(positions: Any, velocities: Any, headings: Any) -> tuple[Array, Array, Any]:
    positions = inputs.finite(positions, "positions", (-1, 2), "rows of (x, y)")
    count = len(positions)
    velocities = inputs.finite(velocities, "velocities", (count, 2), f"{count} rows of (vx, vy), one for each position")
    if headings is not None:
        headings = np.exp(1j * inputs.finite(headings, "headings", (count,), f"{count} angles in radians"))
    return as_complex(positions), as_complex(velocities), headings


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
