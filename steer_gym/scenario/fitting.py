"""Fitting a scenario to a map that is put into it. A field that a user has set is left alone."""

import math
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from steer_gym.maps import KINDS
from steer_gym.maps.reading import ROS_SUFFIXES
from steer_gym.scenario.floors import floor_plan, open_floor
from steer_gym.scenario.scenario import Scenario
from steer_gym.scenario.sections.world import GENERATOR_FIELDS

MAX_FITTED_OBSTACLES = 100
# The fields that describe a preset's own layout, and their values without one.
NO_LAYOUT: dict[str, Any] = {
    "world.walls": (),
    "world.polygons": (),
    "world.discs": (),
    "agent.start": "random",
    "agent.heading": "random",
    "target.start": "random",
    "obstacles.placement": "random",
}


def fitted_names(preset: Scenario) -> list[str]:
    of_groups = [f"{group}.{field}" for group in preset.obstacle_groups for field in ("count", "radius", "spacing")]
    return ["world.time_limit", "target.min_distance", "agent.clearance", *of_groups]


def without_layout(base: Scenario, preset: Scenario, new_map: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The changes that clear the way for another map, by dotted name."""
    if preset.obstacles.placement == "crowdnav20":
        return {}  # it takes no map, and says so
    changes = {name: blank for name, blank in NO_LAYOUT.items() if _value(base, name) == _value(preset, name)}
    changes |= {f"world.{name}": "auto" for name in GENERATOR_FIELDS}
    if not new_map or new_map in KINDS or Path(new_map).suffix.lower() in ROS_SUFFIXES:
        changes["world.resolution"] = "auto"
    if base.obstacles.motion == preset.obstacles.motion == "orca":
        changes["obstacles.motion"] = "route"
    for name, team in preset.teams.items():
        is_moved = f"teams.{name}.placement" in given or given.get("agent.start", base.agent.start) != team.agent.start
        if team.placement == "circle" and name in base.teams and not is_moved:
            changes[f"teams.{name}.placement"] = "random"
            if base.teams[name].target == "opposite":
                changes[f"teams.{name}.target"] = "own"
    return changes if new_map else {name: value for name, value in changes.items() if value == "auto"}


def fitted_fields(scenario: Scenario, base: Scenario, preset: Scenario, given: Mapping[str, Any]) -> dict[str, Any]:
    """The times, distances, counts and sizes that suit the scenario's map, where `base` had the preset's or a fit."""
    before = _fit(base, preset)
    return {
        name: value
        for name, value in _fit(scenario, preset).items()
        if name not in given
        and name not in scenario.randomize
        and _value(base, name) in (_value(preset, name), before[name])
    }


def warn_if_shut_in(scenario: Scenario) -> None:
    """An agent that is too wide for a map's doors would play in one room, and nothing would look wrong."""
    if not scenario.world.map or (plan := floor_plan(scenario, 0)).places:
        return
    floor, region = open_floor(plan)
    reached, fitting = (
        nodes.sum() * floor.spacing**2 for nodes in (region, floor.clearance >= plan.radius + plan.margin)
    )
    if reached < 0.5 * fitting:
        other_cure = "raise world.passage_width" if scenario.world.is_generated else "choose a part with agent.start"
        warnings.warn(
            f"In {scenario.world.map}, episodes use only {reached:,.1f} of the {fitting:,.1f} m² where the agent fits. "
            f"No passage of {2 * (plan.radius + plan.margin):g} m joins the rest. Lower agent.radius or agent.margin, "
            f"or {other_cure}.",
            stacklevel=2,
        )


def _fit(scenario: Scenario, preset: Scenario) -> dict[str, Any]:
    fit = {name: _value(preset, name) for name in fitted_names(preset)}
    if scenario.world.map in ("", preset.world.map):
        return fit
    floor, region = open_floor(floor_plan(scenario, 0))
    points = floor.points(*np.nonzero(region))
    extent = math.hypot(np.ptp(points.real), np.ptp(points.imag))
    fit["target.min_distance"] = min(fit["target.min_distance"], round(0.4 * extent, 1))
    tasks = [scenario.task, *(team.task for team in scenario.teams.values())]
    if all(task.goal != "survive" for task in tasks):  # time to take the longest route at half speed, for each goal
        seconds = 2 * floor.longest_route(region) / scenario.agent.max_speed * scenario.task.goal_count
        fit["world.time_limit"] = max(fit["world.time_limit"], float(math.ceil(seconds)))
    if not scenario.teams:  # or the episodes would depend on which team is in play
        fit["agent.clearance"] = min(fit["agent.clearance"], round(0.05 * extent, 1))
    share = len(points) * floor.spacing**2 / _open_area(preset)
    roomy = float(np.quantile(floor.clearance[region], 0.75))
    if roomy > 0.999 * floor.reach:  # it has not been measured any farther
        roomy = math.inf
    for name, group in preset.obstacle_groups.items():
        count = min(max(round(group.count * share), 1), MAX_FITTED_OBSTACLES)
        fit[f"{name}.count"] = count if group.count else 0
        scale = min(roomy / (group.radius[1] + group.spacing), 0.1 * extent / group.radius[1])
        if group.count and scale < 1:
            fit[f"{name}.radius"] = tuple(round(each * scale, 3) for each in group.radius)
            fit[f"{name}.spacing"] = round(group.spacing * scale, 3)
    if scenario.obstacles.motion == "replay":
        fit["obstacles.count"] = 0
    return fit


def _open_area(preset: Scenario) -> float:
    if not preset.world.map:
        return preset.world.width * preset.world.height
    floor, region = open_floor(floor_plan(preset, 0))
    return float(region.sum()) * floor.spacing**2


def _value(scenario: Scenario, name: str) -> Any:
    """None for a group that the scenario lacks."""
    section, _, field = name.rpartition(".")
    return getattr(scenario.obstacle_groups.get(section) or getattr(scenario, section, None), field, None)
