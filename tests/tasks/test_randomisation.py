import numpy as np
import pytest
from scipy import stats

import steer_gym
from helpers import make, random_episode
from own_tasks import Escort, task_with
from steer_gym import SteerGymError, load_scenario
from steer_gym.evaluation.writers.charts import against_draws
from steer_gym.scenario.draws import is_whole
from steer_gym.scenario.settings import flatten

# Between them, these give every field a say. A heading or a sight is a number only where it is set.
BASES = [
    load_scenario(
        target={"motion": "evade", "heading": 30, "panic_radius": 14},
        agent={"vehicle": "unicycle", "heading": 40},
        obstacles={"motion": "wander", "count": 8, "spacing": 0.2},
        sensor={"sight": 12, "noise": 0.1, "dropout": 0.1, "clock": True},
        task={"goal": "arrive", "tolerance": 9, "rest_speed": 0.1, "on_collision": "slide", "near_miss": 1},
        reward={"proximity_range": 2, "effort": -0.1},
        world={"time_limit": 6, "discs": [[3, 3, 0.5]], "walls": [[[-4, 0], [-4, 3]]]},
    ),
    load_scenario(
        "Evade",
        agent={"hold_speed": 1},
        obstacles={"motion": "orca", "placement": "circle", "count": 5, "radius": 0.3, "max_neighbours": 2},
        groups={"more": {"count": 3}},
        task={"duration": 3, "cells": 3, **task_with(outcome=lambda state: {"failure": state.random() < 0.01})},
        world={"time_limit": 6},
    ),
]
FIXED = {"agent.directions", "sensor.rays", "sensor.neighbours", "obstacles.fps"}


def value_of(scenario, name):
    return dict(flatten(scenario.model_dump()))[name]


def numeric_fields(scenario):
    def is_numeric(value):
        return type(value) in (int, float) or (isinstance(value, tuple) and [*map(type, value)] == [float, float])

    return [name for name, value in flatten(scenario.model_dump()) if is_numeric(value)]


def can_draw(scenario, name):
    try:
        is_whole(scenario, name)
    except ValueError:
        return False
    return True


def range_for(scenario, name):
    value = np.mean(value_of(scenario, name))
    if is_whole(scenario, name):
        return [int(value), int(value) + 4] if value else None
    if name == "agent.lag" and scenario.agent.vehicle == "point-mass":
        return None
    if name == "sensor.fov":
        return [200, 340]
    return sorted([0.8 * value, 1.1 * value]) if value else [0.01, 0.3]


def assert_plays_as_plain(scenario, ranges, seeds):
    """Observations are compared in real units, as those of a drawn top speed keep the scenario's scale."""
    env = make(scenario=scenario, randomize=ranges)
    for seed in seeds:
        ours = random_episode(env, seed)
        drawn = {name: ours[0][-1][name] for name in ranges}
        assert all(low <= drawn[name] <= high for name, (low, high) in ranges.items())
        plain = make(scenario=scenario, **drawn)
        theirs = random_episode(plain, seed)
        assert [step[-1] for step in ours] == [pytest.approx(step[-1] | drawn, abs=1e-7) for step in theirs], drawn
        for name in env.layout.blocks:
            found = env.layout.read([step[0] for step in ours], name)
            expected = plain.layout.read([step[0] for step in theirs], name)
            np.testing.assert_allclose(found, expected, atol=1e-5, err_msg=f"{name} with {drawn}")


@pytest.mark.parametrize("base", BASES, ids=["unicycle", "crowd"])
def test_each_drawn_field_gives_the_episode_of_the_plain_scenario_with_that_value(base):
    ranges = {name: range_for(base, name) for name in numeric_fields(base) if can_draw(base, name)}
    ranges = {name: ends for name, ends in ranges.items() if ends}
    assert len(ranges) >= 50
    for name, ends in ranges.items():
        assert_plays_as_plain(base, {name: ends}, range(2))
    assert_plays_as_plain(base, ranges, range(6))


def test_only_fields_that_shape_the_batch_cannot_be_drawn():
    refused = {name for name in numeric_fields(BASES[0]) if not can_draw(BASES[0], name)}
    assert {name for name in refused if not name.startswith("seeds.")} >= FIXED
    for name in refused:
        with pytest.raises(SteerGymError, match=f"{name} cannot be drawn"):
            load_scenario(BASES[0], randomize={name: [1, 2]})


@pytest.mark.parametrize("preset", ["CrowdNav", "Replay", "Search", "Arrive"])
def test_draws_work_in_other_presets(preset):
    ranges = {"agent.max_speed": [0.8, 1.6], "agent.radius": [0.2, 0.4], "world.step": [0.1, 0.3]}
    ranges |= {"obstacles.radius": [0.2, 0.4]} | ({} if preset == "Replay" else {"obstacles.count": [0, 7]})
    assert_plays_as_plain(load_scenario(preset, world={"time_limit": 8}), ranges, range(4))


