"""From an env's observations to the features of moves, and from the chosen moves back to its actions."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from steer_gym.policies.look_ahead.features import COUNT, WIDTH, describe
from steer_gym.policies.look_ahead.hits import BEARINGS, MOST_SCANS, KeptPoint, Scans
from steer_gym.policies.look_ahead.moves import MOVES, Course, put_actions
from steer_gym.render.marks import Mark
from steer_gym.scenario import Scenario
from steer_gym.sim.data.records import Array
from steer_gym.sim.motion.actions import Actions
from steer_gym.sim.simulation import layout_of
from steer_gym.steering import Situation
from steer_gym.steering.detour import detour_points
from steer_gym.steering.gaps import NearObstacles
from steer_gym.steering.memory import Memory
from steer_gym.steering.perception.tracking import Viewpoint
from steer_gym.steering.rollouts.records import Paths
from steer_gym.steering.vectors import as_complex, as_vectors, limit

FARTHEST_AIM = 2.0  # metres along a route
MARGIN, LEAD = 0.8, 1.5  # of `Detour`: in half widths of the body, and in metres
UNSEEN = 10.0  # metres straight ahead, where a target that is out of sight is taken to be
IN_FEATURES = "velocity heading target_direction target_distance target_velocity route_point waiting_actions own_body"


class LookAhead:
    """Each row's inputs are its (features, moves), flattened. It `finds_route` as `detour` does."""

    action_space = spaces.Box(-1, 1, (2,), np.float32)  # a move's pace and turn

    def __init__(self, scenario: Scenario, finds_route: bool, takes_other_blocks: bool = True) -> None:
        """The other blocks, such as a user's own, go to every move as they are."""
        self.scenario, self.layout, self.finds_route = scenario, layout_of(scenario), finds_route
        self._actions = Actions(scenario.agent)
        self._is_shaped = scenario.largest.agent.has_outline or None
        self.other_places = [
            place
            for name, block in self.layout.blocks.items()
            if block.start >= self.layout.built_in_size or not (name in IN_FEATURES.split() or name.startswith("ray_"))
            for place in range(block.start, block.stop)
            if takes_other_blocks
        ]
        self.observation_space = spaces.Box(-np.inf, np.inf, ((WIDTH + len(self.other_places)) * COUNT,), np.float32)

    def observe(
        self, observations: NDArray[np.float32], memory: Memory, marks: list[Mark] | None = None
    ) -> NDArray[np.float32]:
        obs = Situation(observations, self.layout, self.scenario, memory, marks, None)
        memory.keeps_to_seen_space = True
        scans, out = self._scans(obs), np.zeros((obs.batch, WIDTH + len(self.other_places), COUNT), np.float32)
        room = 2 * scans.distances.shape[1] + BEARINGS + 1
        work = memory.constant("moves' paths", lambda: (Paths.zeros(1), NearObstacles.with_room_for(room)))
        self._rows = bodies, odometry, courses = obs._bodies, obs._odometry, memory.storage("courses", Course.dtype)
        must_stop = self.scenario.task.goal == "arrive"
        describe(
            obs._playing, bodies, odometry, scans, self._goals(obs), must_stop, courses, work, self._is_shaped, out
        )
        out[:, WIDTH:] = observations[:, self.other_places, None]
        return out.reshape(obs.batch, -1)

    def actions_for(self, moves: NDArray[Any]) -> NDArray[Any]:
        """The env's actions for (batch, 2) moves, which are then taken to answer the last observations."""
        _, odometry, courses = self._rows
        courses["last"] = as_complex(moves)
        actions = self._beginnings(courses["last"][:, None])[:, 0]
        if self._actions.is_discrete:
            chosen = np.abs(actions[:, None] - self._actions.table).argmin(axis=1)
        else:
            chosen = as_vectors(actions).astype(np.float32)
        odometry["action"] = self._actions.decode(chosen, actions.shape)
        return chosen

    def moves_like(self, actions: NDArray[Any]) -> NDArray[np.float32]:
        """(batch, 2): the moves that begin most like a teacher's actions."""
        wanted = self._actions.decode(actions, (len(actions),))[:, None]
        nearest = np.abs(self._beginnings(np.tile(MOVES, (len(actions), 1))) - wanted).argmin(axis=1)
        return as_vectors(MOVES[nearest]).astype(np.float32)

    def arcs_to_aims(self) -> Array:
        """(batch,) metres that a car must drive to face its aim, as of the last observations. Others need none."""
        bodies, odometry, courses = self._rows
        return bodies["turning_radius"] * np.abs(np.angle(courses["axis"] / odometry["start"]["heading"]))

    def _beginnings(self, moves: Array) -> Array:
        actions = np.array(moves, order="C")
        put_actions(*self._rows, actions)
        return actions

    def _scans(self, obs: Situation) -> Scans:
        memory, rays, none = obs._memory, obs.ray_distance.shape[1], np.zeros((obs.batch, 0), complex)
        channels = (obs._ray_vectors(name) if name in self.layout else none for name in ("ray_normal", "ray_velocity"))
        kept = (
            memory.storage("moves' viewpoints", Viewpoint.dtype, MOST_SCANS),
            memory.storage("moves' scans", np.dtype(float), MOST_SCANS, rays),
            memory.storage("moves' points", KeptPoint.dtype, BEARINGS + rays),
            memory.constant("moves' bearings", lambda: KeptPoint.zeros(BEARINGS)),
        )
        return Scans._make((obs._scanners.rays, obs._scanners.blind, obs.ray_distance, *channels, *kept))

    def _goals(self, obs: Situation) -> tuple[Array, ...]:
        """As `features.Goals` has them."""
        target, velocity = as_complex(obs.heading) * UNSEEN, np.zeros(obs.batch, complex)
        if "target_direction" in self.layout:
            target = np.where(obs.target_visible, as_complex(obs.target_offset), target)
            velocity = as_complex(obs.target_velocity)
        half_widths = obs._bodies["half_width"]
        reach = reach_of(self.scenario, half_widths)
        if not (self.finds_route or "route_point" in self.layout):
            return target, velocity, target, velocity, reach
        route = detour_points(obs, self, MARGIN * half_widths, LEAD) if self.finds_route else obs.route_point
        return as_complex(limit(route, FARTHEST_AIM)), 0 * velocity, target, velocity, reach


def reach_of(scenario: Scenario, half_widths: Array) -> Array:
    """Metres from the target at which bodies of these sizes have reached it."""
    if scenario.task.goal in ("reach", "arrive"):
        return np.full(len(half_widths), scenario.task.tolerance)
    return half_widths + scenario.target.radius
