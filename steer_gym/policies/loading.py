"""From whatever a user calls a policy to a Policy."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from steer_gym._errors import SteerGymError, suggest
from steer_gym._files import named_path, read_document, refuse_nav2_file
from steer_gym._importing import import_object
from steer_gym._presets import LENDERS
from steer_gym.policies.adapters import (
    function_policy,
    interface_in,
    keywords_of,
    model_policy,
    onnx_policy,
    plain_policy,
)
from steer_gym.policies.base import Policy, RandomPolicy
from steer_gym.policies.foreign import is_torch_module
from steer_gym.policies.interface import INTERFACE_KEY
from steer_gym.policies.look_ahead.policy import network_policy
from steer_gym.policies.look_ahead.ranges import GOALS
from steer_gym.policies.network_file import load_network
from steer_gym.policies.policy_file import PolicyFile
from steer_gym.policies.run_folder import MAP, RECIPE, RECORD, RECORDING, SCENARIO, RunFolder
from steer_gym.policies.sb3_files import load_sb3_model, read_sb3_data, trusting
from steer_gym.policies.scripted import ScriptedPolicy
from steer_gym.scenario import Scenario, ScenarioSource, load_scenario
from steer_gym.scenario.loading import load_preset
from steer_gym.scenario.task import ONLY_IN_PYTHON
from steer_gym.steering import Steering

SHIPPED = Path(__file__).parent / "shipped"
POLICY_SUFFIXES = (".onnx", ".zip", ".npz", ".toml")
IMPORT_NAME = re.compile(r"[\w.]+:[\w.]+")  # module:object
WITH_STATISTICS = re.compile(r"(.+\.zip)\+(.+)")  # a model and its VecNormalize
GUARD = "guard"  # for games, and no baseline of any task
HYBRID = "hybrid"  # the network for any robot
BUILT_IN = "built-in:"  # before a name that a run in the working folder has too


def load_policy(source: Any, env: Any, seed: int = 0, *, trust: bool = False) -> Policy:
    """A policy for `env`, which is any of our envs, wrapped or not, or a scenario.

    `source` is a built-in name, a policy TOML file, a run or its folder, an SB3 `.zip`, an `.onnx` file,
    `module:object`, a Steering, a torch module, an object with a `predict`, or a function of one observation.
    `seed` starts the policy's own randomness. `trust` lets a `.zip` or a `.pkl` run code of its own.
    """
    bare = getattr(env, "unwrapped", env)
    simulation = getattr(bare, "_simulation", None)
    if simulation is not None:
        scenario = simulation.scenario
    elif isinstance(bare, str | os.PathLike | Scenario):
        scenario = load_scenario(bare)
    else:
        try:  # Gymnasium's and SB3's own vector envs, round several of our single ones
            scenario = bare.get_attr("scenario")[0]
        except AttributeError:
            raise SteerGymError(f"Expected a steer_gym env or scenario, but got {type(bare).__name__}.") from None
    with trusting(trust):
        policy = make_policy(source, scenario)
    policy.seed = seed
    if simulation is not None:
        policy.watch(simulation)
    elif policy.privileged and hasattr(bare, "get_attr"):
        raise SteerGymError("A privileged policy needs one simulator: use gym.make, gym.make_vec or make_sb3_env.")
    return policy


def make_policy(source: Any, scenario: Scenario) -> Policy:
    if isinstance(source, os.PathLike):
        source = name_for(Path(source), scenario)
    if isinstance(source, str):
        return _from_name(source, scenario)
    if isinstance(source, type):
        try:
            source = source()
        except TypeError as error:
            raise SteerGymError(f"Cannot make a {source.__name__} without arguments: {error}") from None
    if isinstance(source, Policy):
        return source.for_scenario(scenario)
    if isinstance(source, Steering):
        return ScriptedPolicy(scenario, source)
    if hasattr(source, "predict") and {"state", "episode_start"} & set(keywords_of(source.predict)):
        return model_policy(scenario, source)
    if hasattr(source, "predict") or is_torch_module(source):
        return plain_policy(scenario, source)
    if callable(source):
        return function_policy(scenario, source)
    raise SteerGymError(f"A {type(source).__name__} is not a policy: it has no predict() and cannot be called.")


def own_scenario(source: Any) -> ScenarioSource:
    """The scenario that a run or a loaded policy was made for, or else Pursuit, if the policy can be checked."""
    if isinstance(getattr(source, "scenario", None), Scenario):
        return source.scenario
    if isinstance(source, str | os.PathLike):
        path = named_path(os.fspath(source))
        for folder in (path, path.parent):
            if RunFolder(folder).exists or (folder == path and RunFolder(folder).sides):
                return folder / SCENARIO
    if _is_unlabelled_model(source):
        raise SteerGymError(
            "This model does not record the scenario that it was trained on. Name that with --scenario, or scenario= "
            "in Python, and add any changes that you made to it."
        )
    return "Pursuit"


def _is_unlabelled_model(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return (hasattr(source, "observation_space") or is_torch_module(source)) and not interface_in(source)
    name = pair[1] if (pair := WITH_STATISTICS.fullmatch(os.fspath(source))) else os.fspath(source)
    if name.endswith(".zip"):
        data = read_sb3_data(named_path(name))
        return INTERFACE_KEY not in data and INTERFACE_KEY not in (data.get("observation_space") or ())
    found = import_object(name) if IMPORT_NAME.fullmatch(name) else None
    return not isinstance(found, str | os.PathLike) and _is_unlabelled_model(found)


def check_not_an_input(path: Path, scenario: Scenario | None, others: Iterable[Path] = ()) -> None:
    """Refuse an output that would replace a file that the scenario reads, one of `others` or a part of a run."""
    if not path.is_file():
        return
    if RunFolder(path.parent).exists and path.name.startswith((RECORD, SCENARIO, RECIPE, RECORDING, MAP, "map-")):
        raise SteerGymError(f"Cannot write '{path}': it is a part of the run in that folder. Choose another name.")
    if any(file.is_file() and file.samefile(path) for file in (*others, *(input_files(scenario) if scenario else ()))):
        raise SteerGymError(f"Cannot write '{path}': it is one of the inputs. Choose another name.")


def input_files(scenario: Scenario) -> list[Path]:
    """The scenario's recording and its map, with the map's image."""
    files = [named_path(name).absolute() for name in (scenario.obstacles.recording, scenario.world.map) if name]
    with suppress(SteerGymError):  # a stored result's map may have gone
        files += scenario.map.files if scenario.map else ()
    return files


def built_in_names(scenario: Scenario) -> list[str]:
    return ["random", *_shipped_files(scenario)]


def network_names(scenario: Scenario) -> list[str]:
    """The built-in policies that were trained."""
    return [name for name, path in _shipped_files(scenario).items() if path.suffix == ".npz"]


def shipped_file(name: str, scenario: Scenario) -> Path | None:
    return _shipped_files(scenario).get(name.removeprefix(BUILT_IN))


def shipped_runs(name: str, scenario: Scenario) -> list[dict[str, Any]]:
    """The record of each training seed of a built-in network, with its `file` as a path. A script has none."""
    path = _path_of(name, scenario)
    if path.suffix != ".npz" or not path.with_suffix(".json").is_file():
        return []
    runs = read_document(path.with_suffix(".json"), is_json=True)["runs"]
    return [run | {"file": path.parent / run["file"]} for run in runs]


def seeds_in(folder: Path) -> list[Path]:
    """The runs of several training seeds that a folder holds: ours, or else a user's files, as `seed-0.onnx`."""
    files = (path for path in sorted(folder.glob("seed-*.*")) if path.suffix.lower() in POLICY_SUFFIXES)
    return [run.folder for run in RunFolder.of_seeds(folder)] or list(files)


