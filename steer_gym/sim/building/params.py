"""A scenario's numbers as `Params`, `TeamParams` and `GroupParams`."""

import itertools
import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np

from steer_gym.scenario import Scenario, sections
from steer_gym.scenario.sections.agent import Mount
from steer_gym.scenario.sections.fields import Point
from steer_gym.sim.building.features import MANY_AGENTS
from steer_gym.sim.data import model
from steer_gym.sim.data.model import Placement
from steer_gym.sim.data.records import Array
from steer_gym.sim.episode.parameters import derive, derive_agent

UNLIMITED = 1e30


class EpisodeSettings(NamedTuple):
    """One episode's, in the order of `model.Table`."""

    params: Array  # (1,) Params
    teams: Array  # (teams,) TeamParams
    groups: Array  # (groups,) GroupParams

    @property
    def obstacles(self) -> int:
        return int((self.groups["first"] + self.groups["count"]).max())


def build_settings(teams: Sequence[Scenario], replayed: int, max_steps: int | None) -> EpisodeSettings:
    """`teams` has the scenario with each team in play. All agents count as players.

    `replayed` obstacles stand for a recording's people, and `max_steps` replaces the time limit.
    """
    settings = given_settings(teams, replayed, max_steps)
    settings.params["widest_team"] = np.argmax([team.agent.half_width + team.agent.margin for team in teams])
    derive(settings.params.view(np.recarray)[0], settings.teams.view(np.recarray), settings.groups.view(np.recarray))
    return settings


def given_settings(teams: Sequence[Scenario], replayed: int, max_steps: int | None) -> EpisodeSettings:
    """Without the derived fields. Each number must be linear in the scenario's, as `building.draws` relies on that."""
    firsts = list(itertools.accumulate((team.agents for team in teams), initial=0))
    sharing = [number for number, team in enumerate(teams) if team.target_kind == "shared"]
    owner = sharing[0] if sharing else 0
    scenario, target = teams[owner], teams[owner].target
    first_goal = scenario.task.listed_goals[0] if scenario.task.listed_goals else target.start
    target_mover = _mover(scenario, target)
    if not sharing:
        target_mover["motion"] = model.Motion.NONE
    low, high = scenario.bounds
    params = model.Params.one(
        dt=scenario.world.step,
        time_limit=0 if max_steps else scenario.world.time_limit,
        max_steps=max_steps or 0,
        target=model.TargetParams.one(target, mover=target_mover, start=_start(first_goal, target.heading)),
        low=low,
        high=high,
        widest_team=0,
        target_owner=firsts[owner],
        first_player=0,
        players=firsts[-1],
        is_crowded=firsts[-1] >= MANY_AGENTS,
    )
    records = np.array(
        [team_params(team, first) for team, first in zip(teams, firsts, strict=False)], model.TeamParams.dtype
    )
    return EpisodeSettings(params.reshape(1), records, _groups(scenario, replayed))


def team_params(scenario: Scenario, first: int = 0) -> Array:
    """Of the team in play, without the derived fields."""
    sensor, task, names = scenario.sensor, scenario.task, list(scenario.teams)
    team = scenario.teams[scenario.team] if names else sections.TeamSettings()
    return model.TeamParams.one(
        team,
        first=first,
        dt=scenario.world.step,
        agent=_agent(scenario.agent, sensor.mount),
        sensor=model.SensorParams.one(
            sensor,
            range=sensor.ray_ranges.max(initial=0),
            fov=math.radians(sensor.fov),
            sight=math.inf if sensor.sight == "always" else sensor.sight,
            sight_angle=math.radians(sensor.cone),
        ),
        task=model.TaskParams.one(
            task,
            goal=code_of(model.Goal, task.goal),
            goals=task.goal_count,
            measures_along_route=scenario.measures_along_route,
            slides=task.on_collision == "slide",
            survive_steps=0,
        ),
        reward=model.RewardParams.one(scenario.reward, step_discount=0),
        target=names.index(team.target) if team.target in names else code_of(model.Aim, team.target),
        plans_routes=scenario.plans_routes,
        formation=code_of(model.Formation, team.placement),
        stays=team.when_finished == "stay",
        visit_grid=model.Grid.zeros(),
    )


