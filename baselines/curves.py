"""The README's plot: how soon `ppo` passes the best script on each task of the suite."""

from collections.abc import Mapping

import steer_gym
from pages import ROOT
from steer_gym._files import atomic
from steer_gym.policies.loading import BUILT_IN, shipped_runs
from steer_gym.render import palette, plots

COLUMNS = 3


def save_curves(best: Mapping[str, tuple[str, float]]) -> None:
    """`best` has each task's best script, and its success on the test episodes."""
    figure, charts = plots.chart(COLUMNS, len(best) // COLUMNS, width=9, height=5)
    for axes, (task, (script, success)) in zip(charts, best.items(), strict=True):
        for run in shipped_runs(BUILT_IN + "ppo", steer_gym.load_scenario(task)):
            points = [(check["cpu_seconds"] / 60, 100 * check["success_rate"]) for check in run["history"]]
            (curve,) = axes.plot(*zip(*points, strict=True), color=palette.BLUE, marker=".", clip_on=False)
        line = axes.axhline(100 * success, **plots.style(1))
        axes.set(title=f"{task} (script: {script})", xlim=(0, None), ylim=(0, 100))
    figure.supxlabel("CPU minutes of training")
    figure.supylabel("Success (%)")
    labels = ["ppo, from scratch, on validation episodes", "the best script, on test episodes"]
    figure.legend([curve, line], labels, loc="outside upper center", ncols=2, frameon=False)
    with atomic(ROOT / "docs" / "images" / "learning.png") as scratch:
        figure.savefig(scratch)
