"""From episodes' final statistics to columns with an entry for each episode. docs/evaluation.md defines them.

A lone agent is a team of one. Each figure is found for every agent and then reduced to one for the episode, so that
every interval resamples whole worlds.

Any value beyond EpisodeStats becomes an optional column, whose name says what it is:

- `is_failure` says whether the episode ended in a user's failure. Only a task that can fail has it.
- `cost` is the sum of the steps' costs. Results of 0.2 and before lack it.
- The names in `TEAM_COLUMNS` are those of results with teams.
- A dotted name, such as `obstacles.count`, is the value that was drawn for that scenario field.
- Any other name is a reward term's sum (`reward_<name>`) or a user's metric, and is summarised as a mean.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from steer_gym.scenario import Scenario
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.state import EpisodeStats, Outcome

Columns = dict[str, Array]  # one entry per episode; NaN where a figure does not exist
IS_FAILURE = "is_failure"
COST = "cost"
# The columns that only results with teams have, in order. `flocking` measures the last five.
TEAM_COLUMNS = (
    *("agents", "agent_success_rate", "agent_collisions", "agent_time", "extra_time", "extra_distance"),
    *("team_speed", "polarisation", "spacing", "least_spacing", "groups", "largest_group"),
)
COUNTS = ("agents", "agent_collisions")  # whole numbers
# Any other column is the mean over the agents that have a figure.
SUMMED = ("obstacle_collisions", "wall_collisions", "agent_collisions")
GREATEST = ("steps", "time", "impact_speed")
LEAST = ("min_clearance",)
# Among agents that finish in the same step, the first of these names the episode's outcome.
PRECEDENCE = np.array([Outcome.COLLISION, Outcome.FAILURE, Outcome.TIMEOUT, Outcome.SUCCESS, Outcome.RUNNING])


def episode_columns(stats: Array, optional: Columns, scenario: Scenario) -> Columns:
    """The standard columns, then the optional ones. Each array has each episode's agents, one after the other."""
    stats = stats.reshape(-1, scenario.agents)
    each = _standard_columns(stats, scenario) | {COST: stats["total_cost"]}
    if scenario.teams:
        each |= _team_columns(stats, each)
    each |= {name: values.reshape(stats.shape) for name, values in optional.items()}
    columns = _by_episode(each, deciding_agents(stats, scenario))
    if IS_FAILURE in columns or can_fail(scenario):
        columns[IS_FAILURE] = columns["outcome"] == "failure"
    return with_names(columns, dict.fromkeys([*STANDARD, *(TEAM_COLUMNS if scenario.teams else ()), *columns]))


def has_collided(columns: Columns) -> Array:
    """Whether any agent collided in each episode, be that its end or not."""
    return ~np.isnan(columns["collision_x"])


def _team_columns(stats: Array, standard: Columns) -> Columns:
    has_intercept = ~np.isnan(standard["intercept_ratio"])
    return {
        "agents": np.full(stats.shape, stats.shape[1]),
        "agent_success_rate": stats["is_success"],
        "agent_collisions": stats["agent_collisions"],
        "agent_time": standard["time"],
        "extra_time": np.where(has_intercept, (stats["time"] - stats["intercept_time"]).round(9), np.nan),
        "extra_distance": np.where(has_intercept, stats["path_length"] - stats["intercept_path"], np.nan),
        "team_speed": stats["path_length"] / stats["time"],
    }


def _standard_columns(stats: Array, scenario: Scenario) -> Columns:
    steps = stats["steps"]
    time = stats["time"]
    won = stats["is_success"]
    path = stats["path_length"]
    shortest = stats["intercept_path"]
    collisions = stats["obstacle_collisions"] + stats["wall_collisions"] + stats["agent_collisions"]
    is_hit = (collisions > 0) | (stats["outcome"] == Outcome.COLLISION)
    efficiency = np.where(path > shortest, shortest / np.maximum(path, 1e-12), 1.0)
    has_intercept = (
        scenario.has_target
        and scenario.task.goal not in ("survive", "none")
        and not _target_reacts(scenario)
        and not (scenario.agents > 1 and shares_catch(scenario))  # a member can win from anywhere
    )

    def where(exists: Any, values: Array) -> Array:
        return np.where(exists, values, np.nan)

    return {
        "seed": stats["seed"],
        "outcome": np.array([outcome.name.lower() for outcome in Outcome], object)[stats["outcome"]],
        "steps": steps,
        "time": time.round(9),
        "obstacle_collisions": stats["obstacle_collisions"],
        "wall_collisions": stats["wall_collisions"],
        "collision_x": where(is_hit, stats["collision_position"].real),
        "collision_y": where(is_hit, stats["collision_position"].imag),
        "impact_speed": where(collisions > 0, stats["impact_speed"]),
        "min_clearance": stats["min_clearance"],
        "near_miss_share": stats["near_miss_steps"] / steps,
        "time_to_success": where(won, time.round(9)),
        "intercept_ratio": where(won & has_intercept, time / np.maximum(stats["intercept_time"], 1e-12)),
        "spl": where(has_intercept, np.where(won, efficiency, 0.0)),
        "mean_distance": where(scenario.has_target, stats["target_distance_sum"] / steps),
        "final_distance": where(scenario.has_target, stats["target_distance"]),
        "cells_visited": where(scenario.task.cells > 0, stats["cells_visited"]),
        "path_length": path,
        "effort": stats["effort"] / time,
        "jerk": stats["jerk"] / time,
        "turning": np.degrees(stats["turning"]) / time,
        "reward": stats["total_reward"],
        "discounted_reward": stats["discounted_reward"],
        "discounted_reward_without_proximity": stats["discounted_reward"] - stats["discounted_proximity"],
    }