def name_for(path: Path, scenario: Scenario) -> str:
    """A name that means this file or folder, even if a built-in policy is called the same."""
    return f"./{path}" if str(path) in built_in_names(scenario) else str(path)


def find_policy_file(name: str, scenario: Scenario) -> PolicyFile | None:
    """The policy file that `name` stands for, if it stands for one."""
    path = _path_of(name, scenario)
    return PolicyFile.read(path) if path.suffix.lower() == ".toml" else None


def _path_of(name: str, scenario: Scenario) -> Path:
    if name in built_in_names(scenario):
        run = RunFolder(Path(name))
        if run.exists or run.sides or RunFolder.of_seeds(run.folder):
            raise SteerGymError(
                f"'{name}' is both a built-in policy and a run in this folder. Write ./{name} or {BUILT_IN}{name}."
            )
    return shipped_file(name, scenario) or named_path(name)


def _from_name(name: str, scenario: Scenario) -> Policy:
    if name.endswith(ONLY_IN_PYTHON):
        raise SteerGymError(
            f"{name.removesuffix(ONLY_IN_PYTHON)} was an object in Python, which a scenario's file cannot bring back. "
            "Give the policy again, or name another."
        )
    path = _path_of(name, scenario)
    if name.removeprefix(BUILT_IN) == "random":
        return RandomPolicy(scenario)
    if path.suffix.lower() == ".toml":
        return PolicyFile.read(path).build(scenario)
    if name and path.is_dir():
        path = RunFolder(path).of_team(scenario.team).best_weights()
    if path.suffix == ".npz":
        return network_policy(scenario, load_network(path), name)
    if path.suffix.lower() == ".onnx":
        return onnx_policy(scenario, path)
    if path.suffix == ".zip":
        return model_policy(scenario, load_sb3_model(path), path)
    if pair := WITH_STATISTICS.fullmatch(name):
        path, statistics = map(named_path, pair.groups())
        return model_policy(scenario, load_sb3_model(path), path, statistics)
    if IMPORT_NAME.fullmatch(name):
        found = import_object(name)
        if isinstance(found, str | os.PathLike):
            raise SteerGymError(f"{name} is text, not a policy.")
        return make_policy(found, scenario)
    refuse_nav2_file(path)
    if len(path.parts) > 1 and not path.exists():
        raise SteerGymError(f"There is no file or folder {name}.")
    refuse_other_tasks_policy(name.removeprefix(BUILT_IN), scenario)
    raise SteerGymError(
        f"'{name}' is not a built-in policy for {scenario.name}, a .toml, .zip or .onnx file, a run folder or "
        f"module:object. {suggest(name, built_in_names(scenario))}"
    )


