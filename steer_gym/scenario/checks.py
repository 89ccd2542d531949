"""The rules that tie a scenario's tables together. None of them reads a file."""

import math
import re

from steer_gym._errors import suggest
from steer_gym.scenario.outline import distance_outside
from steer_gym.scenario.sections.fields import MAX_AGENTS, MAX_CELLS, MAX_OBSTACLES
from steer_gym.scenario.sections.teams import TARGET_WORDS
from steer_gym.scenario.tables import GOALS_AT_TARGET, ScenarioTables

# Shares of an area. Placing discs one by one at random jams at about 0.55.
MAX_COVER, MAX_TEAM_COVER = 0.5, 0.45
MAX_DELAY_STEPS = 1000
MAX_OVERHANG = 0.25  # metres by which a scanner may stick out of the body
CROWDNAV20 = 'obstacles.placement = "crowdnav20"'
MAX_HUMANS = 200  # of CrowdNav20, where each remembers the size of every other


def check(scenario: ScenarioTables) -> None:
    """Raises a ValueError that names the first rule broken."""
    for rule in (
        _check_body,
        _check_teams,
        _check_crowdnav20,
        _check_navigation,
        _check_task,
        _check_room,
        _check_inside,
    ):
        rule(scenario)


def _check_body(scenario: ScenarioTables) -> None:
    agent, sensor, drawn = scenario.agent, scenario.sensor, scenario.own_ranges
    mount = complex(*sensor.mount[:2])
    outside = distance_outside(agent.corners, mount) if agent.has_outline else abs(mount) - agent.radius
    if outside > MAX_OVERHANG and not drawn:  # with draws, each end of their ranges is checked instead
        raise ValueError(
            f"sensor.mount lies {outside:.3g} m outside the body, and the limit is {MAX_OVERHANG:g} m. "
            "Give [ahead, left, yaw] in metres and degrees, from the point that the agent turns about."
        )
    if "agent.radius" in drawn and (agent.has_outline or "agent.length" in drawn):
        raise ValueError("randomize: an outline has no agent.radius. Draw agent.length and agent.width")
    if ("sensor.fov" in drawn and sensor.angles) or ("sensor.range" in drawn and isinstance(sensor.range, tuple)):
        raise ValueError(
            "randomize: sensor.fov and sensor.range cannot be drawn in place of a list of angles or ranges"
        )


def _check_teams(scenario: ScenarioTables) -> None:
    teams, sensor = scenario.teams, scenario.sensor
    if not teams:
        if sensor.mates or "team" in sensor.channels:
            raise ValueError('sensor.mates, and "team" in sensor.channels, need a [teams.NAME] table')
        return
    if sum(team.count for team in teams.values()) > MAX_AGENTS:
        raise ValueError(f"teams: all teams together may have {MAX_AGENTS:,} agents")
    if scenario.obstacles.recording or scenario.task.contact_test != "swept":
        raise ValueError('teams need task.contact_test = "swept", and do not go with a recording')
    for name, team in teams.items():
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name) or name in TARGET_WORDS:
            raise ValueError(
                f"teams: {name!r} cannot name a team. Start with a letter, go on with letters, digits, _ or -, "
                f"and avoid {', '.join(TARGET_WORDS)}."
            )
        targets = [*TARGET_WORDS, *(other for other in teams if other != name)]
        if team.target not in targets:
            raise ValueError(f"teams.{name}.target: {team.target!r} is no other team. {suggest(team.target, targets)}")
        _check_team_room(scenario, name)


def _check_team_room(scenario: ScenarioTables, name: str) -> None:
    team, world = scenario.teams[name], scenario.world
    radius = team.agent.outer_radius + team.spacing / 2
    if team.placement == "circle":
        most = int(math.pi / math.asin(radius / team.spread)) if radius < team.spread else 1
        where = f"on a circle of radius {team.spread:g} m. Raise teams.{name}.spread"
        if (
            world.walled
            and not world.map
            and team.spread + team.agent.outer_radius >= min(world.width, world.height) / 2
        ):
            raise ValueError(f"teams.{name}.spread = {team.spread:g} m reaches outside the arena")
    elif team.placement == "group":
        most = max(int(MAX_TEAM_COVER * (1 + team.spread / radius) ** 2), 1)
        where = f"in a group of radius {team.spread:g} m. Raise teams.{name}.spread"
    elif team.agent.start != "random":
        most, where = 1, f'at agent.start. Set teams.{name}.placement to "group" or "circle"'
    else:
        most = (
            MAX_AGENTS
            if world.has_map_file
            else int(MAX_TEAM_COVER * world.width * world.height / (math.pi * radius**2))
        )
        where = "in the arena. Make the world larger"
    if team.count > most:
        raise ValueError(f"teams.{name}.count = {team.count}, but only {most} can start {where}, or use fewer agents.")


