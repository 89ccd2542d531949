import json

import gymnasium as gym
import numpy as np
import pytest

import leaderboard
import steer_gym
from helpers import PRESETS, ROOT, make
from steer_gym import SteerGymError, load_policy, load_scenario
from steer_gym.learning.recipe import load_recipe
from steer_gym.learning.scoring.objective import validation_seeds
from steer_gym.policies.loading import SHIPPED, built_in_names
from steer_gym.policies.policy_file import BEHAVIOURS, PolicyFile
from steer_gym.steering import Blend

OWN = """
from steer_gym.steering import Steering

class Lean(Steering):
    def __init__(self, gain=1.0):
        self.gain = gain

    def get_steering(self, obs):
        return self.gain * obs.target_offset - obs.velocity
"""


def successes(scenario, policy, episodes, seed=None):
    return int(
        (steer_gym.evaluate(scenario, {"it": policy}, episodes, seed).episodes["it"]["outcome"] == "success").sum()
    )


@pytest.mark.parametrize("task", PRESETS)
def test_the_published_episodes_still_come_out_as_published(task):
    first = leaderboard.replayed(load_scenario(task))
    published = json.loads((ROOT / "baselines" / "leaderboard.json").read_text())[f"successes_in_first_{first}"][task]
    policies = leaderboard.policies_of(load_scenario(task))
    assert set(published) == set(policies) >= set(built_in_names(load_scenario(task))) - {"guard"}
    for name, wins in published.items():
        # Another machine rounds differently, which redraws long episodes: allow three standard errors.
        allowance = 2 + 3 * (wins * (1 - wins / first)) ** 0.5
        assert successes(task, policies[name], first) == pytest.approx(wins, abs=allowance)


def test_the_shipped_networks_are_small_and_have_their_recipes():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*.npz")) < 3_000_000
    for task, *team in (path.parent.relative_to(SHIPPED).parts for path in SHIPPED.rglob("ppo.npz")):
        recipe = load_recipe(str(ROOT / "train" / f"{task}.toml"), {})[0]
        runs = leaderboard.networks_of(load_scenario(task, team="".join(team)))["ppo"].values()
        assert tuple(run["seed"] for run in runs) == recipe.seeds
        assert all(run["steps"] == pytest.approx(recipe.steps, rel=0.02) for run in runs)  # whole rollouts


def test_the_baselines_are_as_strong_as_promised():
    assert successes("Pursuit", "reynolds", 1000) >= successes("Pursuit", "seek", 1000) + 150
    assert successes("Pursuit", "velocity-obstacle", 2000) >= 0.98 * 2000
    assert 500 <= successes("PursuitHard", "velocity-obstacle", 1000) <= 850


def test_episode_start_restarts_only_its_rows():
    envs = gym.make_vec("SteerGym/Wander-v0", 3)
    observations = envs.reset(seed=0)[0]
    first, second, other = (
        load_policy("reynolds", envs),
        load_policy("reynolds", envs),
        load_policy("reynolds", envs, 1),
    )
    assert np.array_equal(actions := first.predict(observations)[0], second.predict(observations)[0])
    assert not np.array_equal(actions, other.predict(observations)[0])
    differs = first.predict(observations)[0] != second.predict(observations, episode_start=[False, True, False])[0]
    assert differs.any(axis=1).tolist() == [False, True, False]


def test_only_orca_gets_the_true_state_and_only_from_its_env():
    env = make()
    observation = env.reset(seed=0)[0]
    assert load_policy("orca", env).privileged and load_policy("velocity-obstacle", env).simulation is None
    assert env.action_space.contains(load_policy("orca", env).predict(observation)[0])
    with pytest.raises(SteerGymError, match="true state"):
        load_policy("orca", "Pursuit").predict(observation)
    with pytest.raises(SteerGymError, match="167 numbers"):
        load_policy("seek", env).predict(observation[:-1])


def test_a_users_combinator_that_holds_orca_is_privileged(tmp_path):
    (tmp_path / "holder.py").write_text(
        "from steer_gym.steering import Steering\n"
        "class Holder(Steering):\n"
        "    def __init__(self, inner):\n"
        "        self.parts = {'hidden': inner}\n"
        "    def get_steering(self, obs):\n"
        "        return obs.steer(self.parts['hidden'])\n"
    )
    orca = "{type = 'orca', intent.type = 'seek'}"
    (tmp_path / "held.toml").write_text(f"steering = {{type = 'holder:Holder', inner = {orca}}}")
    (tmp_path / "bare.toml").write_text(f"steering = {orca}")
    (tmp_path / "fair.toml").write_text("steering = {type = 'holder:Holder', inner.type = 'seek'}")
    policies = {name: tmp_path / f"{name}.toml" for name in ("held", "bare", "fair")}
    policies["blend"] = Blend([load_policy(policies["bare"], "Pursuit").steering])
    result = steer_gym.evaluate("Pursuit", policies, 5)
    assert result.privileged == ("held", "bare", "blend")
    np.testing.assert_equal(result.episodes["held"], result.episodes["bare"])


@pytest.mark.parametrize("name", ["ppo", "random", "seek"])
def test_an_observation_that_is_not_finite_is_refused(name):
    policy = load_policy(name, "Pursuit")
    with pytest.raises(SteerGymError, match="NaN or infinity, in velocity"):
        policy.predict(np.full(167, np.nan))
    batch = np.zeros((3, 167))
    batch[2, 10] = np.inf
    with pytest.raises(SteerGymError, match="in row 2 holds NaN or infinity, in ray_distance"):
        policy.predict(batch)