def refuse_other_tasks_policy(name: str, scenario: Scenario) -> None:
    """Say how to get a policy that is built in, but only for other tasks."""
    if name in built_in_names(scenario):
        return
    task = f"the team {scenario.team} in {scenario.preset}" if scenario.teams else scenario.preset
    others = f"The built-in policies are {', '.join(built_in_names(scenario))}."
    if name == GUARD:
        raise SteerGymError(f'{GUARD} needs a target, and a task.goal of "catch" or "none", as in Pursuit. {others}')
    if name == HYBRID:
        needs = 'a target to reach, arrive at or catch, and sensor.sight = "always"'
        raise SteerGymError(f"{HYBRID} needs {needs}. {others}")
    if any(name == path.stem for path in SHIPPED.rglob("*.npz")):
        raise SteerGymError(f"No trained '{name}' comes with {task}; steer-gym train makes one. {others}")
    if any(name == path.stem for path in SHIPPED.glob("*/**/*.toml")):
        raise SteerGymError(
            f"No '{name}' has been tuned for {task}. {others} "
            f"To make one, copy another task's {name}.toml from {SHIPPED} and give it to steer-gym tune."
        )


def shipped_folder(preset: Scenario) -> Path:
    """Where the policies of a preset's team in play are kept."""
    return SHIPPED / preset.preset / preset.team


def _shipped_files(scenario: Scenario) -> dict[str, Path]:
    folders = [SHIPPED] * scenario.has_target + [shipped_folder(_nearest_preset(scenario))]  # `seek` needs a target
    files = {path.stem: path for folder in folders for path in sorted([*folder.glob("*.toml"), *folder.glob("*.npz")])}
    has_aim = scenario.task.goal in GOALS and scenario.sensor.sight == "always"
    if files.get(HYBRID) == SHIPPED / f"{HYBRID}.npz" and not has_aim:
        del files[HYBRID]
    guard = files.pop(GUARD, None)
    return files | ({GUARD: guard} if guard and scenario.task.goal in ("catch", "none") else {})


def _nearest_preset(scenario: Scenario) -> Scenario:
    """The scenario's own preset, with the team of that name or else of that kind. Failing that, one of its kind."""
    own = load_preset(scenario.preset)
    teams = sorted(own.teams, key=lambda name: name != scenario.team)
    candidates = [own.of_team(name) for name in teams] or [own]
    for preset in chain(candidates, map(load_preset, LENDERS)):
        if _kind_of_task(preset) == _kind_of_task(scenario):
            return preset
    return candidates[0]


def _kind_of_task(scenario: Scenario) -> tuple[Any, ...]:
    """What a scripted policy must be built for."""
    must_search = scenario.task.goal == "catch" and scenario.sensor.sight != "always"
    return scenario.task.goal, scenario.has_target, must_search