def _check_crowdnav20(scenario: ScenarioTables) -> None:
    """The protocol knows only a robot, a still goal and humans, so anything else would be passed through."""
    world, task, humans = scenario.world, scenario.task, scenario.obstacles
    if any(group.placement == "crowdnav20" for group in scenario.groups.values()):
        raise ValueError('only the main group, obstacles, can have placement = "crowdnav20"')
    if humans.placement != "crowdnav20":
        if task.contact_test == "end-of-step":
            raise ValueError(f'task.contact_test = "end-of-step" needs {CROWDNAV20}')
        return
    needs = {
        'obstacles.motion = "orca"': humans.motion == "orca",
        f"an obstacles.count of at most {MAX_HUMANS}": humans.count <= MAX_HUMANS,
        'task.contact_test = "end-of-step"': task.contact_test == "end-of-step",
        'target.motion = "still"': scenario.target.motion == "still",
        'a task.goal of "reach", "arrive" or "none"': task.goal in ("reach", "arrive", "none"),
        "world.walled = false": not world.walled,
        "a world without walls, polygons, discs or a map": not (
            world.map or world.walls or world.polygons or world.discs
        ),
        "a single goal and no route": task.goal_count == 1 and not scenario.plans_routes,
        "an agent that is a disc": not scenario.agent.has_outline,
        "no other groups": not scenario.groups,
    }
    for need, is_met in needs.items():
        if not is_met:
            raise ValueError(f"{CROWDNAV20} needs {need}")


def _check_navigation(scenario: ScenarioTables) -> None:
    task, target = scenario.task, scenario.target
    if scenario.sensor.route and not scenario.has_target:
        raise ValueError('sensor.route needs a target, but target.motion is "none"')
    if task.goals != 1 and not (scenario.has_still_target and task.goal in GOALS_AT_TARGET):
        raise ValueError('task.goals needs target.motion = "still", and a task.goal of "catch", "reach" or "arrive"')
    if task.listed_goals and scenario.target_kind != "shared":
        raise ValueError('a list in task.goals needs a team whose target is "shared"')
    if task.listed_goals and target.start != "random":
        raise ValueError("task.goals lists the target's places, so leave target.start out")
    if task.goals != 1 and scenario.obstacles.recording:
        raise ValueError("task.goals does not go with a recording, whose episodes each make one crossing")
    if scenario.agent.delay > MAX_DELAY_STEPS * scenario.world.step:
        raise ValueError(f"agent.delay is over the limit of {MAX_DELAY_STEPS:,} steps")
    if scenario.draws_arena and scenario.needs_floor:
        raise ValueError("randomize: world.width and world.height cannot be drawn together with a map or with routes")
    if scenario.world.region != "auto" and not scenario.needs_floor:
        raise ValueError("world.region needs a map or routes")


def _check_task(scenario: ScenarioTables) -> None:
    task = scenario.task
    if not scenario.has_target and task.goal not in ("survive", "none"):
        hint = f". Give teams.{scenario.team}.target" if scenario.teams else ""
        raise ValueError(f'task.goal = "{task.goal}" needs a target, but target.motion is "none"{hint}')
    if not scenario.has_target and scenario.sensor.frame == "target":
        raise ValueError('sensor.frame = "target" needs a target, but target.motion is "none"')
    if task.goal == "survive" and task.duration > scenario.world.time_limit:
        raise ValueError(
            f"task.duration is longer than world.time_limit ({task.duration:g} s against "
            f"{scenario.world.time_limit:g} s), so nobody could succeed"
        )
    if task.cells and task.goal != "survive":
        raise ValueError('task.cells needs task.goal = "survive"')
    cells = math.ceil(scenario.world.width / task.cell_size) * math.ceil(scenario.world.height / task.cell_size)
    if task.cells and not scenario.world.has_map_file and not task.cells <= cells <= MAX_CELLS:
        raise ValueError(f"task.cell_size gives {cells:,} cells; it must give from task.cells to {MAX_CELLS:,}")


def _check_room(scenario: ScenarioTables) -> None:
    world, groups = scenario.world, scenario.obstacle_groups
    if any(group.recording for group in scenario.groups.values()):
        raise ValueError("only the main group, obstacles, can replay a recording")
    if sum(group.count for group in groups.values()) + len(world.discs) > MAX_OBSTACLES:
        raise ValueError(f"all groups and world.discs together may hold {MAX_OBSTACLES:,} obstacles")
    cover = 0.0
    for name, group in groups.items() if not world.has_map_file else ():
        radius = (sum(group.radius) + group.spacing) / 2
        cover += group.count * math.pi * radius**2 / (world.width * world.height)
        if cover > MAX_COVER:
            raise ValueError(
                f"{name}.count = {group.count} would cover {cover:.0%} of the arena, and at most "
                f"{MAX_COVER:.0%} can be placed. Use fewer or smaller obstacles, or a larger world."
            )


def _check_inside(scenario: ScenarioTables) -> None:
    places = {"agent.start": [scenario.agent.start], "target.start": [scenario.target.start]}
    places["target.waypoints"] = list(scenario.target.waypoints)
    places["task.goals"] = list(scenario.task.listed_goals)
    for name, group in scenario.obstacle_groups.items():
        reach = (group.circle_radius + group.circle_jitter / 2) * (group.placement == "circle")
        places |= {f"{name}.waypoints": list(group.waypoints), f"{name}.circle_radius": [(reach, reach)]}
    for name, points in places.items() if scenario.world.walled and not scenario.world.has_map_file else ():
        for x, y in (point for point in points if point != "random"):
            if abs(x) >= scenario.world.width / 2 or abs(y) >= scenario.world.height / 2:
                raise ValueError(f"{name} reaches outside the arena, whose centre is (0, 0)")
