"""Choosing typical failures for the report, and playing them again."""

import dataclasses
import itertools
from collections import deque
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from steer_gym._files import printable
from steer_gym._shell import shell_line
from steer_gym.evaluation.columns import Columns, shares_catch
from steer_gym.evaluation.frames import short_gif, viewer_for
from steer_gym.evaluation.result_data import Replay, Replays, ResultData
from steer_gym.evaluation.rollout import Others, watch_episode
from steer_gym.policies.base import Policy, marked
from steer_gym.scenario.saving import command_words
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scene import Snapshot

SECONDS = 5.0
SIZE = 330  # pixels
LONGEST_SCENARIO = 240  # characters of a command; a longer scenario is offered as a file
OFFERED_FILE = "report-scenario.toml"
UNNAMED_POLICY = "MODULE:OBJECT"


def replay_failures(
    result: ResultData,
    policies: Mapping[str, Policy],
    others: Others,
    policy_words: Mapping[str, str],
    scenario_words: Sequence[str],
    most: int,
) -> Replays | None:
    """None if there are no policies to play, as in a loaded result."""
    if not policies:
        return None
    scenario, *changes = scenario_words or command_words(result.scenario)
    is_offered = len(shell_line(changes)) > LONGEST_SCENARIO
    if is_offered:
        scenario, changes = OFFERED_FILE, []
    shown = []
    for name, seed, kind, caption in itertools.islice(_typical_failures(result), most):
        policy = policies[name]
        if name not in policy_words:
            caption += f" Put where your policy is defined in place of {UNNAMED_POLICY}."
        arguments = [_as_argument(scenario), _as_argument(policy_words.get(name, UNNAMED_POLICY))]
        command = ["steer-gym", "render", *arguments, *changes, "--seed", str(seed), "--out", f"seed-{seed}.gif"]
        last = deque(_until_lost(policy, seed, name, others), maxlen=policy.scenario.world.steps_in(SECONDS))
        caption = f"{kind} at {round(last[-1].time, 9):g} s, {caption}"
        gif = short_gif(viewer_for(name, policy, SIZE, others), last)
        shown.append(Replay(marked(name, policy.privileged), caption, gif, printable(shell_line(command))))
    return Replays(shown, SECONDS, OFFERED_FILE if is_offered else None)


def _until_lost(policy: Policy, seed: int, name: str, others: Others) -> Iterator[Snapshot]:
    """A team that needs all its members has lost with the first that fails, though the others play on."""
    scenario = policy.scenario
    for time_step in watch_episode(policy, seed, name, others):
        own = (
            []
            if shares_catch(scenario)
            else [each for each in time_step.snapshot.members if each.team == scenario.team]
        )
        lost = [member.outcome for member in own if member.outcome not in ("running", "success")]
        if lost and time_step.snapshot.outcome == "running":
            yield dataclasses.replace(time_step.snapshot, outcome=lost[0])
            return
        yield time_step.snapshot


def _as_argument(path: str) -> str:
    """So that a file's name is not taken for an option."""
    return f"./{path}" if path.startswith("-") else path


def _typical_failures(result: ResultData) -> Iterator[tuple[str, int, str, str]]:
    """(policy, seed, kind, caption) for a failure of each kind, from episodes that others won if there are any."""
    winners = sum(columns["outcome"] == "success" for columns in result.episodes.values())
    slides = result.scenario.task.on_collision == "slide"
    failures = {name: _failures_by_kind(columns, slides) for name, columns in result.episodes.items()}
    for kind in next(iter(failures.values())):
        for name, columns in result.episodes.items():
            is_of_kind = failures[name][kind]
            if not is_of_kind.any():
                continue
            rivals = np.where(is_of_kind, winners, -1)
            choices = np.flatnonzero(rivals == rivals.max())
            by_time = choices[np.argsort(columns["time"][choices], kind="stable")]
            median = by_time[len(by_time) // 2]
            caption = f"and {is_of_kind.sum():,} of its episodes failed in that way."
            if rivals.max():
                caption += f" Other policies that won this one: {rivals.max()}."
            yield name, int(columns["seed"][median]), kind, caption


def _failures_by_kind(columns: Columns, slides: bool) -> dict[str, Array]:
    """Which episodes ended in each way. Where the agent slides, no contact ends one."""
    collided = columns["outcome"] == "collision"
    ended_on_contact = np.zeros_like(collided) if slides else collided
    hit_obstacle = ended_on_contact & (columns["obstacle_collisions"] > 0)
    hit_wall = ended_on_contact & (columns["wall_collisions"] > 0)
    hit_agent = ended_on_contact & (columns.get("agent_collisions", 0) > 0)
    # Where members of a team met different ends, the columns do not say which one decided the episode.
    is_plain = np.sum([hit_obstacle, hit_wall, hit_agent], axis=0) == 1
    return {
        "Hit another agent": hit_agent & is_plain,
        "Hit an obstacle": hit_obstacle & is_plain,
        "Failed the task": columns["outcome"] == "failure",
        "Timed out": columns["outcome"] == "timeout",
        "Hit a wall": hit_wall & is_plain,
        "Collided in several ways": ended_on_contact & (hit_obstacle | hit_wall) & ~is_plain,
        "Was caught": collided & ~(hit_obstacle | hit_wall | hit_agent),
    }
