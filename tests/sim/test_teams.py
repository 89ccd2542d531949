"""Worlds with teams: their scenarios, starts and seeds, and their use with tasks, maps and draws."""

import copy
import pickle

import numpy as np
import pytest

import steer_gym
from helpers import make
from own_teams import everyone, places
from own_teams import team as placed_team
from steer_gym import SteerGymError, load_scenario
from steer_gym.policies.opponents import open_simulation
from steer_gym.scenario import save_scenario
from steer_gym.scenario.loading import parse_assignments
from steer_gym.scenario.saving import command_words, stored_fields


class KeepApart(steer_gym.Task):
    def gaps(self, state):
        distances = np.linalg.norm(state.agent_position - state.position[:, None], axis=-1)
        return np.where(state.agent_is_mate, distances, 10).min(axis=1)

    def observe(self, state):
        return {"gap": self.gaps(state) / 10, "coin": state.random()}

    def reward(self, state):
        return {"apart": np.minimum(self.gaps(state), 1) * state.dt}


EVERYTHING = {
    "world": {"map": "floor-plan", "width": 10, "height": 8, "time_limit": 4},
    "obstacles": {"count": 2},
    "target": {"min_distance": 3},
    "sensor": {"rays": 16},
    "randomize": {"agent.max_speed": [0.5, 1], "teams.guards.agent.radius": [0.1, 0.2], "obstacles.count": [1, 3]},
    "teams": {
        "thieves": {"count": 3, "target": "own", "policy": "random", "task": {"type": KeepApart(), "goals": 2}},
        "guards": {"count": 2, "target": "thieves", "policy": "random", "task": {"goal": "catch"}},
    },
}
SCENARIOS = {
    "swap": lambda: load_scenario("Swap", task={"on_collision": "slide"}, sensor={"noise": 0.1}),
    "tag": lambda: load_scenario("Tag", obstacles={"motion": "orca", "radius": 0.3, "sees_agent": True}),
    "everything": lambda: load_scenario("Navigate", **EVERYTHING),
}


def play(view, seeds, steps=25):
    """(steps, worlds, members, numbers): observations and rewards, under actions that follow from the observation."""
    out = view.new_observations()
    if seeds is not None:
        view.reset(out, seeds=seeds)
    view.observe(out)
    history = []
    for _ in range(steps):
        view.step(0.7 + 0.3j * np.sin(40 * out[:, 2].astype(float)), out)
        history.append(np.column_stack([out, view.stats["total_reward"]]).reshape(view.size, view.members, -1))
    return np.array(history)


@pytest.mark.parametrize("name", SCENARIOS)
def test_an_episode_depends_on_its_seed_alone(name):
    scenario = SCENARIOS[name]()
    used = open_simulation(scenario, 5, threads=2)
    play(used, [9, 8, 7, 6, 5])
    together = play(used, [0, 1, 2, 3, 4])
    assert np.array_equal(together[:, 3:4], play(open_simulation(scenario, 1), [3]))
    assert not np.array_equal(together[:, 3], together[:, 4])
    space = used.layout.space()
    assert (together[..., :-1] >= space.low).all() and (together[..., :-1] <= space.high).all()


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_copy_goes_on_alike(name):
    view = open_simulation(SCENARIOS[name](), 2)
    play(view, [0, 1], 3)
    copies = pickle.loads(pickle.dumps(view)), copy.deepcopy(view)
    expected = play(view, None)
    assert all(np.array_equal(play(each, None), expected) for each in copies)


def test_an_episode_is_the_same_whichever_team_is_in_play():
    scenario, starts = SCENARIOS["everything"](), []
    for name in scenario.teams:
        world = everyone(scenario.of_team(name), [4])
        starts.append(world.snapshot(0, "thieves"))
    assert starts[0] == starts[1]
    guards = [member.body.radius for member in starts[0].members if member.team == "guards"]
    assert guards == [world.teams["guards"].extra_info()["teams.guards.agent.radius"][0]] * 2


@pytest.mark.parametrize(
    ("name", "changes"),
    [("Swap", {"teams.robots.count": 40}), ("Tag", {}), ("Flock", {}), ("Navigate", EVERYTHING)],
)
def test_nobody_starts_in_contact_or_in_a_wall(name, changes):
    scenario = load_scenario(name, **changes)
    world = everyone(scenario, range(30))
    for row in range(30):
        snapshot, grid = world.snapshot(row, scenario.team), scenario.map_of(row)
        bodies = [member.body for member in snapshot.members] + list(snapshot.obstacles)
        centres, radii = (
            np.array([complex(*each.position) for each in bodies]),
            np.array([each.radius for each in bodies]),
        )
        gaps = np.abs(centres[:, None] - centres) - radii[:, None] - radii
        assert gaps[~np.eye(len(bodies), dtype=bool)].min() >= 0
        assert grid is None or grid.free[grid.to_cell(centres)].all()
        for member in snapshot.members:
            start, goal = complex(*member.body.position), complex(*member.target.position)
            assert (
                goal == pytest.approx(-start) if name == "Swap" else abs(goal - start) >= scenario.target.min_distance
            )


