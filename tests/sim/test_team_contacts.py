"""Contacts, catches and senses between agents, against closed forms and a slow plain simulation."""

import itertools

import numpy as np
import pytest

import steer_gym
from own_teams import block, everyone, move, outcomes, places, staged_teams, step_all, team

HUNT = {"target": "prey", "task.goal": "catch"}
FLEE = {"target": "hunters", "task.goal": "survive"}


def test_agents_that_would_pass_through_each_other_in_one_step_collide_where_they_touch():
    world = staged_teams({"a": team([-1 + 0j, 1 + 0j])}, agent={"max_speed": 100})
    move(world, a=[60, -20])
    stats = world.teams["a"].stats
    assert outcomes(world, "a") == ["collision"] * 2
    assert places(world, "a") == pytest.approx([-0.25, 0.75])
    assert stats["agent_collisions"].tolist() == [1, 1]
    assert stats["impact_speed"] == pytest.approx([80, 80])
    assert stats["obstacle_collisions"].tolist() == [0, 0]


def test_both_sides_are_told_of_a_near_miss():
    world = staged_teams({"a": team([-0.5 + 0j]), "b": team([0.5 + 1.1j])})
    move(world, a=[10], b=[-10])
    for name in "ab":
        stats = world.teams[name].stats[0]
        assert (stats["min_clearance"], stats["near_miss_steps"]) == (pytest.approx(0.1), 1)
        assert stats["reward_proximity"] < 0


def test_a_team_of_one_neither_sees_nor_hits_itself():
    world = staged_teams({"a": team([0j], **{"sensor.mates": 2, "sensor.neighbours": 1})})
    move(world, a=[5])
    assert outcomes(world, "a") == ["running"]
    assert (block(world, "a", "ray_distance") == 5).all()
    assert not block(world, "a", "mate_visible").any() and not block(world, "a", "neighbour_radius").any()


def test_an_agent_that_hits_a_wall_first_takes_nobody_with_it():
    teams = {"a": team([-1.6 + 0j, 1.6 + 0j], **{"agent.max_speed": 40})}
    world = staged_teams(teams, world={"walls": [[[-1, -0.1], [-1, 0.1]]]})
    move(world, a=[40, 0])
    assert outcomes(world, "a") == ["collision", "running"]
    assert world.teams["a"].stats["agent_collisions"].tolist() == [0, 0]


def crashes_by_small_steps(starts, velocities, dt, radius, parts=4000):
    """Who collides within one step, if whoever has collided is gone."""
    is_out = np.zeros(len(starts), bool)
    for part in range(1, parts + 1):
        now = starts + velocities * dt * part / parts
        touch = (np.abs(now[:, None] - now) < 2 * radius) & ~np.eye(len(now), dtype=bool) & ~is_out & ~is_out[:, None]
        is_out |= touch.any(axis=1)
    return is_out


@pytest.mark.parametrize("seed", range(6))
def test_a_pile_up_ends_as_a_finely_stepped_one_does_in_any_order_of_the_agents(seed):
    random = np.random.default_rng(seed)
    starts = np.array([complex(*each) for each in itertools.product(range(4), repeat=2)]) * 1.6
    starts += random.uniform(-0.2, 0.2, (16, 2)) @ [1, 1j]
    velocities = random.uniform(-7, 7, (16, 2)) @ [1, 1j]
    expected = crashes_by_small_steps(starts, velocities, 0.1, 0.5)
    assert 0 < expected.sum() < 16
    ends = []
    for order in (np.arange(16), random.permutation(16)):
        world = staged_teams({"a": team(starts[order].tolist())})
        move(world, a=velocities[order])
        assert world.teams["a"].stats["collided"].tolist() == expected[order].tolist()
        ends.append(places(world, "a")[np.argsort(order)])
    assert ends[0] == pytest.approx(ends[1], abs=1e-12)


def test_sliding_agents_press_on_without_passing_through_and_count_one_contact():
    world = staged_teams({"a": team([-1 + 0j, 1 + 0j])}, task={"on_collision": "slide"})
    for _ in range(10):
        move(world, a=[4, -4])
    assert places(world, "a") == pytest.approx([-0.5, 0.5], abs=1e-6)
    assert world.teams["a"].stats["agent_collisions"].tolist() == [1, 1]
    move(world, a=[-4, 4])
    move(world, a=[-4, 4])
    for _ in range(4):
        move(world, a=[4, -4])
    assert world.teams["a"].stats["agent_collisions"].tolist() == [2, 2]