def shares_catch(scenario: Scenario) -> bool:
    """Whether the team in play wins as soon as one member does."""
    is_one_prize = scenario.target_kind == "shared" and scenario.task.goal_count == 1
    return scenario.task.goal == "catch" and (is_one_prize or scenario.target_kind in scenario.teams)


def can_fail(scenario: Scenario) -> bool:
    """Whether a quarry can get away before the time limit, or another team can take the target."""
    if not shares_catch(scenario):
        return False
    if quarry := scenario.teams.get(scenario.target_kind):
        lasts = quarry.task.goal == "survive" and quarry.task.duration >= scenario.world.time_limit
        return bool(quarry.task.type) or not (lasts or quarry.task.goal == "none")
    rivals = (scenario.of_team(name) for name in scenario.teams if name != scenario.team)
    return any(rival.target_kind == "shared" and shares_catch(rival) for rival in rivals)


def deciding_agents(stats: Array, scenario: Scenario) -> Array:
    """For (episodes, agents) EpisodeStats: the agent whose outcome is the team's.

    Where one catch wins, that is a winner, or else the last to finish. Otherwise it is the first that did not succeed.
    """
    outcomes, steps = stats["outcome"], stats["steps"]
    has_won = outcomes == Outcome.SUCCESS
    rank = (outcomes[..., None] == PRECEDENCE).argmax(axis=-1)
    keys = (~has_won, -steps) if shares_catch(scenario) else (has_won, steps)
    return np.lexsort((rank, *keys[::-1]), axis=-1)[:, 0]


def _by_episode(columns: Columns, deciding: Array) -> Columns:
    """Reduce (episodes, agents) columns over the agents."""
    episodes = np.arange(len(deciding))
    reduced = {}
    for name, values in columns.items():
        if name in SUMMED:
            reduced[name] = values.sum(axis=1)
        elif name in GREATEST or name in LEAST:
            reduced[name] = (np.fmax if name in GREATEST else np.fmin).reduce(values, axis=1)
        elif name in ("collision_x", "collision_y"):  # the deciding agent's, or else any that has one
            own = values[episodes, deciding]
            reduced[name] = np.where(np.isnan(own), values[episodes, np.isnan(values).argmin(axis=1)], own)
        elif name in ("seed", "outcome", "agents") or is_draw(name):
            reduced[name] = values[episodes, deciding]
        else:
            counts = (~np.isnan(values)).sum(axis=1)
            reduced[name] = np.where(counts, np.nansum(values, axis=1) / np.maximum(counts, 1), np.nan)
    reduced["time_to_success"] = np.where(reduced["outcome"] == "success", reduced["time"], np.nan)
    return reduced


def _target_reacts(scenario: Scenario) -> bool:
    """Whether the agent can change the target's path, directly or through the obstacles that the target avoids."""
    if scenario.target_kind != "shared":
        return scenario.target_kind in scenario.teams
    if scenario.target.motion == "wander":
        return any(group.sees_agent for group in scenario.obstacle_groups.values())
    return scenario.target.motion in ("evade", "pursue", "external")


# The columns that every result has, with their dtypes.
STANDARD = {name: empty.dtype for name, empty in _standard_columns(EpisodeStats.zeros(0), Scenario()).items()}


def is_draw(name: str) -> bool:
    return "." in name and not name.startswith("reward_")


def all_names(parts: Iterable[Mapping[str, Any]]) -> list[str]:
    """The names that any of the parts has, in order of appearance."""
    return list(dict.fromkeys(name for part in parts for name in part))


def blank_column(name: str, length: int) -> Array:
    """An optional column of episodes that gave no value for it."""
    return np.zeros(length, bool) if name == IS_FAILURE else np.full(length, np.nan)


def with_names(columns: Columns, names: Iterable[str]) -> Columns:
    length = len(columns["seed"])
    return {name: columns[name] if name in columns else blank_column(name, length) for name in names}


def concatenate(parts: Sequence[Columns]) -> Columns:
    if len(parts) == 1:  # a copy of millions of episodes would double the memory
        return parts[0]
    names = all_names(parts)
    filled = [with_names(part, names) for part in parts]
    return {name: np.concatenate([part[name] for part in filled]) for name in names}
