"""Many agents in a world that the caller owns."""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.control import inputs, level
from steer_gym.control.runner import PolicyRunner, View
from steer_gym.control.units import Units
from steer_gym.control.world import Aims, OutsideWorld, Surroundings
from steer_gym.policies import Policy
from steer_gym.policies.own_route import with_route
from steer_gym.sim.data.records import Array
from steer_gym.steering.routing import Router
from steer_gym.steering.vectors import Floats, as_complex, as_vectors, limit
from steer_gym.steering.whereabouts import Whereabouts

JUMP = 4.0  # times the top speed of agent or target; a target that seems faster has been put somewhere else
FRAMES_TO_A_FLOOR = 12  # while walls keep moving
SEARCH_RATE = 3e6  # nodes that routes may search for each second of the game: about 1 ms of work in a frame at 60 Hz


class Frame(NamedTuple):
    """The arguments of `Controller.steer`, unchecked."""

    positions: Any
    velocities: Any
    targets: Any
    discs: Any
    walls: Any
    dt: Any
    ids: Any
    target_velocities: Any
    routes: Any
    headings: Any
    rivals: Any
    see_each_other: bool
    blocks: Any
    patrols: Any
    max_speeds: Any


class Game:
    def __init__(self, policy: Policy, seed: int, trip: int, units: Units) -> None:
        scenario = policy.scenario
        # A behaviour or `hybrid` can take any sensor, so on a level it gets a route. A guard finds its own.
        is_lost = policy.plans_for_body and policy.fits_any_sensor and not policy.knows_level
        if is_lost and scenario.world.has_map_file and scenario.has_target:
            scenario = with_route(scenario)
        self.runner = PolicyRunner(policy.for_scenario(scenario), seed, trip)
        self._world = OutsideWorld(scenario, self.runner.layout, has_surroundings=True)
        self._units = units
        self._router: Router | None = None
        self._changes = 0  # frames in a row whose walls were not the router's

    def steer(self, given: Frame) -> Floats:
        runner, units = self.runner, self._units
        # All is checked before anything is remembered, so that a refused call changes nothing.
        dt = inputs.seconds(given.dt, runner.step, runner.last_dt)
        positions, velocities, headings = self._read_bodies(given)
        count = len(positions)
        targets, target_velocities, routes = self._read_aims(given, count)
        around = self._read_world(given)
        own = inputs.own_blocks(given.blocks, runner.layout, (count,))
        patrols = None if given.patrols is None or not count else level.read_patrols(given.patrols, count, units)
        speeds = self._read_speeds(given.max_speeds, count)
        ids = _read_ids(given.ids, count)
        finds_routes = routes is None and "route_point" in runner.layout
        router = self._router_among(around.walls, dt) if finds_routes or runner.policy.knows_level else None
        runner.enrol(ids)
        if count == 0:
            return np.zeros((0, 2))

        kept = runner.rows
        kept["max_speed"] = speeds
        if headings is not None:
            kept["heading"] = headings
        elif kept["is_new"].any():
            sets_out = kept["is_new"] & (velocities != 0)
            kept["heading"][sets_out] = velocities[sets_out] / np.abs(velocities[sets_out])
        runner.measure(velocities)
        self._world.place(positions, velocities, count, around)

        def look(rows: Array) -> View:
            moving = self._watch(targets, rows) if target_velocities is None else target_velocities
            aims, here = Aims(targets, moving, True, positions if routes is None else routes), positions[rows]
            observations, frames = self._world.observe(rows, kept, runner.queue, aims, own)
            self._note_sightings(observations, targets, rows)
            view = View(observations, frames, (here, frames))
            if router is None:
                return view
            if finds_routes:
                ends = np.where(kept["has_seen"][rows], kept["last_seen"][rows], here)
                self._put_routes(observations, (router.points_ahead(here, ends) - here) / frames)
            ways = partial(_points_ahead, router, here)
            return view._replace(whereabouts=Whereabouts(here, frames, ways, patrols and patrols.chosen(rows)))

        runner.decide(dt, look)
        if dt:
            old_headings = kept["heading"].copy()
            runner.drive(dt)
            velocities = self._world.corrected(kept, old_headings, dt)
        return as_vectors(units.vectors_out(velocities))

    def _read_bodies(self, given: Frame) -> tuple[Array, Array, Any]:
        positions = inputs.finite(given.positions, "positions", (-1, 2), "rows of (x, y)")
        count, units, headings = len(positions), self._units, given.headings
        meaning = f"{count} rows of (vx, vy), one for each position"
        velocities = inputs.finite(given.velocities, "velocities", (count, 2), meaning)
        if headings is not None:
            angles = inputs.finite(headings, "headings", (count,), f"{count} angles in radians")
            headings = units.mirrored(np.exp(1j * angles))
        return units.points_in(as_complex(positions)), units.vectors_in(as_complex(velocities)), headings

    def _read_aims(self, given: Frame, count: int) -> tuple[Array, Any, Any]:
        units, targets, velocities, routes = self._units, given.targets, given.target_velocities, given.routes
        if targets is None and "target_direction" in self.runner.layout:
            raise SteerGymError("This policy has a target. Pass targets: one (x, y), or a row for each agent.")
        return (
            units.points_in(inputs.one_or_each((0, 0) if targets is None else targets, "targets", count)),
            None
            if velocities is None
            else units.vectors_in(inputs.one_or_each(velocities, "target_velocities", count)),
            None if routes is None else units.points_in(inputs.one_or_each(routes, "routes", count)),
        )

    def _read_world(self, given: Frame) -> Surroundings:
        discs, units = given.discs, self._units
        return Surroundings(
            level.own_discs(self.runner.scenario) if discs is None else level.read_discs(discs, "discs", units),
            level.read_discs(given.rivals, "rivals", units),
            self._own_walls if given.walls is None else level.read_walls(given.walls, units),
            given.see_each_other,
        )

    def _read_speeds(self, given: Any, count: int) -> Any:
        top, size = self.runner.agent.max_speed, self._units.size
        if given is None:
            return top
        shape = () if isinstance(given, inputs.NUMBERS) else (count,)
        speeds = inputs.finite(given, "max_speeds", shape, f"one speed, or {count} of them") * size
        if not np.all((speeds >= 0) & (speeds <= top * (1 + 1e-9))):
            raise SteerGymError(
                f"max_speeds must be from 0 to {top / size:g}. For more, raise agent.max_speed, which is {top:g} m/s."
            )
        return np.maximum(speeds, 1e-6)

    @cached_property
    def _own_walls(self) -> Floats:
        """Read on first use, as a game that passes its walls needs no map."""
        return level.own_walls(self.runner.scenario)

    def _router_among(self, walls: Floats, dt: float) -> Router:
        """Other walls cost this frame their tree, and the next their floor. Only then do searches go on."""
        router = self._router = self._router or Router(self.runner.scenario, walls)
        self._changes = 0 if np.array_equal(walls, router.walls) else self._changes + 1
        if self._changes % FRAMES_TO_A_FLOOR == 2:
            router.set_walls(walls)
        is_busy = self._changes % FRAMES_TO_A_FLOOR in (1, 2)
        router.allowance = min(router.allowance, 0) + (0 if is_busy else SEARCH_RATE * max(dt, 1e-3))
        return router

    def _note_sightings(self, observations: Array, targets: Array, rows: Array) -> None:
        kept, block = self.runner.rows, self.runner.layout.blocks.get("target_visible")
        is_seen = observations[:, block.start] > 0.5 if block else np.full(len(rows), self.runner.scenario.has_target)
        kept["sees_target"][rows] = is_seen
        kept["has_seen"][rows[is_seen]] = True
        kept["last_seen"][rows[is_seen]] = targets[rows[is_seen]]

    def _put_routes(self, observations: Array, offsets: Array) -> None:
        block = self.runner.layout.blocks["route_point"]
        observations[:, block.start : block.stop] = limit(as_vectors(offsets) / block.scale, 1.0)

    def _watch(self, targets: Array, rows: Array) -> Array:
        """(n,) each target's velocity since the last decision. `rows` are deciding now."""
        kept = self.runner.rows
        velocities = (targets - kept["target"]) / np.maximum(kept["age"] - kept["target_age"], 1e-9)
        fastest = JUMP * max(self.runner.agent.max_speed, self.runner.scenario.target.speed)
        kept["target"][rows] = targets[rows]
        kept["target_age"][rows] = kept["age"][rows]
        return np.where(kept["is_new"] | (np.abs(velocities) > fastest), 0, velocities)


def _points_ahead(router: Router, positions: Array, rows: Array, ends: Array) -> Array:
    return router.points_ahead(positions[rows], ends)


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
