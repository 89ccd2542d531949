"""The PettingZoo env. The suite makes every warning an error, which PettingZoo's own tests need."""

import copy
import functools
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from pettingzoo.utils import parallel_to_aec

import steer_gym
from helpers import STILL, make, python, random_episode, shortened
from steer_gym import SteerGymError, make_parallel_env

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # it imports its own games in an old way
    import pettingzoo.test

SMALL = {"world": {"time_limit": 4.0}, "teams": {"robots": {"count": 4, "spread": 1.5}}}
MIXED = {"teams": {"runners": {"count": 2, "agent": {"actions": "discrete"}, "sensor": {"rays": 8}}}}
CASES = [("Swap", {}), ("Tag", {}), ("Tag", MIXED), ("Flock", {"world.time_limit": 5}), ("Pursuit", {}), ("Wander", {})]


def play(env, seed=None, order=list):
    """Every result of an episode of random actions, and the state after each."""
    results = [(*env.reset(seed=seed), env.state())]
    for number, agent in enumerate(env.agents):
        env.action_space(agent).seed(number)
    while env.agents:
        results.append(
            (*env.step({agent: env.action_space(agent).sample() for agent in order(env.agents)}), env.state())
        )
    return results


@pytest.mark.parametrize(("name", "changes"), CASES)
def test_pettingzoos_own_tests_pass(name, changes):
    build = functools.partial(make_parallel_env, name, **changes)
    pettingzoo.test.parallel_api_test(build(), 1000)
    pettingzoo.test.parallel_seed_test(build)
    pettingzoo.test.state_test(parallel_to_aec(build()), build())


def test_pettingzoos_render_test_passes():
    pettingzoo.test.render_test(lambda render_mode: parallel_to_aec(make_parallel_env("Tag", render_mode=render_mode)))


@pytest.mark.parametrize(("name", "changes"), CASES)
def test_whole_episodes_follow_from_the_seed_whatever_the_order_of_the_actions(name, changes):
    env, twin = make_parallel_env(name, **changes), make_parallel_env(name, **changes)
    first, second = play(env, 3), play(env)
    play(twin, 4)
    assert data_equivalence([first, second], [play(twin, 3, reversed), play(twin, None, reversed)], exact=True)
    assert not np.array_equal(first[0][-1], second[0][-1])
    for observations, *_, infos, state in first + second:
        assert all(env.observation_space(agent).contains(each) for agent, each in observations.items())
        assert env.state_space.contains(state)
        assert all(info.keys() == first[0][1][agent].keys() for agent, info in infos.items())  # TorchRL needs that


def test_unseeded_envs_play_different_episodes():
    assert len({make_parallel_env("Swap").reset()[1]["robots_0"]["seed"] for _ in range(4)}) == 4


def test_without_teams_it_plays_the_gymnasium_envs_episodes():
    env, single = make_parallel_env("Pursuit"), make()
    ours = [tuple(part["agent_0"] for part in result[:-1]) for result in play(env, 0)]
    assert env.possible_agents == ["agent_0"] and data_equivalence(ours, random_episode(single, 0), exact=True)
    assert env.reset()[1]["agent_0"] == single.reset()[1]


def test_it_plays_the_episode_that_the_sb3_env_does():
    env, rows = (
        make_parallel_env("Tag"),
        steer_gym.make_sb3_env("Tag", 1, seed=2, teams={"runners": {"policy": "seek"}}),
    )
    runner = steer_gym.load_policy("seek", env.scenario.of_team("runners"))
    assert env.possible_agents == ["chasers_0", "chasers_1", "chasers_2", "runners_0"]
    observations, theirs = env.reset(seed=2)[0], rows.reset()
    for actions in np.random.default_rng(0).uniform(-0.3, 0.3, (10, 3, 2)):
        np.testing.assert_array_equal(list(observations.values())[:3], theirs)
        chosen = [*actions, runner.predict(observations["runners_0"])[0]]
        observations, theirs = env.step(dict(zip(env.agents, chosen, strict=True)))[0], rows.step(actions)[0]


def test_each_agent_leaves_with_a_last_observation_and_the_world_ends_with_the_last():
    env = make_parallel_env("Swap", **SMALL)
    before = env.reset(seed=0)[0]
    # The first crosses the circle, the third backs into a wall, and the others stand still.
    towards_goal = env.layout("robots_0").read(before["robots_0"], "target_direction")
    seek, endings = steer_gym.load_policy("seek", env.scenario), {}
    assert towards_goal @ towards_goal == pytest.approx(1)
    for step in range(1, 41):
        playing = env.agents
        away = -env.layout("robots_2").read(before["robots_2"], "target_direction")
        actions = {"robots_1": STILL, "robots_2": away, "robots_3": STILL}
        actions["robots_0"] = seek.predict(before["robots_0"])[0]
        observations, rewards, terminated, truncated, infos = results = env.step(actions)
        assert all(list(part) == playing for part in results)
        assert {type(value) for part in (terminated, truncated) for value in part.values()} == {bool}
        assert {type(reward) for reward in rewards.values()} == {float}
        for agent in set(playing) - set(env.agents):
            endings[agent] = step < 40, terminated[agent], truncated[agent], infos[agent]["is_success"]
            assert observations[agent].any()
        before |= observations
    assert endings == {
        "robots_0": (True, True, False, True),
        "robots_1": (False, False, True, False),
        "robots_2": (True, True, False, False),
        "robots_3": (False, False, True, False),
    }
    assert env.step({}) == ({}, {}, {}, {}, {}), "SuperSuit's black_death asks once more"
    with pytest.raises(gym.error.ResetNeeded):
        env.step({"robots_0": STILL})