def draws(**ranges):
    venv = steer_gym.make_sb3_env("Pursuit", 3000, seed=0, randomize=ranges)
    venv.reset()
    return {name: np.array([info[name] for info in venv.reset_infos]) for name in ranges}


def test_draws_are_uniform_inclusive_and_independent():
    both = draws(**{"obstacles.count": [3, 7], "target.speed": [1, 3]})
    counts, speeds = both.values()
    values, tallies = np.unique(counts, return_counts=True)
    assert counts.dtype == int and values.tolist() == [3, 4, 5, 6, 7] and stats.chisquare(tallies).pvalue > 0.01
    assert stats.kstest(speeds, "uniform", (1, 2)).pvalue > 0.01 and abs(np.corrcoef(counts, speeds)[0, 1]) < 0.06
    assert draws(**{"target.speed": [1, 3]})["target.speed"].tolist() == speeds.tolist()
    assert set(draws(**{"target.speed": [1, 1]})["target.speed"]) == {1}


def test_a_task_sees_the_draws_and_the_step():
    task = task_with(
        reward=lambda state: {"second": state.dt},
        metrics=lambda state: {"told": state.draws["obstacles.count"], "there": state.obstacle_present.sum(axis=1)},
    )
    ranges = {"obstacles.count": [0, 9], "world.step": [0.05, 0.2]}
    columns = steer_gym.evaluate("Pursuit", "seek", 20, task=task, randomize=ranges).episodes["seek"]
    assert columns["told"].tolist() == columns["there"].tolist() == columns["obstacles.count"].tolist()
    assert columns["reward_second"] == pytest.approx(columns["time"])
    fixed = steer_gym.evaluate("Pursuit", "seek", 2, task=task, obstacles={"count": 4}).episodes["seek"]
    assert fixed["told"].tolist() == [4, 4]


def test_teams_take_the_draws_of_the_scenario_in_which_they_are_declared():
    teams = {"first": {}, "second": {}, "sharp": {"sensor": {"noise": 0}}}
    scenario = load_scenario(randomize={"sensor.noise": [0, 1]}, teams=teams)
    assert scenario.randomize.keys() == {"sensor.noise", "teams.second.sensor.noise"}


def test_setting_a_field_drops_its_inherited_draw(tmp_path):
    (tmp_path / "drawn.toml").write_text('[randomize]\nobstacles.count = [2, 9]\n"target.speed" = [1, 2]')
    base = load_scenario(tmp_path / "drawn.toml")
    assert load_scenario(base, obstacles={"count": 4}).randomize == {"target.speed": (1, 2)}
    assert load_scenario(base, randomize={"target.speed": []}).randomize == {"obstacles.count": (2, 9)}
    assert load_scenario(base, randomize=[]).randomize == {}
    swept = steer_gym.evaluate(base, "seek", 4, sweep={"obstacles.count": [0]})
    assert swept.sweep.episodes[0]["seek"].keys() & base.randomize.keys() == {"target.speed"}


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"obstacles.cont": [1, 2]}, "no field obstacles.cont. Did you mean 'count'"),
        ({"obstacles.count": 3}, "obstacles.count needs a range"),
        ({"obstacles.count": [9, 3]}, r"needs \[least, greatest\]"),
        ({"obstacles.count": [1.5, 3]}, "obstacles.count"),
        ({"obstacles.count": [1, 900]}, "would cover"),
        ({"target.speed": [-1, 1]}, "target.speed"),
        ({"target.speed": [0, np.inf]}, "target.speed"),
        ({"target.speed": [np.nan, 1]}, "target.speed"),
        ({"agent.vehicle": [0, 1]}, "not a number or a span"),
        ({"agent.start": [0, 1]}, "not a number or a span"),
        ({"sensor.sight": [3, 9]}, "cannot be drawn"),
        ("obstacles.count", "give a table"),
    ],
)
def test_a_bad_range_is_named(ranges, message):
    with pytest.raises(SteerGymError, match=message):
        load_scenario(randomize=ranges)


def test_the_report_plots_success_and_the_objective_against_a_draw():
    sections = {"randomize": {"obstacles.count": [4, 6]}}
    assert list(against_draws(steer_gym.evaluate("Pursuit", "seek", 3, **sections))) == ["Success"]
    result = steer_gym.evaluate("Pursuit", "seek", 30, task={"type": Escort, "objective": "in_range"}, **sections)
    means = result.to_pandas("episodes").eval("won = 100 * (outcome == 'success')").groupby("obstacles.count")
    charts = against_draws(result)
    assert list(charts) == ["Success", "in_range"]
    for chart, column in zip(charts.values(), ("won", "in_range"), strict=True):
        assert chart.axes[0].lines[0].get_xydata() == pytest.approx(means[column].mean().reset_index().to_numpy())
