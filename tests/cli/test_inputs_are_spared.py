"""No command or call writes over what it reads, and a result says which files it read."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

import steer_gym
from helpers import FROZEN

ON_THE_MAP = ("Pursuit", "seek", "--set", "world.map=level.yaml")
ONE = ("--episodes", 1)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, width in (("level", 120), ("wider", 140)):
        Image.new("L", (width, 100), 255).save(f"{name}.png")
        fields = "resolution: 0.1\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
        Path(f"{name}.yaml").write_text(f"image: {name}.png\n{fields}")
    Path("walk.csv").write_text("time,id,x,y\n" + "".join(f"{time},1,{time * 1.2},0\n" for time in range(40)))
    shutil.copytree(FROZEN / "version-2" / "moves", "run")


@pytest.mark.parametrize(
    "words",
    [
        ("render", *ON_THE_MAP, "--out", "level.png"),
        ("inspect", "level.yaml", "--force", "--out", "run/../level.png"),
        ("eval", "Replay", "seek", *ONE, "--set", "obstacles.recording=walk.csv", "--out", "walk.csv"),
        ("eval", "Replay", "seek", *ONE, "--sweep", "obstacles.recording=walk.csv", "--out", "walk.csv"),
        ("eval", "Pursuit", "run", *ONE, "--out", "run/run.json"),
    ],
    ids=["map", "inspect", "recording", "swept", "run"],
)
def test_a_command_refuses(cli, words):
    before = Path(words[-1]).read_bytes()
    status, _, message = cli(*words)
    assert status == 2 and "Choose another name" in message and Path(words[-1]).read_bytes() == before


def test_a_call_refuses_but_replaces_its_own_output():
    scenario = steer_gym.load_scenario("Replay", obstacles={"recording": "walk.csv"})
    for played in (steer_gym.rollout(scenario, "seek"), steer_gym.evaluate(scenario, "seek", 1)):
        played.save("run/played.csv")
        with pytest.raises(steer_gym.SteerGymError, match="one of the inputs"):
            played.save("walk.csv")


def test_each_swept_map_has_its_digest():
    maps = ["level.yaml", "wider.yaml"]
    steer_gym.evaluate("Pursuit", "seek", 1, sweep={"world.map": maps}).save("a.json")
    found = [each["map_sha256"] for each in steer_gym.load_result("a.json").to_dict()["sweep"]["digests"]]
    assert found == [steer_gym.load_scenario(world={"map": name}).map.digest for name in maps]
