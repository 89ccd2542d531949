"""What has been released keeps working. The samples of formats never change; tests/freeze.py renews the snapshots."""

import json
import re
import shutil
import tomllib

import numpy as np
import onnxruntime
import pytest

import steer_gym
from freeze import ENV_IDS, drivers, env_of, trace, trajectory_file
from helpers import FROZEN, ROOT, assert_holds, assert_same_episodes, make
from steer_gym import SteerGymError, steering
from steer_gym.learning.recipe import load_recipe
from steer_gym.learning.storage.writer import RunWriter
from surface import MEMBERS
from variants import VARIANTS

SAMPLES = FROZEN / "version-1"


def test_the_public_api_is_listed_in_the_manual():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    names = [*steer_gym.__all__, *steering.__all__, *" ".join(MEMBERS.values()).split()]
    assert [name for name in names if not re.search(rf"`{name}\b", page)] == []


@pytest.mark.parametrize("name", [*ENV_IDS, *VARIANTS])
def test_each_env_id_and_variant_behaves_as_stored(name):
    env = env_of(name)
    with np.load(trajectory_file(name)) as stored:
        settings = json.loads(str(stored["scenario"])) | {"description": env.unwrapped.scenario.description}
        assert_holds(env.unwrapped.scenario.model_dump(mode="json"), settings)
        for seed in range(3):
            expected = {key[2:]: stored[key] for key in stored if key.startswith(f"{seed} ")}
            found = trace(env, seed, lambda step, observation, actions=expected["actions"]: actions[step])
            for key, values in expected.items():
                np.testing.assert_allclose(found[key], values, rtol=1e-5, atol=1e-4, err_msg=f"{key}, seed {seed}")


def test_each_env_ids_teams_are_driven_as_stored():
    assert drivers() == json.loads((FROZEN / "drivers.json").read_text("utf-8"))


def test_a_stored_scenario_and_recipe_mean_what_they_meant():
    recipe, scenario = load_recipe(str(SAMPLES / "recipe.toml"), {})
    for found, name in ((scenario, "scenario.toml"), (recipe, "recipe.toml")):
        resolved = tomllib.loads((SAMPLES / "run" / name).read_text("utf-8"))
        # A run has its own copies of files, and the trainer's defaults may change.
        for key in ("version", "scenario", "set", "warm_start", "hyperparameters"):
            resolved.pop(key, None)
        assert_holds(found.model_dump(mode="json"), resolved)
    assert recipe.warm_start.teacher == str(SAMPLES / "policy.toml")
    as_trained = scenario.changed({"task.distance": "straight"}, "the rule among typed walls until 0.2")
    assert RunWriter(SAMPLES / "run").scenario() == as_trained


def test_stored_policies_act_as_they_did():
    stored = json.loads((SAMPLES / "actions.json").read_text("utf-8"))
    for source, actions in stored["actions"].items():
        policy = steer_gym.load_policy(SAMPLES / source, SAMPLES / "scenario.toml")
        np.testing.assert_allclose([policy.predict(each)[0] for each in stored["observations"]], actions, atol=1e-4)


def test_a_stored_run_resumes_under_other_defaults_and_exports(cli, tmp_path, monkeypatch):
    (tmp_path / "defaults.toml").write_text("ppo.hyperparameters.vf_coef = 0.1")
    monkeypatch.setattr("steer_gym.learning.recipe.choosing.DEFAULTS", tmp_path / "defaults.toml")
    shutil.copytree(SAMPLES / "run", tmp_path / "run")
    before = RunWriter(tmp_path / "run").record
    assert not before["finished"]
    assert cli("train", "run/recipe.toml", "--out", "run", "--resume")[0] == 0
    after = RunWriter(tmp_path / "run").record
    assert after["finished"] and after["history"][: len(before["history"])] == before["history"]
    assert cli("export", "run", "--out", "policy.onnx")[0] == 0
    metadata = onnxruntime.InferenceSession(tmp_path / "policy.onnx").get_modelmeta().custom_metadata_map
    stored = json.loads((SAMPLES / "onnx-metadata.json").read_text("utf-8"))
    assert_holds({key: json.loads(text) for key, text in metadata.items()}, stored | {"version": 3})


def test_a_stored_result_opens_whole(tmp_path):
    result = steer_gym.load_result(SAMPLES / "results.json")
    for suffix in ("json", "csv", "md", "html"):
        result.save(tmp_path / f"results.{suffix}")
    found, stored = (json.loads((each / "results.json").read_text("utf-8")) for each in (tmp_path, SAMPLES))
    assert_holds(found, stored | {"version": 3})
    assert_same_episodes(tmp_path / "results.csv", SAMPLES / "results.csv")


@pytest.mark.parametrize(
    ("file", "load"),
    [
        ("scenario.toml", steer_gym.load_scenario),
        ("policy.toml", lambda path: steer_gym.load_policy(path, make())),
        ("recipe.toml", lambda path: load_recipe(str(path), {})),
        ("results.json", steer_gym.load_result),
        ("run/run.json", lambda path: steer_gym.load_policy(path.parent, make())),
        ("run/policy.npz", lambda path: steer_gym.load_policy(path.parent, make())),
    ],
)
def test_a_file_from_a_newer_version_says_to_upgrade(tmp_path, file, load):
    path = shutil.copytree(SAMPLES, tmp_path / "copy") / file
    if path.suffix == ".npz":
        np.savez(path, header=json.dumps({"version": 99}))
    else:
        path.write_text(re.sub(r'(version"?( =|:)) 1', r"\1 99", path.read_text("utf-8")), "utf-8")
    with pytest.raises(SteerGymError, match=rf"{path.name} has format version 99.*Upgrade"):
        load(path)
