"""The learning curve of one or more runs, with the baselines drawn in."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from steer_gym._files import atomic
from steer_gym.learning.run import Run
from steer_gym.render import palette, plots


def save_curve(runs: Sequence[Run], baselines: Mapping[str, float], path: Path) -> None:
    figure, (axes,) = plots.chart(width=7.5)
    for run in runs:
        recipe, history = run.settings()[0], run.record["history"]
        steps, success = [check["steps"] / 1e6 for check in history], [100 * check["success_rate"] for check in history]
        label = recipe.algorithm if run is runs[0] else None
        axes.plot(steps, success, color=palette.BLUE, marker=".", label=label)
    for index, (name, rate) in enumerate(baselines.items(), 1):
        axes.axhline(100 * rate, label=name, **plots.style(index))
    axes.set(xlabel="Training steps (millions)", ylabel="Success on validation episodes (%)", ylim=(0, 102))
    figure.legend(loc="outside right upper", frameon=False)
    with atomic(path) as scratch:
        figure.savefig(scratch)
