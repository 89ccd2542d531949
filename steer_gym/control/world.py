"""The caller's numbers as a world of the simulator, so that its own kernels observe them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steer_gym.control import contacts
from steer_gym.scenario import Scenario
from steer_gym.scenario.sections import ObstacleSettings, WorldSettings
from steer_gym.sim import step
from steer_gym.sim.building.features import MANY_AGENTS, Features
from steer_gym.sim.building.layouts import plain_walls
from steer_gym.sim.building.model import build_model
from steer_gym.sim.building.params import EpisodeSettings, own_params
from steer_gym.sim.building.state import build_scratches, build_worlds
from steer_gym.sim.data.arrays import ArraysList
from steer_gym.sim.data.model import GroupParams, Params
from steer_gym.sim.data.records import Array
from steer_gym.sim.phases import ANY, Phases, Plan
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.sim.space.neighbours import index_bodies
from steer_gym.sim.space.walls import build_tree
from steer_gym.sim.teams.bodies import show_agents
from steer_gym.sim.threads import ThreadPool
from steer_gym.steering.vectors import Floats, as_complex

ONLY_WORLD = np.zeros(1, np.int64)


class Aims(NamedTuple):
    """Each is one for all agents, or (n,). Vectors are x + yj, in the frame of the agents' positions."""

    target: Any
    target_velocity: Any
    has_target: Any
    route_point: Any


class Surroundings(NamedTuple):
    discs: Floats  # rows of (x, y, vx, vy, radius)
    rivals: Floats  # likewise
    walls: Floats  # rows of (x1, y1, x2, y2)
    see_each_other: bool


