"""One robot with a lidar, in its own frame."""

import cmath
from typing import Any, NamedTuple

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.control import inputs
from steer_gym.control.braking import LastCheck
from steer_gym.control.changes import Changes
from steer_gym.control.reckoning import DeadReckoning
from steer_gym.control.rim import Rim
from steer_gym.control.runner import Look, PolicyRunner, View
from steer_gym.control.scans import Scan, ScanReader
from steer_gym.control.stopping import Status, StopRules
from steer_gym.control.world import Aims, OutsideWorld
from steer_gym.policies import Policy
from steer_gym.policies.scripted import ScriptedPolicy
from steer_gym.scenario import load_unfitted
from steer_gym.sim.data.records import Array
from steer_gym.sim.sensing.layout import MissingBlock
from steer_gym.steering.vectors import Floats

BEYOND_A_LIDAR = {
    "ray_normal": "the normal of each hit",
    "ray_velocity": "the velocity of each hit",
    "ray_team": "the team of each hit",
    "neighbour_offset": "its neighbours' true states",
    "mate_offset": "its team-mates' true states",
}


class Readings(NamedTuple):
    """What `act` is told beside the scan. Vectors are x + yj in the robot's frame."""

    velocity: complex
    turn_rate: float
    goal: complex | None
    target_velocity: complex
    route: complex
    pose: tuple[complex, complex] | None  # the position, and the way that the robot faces
    blocks: dict[str, Floats]