def test_a_world_that_ends_at_the_time_limit_gives_everyone_one_flag():
    """RLlib would go on if the survivor were only terminated and the others only truncated."""
    env = make_parallel_env(shortened("Tag", 0.1))
    env.reset(seed=0)
    _, _, terminated, truncated, infos = env.step(dict.fromkeys(env.agents, STILL))
    assert all(truncated.values()) and not env.agents
    assert [agent for agent in terminated if terminated[agent]] == ["runners_0"] and infos["runners_0"]["is_success"]


def test_success_on_the_last_allowed_step_is_a_termination():
    def ending(limit):
        env = make_parallel_env("Swap", max_episode_steps=limit, teams={"robots": {"count": 1}})
        observations, seek = env.reset(seed=0)[0], steer_gym.load_policy("seek", env.scenario)
        while env.agents:
            observations, _, *flags, infos = env.step({"robots_0": seek.predict(observations["robots_0"])[0]})
        return infos["robots_0"]["steps"], [flag["robots_0"] for flag in flags]

    steps, flags = ending(None)
    assert (
        flags == [True, False] and ending(steps) == (steps, flags) and ending(steps - 1) == (steps - 1, [False, True])
    )


@pytest.mark.parametrize("name", ["Tag", "Swap", "Pursuit"])
def test_the_state_holds_what_a_snapshot_shows(name):
    env = make_parallel_env(name)
    env.reset(seed=1)
    for _ in range(3):
        env.step(dict.fromkeys(env.agents, (0.5, 0.2)))
    state, snapshot, count = env.state(), env.snapshot(), len(env.possible_agents)
    everyone = [(each.body, each.heading, each.target) for each in snapshot.members]
    agents = [
        [1, body.radius, *body.position, *body.velocity, np.cos(turn), np.sin(turn), *target.position, *target.velocity]
        for body, turn, target in everyone or [(snapshot.agent, snapshot.heading, snapshot.target)]
    ]
    obstacles = [[1, disc.radius, *disc.position, *disc.velocity] for disc in snapshot.obstacles]
    np.testing.assert_allclose(state, [*np.ravel(agents), *np.ravel(obstacles), 0.3], atol=1e-5)
    while env.agents:
        env.step(dict.fromkeys(env.agents, (1, 0)))
    assert not env.state()[: 12 * count : 12].any()


def test_results_are_fresh_and_copies_continue_alike():
    env = make_parallel_env("Tag")
    kept = env.reset(seed=0), env.step(dict.fromkeys(env.agents, (1, 0)))
    copies, twins = copy.deepcopy(kept), [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = env.step(dict.fromkeys(env.agents, (0, 1))), play(env)
    assert data_equivalence(kept, copies, exact=True)
    for twin in twins:
        assert data_equivalence((twin.step(dict.fromkeys(twin.agents, (0, 1))), play(twin)), expected, exact=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"chasers_1": None, "runners_0": None}, "No action was given for chasers_1, runners_0"),
        ({"chasers_3": STILL}, "no agent 'chasers_3'"),
        ({"__all__": STILL}, "no agent '__all__'"),
        ({"runners_0": [np.nan, 0]}, "runners_0: The action holds NaN"),
        ({"chasers_2": [0, 0, 0]}, r"chasers_2: The action must have the shape \(2,\)"),
    ],
)
def test_a_bad_action_names_its_agent_and_changes_nothing(change, message):
    env = make_parallel_env("Tag")
    env.reset(seed=0)
    before, actions = env.state(), dict.fromkeys(env.agents, (1, 1)) | change
    with pytest.raises(SteerGymError, match=message):
        env.step({agent: action for agent, action in actions.items() if action is not None})
    np.testing.assert_array_equal(env.state(), before)


def test_other_mistakes_are_explained():
    env = make_parallel_env("Tag")
    for call in (env.state, lambda: env.step({})):
        with pytest.raises(gym.error.ResetNeeded):
            call()
    env.reset()
    for call, message in [
        (lambda: env.step(np.zeros((4, 2))), "takes a dict"),
        (lambda: env.reset(seed=-1), "whole number"),
        (lambda: env.reset(options={"scene": env.snapshot()}), "Task's start"),
        (lambda: env.action_space("runner_0"), "Did you mean 'runners_0'"),
        (lambda: make_parallel_env("Tag", render_mode="rgb"), "render_mode"),
    ]:
        with pytest.raises(SteerGymError, match=message):
            call()


def test_pettingzoo_is_imported_only_on_use():
    python("-c", "import sys, steer_gym; assert 'pettingzoo' not in sys.modules")


def test_the_state_keeps_its_size_when_the_obstacle_count_is_drawn():
    env = make_parallel_env("Tag", randomize={"obstacles.count": [2, 8]})
    for seed in range(4):
        env.reset(seed=seed)
        assert env.state() in env.state_space