def test_a_task_sees_the_other_agents():
    view = open_simulation(SCENARIOS["everything"](), 2)
    out = view.new_observations()
    view.reset(out, seeds=[0, 1])
    mates = np.array([complex(*each.body.position) for each in view.snapshot(1).members[:3]])
    expected = np.sort(np.abs(mates[:, None] - mates), axis=1)[:, 1]
    assert view.layout.read(out[3:], "gap") * 10 == pytest.approx(np.minimum(expected, 10), abs=1e-5)
    assert len(set(view.layout.read(out, "coin"))) == 6


def test_five_scripted_enemies_chase_one_learner_in_a_gymnasium_env():
    teams = {
        "player": {"target": "enemies", "task": {"goal": "survive"}},
        "enemies": {"count": 5, "target": "player", "policy": "seek"},
    }
    env = make(teams=teams, obstacles={"count": 0})
    observation, _ = env.reset(seed=0)
    assert env.layout.read(observation, "target_distance") >= 10
    for _ in range(300):
        _, reward, terminated, _, info = env.step(np.zeros(2))
        if terminated:
            break
    assert terminated and info["collided"] and reward < -0.9
    assert info["target_distance"] < 0.6 + 1e-6 and env.snapshot().agent.velocity == (0, 0)


def test_top_level_changes_reach_only_the_team_in_play():
    tag = load_scenario("Tag")
    speeds = [team.agent.max_speed for team in tag.teams.values()]
    for team, expected in (("chasers", [1, speeds[1]]), ("runners", [speeds[0], 1])):
        changed = load_scenario(tag, team=team, agent={"max_speed": 1})
        assert [each.agent.max_speed for each in changed.teams.values()] == expected
        assert changed == load_scenario(tag, team=team, teams={team: {"agent": {"max_speed": 1}}})
    assert tag.of_team("runners").of_team("chasers") == tag


@pytest.mark.parametrize("team", ["chasers", "runners"])
def test_a_scenario_with_teams_survives_its_file_and_its_command(team, tmp_path):
    changes = {
        "agent.delay": 0.2,
        "teams.runners.count": 2,
        "teams.dogs.target": "runners",
        "randomize.sensor.noise": [0, 1],
    }
    scenario = load_scenario("Tag", team=team, **changes)
    save_scenario(scenario, tmp_path / "tag.toml")
    assert stored_fields(load_scenario(tmp_path / "tag.toml")) == stored_fields(scenario)
    preset, *words = command_words(scenario)
    assert stored_fields(load_scenario(preset, **parse_assignments(words[1::2]))) == stored_fields(scenario)


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("Tag", {"team": "chaser"}, "no team 'chaser'.*chasers"),
        ("Pursuit", {"team": "chasers"}, "has no teams"),
        ("Tag", {"teams.chasers.target": "runner"}, "teams.chasers.target.*runners"),
        ("Tag", {"teams.chasers.count": 0}, "teams.chasers.count"),
        ("Tag", {"teams.chasers.count": 1500}, "teams.chasers.count = 1500"),
        ("Tag", {"teams.runners.agent.speed": 1}, "teams.runners.agent.*max_speed"),
        ("Tag", {"teams.runners.task.duration": 1e4}, "team runners.*duration"),
        ("Tag", {"teams.runners.policy": "nobody"}, "teams.runners.policy"),
        ("Tag", {"teams.runer.count": 2}, "no team 'runer'.*runners"),
        ("Tag", {"target.min_distance": 40}, "no room for the team runners"),
        ("Tag", {"teams.a b.target": "own"}, "cannot name a team"),
        ("Tag", {"teams": 3}, "teams"),
        ("Pursuit", {"team.dogs.count": 3}, r"write \[teams.NAME\]"),
        ("Tag", {"teams.runners.max_speed": 3}, "agent.max_speed"),
        ("Swap", {"teams.robots.count": 70}, "teams.robots.count = 70.*spread"),
        ("Swap", {"teams.robots.spread": 7}, "teams.robots.spread"),
        ("Pursuit", {"sensor.mates": 2}, "teams.NAME"),
        ("CrowdNav", {"teams.a.count": 1}, "swept"),
    ],
)
def test_impossible_teams_are_refused_by_name(name, changes, words):
    with pytest.raises(SteerGymError, match=words):
        make(name, **changes).reset(seed=0)


def test_a_team_with_given_starts_needs_no_distance_from_a_drawn_target():
    corners = [5 + 5j, -5 + 5j, -5 - 5j, 5 - 5j]
    simulation = everyone(load_scenario("Pursuit", teams={"all": placed_team(corners)}), [0])
    assert places(simulation, "all").tolist() == corners


def test_a_team_with_no_target_is_at_no_distance_while_another_follows_routes():
    teams = {"walkers": {"target": "own", "task.goals": 2}, "idlers": {"task.goal": "none"}}
    simulation = everyone(load_scenario("Pursuit", target={"motion": "none"}, teams=teams), [0])
    assert simulation.teams["idlers"].stats["target_distance"] == 0 < simulation.stats["target_distance"]
