"""The state of `steer-gym play`, apart from any window."""

import cmath
import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym._files import printable
from steer_gym.evaluation.opponents import labels_of, name_opponents, policy_field
from steer_gym.evaluation.rollout import Rollout
from steer_gym.policies import Policy, make_policy
from steer_gym.policies.base import marked
from steer_gym.policies.loading import built_in_names, find_policy_file
from steer_gym.policies.policy_file import Tunable
from steer_gym.policies.scripted import ScriptedPolicy
from steer_gym.render.marks import Legend
from steer_gym.scenario import Scenario, load_scenario, save_scenario
from steer_gym.scenario.saving import seen_from
from steer_gym.sim.data.scene import Disc, Snapshot
from steer_gym.steering import Situation, Steering
from steer_gym.steering.guarding import MODES
from steer_gym.steering.vectors import Floats

DRIVES = ("nothing", "target", "agent")
FEW_RAYS = 3  # so few get a slider each


class UserSteering(Steering):
    """The user's steering as a behaviour, so that it reaches every vehicle by the usual conversion."""

    desired = 0j  # share of top speed, in the observation's frame

    def get_steering(self, obs: Situation) -> Floats:
        return np.array([[self.desired.real, self.desired.imag]]) * obs.agent.max_speed - obs.velocity


def _drives(scenario: Scenario) -> list[str]:
    is_steerable = scenario.has_target and scenario.target_kind in ("shared", *scenario.teams)
    return [drive for drive in DRIVES if drive != "target" or is_steerable]