class Robot:
    """Without a pose, the robot's frame counts as the fixed one."""

    def __init__(self, policy: Policy, seed: int, trip: int, last_check: bool) -> None:
        self.runner = PolicyRunner(_on_a_lidar(policy), seed, trip)
        self.runner.enrol([0])
        self.status: Status = "driving"
        layout, agent = self.runner.layout, policy.agent
        self._has_wheels, self._is_car = agent.has_wheels, agent.vehicle == "car"
        self._rim = Rim(agent, layout)
        self._reader = ScanReader(layout, self._rim) if "ray_distance" in layout else None
        self._world = OutsideWorld(self.runner.scenario, layout, has_surroundings=False)
        self._rules = StopRules(policy.scenario, layout)
        self._last_check = LastCheck(policy.scenario, layout, self._rim) if last_check and self._reader else None
        self._reckoning, self._changes = DeadReckoning(), Changes(layout.ray_ranges.max(initial=0))
        self._had_others = "neighbour_offset" in policy.layout or "mate_offset" in policy.layout

    def act(self, scan: Scan | None, age: float, now: Readings, dt: float) -> complex:
        """The command, with the turn rate of wheels as its imaginary part."""
        command = self._command(scan, age, now, dt)
        if self._last_check:
            self._last_check.note(command, dt)
        return command

    def _command(self, scan: Scan | None, age: float, now: Readings, dt: float) -> complex:
        self._reckoning.advance(now.velocity, now.turn_rate, dt)
        self.status = self._rules.before_deciding(scan, age, now.goal)
        if self.status != "driving":
            self.runner.halt(dt)
            return 0j
        shift, turn = self._reckoning.move_in_last(age)
        command = self._ask_policy(now, dt, lambda rows: self._look(rows, scan, shift, turn, now))
        if scan:
            way, knows_behind = now.route or now.goal or 0j, self.runner.policy.memory.keeps_to_seen_space
            command, self.status = self._rules.check(command, scan, turn, way, knows_behind)
        if scan and self._last_check:
            velocity = now.velocity + 1j * now.turn_rate
            command, is_stopped = self._last_check.checked(command, scan, shift, turn, velocity, dt)
            self.status = "blocked" if is_stopped and self.status == "driving" else self.status
        return command

    def read_scan(self, ranges: Any, angles: Any, range_min: Any, range_max: Any) -> Scan | None:
        """None for a policy that has no rays."""
        return self._reader.read(ranges, angles, range_min, range_max) if self._reader else None

    def read(self, goal: Any, velocity: Any, target_velocity: Any, route: Any, pose: Any, blocks: Any) -> Readings:
        layout = self.runner.layout
        if pose is not None:
            x, y, heading = inputs.finite(pose, "pose", (3,), "(x, y, heading)")
            pose = complex(x, y), cmath.exp(1j * heading)
        elif layout.frame == "world" or "position" in layout:
            raise SteerGymError("This policy works in the world's frame, so it needs pose=(x, y, heading).")
        if route is None and "route_point" in layout:
            raise SteerGymError(
                "This policy follows a route. Pass route=(ahead, left), a point on the way to the goal, "
                "or load it with sensor={'route': False}."
            )
        measured = inputs.pair(velocity, "velocity", "(speed, turn rate)" if self._has_wheels else "(ahead, left)")
        has_goal = "target_direction" in layout and (goal is not None or "target_visible" not in layout)
        return Readings(
            velocity=complex(measured.real) if self._has_wheels else measured,
            turn_rate=measured.imag if self._has_wheels else 0.0,
            goal=inputs.pair(goal, "goal", "(ahead, left) in metres") if has_goal else None,
            target_velocity=inputs.pair(target_velocity, "target_velocity", "(ahead, left)"),
            route=0j if route is None else inputs.pair(route, "route", "(ahead, left)"),
            pose=pose,
            blocks=inputs.own_blocks(blocks, layout, ()),
        )

    def _ask_policy(self, now: Readings, dt: float, look: Look) -> complex:
        runner, facing = self.runner, now.pose[1] if now.pose else 1 + 0j
        if not runner.faces_motion or runner.rows["is_new"][0]:
            runner.rows["heading"] = facing
        runner.measure(np.array([now.velocity * facing]))
        self._decide(dt, look)
        command = runner.command(dt)
        if self._is_car:  # from the curvature
            return complex(command.real, command.real * command.imag)
        return command if self._has_wheels else command / facing

    def _decide(self, dt: float, look: Look) -> None:
        try:
            self.runner.decide(dt, look)
        except SteerGymError as error:
            if self._had_others and isinstance(error.__context__, MissingBlock):  # its advice would be to add them
                raise SteerGymError(
                    "This behaviour steers by its neighbours' or team-mates' true states, which a lidar does not give. "
                    "Choose one that needs only rays. In a game, use steer()."
                ) from None
            raise

    def _look(self, rows: Array, scan: Scan | None, shift: complex, turn: float, now: Readings) -> View:
        """The robot has moved by `shift` and `turn` since the scan."""
        layout, kept = self.runner.layout, self.runner.rows
        position, facing = now.pose or (0j, 1 + 0j)
        target, route = position + (now.goal or 0j) * facing, position + now.route * facing
        aims = Aims(target, now.target_velocity * facing, now.goal is not None, route)
        self._world.place(position, now.velocity * facing)
        observations, frames = self._world.observe(rows, kept, self.runner.queue, aims, now.blocks)
        if scan and self._reader:
            scan = scan.moved(shift, turn, self._rim) if shift or turn else scan
            block, rays = layout.blocks["ray_distance"], self._reader.rays(scan, cmath.phase(frames[0] / facing))
            observations[0, block.start : block.stop] = rays / block.scale
            if isinstance(self.runner.policy, ScriptedPolicy):
                hits = rays * np.exp(1j * layout.ray_angles) * (frames[0] / facing)
                self.runner.policy.memory.still_rays = self._still_rays(scan, hits, now)
        if now.pose:
            return View(observations, frames, (np.array([position]), frames))
        reckoned = np.array([self._reckoning.position]), frames * self._reckoning.facing
        return View(observations, frames, reckoned if self._has_wheels else None)

    def _still_rays(self, scan: Scan, hits: Array, now: Readings) -> Array | None:
        """None for a scan that shows no more than the policy's own rays do."""
        if scan.beams <= len(hits):
            return None
        position, facing = now.pose or (self._reckoning.position, self._reckoning.facing)
        scanner = position + self._rim.mount * facing, self._rim.axis * facing
        return self._changes.are_still(scan, *scanner, float(self.runner.rows["age"][0]), hits)


def _on_a_lidar(policy: Policy) -> Policy:
    """A fresh copy that reads distances alone. Behaviours estimate the rays' other channels from those."""
    scenario = policy.scenario
    lacking = [meaning for name, meaning in BEYOND_A_LIDAR.items() if name in policy.layout]
    if lacking and not policy.fits_any_sensor:
        raise SteerGymError(
            f"This policy observes {' and '.join(lacking)}, which a lidar does not give. Use a script or hybrid, or "
            'train one with sensor.channels = ["distance"], and no neighbours or mates. In a game, use steer().'
        )
    if lacking:
        scenario = load_unfitted(scenario, sensor={"channels": ["distance"], "neighbours": 0, "mates": 0})
    return policy.for_scenario(scenario)
