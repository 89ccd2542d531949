"""The user's files that a run keeps copies of, so that the originals may move or change."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from steer_gym._files import named_path
from steer_gym._importing import own_sources, search_folders
from steer_gym.policies.loading import IMPORT_NAME, built_in_names
from steer_gym.policies.policy_file import PolicyFile
from steer_gym.policies.run_folder import RunFolder
from steer_gym.scenario import Scenario, load_scenario
from steer_gym.scenario.task import name_of_source

OPPONENT = "opponent-"  # starts the name of a copy, before its team's


def task_sources(scenario: Scenario) -> dict[str, Path]:
    """The modules of one team's task, helpers included, by their names in a run. Installed ones stay where they are."""
    module, is_named, _ = name_of_source(scenario.task.type).partition(":")
    if not (is_named and scenario.own_task):  # which imports it
        return {}
    module, folders = module.removesuffix(".py"), search_folders(scenario.task_folder)
    file = getattr(sys.modules.get(module), "__file__", None)
    if file and Path(file).name == f"{module}.py":  # it may lie elsewhere on Python's path
        folders.insert(len(folders) if isinstance(scenario.task.type, str) else 0, Path(file).parent)
    return own_sources(module, folders)


def each_team(scenario: Scenario) -> list[Scenario]:
    return [scenario.of_team(name) for name in scenario.teams] or [scenario]


def opponent_files(scenario: Scenario) -> dict[str, Path]:
    """For each other team whose policy is held whole by one file, that file."""
    files = {}
    for name, path in _opponent_paths(scenario).items():
        if path.is_dir():
            files[name] = RunFolder(path).of_team(name).best_weights()
        elif path.is_file() and _stands_alone(path):
            files[name] = path
    return files


def lost_opponents(scenario: Scenario) -> list[str]:
    return [name for name, path in _opponent_paths(scenario).items() if not path.exists()]


def opponent_copies(folder: Path) -> dict[str, Path]:
    return {path.stem.removeprefix(OPPONENT): path for path in sorted(folder.glob(f"{OPPONENT}*"))}


def with_opponents(scenario: Scenario, policies: Mapping[str, Any]) -> Scenario:
    if not policies:
        return scenario
    return load_scenario(scenario, teams={name: {"policy": policy} for name, policy in policies.items()})


def _opponent_paths(scenario: Scenario) -> dict[str, Path]:
    paths = {}
    for name, team in scenario.teams.items():
        if name == scenario.team or not isinstance(team.policy, str):
            continue
        if team.policy not in built_in_names(scenario.of_team(name)) and not IMPORT_NAME.fullmatch(team.policy):
            paths[name] = named_path(team.policy)
    return paths


def _stands_alone(path: Path) -> bool:
    """A user's SB3 model may have statistics beside it, and a policy file may name a module."""
    if path.suffix.lower() == ".toml":
        return not _names_module(PolicyFile.read(path).document)
    is_ours = path.name.startswith(OPPONENT) or RunFolder(path.parent).exists
    return path.suffix == ".npz" or (path.suffix == ".zip" and is_ours)


def _names_module(value: Any) -> bool:
    if isinstance(value, dict):
        return ":" in str(value.get("type")) or _names_module(list(value.values()))
    return isinstance(value, list) and any(map(_names_module, value))
