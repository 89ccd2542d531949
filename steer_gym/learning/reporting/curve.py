"""The learning curve of one or more runs, with the baselines drawn in."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from steer_gym._files import atomic, printable
from steer_gym.learning.recipe import Recipe
from steer_gym.learning.scoring.objective import Objective, Score
from steer_gym.policies.run_folder import RunFolder
from steer_gym.render import palette, plots


def save_curve(
    runs: Sequence[RunFolder], recipe: Recipe, objective: Objective, baselines: Mapping[str, Score], path: Path
) -> None:
    """The steps of imitation count, so a network that had a teacher does not seem to have been good from the start."""
    is_share = objective.unit == "%"

    def height(value: float | None) -> float:
        if value is None:
            return math.nan
        return 100 * value if is_share else value

    figure, (axes,) = plots.chart(width=7.5)
    minutes = sum(run.record["cpu_seconds"] for run in runs) / len(runs) / 60
    given = [*recipe.given, *["a route search"] * recipe.network.own_route]
    helps = [f"with {each}" for each in given] or ["from scratch"]
    label = "\n".join([f"this run, by {recipe.algorithm}", *helps, f"{minutes:.1f} CPU minutes"])
    for run in runs:
        history = run.record["history"]
        steps = [(recipe.imitation_steps + check["steps"]) / 1e6 for check in history]
        values = [height(objective.value_in(check)) for check in history]
        axes.plot(steps, values, color=palette.BLUE, marker=".", label=label if run is runs[0] else None)
    if recipe.imitation_steps:
        teacher = plots.literal(printable(Path(recipe.warm_start.teacher).name))
        axes.axvspan(
            0, recipe.imitation_steps / 1e6, color=palette.BLUE, alpha=0.15, lw=0, label=f"imitating {teacher}"
        )
    for index, (name, score) in enumerate(baselines.items(), 1):
        axes.axhline(height(score.value), label=name, **plots.style(index))
    unit = f" ({objective.unit})" if objective.unit else ""
    axes.set(xlabel="Training steps (millions)", ylabel=f"{objective.label} on validation episodes{unit}")
    axes.set_xlim(left=0)
    if is_share:
        axes.set_ylim(0, 102)
    figure.legend(loc="outside right upper", frameon=False)
    with atomic(path) as scratch:
        figure.savefig(scratch)
