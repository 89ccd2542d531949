import json
import shutil

import pytest

import leaderboard
import pages
from helpers import PRESETS, ROOT


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """The leaderboard, pointed at copies of the pages, its record and the shipped policies."""
    shutil.copytree(ROOT / "docs", tmp_path / "docs", ignore=shutil.ignore_patterns("images"))
    shutil.copy(ROOT / "README.md", tmp_path)
    monkeypatch.setattr(pages, "ROOT", tmp_path)
    monkeypatch.setattr(leaderboard, "RECORD", tmp_path / shutil.copy(leaderboard.RECORD, tmp_path))
    monkeypatch.setattr(leaderboard, "SHIPPED", shutil.copytree(leaderboard.SHIPPED, tmp_path / "shipped"))
    monkeypatch.setattr(leaderboard, "shipped_folder", lambda task: tmp_path / "shipped" / task.preset / task.team)
    monkeypatch.setattr(leaderboard, "EPISODES", 20)
    return tmp_path


def test_the_pages_hold_the_recorded_rows_of_every_preset(copy):
    leaderboard.publish_presets([], jobs=1)
    assert set(json.loads(leaderboard.RECORD.read_text("utf-8"))["rows"]) == set(PRESETS)
    for page in ("README.md", "docs/results.md", "docs/training.md"):
        assert (copy / page).read_text("utf-8") == (ROOT / page).read_text("utf-8")


def test_one_preset_with_no_network_is_published_alone(copy):
    for name in ("ppo.json", "ppo.npz", "reynolds.toml"):
        (copy / "shipped" / "Arrive" / name).unlink()
    leaderboard.publish_presets(["Arrive"], jobs=1)
    old, new = ((folder / "README.md").read_text("utf-8").splitlines() for folder in (ROOT, copy))
    (changed,) = set(new) - set(old)
    assert len(old) == len(new) and changed.startswith("| Arrive | - |") and changed.endswith("| - | - |")
