import functools
import json
import re
import runpy
import sys
from importlib.metadata import version
from pathlib import Path

import gymnasium as gym
import pytest
from PIL import Image

from helpers import PRESETS, ROOT, python
from steer_gym import load_policy, load_result, load_scenario
from steer_gym.evaluation.rollout import DEFAULT_NUM_ENVS
from steer_gym.learning.recipe import load_recipe


def test_json_is_all_that_reaches_standard_output(cli, tmp_path):
    (tmp_path / "chatty.py").write_text("def act(observation):\n    print('hello')\n    return [0.0, 0.0]\n")
    status, output, _ = cli("eval", "SteerGym/Pursuit-v0", "seek", "seek", "chatty:act", "--episodes", 5, "--json")
    policies = json.loads(output)["policies"]
    assert status == 0 and list(policies) == ["seek", "seek (2)", "chatty:act"]
    assert set(policies["seek"]["success_rate"]) == {"value", "low", "high"}


def test_eval_saves_every_format_and_sweeps_words(cli, tmp_path):
    files = [word for name in ("a.json", "a.csv", "new/a.md") for word in ("--out", name)]
    sweep, group = "agent.vehicle=velocity,unicycle", "avoiders=reynolds,orca"
    status, output, _ = cli(
        "eval", "Pursuit", "seek", "--episodes", 8, "--sweep", sweep, "--group", group, "--all", *files
    )
    assert status == 0 and all(word in output for word in ("unicycle", "avoiders (2 runs)", "Jerk"))
    assert all((tmp_path / name).stat().st_size for name in files[1::2])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("eval Persuit seek", "Did you mean 'Pursuit'"),
        ("eval Pursuit reynold", "Did you mean 'reynolds'"),
        ("eval missing.toml seek", "Cannot read missing.toml"),
        ("eval Pursuit missing.zip", "not a Stable-Baselines3 model"),
        ("eval Pursuit missing.npz", "not a readable network"),
        ("eval Pursuit .", "not a training run"),
        ("eval Pursuit nowhere:thing", "No module named 'nowhere'"),
        ("eval Pursuit seek --set obstacles.cont=3", "Did you mean 'count'"),
        ("eval Pursuit seek --set obstacles", "section.key=value"),
        ("eval Pursuit seek --episodes 0", "--episodes"),
        ("eval Pursuit seek --report a.txt", ".html"),
        ("eval Pursuit seek --sweep obstacles.count", "NAME=A,B"),
        ("eval Pursuit seek --sweep obstacles.count=1 --sweep obstacles.count=2", "twice"),
        pytest.param(f"eval Pursuit seek --set world.walls={'[' * 3000}", "too deep", id="brackets"),
        pytest.param(f"eval Pursuit seek --set {'a.' * 3000}b=1", "100 deep", id="dots"),
        ("render Pursuit seek --out a.avi", ".gif or .mp4 or .png"),
        ("tune Pursuit random --out a.toml", "not a scripted policy"),
        ("tune Pursuit seek --out a.toml", "no numbers to tune"),
        ("export reynolds --out a.onnx", "cannot be exported"),
        ("play Wander --drive target", "no target"),
        ("inspect missing.txt", "Cannot read"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(cli, tmp_path, command, message):
    status, output, error = cli(*command.split())
    assert (status, output) == (2, "") and message in error and "Traceback" not in error
    assert not list(tmp_path.iterdir())


def test_a_blank_sweep_is_refused(cli):
    assert "NAME=A,B" in cli("eval", "Pursuit", "seek", "--sweep", "obstacles.count= ", "--report", "a.html")[2]


@pytest.mark.parametrize(
    "command",
    [
        "eval Pursuit seek --out file/a.json",
        "eval Pursuit seek --report file/a.html",
        "render Pursuit seek --out file/a.gif",
        "play Pursuit --out file",
        "demo --out file",
    ],
)
def test_an_unwritable_output_is_found_before_any_episode_is_played(cli, tmp_path, monkeypatch, command):
    (tmp_path / "file").touch()
    monkeypatch.setattr("steer_gym.evaluation.rollout.open_simulation", None)
    status, _, error = cli(*command.split())
    assert status == 2 and "Cannot write" in error


def test_a_missing_extra_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    assert 'pip install ".[train]"' in cli("train", "Pursuit", "--out", "run")[2]


def test_tune_writes_a_policy_and_keeps_an_existing_one(cli):
    command = ("tune", "Pursuit", "reynolds", "--trials", 4, "--episodes", 10, "--out", "mine.toml")
    assert cli(*command)[0] == cli("eval", "Pursuit", "mine.toml", "--episodes", 3)[0] == 0
    assert "--force" in cli(*command)[2]


def test_list_names_every_preset(cli):
    assert set(PRESETS) <= set(cli("list")[1].split())


def test_help_imports_nothing_heavy():
    imported = python("-X", "importtime", "-m", "steer_gym", "--help").stderr
    assert "typer" in imported and not re.search(r"\b(numba|scipy|torch|pygame|matplotlib)\b", imported)


def test_the_demo_needs_no_torch(tmp_path):
    code = "import sys; from steer_gym.cli import app; app(standalone_mode=False); assert 'torch' not in sys.modules"
    assert "reynolds" in python("-c", code, "demo", cwd=tmp_path).stdout
    assert "Telling failures" in (tmp_path / "demo" / "report.html").read_text("utf-8")
    for name in ("pursuit.gif", "wander.gif"):
        with Image.open(tmp_path / "demo" / name) as gif:
            assert gif.n_frames > 10


@pytest.mark.slow
def test_the_plain_programs_run(tmp_path):
    assert "Of 5 episodes" in python(ROOT / "baselines" / "run.py", "--episodes", 5).stdout
    assert "Against reynolds" in python(ROOT / "train" / "ppo.py", "--steps", 8192, cwd=tmp_path).stdout


def test_help_shows_the_real_defaults(cli):
    def shown(command):
        return " ".join(cli(command, "--help")[1].split())

    recipe = load_recipe("Pursuit", {})[0]
    usual = load_scenario("Pursuit").seeds.test_episodes
    assert f"({usual}, or a benchmark's own)" in shown("eval") and f"default: {DEFAULT_NUM_ENVS};" in shown("eval")
    assert f"default: ({recipe.algorithm})" in shown("train") and f"default: ({recipe.seeds[0]})" in shown("train")


def test_the_plain_loop_stops_at_a_timeout(monkeypatch, capsys):
    monkeypatch.setattr(gym, "make", functools.partial(gym.make, max_episode_steps=2))
    monkeypatch.setattr("sys.argv", ["run.py", "--episodes", "3"])
    runpy.run_path(str(ROOT / "baselines" / "run.py"))
    assert "0 ended in success and 0 in a collision" in capsys.readouterr().out


def test_a_run_named_like_a_built_in_is_not_mistaken_for_it(cli, tmp_path):
    (tmp_path / "recipe.toml").write_text("validation = {episodes = 8}\nset = {seeds.test_episodes = 20}")
    assert "ppo keeps its best checkpoint" in cli("train", "recipe.toml", "--steps", 1, "--out", "ppo")[2]
    result = load_result(tmp_path / "ppo" / "results.json")
    assert result.policies["./ppo"]["success_rate"]["value"] < 0.5
    built_in = load_policy("built-in:ppo", "Pursuit")
    own, observation = load_policy(Path("ppo"), "Pursuit"), [0.5] * 167
    assert own.predict(observation)[0].tolist() != built_in.predict(observation)[0].tolist()


def test_a_bug_in_a_users_policy_is_traced_to_its_line(cli, tmp_path):
    (tmp_path / "buggy.py").write_text("import numpy\n\ndef act(observation):\n    return numpy.stack([])\n")
    assert "buggy.py, line 4, in act" in cli("eval", "Pursuit", "buggy:act", "--episodes", 1)[2]


def test_version(cli):
    assert cli("--version")[:2] == (0, f"steer_gym {version('steer_gym')}\n")