def own_params(scenario: Scenario) -> Array:
    """(1,) TeamParams of the team in play, with its agent's derived fields, for use outside the simulator."""
    params = team_params(scenario.settled).reshape(1)
    derive_agent(params.view(np.recarray)[0].agent)
    return params


def _agent(agent: sections.AgentSettings, mount: Mount) -> Array:
    outline, corners = model.Outline.zeros(), agent.corners
    outline["count"], outline["corners"][: len(corners)] = len(corners), corners
    return model.AgentParams.one(
        agent,
        vehicle=code_of(model.Vehicle, agent.vehicle),
        max_braking=agent.max_acceleration if agent.max_braking == "auto" else agent.max_braking,
        max_turn_rate=math.radians(agent.max_turn_rate),
        max_reverse_speed=_limit(agent.max_reverse_speed),
        max_turn_acceleration=math.radians(
            UNLIMITED if agent.vehicle == "car" else _limit(agent.max_turn_acceleration)
        ),
        max_steering_angle=math.radians(agent.max_steering_angle),
        mount=complex(mount.ahead, mount.left),
        mount_yaw=math.radians(mount.yaw),
        start=_start(agent.start, agent.heading),
        outline=outline,
        **dict.fromkeys(("mount_axis", "mount_sticks_out", "faces_motion", "max_turn", "turning_radius"), 0),
        **dict.fromkeys(("half_width", "low", "high"), 0),
    )


def code_of(kind: type[IntEnum], word: str) -> int:
    return kind[word.upper().replace("-", "_")].value


def _limit(value: float | Literal["unlimited"]) -> float:
    return UNLIMITED if value == "unlimited" else value


def _start(start: Point | Literal["random"], heading: float | Literal["random"]) -> Array:
    return model.Start.one(
        has_position=start != "random",
        position=0j if start == "random" else complex(*start),
        has_heading=heading != "random",
        heading=0.0 if heading == "random" else math.radians(heading),
    )


def movers_of(scenario: Scenario) -> list[sections.MoverSettings]:
    """In the order in which `Model.waypoints` holds their waypoints."""
    return [scenario.target, *scenario.obstacle_groups.values()]


def _mover(scenario: Scenario, mover: sections.MoverSettings) -> Array:
    earlier = itertools.takewhile(lambda other: other is not mover, movers_of(scenario))
    return model.MoverParams.one(
        mover,
        motion=code_of(model.Motion, "bounce" if mover.motion == "straight" else mover.motion),
        first_waypoint=sum(len(other.waypoints) for other in earlier),
        waypoints=len(mover.waypoints),
        wander_rate=math.radians(mover.wander_rate),
        max_turn_rate=math.radians(mover.max_turn_rate),
        **dict.fromkeys(("max_turn", "wander_kept", "wander_jitter", "per_avoid_distance"), 0),
    )


def _groups(scenario: Scenario, replayed: int) -> Array:
    """The scenario's groups in order, then one more for `world.discs` if there are any."""
    listed = list(scenario.obstacle_groups.values())
    radii = [radius for _, _, radius in scenario.world.discs]
    if radii:
        listed.append(sections.ObstacleSettings(motion="still", count=len(radii), radius=(min(radii), max(radii))))
    groups, first = [], 0
    for number, group in enumerate(listed):
        count = replayed if group.recording else group.count
        is_given = number == len(scenario.obstacle_groups)
        groups.append(
            model.GroupParams.one(
                group,
                mover=_mover(scenario, group),
                first=first,
                count=count,
                placement=Placement.GIVEN if is_given else code_of(Placement, group.placement),
                min_radius=group.radius[0],
                max_radius=group.radius[1],
                min_speed=group.speed[0],
                max_speed=group.speed[1],
                orca=model.OrcaParams.one(group, share=0.5),
            )
        )
        first += count
    return np.array(groups, model.GroupParams.dtype)