class Session:
    """With teams, the user steers a team's first agent, and the policy drives all the others of the team in play."""

    def __init__(self, scenario: Scenario, policy: str, seed: int, drive: str) -> None:
        if drive not in _drives(scenario):
            whose = f"one target that all {scenario.team} share" if scenario.has_target else "target to drive"
            raise SteerGymError(f"{scenario.name} has no {whose}.")
        self.scenario, self.name, self.seed, self.drive = scenario, policy, seed, drive
        self.policy_file, self.user = find_policy_file(policy, scenario), UserSteering()
        self.names = list(dict.fromkeys([policy, *built_in_names(scenario)]))
        self.restart()

    @property
    def title(self) -> str:
        who = "you" if self.steers_agent else marked(self.name, self.rollout.policy.privileged)
        return f"{who}, seed {self.seed}"

    @property
    def steers_agent(self) -> bool:
        """Whether the user steers the snapshot's own agent. A target that is a team is steered as one of its agents."""
        return self.drive == "agent" or (self.drive == "target" and self.scenario.target_kind != "shared")

    @property
    def legend(self) -> Legend:
        simulation = self.rollout.simulation
        names = {policy_field(self.scenario.team): self.name}
        drivers = labels_of(name_opponents(self.scenario, simulation.policies, names))
        if self.steers_agent and (team := simulation.scenario.team):
            drivers[team] = f"you and {drivers[team]}" if team in drivers else "you"
        modes = {
            team: np.array(MODES)[np.broadcast_to(policy.memory.modes, len(policy.memory.steps))].tolist()
            for team, policy in {simulation.scenario.team: self.rollout.policy, **simulation.policies}.items()
            if policy.knows_level
        }
        if self.steers_agent and simulation.scenario.team in modes:
            modes[simulation.scenario.team][0] = ""
        return Legend(drivers, self.steers_agent, self.drive == "target" and not self.steers_agent, modes)

    def restart(self) -> None:
        self.rollout = self._new_rollout()
        self.before = self.now = self.rollout.snapshot()

    def advance(self, desired: complex) -> None:
        """One step. `desired` is where the user steers, in the world's frame, as a share of top speed."""
        self.before, simulation = self.now, self.rollout.simulation
        if self.now.outcome != "running":
            return
        if self.drive == "target" and not self.steers_agent:
            velocity = desired * simulation.scenario.target.speed
            simulation.drive_target((velocity.real, velocity.imag), ())
        self.user.desired = desired * cmath.rect(1, -self.now.frame)
        self.rollout.decide()
        self.rollout.step(simulation.rows)
        self.now = self.rollout.snapshot()

    def between_steps(self, share: float) -> Snapshot:
        """The scene part of the way through the last step, so that motion is smooth at any frame rate."""
        before, now = self.before, self.now
        if share >= 1 or len(before.obstacles) != len(now.obstacles) or before.ray_ends.shape != now.ray_ends.shape:
            return now

        def moved(old: Disc, new: Disc) -> Disc:
            (x, y), (to_x, to_y) = old.position, new.position
            if abs(to_x - x) + abs(to_y - y) > 2:  # another person of a recording has taken this place
                return new
            return Disc((x + (to_x - x) * share, y + (to_y - y) * share), new.velocity, new.radius)

        agent = moved(before.agent, now.agent)
        return replace(
            before,
            agent=agent,
            target=before.target and now.target and moved(before.target, now.target),
            obstacles=list(map(moved, before.obstacles, now.obstacles)),
            members=[
                replace(old, body=moved(old.body, new.body), heading=new.heading)
                for old, new in zip(before.members, now.members, strict=True)
            ],
            heading=now.heading,
            ray_ends=before.ray_ends + np.subtract(agent.position, before.agent.position),
        )

    def next_seed(self) -> None:
        self.seed += 1
        self.restart()

    def next_drive(self) -> None:
        drives = _drives(self.scenario)
        self._change(drive=drives[(drives.index(self.drive) + 1) % len(drives)], keep_scene=False)

    def next_policy(self) -> None:
        """Skips policies that cannot run in this scenario."""
        start = self.names.index(self.name) + 1
        for name in self.names[start:] + self.names[:start]:
            try:
                return self._change(name=name, policy_file=find_policy_file(name, self.scenario), keep_scene=False)
            except SteerGymError:
                continue

    def tunables(self) -> list[Tunable]:
        sensor, tunables = self.scenario.sensor, self.policy_file.tunables() if self.policy_file else []
        tunables = self._scenario_tunables() + tunables
        if sensor.rays > FEW_RAYS:
            reach = float(sensor.ray_ranges.max())
            return [
                *tunables,
                Tunable(("sensor", "fov"), "rays' field of view", sensor.fov, min(10, sensor.fov), 360),
                Tunable(("sensor", "range"), "rays' length", reach, min(0.5, reach), max(12, reach)),
            ]
        for ray, (angle, reach) in enumerate(zip(sensor.ray_angles.tolist(), sensor.ray_ranges.tolist(), strict=True)):
            tunables.append(
                Tunable(("sensor", "angles", ray), f"ray {ray + 1} angle", angle, min(-180, angle), max(180, angle))
            )
            tunables.append(
                Tunable(("sensor", "range", ray), f"ray {ray + 1} length", reach, min(0.5, reach), max(12, reach))
            )
        return tunables

    def _scenario_tunables(self) -> list[Tunable]:
        """A game's bodies are often far quicker than a task's, so these have wide ranges."""
        scenario = self.scenario
        agent, sensor, target = scenario.agent, scenario.sensor, scenario.target
        fields = [("agent.max_speed", "top speed", agent.max_speed, 0.1, 50.0)]
        if agent.vehicle != "velocity":
            fields.append(("agent.max_acceleration", "acceleration", agent.max_acceleration, 0.5, 500.0))
        if scenario.target_kind in scenario.teams:
            name, speed = scenario.target_kind, scenario.teams[scenario.target_kind].agent.max_speed
            fields.append((f"teams.{name}.agent.max_speed", "target's speed", speed, 0.1, 50.0))
        elif scenario.has_target and not scenario.has_still_target and target.speed:
            fields.append(("target.speed", "target's speed", target.speed, 0.1, 50.0))
        if sensor.sight != "always":
            fields.append(("sensor.sight", "sight", sensor.sight, 0.5, 50.0))
            fields.append(("sensor.sight_angle", "sight's angle", sensor.cone, 40.0, 360.0))
        return [
            Tunable(("scenario", name), label, value, min(low, value), max(high, value))
            for name, label, value, low, high in fields
            if name not in scenario.randomize
        ]

    def set_value(self, tunable: Tunable, value: float) -> None:
        """Change one number without disturbing the episode, unless that has drawn its settings."""
        if tunable.address[0] == "scenario":
            scenario = self.scenario.changed({str(tunable.address[1]): value}, tunable.label)
            return self._change(scenario=scenario, keep_scene=not scenario.randomize)
        if tunable.address[0] != "sensor" and self.policy_file:
            return self._change(policy_file=self.policy_file.with_values({tunable.address: value}))
        _, field, *ray = tunable.address
        sensor = self.scenario.sensor
        values = (sensor.ray_angles if field == "angles" else sensor.ray_ranges).tolist()
        if ray:
            values[int(ray[0])] = value
        self._change(scenario=load_scenario(self.scenario, sensor={field: values if ray else value}))

    def save(self, folder: Path) -> list[Path]:
        """Write the policy and the scenario as they stand, under names that are not taken."""
        for number in itertools.count(1):
            paths = [folder / f"{kind}-{number}.toml" for kind in ("scenario", "policy")]
            if not any(path.exists() for path in paths):
                break
        save_scenario(seen_from(self.scenario, folder), paths[0])
        if self.policy_file is None:
            return paths[:1]
        self.policy_file.with_values({("description",): f"{printable(self.name)}, as saved from the inspector."}).save(
            paths[1]
        )
        return paths

    def _change(self, keep_scene: bool = True, **changes: Any) -> None:
        """Apply changes to the attributes, or none if the result cannot run."""
        old = dict(vars(self))
        vars(self).update(changes)
        try:
            self.restart()
        except SteerGymError:
            vars(self).update(old)
            raise
        if keep_scene:
            self.rollout.take_over(old["rollout"])
            self.before = self.now = self.rollout.snapshot()

    def _policy(self, scenario: Scenario) -> Policy:
        return self.policy_file.build(scenario) if self.policy_file else make_policy(self.name, scenario)

    def _new_rollout(self) -> Rollout:
        scenario = self.scenario
        if self.steers_agent:
            own = scenario.of_team(scenario.target_kind) if self.drive == "target" else scenario
            is_alone = own is scenario and scenario.agents == 1
            others = {} if is_alone else {scenario.team: self._policy(scenario)}
            rollout = Rollout(ScriptedPolicy(own, self.user), 1, whole_team=False, others=others)
        else:
            if self.drive == "target":
                scenario = load_scenario(scenario, target={"motion": "external", "waypoints": []})
            rollout = Rollout(self._policy(scenario), 1)
        rows, seeds = np.zeros(1, np.int64), np.array([self.seed])
        rollout.policy.marks = []
        rollout.start(rows, seeds)
        rollout.decide()  # a policy that cannot run here says so now
        rollout.start(rows, seeds)
        return rollout
