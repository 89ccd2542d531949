"""Recognising, in validation episodes, the usual ways in which learning gets stuck."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from steer_gym.evaluation.columns import Columns
from steer_gym.scenario import Scenario

MOSTLY = 0.6  # of episodes
SLOW = 0.3  # of the top speed
SPINNING = 90.0  # degrees of turning a second
CHECKS = 3  # validations in a row, after the first, that must show the same failure mode
LEAST_GAIN = 0.05  # a rise in success over those validations that shows learning to be under way

SYMPTOMS = {
    "spinning": "the agent turns round and round until the time runs out",
    "hiding": "the agent keeps out of harm's way until the time runs out",
    "crashing": "most episodes still end in a collision",
}
CURES = {
    "spinning": "raise reward.progress, or make reward.effort negative",
    "hiding": "raise reward.progress, or bring reward.collision nearer to 0",
    "crashing": "check that a collision costs more than reward.time adds up to, or begin with an easier curriculum",
}


def failure_mode_in(columns: Columns, scenario: Scenario) -> str:
    """A key of `SYMPTOMS`, or nothing."""
    if scenario.task.goal == "none":  # its episodes have no better end
        return ""
    has_timed_out = columns["outcome"] == "timeout"
    if has_timed_out.mean() >= MOSTLY:
        speed = np.median((columns["path_length"] / columns["time"])[has_timed_out]) / scenario.agent.max_speed
        # Any other vehicle faces the way that it moves, so it also turns when it only trembles on the spot.
        can_spin = scenario.agent.has_wheels or speed > SLOW
        limit = min(SPINNING, scenario.agent.max_turn_rate / 2)
        return "spinning" if can_spin and np.median(columns["turning"][has_timed_out]) > limit else "hiding"
    return "crashing" if (columns["outcome"] == "collision").mean() >= MOSTLY else ""


def stall_in(history: Sequence[Mapping[str, Any]], could_imitate: bool) -> str:
    """What to tell the user, if the latest validations share a failure mode and show no gain."""
    latest = history[1:][-CHECKS:]
    modes = {check.get("failure_mode", "") for check in latest}
    if len(latest) < CHECKS or len(modes) > 1 or not (mode := modes.pop()):
        return ""
    if latest[-1]["success_rate"] - latest[0]["success_rate"] >= LEAST_GAIN:
        return ""
    cure = CURES[mode]
    if could_imitate:
        cure = f"start from a teacher (warm_start.teacher, in a recipe), or {cure}"
    return f"Training has stalled: {SYMPTOMS[mode]}. To cure that in a new run, {cure}."