class OutsideWorld:
    """It keeps nothing from call to call but its memory, which grows to hold whatever is placed in it."""

    def __init__(self, scenario: Scenario, layout: ObservationLayout, has_surroundings: bool) -> None:
        """Without surroundings, as for a robot, the rays are left to the caller, who also says what is in sight."""
        self._arguments = scenario, layout, has_surroundings
        self._scenario, self._layout, self._has_surroundings = self._arguments
        unrecorded = scenario.model_copy(update={"obstacles": ObstacleSettings()})
        self._models = ArraysList([build_model(unrecorded, layout, plain_walls(WorldSettings(walled=False), False))])
        self._agent = scenario.settled.agent
        self._walls = np.zeros((0, 4))
        self._allocate(agents=2, discs=0, walls=1)

    def __reduce__(self) -> tuple[Any, ...]:
        return OutsideWorld, self._arguments

    def place(self, positions: Any, velocities: Any, count: int = 1, around: Surroundings | None = None) -> None:
        """Put `count` agents there. Vectors are x + yj."""
        if around:
            self._place_surroundings(count, around)
        self._count = count
        self._agents["position"][:count] = positions
        self._agents["velocity"][:count] = velocities
        if around:
            self._indexing.run(ONLY_WORLD, self._out)

    def observe(
        self, rows: Array, kept: Array, queue: Array, aims: Aims, blocks: dict[str, Floats]
    ) -> tuple[NDArray[np.float32], Array]:
        """These agents' observations, with `blocks` added in real units, and the x axis of each.

        The other arguments are for all agents. `kept` and `queue` are a PolicyRunner's rows and latest actions.
        """
        count, agents, targets = self._count, self._agents, self._world.targets
        agents["skips_observing"] = True
        agents["skips_observing"][rows] = False
        agents["heading"][:count] = kept["heading"]
        agents["route_point"][:count] = aims.route_point
        targets.position[0, :count] = aims.target
        targets.velocity[0, :count] = aims.target_velocity
        targets.present[0, :count] = aims.has_target
        if "time_left" in self._layout:
            self._world.stats["steps"][0, :count] = np.rint(kept["age"] / self._scenario.world.step)
        if "waiting_actions" in self._layout and self._agent.delay:
            self._world.delayed_actions[0, :count] = queue
        self._sensing.run(ONLY_WORLD, self._out)
        for name, values in blocks.items():
            block = self._layout.blocks[name]
            scaled = values.reshape(count, -1, order="F") / block.scale
            self._out[:count, block.start : block.stop] = np.minimum(np.maximum(scaled, block.low), block.high)
        return self._out[rows], agents["frame"][rows]

    def corrected(self, rows: Array, old_headings: Array, dt: float) -> Array:
        """(n,) velocities for a frame of `dt` seconds, changed as `contacts` says. So are the headings of outlines."""
        agents = self._agents[: self._count]
        agents["velocity"] = rows["velocity"]
        if self._agent.has_outline:
            agents["heading"], agents["swing"] = old_headings, np.angle(rows["heading"] / old_headings)
        self._world.teams["dt"] = dt
        self._correcting.run(ONLY_WORLD, self._out)
        if self._agent.has_outline:
            rows["heading"] = old_headings * np.exp(1j * agents["swing"])
        return agents["velocity"]

    def _place_surroundings(self, count: int, around: Surroundings) -> None:
        discs, rivals, walls, see_each_other = around
        needed = count + len(rivals), len(discs), len(walls)
        if any(size > most for size, most in zip(needed, self._capacity, strict=True)):
            # With room to spare, so that a growing crowd is seldom moved.
            self._allocate(*(max(size + size // 4, most) for size, most in zip(needed, self._capacity, strict=True)))
        if not np.array_equal(walls, self._walls):
            ends = as_complex(walls.reshape(-1, 2, 2))
            tree = build_tree(ends[ends[:, 0] != ends[:, 1]], 0, 0, False)
            self._models[0], self._walls = self._models[0].replaced(**tree), walls.copy()

        bodies, agents = self._world.bodies, self._agents
        bodies.present[:] = False
        placed = np.s_[0, : len(discs)]
        bodies.position[placed], bodies.velocity[placed] = as_complex(discs[:, :4].reshape(-1, 2, 2)).T
        bodies.radius[placed], bodies.present[placed] = discs[:, 4], discs[:, 4] > 0
        self._world.teams["count"] = count  # agents beyond the team's count are sensed as another team's
        agents["radius"][:count] = self._world.teams["agent"]["radius"][0]
        agents["has_outline"][:count], agents["has_outline"][count:] = self._agent.has_outline, False
        agents["is_solid"][:count], agents["is_solid"][count:] = see_each_other, False
        if len(rivals):
            others = agents[count : count + len(rivals)]
            others["position"], others["velocity"] = as_complex(rivals[:, :4].reshape(-1, 2, 2)).T
            others["radius"], others["is_solid"] = rivals[:, 4], rivals[:, 4] > 0

    def _allocate(self, agents: int, discs: int, walls: int) -> None:
        scenario, layout = self._scenario, self._layout
        params, teams, groups = Params.zeros(1), own_params(scenario), GroupParams.zeros(1)
        params["dt"], params["max_steps"] = scenario.world.step, scenario.max_steps
        params["is_crowded"] = agents + discs >= MANY_AGENTS
        teams["count"], groups["count"] = agents, discs
        teams["task"]["survive_steps"] = scenario.world.steps_in(scenario.task.duration)
        teams["sensor"]["noise"] = teams["sensor"]["dropout"] = 0
        if not self._has_surroundings:
            teams["sensor"]["sight"] = teams["sensor"]["sight_angle"] = math.inf
        self._capacity = agents, discs, walls
        self._world = build_worlds(EpisodeSettings(params, teams, groups), list(self._models), 1)
        self._agents = self._world.agents[0]
        self._agents["target"] = np.arange(agents)
        self._out = np.zeros((agents, layout.size), np.float32)
        scratches = [build_scratches(list(self._models), self._world, walls)]

        def plan(phases: Phases) -> Plan:
            return Plan(self._models, self._world, scratches, ThreadPool(1), (ANY, phases))

        sensors = Features(body_sensor="own_body" in layout or "waiting_actions" in layout)
        if self._has_surroundings:
            self._indexing = plan([show_agents, index_bodies])
            discs_or_outlines = (
                [contacts.part_agents, contacts.keep_out],
                [contacts.part_outlines, contacts.keep_outlines_out],
            )
            self._correcting = plan(discs_or_outlines[self._agent.has_outline])
            sensors = sensors._replace(
                rays="ray_distance" in layout,
                seen_outlines=self._agent.has_outline,
                map_or_sectors=True,  # the caller's walls may be as many as a map's
                neighbour_sensor="neighbour_offset" in layout,
                mate_sensor="mate_offset" in layout,
            )
        self._sensing = plan(step.sensing(sensors))