@pytest.mark.parametrize(("fate", "seen", "ending"), [("leave", 5, "running"), ("stay", 2.5, "collision")])
def test_an_agent_that_has_finished_leaves_or_stays_in_the_way(fate, seen, ending):
    settings = {"target": "own", "task.goal": "reach", "when_finished": fate}
    world = staged_teams({"a": team([0j, 4 + 0j], [30 + 0j, 3 + 0j], **settings)})
    move(world, a=[0, -10])
    assert outcomes(world, "a") == ["running", "success"]
    assert world.teams["a"].stats["reward"][1] > 0.9
    assert block(world, "a", "ray_distance")[0, 0] == pytest.approx(2.5)  # its last step still shows it
    move(world, a=[0, 10])
    assert block(world, "a", "ray_distance")[0, 0] == pytest.approx(seen)
    assert (world.teams["a"].stats["reward"][1], world.teams["a"].stats["steps"][1]) == (0, 1)
    for _ in range(3):
        move(world, a=[10, 10])
    assert outcomes(world, "a") == [ending, "success"]


@pytest.mark.parametrize("catcher", range(3))
def test_a_catch_is_the_whole_teams_whoever_makes_it(catcher):
    starts = np.roll([1.5 + 0j, 10j, -10j], catcher).tolist()
    world = staged_teams({"hunters": team(starts, **HUNT), "prey": team([0j], **FLEE)}, world={"time_limit": 30})
    move(world, hunters=np.roll([-10, 0, 0], catcher))
    assert outcomes(world, "hunters") == ["success"] * 3
    assert outcomes(world, "prey") == ["collision"]
    hunters = world.teams["hunters"].stats
    assert hunters["reward_success"].tolist() == [1, 1, 1]
    assert not hunters["agent_collisions"].any() and not hunters["near_miss_steps"].any()


def test_hunters_turn_to_the_next_prey_and_are_paid_for_each():
    world = staged_teams({"hunters": team([0j], **HUNT), "prey": team([1.5 + 0j, -2.2 + 0j], **FLEE)})
    hunter = world.teams["hunters"].stats
    move(world, hunters=[10])
    assert (outcomes(world, "hunters"), hunter["reward_success"][0]) == (["running"], 1)
    move(world, hunters=[-10])
    assert block(world, "hunters", "target_distance") == pytest.approx([1.7])
    assert (hunter["reward_progress"][0], hunter["reward_success"][0]) == (pytest.approx(0.03), 0)
    move(world, hunters=[-10])
    assert (outcomes(world, "hunters"), outcomes(world, "prey")) == (["success"], ["collision"] * 2)


def test_a_catch_in_the_last_step_is_no_timeout_and_an_escape_is_no_failure():
    teams = {"hunters": team([0j], **HUNT), "prey": team([1.5 + 0j], **FLEE, **{"task.duration": 0.1})}
    for speed, expected in ((10, ("success", "collision")), (0, ("timeout", "success"))):
        world = staged_teams(teams, world={"time_limit": 0.1})
        move(world, hunters=[speed])
        assert (*outcomes(world, "hunters"), *outcomes(world, "prey")) == expected


def test_hunters_fail_once_their_prey_has_got_home():
    prey = team([5 + 0j], [6 + 0j], target="own", **{"task.goal": "reach"})
    world = staged_teams({"hunters": team([0j], **HUNT), "prey": prey})
    move(world, prey=[10])
    move(world)
    assert (*outcomes(world, "hunters"), *outcomes(world, "prey")) == ("failure", "success")
    assert block(world, "hunters", "target_distance") == [0]


@pytest.mark.parametrize(("speed", "expected"), [(-10, "success"), (0, "failure")])
def test_teams_that_take_one_prize_in_one_step_both_win(speed, expected):
    teams = {"a": team([-1.2 + 0j], **{"task.goal": "catch"}), "b": team([1.5 + 0j], **{"task.goal": "catch"})}
    world = staged_teams(teams, target={"motion": "still", "start": [0, 0]})
    move(world, a=[10], b=[speed])
    assert (*outcomes(world, "a"), *outcomes(world, "b")) == ("success", expected)


