"""The tutorial's notebook and the four guides, run from top to bottom with few steps and episodes."""

import json
import re
import shlex
import shutil
import sys
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

import steer_gym
import tutorial
from helpers import ROOT
from steer_gym.learning.recipe import choosing


def shortened(text):
    return re.sub(r"\b(steps|episodes)( = |=| )[\d_]+", r"\1\g<2>2", text).replace("seed=[0, 1, 2]", "seed=[0, 1]")


@pytest.fixture(autouse=True)
def quick_training(cli, tmp_path, monkeypatch):
    defaults = re.sub(r"num_envs = \d+", "num_envs = 16", shortened(choosing.DEFAULTS.read_text("utf-8")))
    (tmp_path / "defaults.toml").write_text(re.sub(r"batch_size = \d+", "batch_size = 16", defaults))
    monkeypatch.setattr(choosing, "DEFAULTS", tmp_path / "defaults.toml")
    monkeypatch.setattr("steer_gym.learning.scoring.baselines.BASELINES", ("planner",))
    monkeypatch.setattr("steer_gym.learning.reporting.comparison.evaluate", partial(steer_gym.evaluate, episodes=2))


def write_a_robots_files():
    Image.new("L", (200, 120), "white").save("office.pgm")
    Path("office.yaml").write_text(
        "{image: office.pgm, resolution: 0.05, origin: [0, 0, 0], negate: 0, occupied_thresh: 0.65, free_thresh: 0.2}"
    )
    Path("nav2_params.yaml").write_text(
        "controller_server: {ros__parameters: {FollowPath: {max_vel_x: 0.8}}}\n"
        "local_costmap: {ros__parameters: {robot_radius: 0.2}}"
    )


def test_the_notebook_is_the_tutorial_and_runs(capsys):
    notebook = json.loads(tutorial.PAGE.with_suffix(".ipynb").read_text("utf-8"))
    assert notebook == tutorial.notebook_of(tutorial.PAGE.read_text("utf-8")), "run baselines/tutorial.py"
    names = {}
    for cell in (cell for cell in notebook["cells"] if cell["cell_type"] == "code"):
        exec(shortened(cell["source"]), names)
        assert any(capsys.readouterr()) and cell["outputs"][0]["text"]
    assert all(Path(name).stat().st_size for name in ("report.html", "episode.gif", "policy.onnx"))


@pytest.mark.parametrize(
    ("guide", "files"),
    [
        ("research", ["check.gif", "table.tex", "sweep.html", "minari/steer/pursuit-v0/data/main_data.hdf5"]),
        ("robot", ["nav2.html", "nav2.gif", "office-loaded.png", "robot.html", "robot.gif", "robot.onnx"]),
        ("game", ["manor-loaded.png", "sentry.toml"]),
        ("teams", ["hunt.gif", "runs/hunt/deer/policy.npz"]),
    ],
)
def test_a_guide_can_be_followed(cli, guide, files, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("minari").absolute()))
    shutil.copy(ROOT / "baselines" / "manor.tmx", ".")
    monkeypatch.setitem(sys.modules, "rclpy", None)  # no node starts, even where ROS is installed
    if guide == "robot":
        write_a_robots_files()
    page, names = (ROOT / "docs" / f"guide-{guide}.md").read_text("utf-8"), {}
    for language, block in re.findall(r"```(\w*)\n(.*?)```", page, re.DOTALL):
        if language == "toml":
            Path(block.partition("\n")[0].removeprefix("# ")).write_text(block)
        elif language == "python":
            exec(shortened(block), names)
        for line in shortened(block).splitlines() if language == "sh" else ():
            status, _, error = cli(*shlex.split(line)[1:])
            assert status == 0 or (line.startswith("steer-gym ros") and "needs ROS 2" in error), error
    assert all(Path(name).stat().st_size for name in files)
