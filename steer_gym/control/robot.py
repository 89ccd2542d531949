"""One robot with a lidar, in its own frame."""

import cmath
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.control import inputs
from steer_gym.control.observing import Agents, frame_of, heading_of, pack, state_blocks
from steer_gym.control.pilot import Pilot, View
from steer_gym.control.reckoning import Reckoner
from steer_gym.control.scans import Resampler
from steer_gym.policies import Policy
from steer_gym.policies.base import RandomPolicy
from steer_gym.policies.scripted import ScriptedPolicy
from steer_gym.scenario import load_scenario
from steer_gym.sim.data.records import Array
from steer_gym.sim.sensing.layout import MissingBlock

BEYOND_A_LIDAR = {
    "ray_normal": "the normal of each hit",
    "ray_velocity": "the velocity of each hit",
    "ray_team": "the team of each hit",
    "neighbour_offset": "its neighbours' true states",
    "mate_offset": "its team-mates' true states",
}


class Robot:
    """Without a pose, the robot's frame counts as the fixed one."""

    def __init__(self, policy: Policy, seed: int, trip: int) -> None:
        self.pilot = Pilot(_on_a_lidar(policy), seed, trip)
        self.pilot.enrol([0])
        layout, agent = self.pilot.layout, policy.scenario.agent
        self._resampler = Resampler(layout, agent.radius) if "ray_distance" in layout else None
        self._reckoner = Reckoner()
        self._had_others = "neighbour_offset" in policy.layout or "mate_offset" in policy.layout

    def act(
        self, scan: tuple[Any, ...], goal: Any, velocity: Any, dt: Any, route: Any, target_velocity: Any, pose: Any,
        blocks: Any,
    ) -> tuple[float, float]:  # fmt: skip
        pilot, scenario, layout = self.pilot, self.pilot.scenario, self.pilot.layout
        dt = inputs.seconds(dt, scenario.world.step)
        distances = self._resampler.read(*scan) if self._resampler else np.zeros(0)
        own = inputs.own_blocks(blocks, layout, ())
        position, facing = self._read_pose(pose)
        agents = self._read_state(position, facing, velocity, goal, target_velocity, route)
        pilot.rows["heading"] = agents.heading
        is_unicycle = scenario.agent.vehicle == "unicycle"
        if is_unicycle and pose is None:
            landmark = 0j if agents.target_velocity[0] else complex(agents.target_offset[0])
            self._reckoner.advance(agents.velocity[0].real, agents.turn_rate[0], landmark, dt)

        def look(rows: Array) -> View:
            frame = frame_of(layout, agents)
            seen = state_blocks(scenario, agents, frame, np.array([goal is not None]))
            if self._resampler:
                seen["ray_distance"] = self._resampler.resample(distances, cmath.phase(frame[0] / facing))
            poses = None
            if pose is not None:
                poses = agents.position, frame
            elif is_unicycle:
                poses = np.array([self._reckoner.position]), frame * self._reckoner.facing
            return View(pack(layout, seen | own), frame, poses)

        try:
            pilot.decide(dt, look)
        except SteerGymError as error:
            if self._had_others and isinstance(error.__context__, MissingBlock):  # its advice would be to add them
                raise SteerGymError(
                    "This behaviour steers by its neighbours' or team-mates' true states, which a lidar does not give. "
                    "Choose one that needs only rays. In a game, use steer()."
                ) from None
            raise
        if is_unicycle:
            return pilot.wheel_command()
        command = complex(pilot.drive(agents.velocity, dt, is_delayed=False)[0]) / facing
        pilot.rows["heading"] = agents.heading  # it follows the measured velocity, not the command
        return command.real, command.imag

    def _read_pose(self, pose: Any) -> tuple[complex, complex]:
        if pose is not None:
            x, y, heading = inputs.finite(pose, "pose", (3,), "(x, y, heading)")
            return complex(x, y), cmath.exp(1j * heading)
        if self.pilot.layout.frame == "world" or "position" in self.pilot.layout:
            raise SteerGymError("This policy works in the world's frame, so it needs pose=(x, y, heading).")
        return 0j, 1 + 0j

    def _read_state(
        self, position: complex, facing: complex, velocity: Any, goal: Any, target_velocity: Any, route: Any
    ) -> Agents:
        scenario, layout, rows = self.pilot.scenario, self.pilot.layout, self.pilot.rows
        zero = np.zeros(1, complex)
        if scenario.agent.vehicle == "unicycle":
            measured = inputs.pair(velocity, "velocity", "(speed, turn rate)")
            own_velocity, heading, turn_rate = measured.real * facing, zero + facing, measured.imag
        else:
            own_velocity = inputs.pair(velocity, "velocity", "(ahead, left)") * facing
            heading = heading_of(scenario, own_velocity, np.where(rows["is_new"], facing, rows["heading"]))
            turn_rate = zero.real
        needs_goal = "target_direction" in layout and (goal is not None or "target_visible" not in layout)
        if route is None and "route_point" in layout:
            raise SteerGymError(
                "This policy follows a route. Pass route=(ahead, left), a point on the way to the goal, "
                "or load it with sensor={'route': False}."
            )
        return Agents(
            position=zero + position,
            velocity=own_velocity,
            heading=heading,
            turn_rate=turn_rate,
            target_offset=inputs.pair(goal, "goal", "(ahead, left) in metres") * facing if needs_goal else zero,
            target_velocity=inputs.pair(target_velocity, "target_velocity", "(ahead, left)") * facing,
            route_offset=zero if route is None else inputs.pair(route, "route", "(ahead, left)") * facing,
            age=rows["age"],
        )


def _on_a_lidar(policy: Policy) -> Policy:
    """A fresh copy that reads distances alone. Behaviours estimate the rays' other channels from those."""
    scenario = policy.scenario
    lacking = [meaning for name, meaning in BEYOND_A_LIDAR.items() if name in policy.layout]
    if lacking and not isinstance(policy, ScriptedPolicy | RandomPolicy):
        raise SteerGymError(
            f"This policy observes {' and '.join(lacking)}, which a lidar does not give. Use a scripted policy, or "
            'train one with sensor.channels = ["distance"], and no neighbours or mates. In a game, use steer().'
        )
    if lacking:
        scenario = load_scenario(scenario, sensor={"channels": ["distance"], "neighbours": 0, "mates": 0})
    return policy.for_scenario(scenario)
