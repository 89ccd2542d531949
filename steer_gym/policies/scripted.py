"""A steering behaviour as a policy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steer_gym.policies.base import Policy
from steer_gym.policies.parameters import PRIVILEGED, holds
from steer_gym.scenario import Scenario
from steer_gym.sim.agents import TrueState
from steer_gym.steering import Guard, Situation, Steering
from steer_gym.steering.conversion import to_action
from steer_gym.steering.whereabouts import SimulatedLevel

RESPONSE_TIME = 0.2  # seconds


class ScriptedPolicy(Policy):
    plans_for_body = fits_any_sensor = True

    def __init__(
        self,
        scenario: Scenario,
        steering: Steering,
        response_time: float = RESPONSE_TIME,
        parts: Sequence[Steering] = (),
    ) -> None:
        """Whoever built the behaviour may know all its `parts`. Otherwise its parameters tell."""
        super().__init__(scenario)
        self.steering = steering
        self.response_time = response_time
        self.parts = parts or [steering]
        self.privileged, self.knows_level = holds(self.parts, PRIVILEGED), holds(self.parts, Guard)
        self.given = ("the map and its own place",) * self.knows_level
        self._level: SimulatedLevel | None = None

    def watch(self, simulation: TrueState) -> None:
        super().watch(simulation)
        self._level = SimulatedLevel(self.scenario, simulation) if self.knows_level else None

    def _choose(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        if self._level:
            self.memory.whereabouts = self._level.whereabouts()
        obs = Situation(observations, self.layout, self.scenario, self.memory, self.marks, self.simulation)
        return to_action(obs.steer(self.steering), obs, self.actions, self.response_time)

    def for_scenario(self, scenario: Scenario) -> Policy:
        return ScriptedPolicy(scenario, self.steering, self.response_time, self.parts)