@pytest.mark.parametrize("kind", BEHAVIOURS)
def test_every_behaviour_can_be_named_in_a_file(kind):
    seek = {"type": "seek"}
    needs = {
        "contain": {"low": [-1, -1], "high": [1, 1]},
        "follow-path": {"points": [[0, 0], [1, 1]]},
        "switch": {"when": "target-visible", "then": seek, "otherwise": seek},
        **dict.fromkeys(("blend", "priority", "budget"), {"behaviours": [seek, {"type": "wander", "weight": 2}]}),  # noqa: RUF024
        **dict.fromkeys(("orca", "sighted-orca", "sighted-social-force", "velocity-obstacle"), {"intent": seek}),  # noqa: RUF024
        **dict.fromkeys(("planner", "dwa", "context", "social-force"), {"intent": seek}),  # noqa: RUF024
    }
    scenario = load_scenario(sensor={"pose": True, "neighbours": 3}, world={"time_limit": 5})
    if kind in ("align", "cohere", "surround"):
        scenario = load_scenario("Tag")
    elif kind.startswith("sighted"):
        scenario = load_scenario("CrowdNav20")
    policy = PolicyFile({"steering": {"type": kind, **needs.get(kind, {})}}, "test").build(scenario)
    alone, together = (steer_gym.evaluate(scenario, {"it": policy}, 5, num_envs=n).episodes["it"] for n in (1, 5))
    assert type(policy.steering) is BEHAVIOURS[kind] and np.array_equal(alone["path_length"], together["path_length"])


def test_a_users_class_can_be_named_and_tuned(tmp_path):
    (tmp_path / "own_behaviours.py").write_text(OWN)
    path = tmp_path / "lean.toml"
    path.write_text('\ufeff[steering]\r\ntype = "own_behaviours:Lean"\r\ngain = 0.2\r\n', "utf-8", newline="")
    scenario = load_scenario(obstacles={"count": 0}, world={"time_limit": 10})
    tuned = steer_gym.tune(scenario, path, tmp_path / "tuned.toml", trials=8, episodes=30)
    assert tuned.after > tuned.before
    assert successes(scenario, tmp_path / "tuned.toml", 60, seed=1_000_000) == round(tuned.after * 60)


def test_modules_of_one_name_in_two_folders_stay_apart(tmp_path):
    for name, text in (("old", OWN), ("new", OWN.replace("self.gain * obs", "-self.gain * obs"))):
        (tmp_path / name).mkdir()
        (tmp_path / name / "twin.py").write_text(text)
        (tmp_path / name / "it.toml").write_text('[steering]\ntype = "twin:Lean"\ngain = 1')
    old, new = (successes("Pursuit", tmp_path / name / "it.toml", 50) for name in ("old", "new"))
    assert old > 5 > new
    policy_file = PolicyFile.read(tmp_path / "new" / "it.toml")
    assert [tunable.label for tunable in policy_file.tunables()] == ["lean gain"]
    policy_file.save(tmp_path / "elsewhere.toml")
    assert successes("Pursuit", tmp_path / "elsewhere.toml", 50) == new
    with pytest.raises(SteerGymError, match=r"would use the twin\.py there"):
        policy_file.save(tmp_path / "old" / "saved.toml")


def test_a_list_of_weights_can_be_tuned():
    policy_file = PolicyFile(
        {"steering": {"type": "blend", "behaviours": [{"type": "seek"}] * 2, "weights": [1, 4]}}, "test"
    )
    assert policy_file.with_values({policy_file.tunables()[1].address: 7}).build(load_scenario()).steering.weights == (
        1,
        7,
    )


def test_validation_never_reaches_the_test_seeds():
    assert validation_seeds(load_scenario("CrowdNav"), 1000) == range(1000)
    with pytest.raises(SteerGymError, match="test seeds"):
        validation_seeds(load_scenario("CrowdNav"), 1001)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[steering]\ntype = 'persue'", "Did you mean 'pursue'"),
        ("[steering]\ntype = 'arrive'\nslow_radius = 1", "Did you mean 'slowing_radius'"),
        ("[steering]\ntype = 'arrive'\nslowing_radius = -1", "slowing_radius.*greater than 0"),
        ("[steering]\ntype = 'blend'\nbehaviours = [{type = 'seek', wieght = 1}]", r"behaviours\[0\]: unknown key"),
        ("[steering]\ntype = 'blend'\nbehaviours = [{type = 'seek'}]\nweights = [1, 2]", "1 behaviours but 2 weights"),
        ("[steering]\ntype = 'blend'", "behaviours"),
        ("[steering]\nradius = 1", "type is missing"),
        ("[steering]\ntype = 'os:path'", "not a Steering"),
        (
            "[steering]\ntype = 'switch'\nwhen = 'target-visble'\nthen.type = 'seek'\notherwise.type = 'seek'",
            "'target-visible'",
        ),
        ("[stering]", "Did you mean 'steering'"),
        ("version = 2", "Upgrade"),
    ],
)
def test_a_mistake_in_a_policy_file_is_named(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(SteerGymError, match=f"bad.toml.*{message}"):
        load_policy(tmp_path / "bad.toml", "Pursuit")
