"""The SB3 VecEnv with a row for each agent of a team."""

import copy
import pickle

import numpy as np
import pytest
from stable_baselines3.common.evaluation import evaluate_policy

import steer_gym
from own_teams import everyone
from steer_gym import SteerGymError
from steer_gym.sim.data.state import Outcome

ROBOTS = 4
SMALL = steer_gym.load_scenario("Swap", world={"time_limit": 4.0}, teams={"robots": {"count": ROBOTS, "spread": 1.5}})


def errands(steps, worlds):
    """Actions under which some robots arrive, some crash and some run out of time: each keeps to one push."""
    pushes = np.random.default_rng(0).choice([-1, 0, 0.1, 1], (worlds * ROBOTS, 2), p=[0.1, 0.5, 0.1, 0.3])
    return np.tile(pushes.astype(np.float32), (steps, 1, 1))


def played_alone(seed, actions):
    """For each robot: its observations from the start to its own end, its rewards, and its outcome."""
    simulation = everyone(SMALL, [seed])
    team = simulation.teams["robots"]
    seen = [[row.copy()] for row in simulation.out]
    earned = [[] for _ in range(ROBOTS)]
    while len(running := np.flatnonzero(team.stats["outcome"] == 0)):
        simulation.step(team.actions.decode(actions, (ROBOTS,)), simulation.out)
        for number in running:
            seen[number].append(simulation.out[number].copy())
            earned[number].append(np.float32(team.stats["reward"][number]))
    return seen, earned, [Outcome(code).name.lower() for code in team.stats["outcome"]]


def test_each_row_plays_its_agents_episode_and_is_then_parked_until_its_world_restarts():
    worlds = 12
    envs, actions = steer_gym.make_sb3_env(SMALL, worlds, seed=5), errands(130, worlds)
    assert envs.num_envs == worlds * ROBOTS
    observations, steps, seeds = [envs.reset()], [], [[info["seed"] for info in envs.reset_infos]]
    assert seeds[0] == np.repeat(np.arange(5, 5 + worlds), ROBOTS).tolist()
    for each in actions:
        observation, *rest = envs.step(each)
        observations.append(observation), steps.append(rest), seeds.append([info["seed"] for info in envs.reset_infos])
    observations = np.array(observations)
    rewards, dones, infos = map(np.array, zip(*steps, strict=True))
    mixes, parked_steps = set(), 0
    for first in range(0, envs.num_envs, ROBOTS):
        start = 0
        for _ in range(3):
            seen, earned, outcomes = played_alone(seeds[start][first], actions[0, first : first + ROBOTS])
            stop = start + max(map(len, earned))
            mixes.add(frozenset(outcomes))
            for number, row in enumerate(range(first, first + ROBOTS)):
                end = start + len(earned[number])
                np.testing.assert_array_equal(observations[start:end, row], seen[number][:-1])
                assert rewards[start:end, row].tolist() == earned[number]
                assert set(np.flatnonzero(dones[start:stop, row]) + start + 1) == {end, stop}
                assert all(info == {} for info in infos[start : end - 1, row])
                last = infos[end - 1, row]
                np.testing.assert_array_equal(last["terminal_observation"], seen[number][-1])
                assert last["TimeLimit.truncated"] == (outcomes[number] == "timeout") and "parked" not in last
                assert last["is_success"] == (outcomes[number] == "success")
                assert (last["episode"]["l"], last["episode"]["outcome"]) == (end - start, outcomes[number])
                assert last["episode"]["r"] == pytest.approx(sum(earned[number]), abs=1e-4)
                assert sum(last["episode"]["terms"].values()) == pytest.approx(last["episode"]["r"])
                assert not observations[end:stop, row].any() and not rewards[end:stop, row].any()
                assert all(info == {"parked": True} for info in infos[end : stop - 1, row])
                if end < stop:
                    closing = infos[stop - 1, row]
                    assert not closing.pop("terminal_observation").any()
                    assert closing == {"parked": True, "TimeLimit.truncated": False}
                parked_steps += stop - end
            start = stop
    assert parked_steps > 100 and any({"collision", "timeout"} <= mix for mix in mixes)


def test_every_row_can_succeed_and_parked_ones_count_as_no_episode():
    envs = steer_gym.make_sb3_env("Swap", 4, seed=0, teams={"robots": {"count": ROBOTS}})
    wins = np.zeros(envs.num_envs)

    def count(variables, _):
        wins[variables["i"]] += variables["info"].get("is_success", False)

    policy = steer_gym.load_policy("orca", envs)
    rewards, lengths = evaluate_policy(policy, envs, 3 * envs.num_envs, return_episode_rewards=True, callback=count)
    assert wins.all() and len(rewards) == 3 * envs.num_envs and 0 not in rewards and min(lengths) > 10


@pytest.mark.parametrize(("team", "members"), [(None, 3), ("chasers", 3), ("runners", 1)])
def test_the_other_team_follows_its_policy(team, members):
    moved = {}
    for name, policy in (("still", lambda observation: np.zeros(2)), ("scripted", "reynolds")):
        other = "chasers" if team == "runners" else "runners"
        envs = steer_gym.make_sb3_env("Tag", 2, seed=0, teams={other: {"policy": policy}}, team=team)
        assert envs.reset().shape == (2 * members, envs.layout.size)
        for _ in range(10):
            observations = envs.step(np.zeros((2 * members, 2)))[0]
        moved[name] = np.abs(envs.layout.read(observations, "target_velocity")).max()
        assert [each.seed for each in envs.env_method("snapshot")] == [0] * members + [1] * members
    assert moved["still"] == 0 and moved["scripted"] > 0.5


def test_worlds_never_replay_each_others_episodes_nor_those_of_a_neighbouring_seed():
    def later_seeds(seed):
        envs = steer_gym.make_sb3_env(SMALL, 4, seed=seed, max_episode_steps=1)
        envs.reset()
        for _ in range(20):
            envs.step(np.zeros((envs.num_envs, 2)))
            yield from (info["seed"] for info in envs.reset_infos[::ROBOTS])

    assert len({*later_seeds(0), *later_seeds(1), *later_seeds(None), *later_seeds(None)}) == 4 * 4 * 20


def test_copies_with_parked_rows_continue_alike():
    envs, actions = steer_gym.make_sb3_env(SMALL, 6, seed=0), errands(1, 6)[0]
    envs.reset()
    while not any("parked" in info for info in envs.step(actions)[3]):
        pass
    results = [
        [[part.tolist() for part in each.step(actions)[:3]] for _ in range(50)]
        for each in (copy.deepcopy(envs), pickle.loads(pickle.dumps(envs)), envs)
    ]
    assert results[0] == results[1] == results[2]


def test_a_picture_shows_a_world_rather_than_a_row():
    envs = steer_gym.make_sb3_env(SMALL, 2, render_mode="rgb_array")
    envs.reset()
    assert len(envs.get_images()) == 2


def test_mistakes_are_named():
    with pytest.raises(SteerGymError, match=r"no team 'chaser'.*chasers"):
        steer_gym.make_sb3_env("Tag", 2, team="chaser")
    envs = steer_gym.make_sb3_env("Tag", 2)
    envs.reset()
    with pytest.raises(SteerGymError, match=r"shape \(6, 2\), not \(2, 2\).*each of the 3 chasers"):
        envs.step(np.zeros((2, 2)))
