"""Playing a network that scores the moves."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError
from steer_gym.policies.base import Policy
from steer_gym.policies.interface import RANGES, check_interface
from steer_gym.policies.look_ahead.ranges import misfit
from steer_gym.policies.look_ahead.translating import LookAhead
from steer_gym.policies.network import Network, NetworkPolicy, choose
from steer_gym.policies.own_route import ROUTE_SEARCH, finding_route, lacks_route, needs_route, with_route
from steer_gym.scenario import Scenario


def network_policy(scenario: Scenario, network: Network, name: str) -> Policy:
    if network.looks_ahead:
        return LookAheadPolicy(scenario, network, name)
    return finding_route(scenario, network.interface, partial(NetworkPolicy, network=network, name=name))


class LookAheadPolicy(Policy):
    plans_for_body = True

    def __init__(self, scenario: Scenario, network: Network, name: str) -> None:
        super().__init__(scenario)
        self.fits_any_sensor = RANGES in network.interface
        if self.fits_any_sensor:
            if trained_for := misfit(network.interface[RANGES], scenario):
                raise SteerGymError(
                    f"{name} does not fit {scenario.name}: it was trained for {trained_for}. "
                    "Where the robot can do more, give it that limit. Otherwise use planner, or train a network."
                )
            finds_route = needs_route(scenario)
        else:
            finds_route = lacks_route(scenario, network.interface)
            check_interface(network.interface, with_route(scenario) if finds_route else scenario, name)
        self.look_ahead = LookAhead(scenario, finds_route, takes_other_blocks=not self.fits_any_sensor)
        try:
            network.width_after(self.look_ahead.observation_space.shape[0])
        except ValueError as error:
            raise SteerGymError(f"{name} cannot run: {error}.") from None
        self.network, self.name = network, name
        self.given, self.training_seconds = (*network.given, *[ROUTE_SEARCH] * finds_route), network.training_seconds

    def _choose(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        features = self.look_ahead.observe(observations, self.memory, self.marks)
        return self.look_ahead.actions_for(choose(self.network, features, self.memory))

    def for_scenario(self, scenario: Scenario) -> Policy:
        return LookAheadPolicy(scenario, self.network, self.name)
