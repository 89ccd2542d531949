"""What to tell the user when an episode could not be laid out."""

from steer_gym.scenario import Scenario
from steer_gym.sim.data.state import World


def no_room(scenario: Scenario, worlds: World, index: int) -> str:
    episode, given = worlds.episode[index], worlds.given_starts[index]
    start = f"in the episode with seed {episode['seed']}"
    if episode["unplaced"] >= 0:
        name = list(scenario.obstacle_groups)[episode["unplaced"]]
        return f"Found no room for all of {name}.count {start}. Use fewer or smaller obstacles, or a larger world."
    if scenario.teams:
        name = list(scenario.teams)[-1 - episode["unplaced"]]
        return (
            f"Found no room for the team {name} and its targets {start}. Lower teams.{name}.count, "
            f"teams.{name}.spacing or target.min_distance, or move its starts apart and clear of walls and discs."
        ) + f" Is teams.{name}.agent.radius, or its outline, too large for the passages?" * bool(scenario.world.map)
    is_given = given["agent"]["has_position"][0] or given["target"]["has_position"][0]
    starts = "the places that the task's start() gives" if is_given else "agent.start and target.start"
    return (
        f"Found no room for the agent and the target {start}. Lower target.min_distance or agent.clearance, "
        f"or move {starts} clear of walls and discs."
    ) + " If the agent is too large for the passages, raise world.passage_width." * scenario.world.is_generated
