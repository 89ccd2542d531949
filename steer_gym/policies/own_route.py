"""A route for a network that expects one where the sensor gives none: `detour` finds it on a map made from the rays."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steer_gym.policies.base import Policy
from steer_gym.render.marks import Mark
from steer_gym.scenario import Scenario, load_scenario
from steer_gym.sim.motion.actions import Actions
from steer_gym.sim.simulation import layout_of, share_task_shapes
from steer_gym.steering import Situation
from steer_gym.steering.detour import detour_points
from steer_gym.steering.memory import Memory
from steer_gym.steering.vectors import limit

# Those of `Detour`, in radii of the agent. Stored weights depend on both.
MARGIN = 0.8
LEAD = 3.2
ROUTE_SEARCH = "a route search"  # in `given`


def can_find_route(scenario: Scenario) -> bool:
    sensor = scenario.sensor
    return bool(sensor.rays) and scenario.has_target and sensor.sight == "always" and not sensor.route


def needs_route(scenario: Scenario) -> bool:
    """Whether one can be found, and the world has things for it to lead round."""
    world = scenario.world
    return can_find_route(scenario) and bool(world.map or world.walls or world.polygons or world.discs)


def with_route(scenario: Scenario) -> Scenario:
    """It only describes observations: the simulator need not be able to find a route of its own there."""
    routed = load_scenario(scenario, sensor={"route": True})
    share_task_shapes(scenario, routed)
    return routed


def lacks_route(scenario: Scenario, interface: Mapping[str, Any] | None) -> bool:
    """Whether the interface has a route that the scenario lacks and the rays can make up for."""
    return bool(interface and can_find_route(scenario) and "route_point" in interface.get("blocks", ()))


def finding_route(
    scenario: Scenario, interface: Mapping[str, Any] | None, make: Callable[[Scenario], Policy]
) -> Policy:
    if lacks_route(scenario, interface):
        return OwnRoutePolicy(scenario, make(with_route(scenario)))
    return make(scenario)


class RouteFinder:
    """Turns a scenario's observations into those of `with_route(scenario)`."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.layout = layout_of(scenario)
        routed = layout_of(with_route(scenario))
        self._start = routed.blocks["route_point"].start
        self._actions = Actions(scenario.agent)
        self.observation_space, self.action_space = routed.space(), self._actions.space()

    def observe(
        self, observations: NDArray[np.float32], memory: Memory, marks: list[Mark] | None = None
    ) -> NDArray[np.float32]:
        obs = Situation(observations, self.layout, self.scenario, memory, marks, None)
        radii = obs._bodies["half_width"]
        points = limit(
            detour_points(obs, self, MARGIN * radii, LEAD * radii) / self.scenario.sensor.route_look_ahead, 1.0
        )
        self._odometry = obs._odometry
        return np.insert(observations, [self._start] * 2, points, axis=1)

    def actions_for(self, actions: NDArray[Any]) -> NDArray[Any]:
        """Dead reckoning needs the actions that answered the last observations."""
        self._odometry["action"] = self._actions.decode(actions, (len(self._odometry),))
        return actions


class OwnRoutePolicy(Policy):
    def __init__(self, scenario: Scenario, follower: Policy) -> None:
        """`follower` is a policy for `with_route(scenario)`. The two share one memory."""
        self.follower = follower
        self._finder = RouteFinder(scenario)
        super().__init__(scenario)
        self.given, self.training_seconds = (*follower.given, ROUTE_SEARCH), follower.training_seconds

    def open(self, size: int) -> None:
        super().open(size)
        self.follower.open(size)
        self.memory = self.follower.memory

    def keep(self, rows: NDArray[np.intp]) -> None:
        self.follower.keep(rows)
        self._episodes = self._episodes[rows]

    def _choose(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        routed = self._finder.observe(observations, self.memory, self.marks)
        return self._finder.actions_for(self.follower._choose(routed))

    def for_scenario(self, scenario: Scenario) -> Policy:
        return finding_route(scenario, {"blocks": self.follower.layout.blocks}, self.follower.for_scenario)
