"""Episodes that the leaderboard has played, kept so that it can redo some policies and compare them with the rest."""

import dataclasses
import hashlib
from collections.abc import Collection
from pathlib import Path

import numpy as np

import steer_gym
from pages import ROOT
from steer_gym._files import atomic
from steer_gym.evaluation.columns import all_names, with_names
from steer_gym.policies.loading import shipped_file
from steer_gym.scenario.saving import scenario_toml

FOLDER = ROOT / "runs" / "leaderboard"


class Player:
    """It plays the policies named in `anew` once, or all if that is None, and any other only if it has none kept.

    Episodes are kept by the scenario and the policies' files, so only a change to the code can outdate them.
    """

    def __init__(self, jobs: int = 1, anew: Collection[str] | None = None) -> None:
        self.jobs, self.anew = jobs, anew
        self.played: set[Path] = set()

    def evaluate(self, scenario: steer_gym.Scenario, policies: dict, episodes: int | None) -> steer_gym.Result:
        return self.completed(steer_gym.evaluate(scenario, policies, 1), episodes)

    def completed(self, sample: steer_gym.Result, episodes: int | None) -> steer_gym.Result:
        """The result of which `sample` has the first episode."""
        scenario, words = sample.scenario, sample.policy_words
        episodes = episodes or scenario.seeds.test_episodes
        rivals = [(name, scenario.of_team(team)) for team, (name, _) in sample.opponents.items()]
        files = {name: _file(scenario, episodes, [(words[name], scenario), *rivals]) for name in sample.episodes}
        is_rival_named = any(self._is_named(Path(name).stem) for name, _ in rivals)
        stale = {
            name: words[name]
            for name, file in files.items()
            if file not in self.played and (self._is_named(name) or is_rival_named or not file.exists())
        }
        fresh = steer_gym.evaluate(scenario, stale, episodes, jobs=self.jobs).episodes if stale else {}
        for name, columns in fresh.items():
            with atomic(files[name]) as scratch:
                np.savez_compressed(scratch, **columns | {"outcome": columns["outcome"].astype(str)})
            self.played.add(files[name])
        kept = {name: _read(file) for name, file in files.items()}
        kept = {name: with_names(columns, all_names(kept.values())) for name, columns in kept.items()}
        return dataclasses.replace(
            sample, episodes=kept, seeds=range(sample.seeds.start, sample.seeds.start + episodes)
        )

    def _is_named(self, policy: str) -> bool:
        """A network's other seeds are called as in `ppo, seed 1` or `ppo/Maze/seed-1`."""
        return self.anew is None or policy.partition(",")[0].partition("/")[0] in self.anew


def _file(scenario: steer_gym.Scenario, episodes: int, players: list[tuple[str, steer_gym.Scenario]]) -> Path:
    digest = hashlib.sha256(f"{episodes} {scenario_toml(scenario)}".encode())
    for name, side in players:
        path = shipped_file(name, side) or Path(name)
        digest.update(path.read_bytes() if path.is_file() else name.encode())
    return FOLDER / f"{scenario.name}-{digest.hexdigest()[:16]}.npz"


def _read(file: Path) -> dict[str, np.ndarray]:
    with np.load(file) as stored:
        return dict(stored) | {"outcome": stored["outcome"].astype(object)}
