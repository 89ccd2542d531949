import json
import re
import shutil
from pathlib import Path

import pytest

import kept
import leaderboard
import pages
import steer_gym
from helpers import PRESETS, ROOT
from steer_gym.policies import loading


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """The leaderboard, pointed at copies of the pages, its record and the shipped policies."""
    shutil.copytree(ROOT / "docs", tmp_path / "docs", ignore=shutil.ignore_patterns("images"))
    shutil.copy(ROOT / "README.md", tmp_path)
    monkeypatch.setattr(pages, "ROOT", tmp_path)
    monkeypatch.setattr(kept, "FOLDER", tmp_path / "kept")
    monkeypatch.setattr(leaderboard, "RECORD", tmp_path / shutil.copy(leaderboard.RECORD, tmp_path))
    monkeypatch.setattr(loading, "SHIPPED", shutil.copytree(loading.SHIPPED, tmp_path / "shipped"))
    (tmp_path / "shipped" / "hybrid.npz").unlink()
    monkeypatch.setattr(leaderboard, "EPISODES", 20)
    return tmp_path


def keep_only(folder, *names):
    for path in folder.glob("*.*"):
        if path.stem not in names:
            path.unlink()


def test_the_pages_hold_the_recorded_rows_of_every_preset(copy):
    leaderboard.publish_presets([], kept.Player())
    for page in ("README.md", "docs/results.md"):
        assert (copy / page).read_text("utf-8") == (ROOT / page).read_text("utf-8")
    assert set(json.loads(leaderboard.RECORD.read_text("utf-8"))["rows"]) == set(PRESETS)


def test_one_preset_is_published_alone(copy):
    keep_only(copy / "shipped" / "Arrive", "context")
    leaderboard.publish_presets(["Arrive"], kept.Player())
    old, new = (
        json.loads(file.read_text("utf-8"))["rows"]
        for file in (ROOT / "baselines" / "leaderboard.json", leaderboard.RECORD)
    )
    assert [row[0] for row in new.pop("Arrive")["tasks"]] == ["random", "seek", "context"]
    assert old.pop("Arrive") and old == new


def test_only_named_or_changed_policies_are_played_again_and_any_network_counts(copy):
    folder, network = copy / "shipped" / "Arrive", "ppo"
    keep_only(folder, "reynolds", "context", network)
    leaderboard.publish_presets(["Arrive"], kept.Player())
    first = (copy / "docs" / "results.md").read_text("utf-8")
    leaderboard.publish_presets(["Arrive"], player := kept.Player(anew=["context"]))
    assert len(player.played) == 1 and (copy / "docs" / "results.md").read_text("utf-8") == first

    (folder / f"{network}.npz").rename(folder / "other.npz")
    (folder / "other.json").write_text((folder / f"{network}.json").read_text().replace(f"{network}.npz", "other.npz"))
    (folder / "reynolds.toml").write_text((folder / "context.toml").read_text() + "\n")
    leaderboard.publish_presets(["Arrive"], player := kept.Player(anew=[]))
    assert len(player.played) == 1 and "| Arrive | other (" in (copy / "docs" / "results.md").read_text("utf-8")


def test_the_published_benchmark_is_the_commands(copy, monkeypatch):
    tasks = [str(copy / f"short-{preset}.toml") for preset in ("Pursuit", "PursuitHard")]  # two, so there is a mean
    for task, preset in zip(tasks, ("Pursuit", "PursuitHard"), strict=True):
        Path(task).write_text(f'extends = "{preset}"\nseeds.test_episodes = 8')
    monkeypatch.setattr(leaderboard, "SUITE", tasks)
    leaderboard.RECORD.write_text(json.dumps({"best_scripts": {task: ["reynolds", 0.1] for task in tasks}}))
    monkeypatch.setattr(leaderboard, "save_curves", lambda best: None)
    monkeypatch.setattr(leaderboard, "BENCHMARKED", ["reynolds"])
    leaderboard.publish_benchmark(kept.Player())
    names = ["reynolds", "ppo"]
    printed = re.findall(r"\S+ \[.*?\]", str(steer_gym.benchmark(names, tasks=tasks)))
    page = (copy / "docs" / "results.md").read_text("utf-8")
    assert re.findall(r"\S+ \[\S*\d, \S*\d\]", page.split("<!-- benchmark -->")[1].split("\n## ")[0]) == printed != []
