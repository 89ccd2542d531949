"""Fitting a scenario to a map that is put into it. A field that a user has set is left alone."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from steer_gym.maps import KINDS
from steer_gym.maps.reading import ROS_SUFFIXES, TILED_SUFFIXES
from steer_gym.scenario.free_space import FreeSpace, given_places, measure, site_of
from steer_gym.scenario.scenario import Scenario
from steer_gym.scenario.sections.world import GENERATOR_FIELDS

MAX_FITTED_OBSTACLES = 100
PACE = 0.5  # the share of its top speed at which an agent is given time for the longest route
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
    return ["world.time_limit", "target.min_distance", "agent.clearance", "task.cells", *of_groups]


def fit_inputs(scenario: Scenario) -> tuple[Any, ...]:
    """What the fit depends on."""
    body = scenario.largest.agent.half_width, scenario.agent.margin
    return scenario.world.timeless, body, given_places(scenario), _seconds_per_metre(scenario), _cell_size(scenario)


def without_layout(base: Scenario, preset: Scenario, given: Mapping[str, Any]) -> dict[str, Any]:
    """The changes that clear the way for another map, if one is `given`, by dotted name."""
    new_map = given.get("world.map", base.world.map)
    is_same = (new_map, given.get("world.resolution", base.world.resolution)) == (base.world.map, base.world.resolution)
    if is_same or not isinstance(new_map, str) or preset.obstacles.placement == "crowdnav20":
        return {}  # validation refuses the last two
    changes = {name: blank for name, blank in NO_LAYOUT.items() if _value(base, name) == _value(preset, name)}
    changes |= {f"world.{name}": "auto" for name in GENERATOR_FIELDS}
    if base.world.map and new_map != base.world.map:
        changes["world.region"] = "auto"
    if not new_map or new_map in KINDS or Path(new_map).suffix.lower() in ROS_SUFFIXES:
        changes["world.resolution"] = "auto"
    if Path(new_map).suffix.lower() not in TILED_SUFFIXES:
        changes["world.solid"] = "auto"
    if base.obstacles.motion == preset.obstacles.motion == "orca":
        changes["obstacles.motion"] = "route"
    for name, team in preset.teams.items():
        is_moved = f"teams.{name}.placement" in given or given.get("agent.start", base.agent.start) != team.agent.start
        if team.placement == "circle" and name in base.teams and not is_moved:
            changes[f"teams.{name}.placement"] = "random"
            if base.teams[name].target == "opposite":
                changes[f"teams.{name}.target"] = "own"
    return changes if new_map else {name: value for name, value in changes.items() if value == "auto"}


def fitted(scenario: Scenario, base: Scenario, preset: Scenario, given: Mapping[str, Any], source: str) -> Scenario:
    """`scenario`, which is `base` with the `given` fields, with the times, distances and counts that suit its map.

    A field is fitted if `base` had the preset's value or a fitted one. So the order of changes does not matter.
    """
    is_stored = given.keys() >= set(fitted_names(preset))  # then its map need not be at hand
    is_same_map = scenario.world.map == base.world.map
    if is_stored or (is_same_map and (not base.world.map or scenario.team != base.team)):
        return scenario
    if fit_inputs(scenario) == fit_inputs(base):
        return scenario
    after, before = _fit(scenario, preset), _fit(base, preset)
    changes = {
        name: value
        for name, value in after.items()
        if name not in given
        and name not in scenario.randomize
        and _value(base, name) in (_value(preset, name), before[name])
    }
    return scenario.changed(changes, source)


def _fit(scenario: Scenario, preset: Scenario) -> dict[str, Any]:
    fit = {name: _value(preset, name) for name in fitted_names(preset)}
    if not scenario.world.map:
        return fit
    tasks = [scenario.task, *(team.task for team in scenario.teams.values())]
    if all(task.goal != "survive" for task in tasks):
        seconds = math.ceil(_longest_route(scenario, preset) * _seconds_per_metre(scenario) - 1e-9)
        fit["world.time_limit"] = max(fit["world.time_limit"], float(seconds))
    if scenario.world.map == preset.world.map:
        return fit
    space = _space(scenario)
    points = space.points
    extent = math.hypot(np.ptp(points.real), np.ptp(points.imag))
    fit["target.min_distance"] = min(fit["target.min_distance"], round(0.4 * extent, 1))
    if not scenario.teams:  # or the episodes would depend on which team is in play
        fit["agent.clearance"] = min(fit["agent.clearance"], round(0.05 * extent, 1))
    if fit["task.cells"]:
        fit["task.cells"] = min(fit["task.cells"], max(space.cells(scenario.bounds[0], _cell_size(scenario)) // 2, 1))
    share = space.area / (_space(preset).area if preset.world.map else preset.world.width * preset.world.height)
    roomy = float(np.quantile(space.grid.clearance[space.region], 0.75))
    if roomy > 0.999 * space.grid.reach:  # it has not been measured any farther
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


def _space(scenario: Scenario) -> FreeSpace:
    """For the agent alone, so that the fit does not depend on the sizes that it sets."""
    return measure(site_of(scenario, 0))


def _longest_route(scenario: Scenario, preset: Scenario) -> float:
    """In metres. On the preset's own layouts, it is the route that the preset has time for."""
    if scenario.world.timeless == preset.world.timeless:
        return preset.world.time_limit / _seconds_per_metre(preset)
    space = _space(scenario)
    return space.grid.longest_route(space.region)


def _seconds_per_metre(scenario: Scenario) -> float:
    """What the slowest agent that can be drawn is given for all its goals, for each metre of the longest route."""
    slowest = scenario.drawn({})
    return max(each.task.goal_count / (PACE * each.agent.max_speed) for each in slowest.teams.values() or [slowest])


def _cell_size(scenario: Scenario) -> float:
    return scenario.randomize.get("task.cell_size", [scenario.task.cell_size])[-1]


def _value(scenario: Scenario, name: str) -> Any:
    """None for a group that the scenario lacks."""
    section, _, field = name.rpartition(".")
    return getattr(scenario.obstacle_groups.get(section) or getattr(scenario, section, None), field, None)
