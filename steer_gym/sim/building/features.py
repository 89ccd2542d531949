"""What a scenario uses, which decides the phases of its steps."""

from typing import NamedTuple

from steer_gym.scenario import Scenario
from steer_gym.scenario.task import overrides

MANY_AGENTS = 400  # from so many on, a grid finds the bodies near each sooner than a pass over them all


class Features(NamedTuple):
    several_agents: bool = False
    many_agents: bool = False
    shapes: bool = False  # outlines, or wheels and so arcs
    sliding: bool = False
    crowd: bool = False
    crowdnav20: bool = False
    steering_obstacles: bool = False
    recording: bool = False
    previous_velocity_test: bool = False
    generated_maps: bool = False
    routes_or_goals: bool = False
    draws: bool = False
    own_task: bool = False
    own_starts: bool = False
    own_resets: bool = False
    rays: bool = False
    map_or_sectors: bool = False
    seen_outlines: bool = False
    body_sensor: bool = False
    neighbour_sensor: bool = False
    mate_sensor: bool = False


def each_team(scenario: Scenario) -> list[Scenario]:
    """The scenario with each team in play in turn. A lone agent is a team of one."""
    return [scenario.of_team(name) for name in scenario.teams] or [scenario]


def features_of(scenario: Scenario) -> Features:
    """A feature counts if any team has it."""
    teams = each_team(scenario)
    agents = sum(team.agents for team in teams)
    motions = {group.motion for group in scenario.obstacle_groups.values()}
    return Features(
        several_agents=agents > 1,
        many_agents=agents >= MANY_AGENTS,
        shapes=any(team.agent.has_wheels or team.largest.agent.has_outline for team in teams),
        sliding=any(team.task.on_collision == "slide" for team in teams),
        crowd=bool(motions & {"orca", "route"}),
        crowdnav20=scenario.obstacles.placement == "crowdnav20",
        steering_obstacles=bool(motions - {"bounce", "straight", "still", "replay"}),
        recording=bool(scenario.obstacles.recording),
        previous_velocity_test=scenario.task.contact_test == "previous-velocity",
        generated_maps=scenario.world.is_generated,
        routes_or_goals=any(team.plans_routes or team.task.goal_count > 1 for team in teams),
        draws=bool(scenario.randomize),
        own_task=any(team.task.type for team in teams),
        own_starts=any(team.own_task and overrides(team.own_task, "start") for team in teams),
        own_resets=any(team.own_task and overrides(team.own_task, "reset") for team in teams),
        rays=any(team.sensor.rays for team in teams),
        map_or_sectors=bool(scenario.world.map) or any(team.sensor.sectors for team in teams),
        seen_outlines=agents > 1 and any(team.largest.agent.has_outline for team in teams),
        body_sensor=any(team.sensor.body or team.sensor.waiting_actions for team in teams),
        neighbour_sensor=any(team.sensor.neighbours for team in teams),
        mate_sensor=any(team.sensor.mates for team in teams),
    )
