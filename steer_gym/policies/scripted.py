"""A steering behaviour as a policy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from steer_gym.policies.base import Policy
from steer_gym.policies.parameters import is_privileged
from steer_gym.scenario import Scenario
from steer_gym.steering import Situation, Steering
from steer_gym.steering.conversion import to_action

RESPONSE_TIME = 0.2  # seconds


class ScriptedPolicy(Policy):
    plans_for_body = True

    def __init__(
        self,
        scenario: Scenario,
        steering: Steering,
        response_time: float = RESPONSE_TIME,
        privileged: bool | None = None,
    ) -> None:
        """Whoever built the behaviour may know that it is `privileged`. Otherwise its parameters tell."""
        super().__init__(scenario)
        self.steering = steering
        self.response_time = response_time
        self.privileged = is_privileged(steering) if privileged is None else privileged

    def _choose(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        obs = Situation(observations, self.layout, self.scenario, self.memory, self.marks, self.simulation)
        return to_action(obs.steer(self.steering), obs, self.actions, self.response_time)

    def for_scenario(self, scenario: Scenario) -> Policy:
        return ScriptedPolicy(scenario, self.steering, self.response_time, self.privileged)