@pytest.mark.parametrize("sectors", [False, True])
def test_rays_tell_mates_from_rivals_and_from_obstacles(sectors):
    sensor = {"rays": 4, "channels": ["distance", "velocity", "team"], "sectors": sectors}
    world = staged_teams({"a": team([0j, 2 + 0j]), "b": team([3j])}, sensor=sensor, world={"discs": [[-4, 0, 1]]})
    move(world, b=[1j])
    assert block(world, "a", "ray_team")[0].tolist() == [1, -1, 0, 0]
    assert block(world, "a", "ray_distance")[0] == pytest.approx([1.5, 2.6, 3, 5])
    assert block(world, "a", "ray_velocity")[0] == pytest.approx(np.array([[0, 0], [0, 1], [0, 0], [0, 0]]))


def test_mates_are_the_nearest_of_the_team_within_range():
    random = np.random.default_rng(0)
    starts = random.permutation([complex(*each) for each in itertools.product(range(6), repeat=2)]) * 1.5
    starts += random.uniform(-0.1, 0.1, (36, 2)) @ [1, 1j]
    teams = {"b": team(starts[20:].tolist()), "a": team(starts[:20].tolist())}
    world = staged_teams(teams, sensor={"mates": 4, "mate_range": 2.5})
    for me, (offsets, seen) in enumerate(
        zip(block(world, "a", "mate_offset"), block(world, "a", "mate_visible"), strict=True)
    ):
        expected = sorted((each for each in np.delete(starts[:20], me) - starts[me] if abs(each) <= 2.5), key=abs)[:4]
        assert offsets @ [1, 1j] == pytest.approx(expected + [0] * (4 - len(expected)), abs=1e-6)
        assert seen.sum() == len(expected)


def test_each_team_has_its_own_vehicle_sensor_and_reward():
    slow = team(
        [0j], **{"agent": {"vehicle": "point-mass", "max_acceleration": 2}, "sensor.rays": 4, "reward.time": -5}
    )
    world = staged_teams({"slow": slow, "quick": team([5j])})
    move(world, slow=[10], quick=[10])
    assert (places(world, "slow")[0], places(world, "quick")[0]) == (pytest.approx(0.02), pytest.approx(1 + 5j))
    assert [world.teams[name].stats["reward"][0] for name in ("slow", "quick")] == pytest.approx([-0.5, -0.001])
    assert [block(world, name, "ray_distance").shape for name in ("slow", "quick")] == [(1, 4), (1, 32)]


@pytest.mark.parametrize("count", [5, 40])
def test_agents_that_slide_keep_apart_in_a_crush(count):
    """A queue pushes against a wall, and a crowd into a corner."""
    starts = [complex(9 - 1.1 * (n % 5), 1.1 * (n // 5)) for n in range(count)]
    world = {"width": 20, "height": 20, "walled": True}
    simulation = staged_teams({"all": team(starts)}, world=world, task={"on_collision": "slide"})
    for _ in range(60):
        move(simulation, all=[4 + 3j * (count > 5)] * count)
        found = places(simulation, "all")
        assert np.abs(found[:, None] - found)[~np.eye(count, dtype=bool)].min() >= 0.99 - 1e-9
        assert max(found.real.max(), found.imag.max()) <= 9.5 + 1e-6
    assert found.real.mean() > np.real(starts).mean() + 0.1, "they close up, and are not merely frozen"


def test_a_crowd_found_through_the_grid_plays_as_one_found_by_a_pass():
    sensor = {"neighbours": 3, "mates": 4, "channels": ["distance", "velocity", "team"]}
    changes = {"teams.boids": {"count": 450, "spread": 11.0}, "agent.start": (-8, 0), "task.on_collision": "slide"}
    scenario = steer_gym.load_scenario("Flock", sensor=sensor, **changes)
    pushes, seen = np.exp(1j * np.random.default_rng(0).uniform(0, 7, 450)), []
    for is_crowded in (True, False):
        simulation = everyone(scenario, [0])
        assert simulation._batch.worlds.params["is_crowded"].all()
        simulation._batch.worlds.params["is_crowded"] = is_crowded
        for _ in range(6):
            step_all(simulation, {"boids": pushes})
        seen.append(np.column_stack([simulation.out, simulation.stats["agent_collisions"], simulation.stats["reward"]]))
    assert seen[0][:, -2].sum() > 50
    np.testing.assert_allclose(*seen, atol=1e-4)
