import runpy

import gymnasium as gym
import numpy as np
import pytest

from helpers import ROOT
from steer_gym import SteerGymError, evaluate, load_scenario, make_parallel_env, make_team_env


def random_actions(env, random):
    return {team: random.uniform(-1, 1, (env.num_envs, count, 2)) for team, count in env.teams.items()}


def test_each_world_is_the_pettingzoo_episode_of_its_seed():
    env, random = make_team_env("Tag", 3, max_episode_steps=25), np.random.default_rng(0)
    observations, info = env.reset(seed=7)
    worlds = [make_parallel_env("Tag", max_episode_steps=25) for _ in range(3)]
    for number, world in enumerate(worlds):
        np.testing.assert_array_equal(world.reset(seed=7 + number)[0]["runners_0"], observations["runners"][number, 0])
    has_parked = False
    while any(world.agents for world in worlds):
        actions = random_actions(env, random)
        observations, rewards, terminated, truncated, info = env.step(actions)
        for number, world in ((number, world) for number, world in enumerate(worlds) if world.agents):
            places = {f"{team}_{i}": (team, (number, i)) for team, count in env.teams.items() for i in range(count)}
            seen, paid, ended, _, infos = world.step({name: actions[team][at] for name, (team, at) in places.items()})
            np.testing.assert_array_equal(env.state()[number], world.state())
            for name, (team, at) in places.items():
                np.testing.assert_array_equal(observations[team][at], seen.get(name, 0))
                assert (rewards[team][at], terminated[team][at]) == (paid.get(name, 0), ended.get(name, False))
                assert info["alive"][team][at] == (name in world.agents)
                assert terminated[team][at] | truncated[team][at] == (name in seen and name not in world.agents)
                assert all(info[key][team][at] == value for key, value in infos.get(name, {}).items())
                assert name in seen or info["cost"][team][at] == 0
                has_parked |= name not in seen
    assert has_parked


def test_without_teams_it_is_the_vector_env_across_resets():
    env, vector = (
        make_team_env("Pursuit", 4, max_episode_steps=3),
        gym.make_vec("SteerGym/Pursuit-v0", 4, max_episode_steps=3),
    )
    env.reset(seed=1), vector.reset(seed=1)
    random, kept = np.random.default_rng(0), []
    for _ in range(9):
        actions = random_actions(env, random)
        kept.append((env.step(actions), vector.step(actions["agent"][:, 0])))
    for (*ours, info), (*theirs, _) in kept:  # later steps have changed none of them
        np.testing.assert_equal([each["agent"][:, 0] for each in ours], theirs)
        np.testing.assert_equal(info["alive"]["agent"][:, 0], ~(theirs[2] | theirs[3]))
    assert env.state().shape == (4, *env.state_space.shape)


def test_mistakes_are_named():
    env = make_team_env("Tag", 2)
    actions = random_actions(env, np.random.default_rng(0))
    with pytest.raises(gym.error.ResetNeeded):
        env.step(actions)
    env.reset()
    with pytest.raises(SteerGymError, match="each of chasers, runners"):
        env.step({"chasers": actions["chasers"]})
    with pytest.raises(SteerGymError, match=r"runners: The action must have the shape \(2, 1, 2\)"):
        env.step(actions | {"runners": np.zeros((2, 2))})


@pytest.mark.parametrize("teams", ["", '[teams.robots]\ncount = 2\ntarget = "own"'], ids=["vector env", "team env"])
def test_the_template_learns(tmp_path, monkeypatch, teams):
    task = 'name = "Easy"\nobstacles.count = 0\ntarget.motion = "still"\nsensor.rays = 4\nworld.time_limit = 6\n'
    (tmp_path / "easy.toml").write_text(task + teams)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["own_ppo.py", "easy.toml", "--steps", "150000"])
    runpy.run_path(str(ROOT / "train" / "own_ppo.py"), run_name="__main__")
    result = evaluate(
        load_scenario(tmp_path / "easy.toml"), {"before": "random", "after": tmp_path / "runs/own/Easy/seed-0.onnx"}, 50
    )
    assert result.comparisons[0]["success_rate"]["low"] > 0.3
