"""The figures of teams, against closed forms and plain implementations."""

import cmath
import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components

from helpers import motion, place
from own_teams import PLAIN, team
from steer_gym import evaluate, load_result, load_scenario, rollout
from steer_gym.evaluation import statistics
from steer_gym.evaluation.metrics import TEAM_METRICS
from steer_gym.scenario.settings import merge


class Fixed:
    """Each agent of the team keeps its own velocity, as a share of top speed."""

    def __init__(self, *shares):
        self.shares = np.array([[share.real, share.imag] for share in shares], np.float32)

    def predict(self, observations, **options):
        return np.resize(self.shares, (len(observations), 2)), None


def figures(policy, *arguments, **settings):
    """Of one staged episode of a second, at up to 10 m/s."""
    scenario = load_scenario(**merge(PLAIN, {"world.time_limit": 1, "teams": {"crew": team(*arguments, **settings)}}))
    return evaluate(scenario, policy, 1).to_pandas().iloc[0]


def test_two_rows_in_formation():
    found = figures(Fixed(0.2j), [0, 1.5, 3, 20, 21.75])
    assert found[["polarisation", "groups", "largest_group", "team_speed"]].tolist() == pytest.approx([1, 2, 0.6, 2])
    assert found[["spacing", "least_spacing"]].tolist() == pytest.approx([(3 * 1.5 + 2 * 1.75) / 5, 1.5])
    assert figures(Fixed(0.2j), [0, 1.5, 3, 20, 21.75], group_range=1.6)["groups"] == 3


@pytest.mark.parametrize(
    ("shares", "polarisation"),
    [((0.1, 0.5j), math.sqrt(0.5)), ((0.1j, -0.7j), 0), ((0, 0), 0), ((0, 0.3), 0.5)],
)
def test_polarisation_ignores_speed_but_not_rest(shares, polarisation):
    assert figures(Fixed(*shares), [0, 30j])["polarisation"] == pytest.approx(polarisation, abs=1e-6)


def test_a_team_of_one_is_no_flock():
    found = figures(Fixed(0.1), [0])
    assert found[["polarisation", "spacing", "least_spacing", "groups", "largest_group"]].isna().all()
    assert found["team_speed"] == pytest.approx(1)


def test_extra_time_and_distance_are_over_the_agents_that_arrive():
    """The straight run is 3.9 - 0.5 m, or 4 steps. One takes 4 steps of 1 m, one 7 of 0.5 m, and one never sets out."""
    reach = {"goal": "reach", "tolerance": 0.5}
    found = figures(Fixed(1, 0.5, 0), [0, 5j, 10j], [3.9, 3.9 + 5j, 3.9 + 10j], target="own", task=reach)
    assert found[["extra_time", "extra_distance"]].tolist() == pytest.approx([0.3 / 2, (0.6 + 0.1) / 2])
    assert found[["success_rate", "timeout_rate", "agent_success_rate"]].tolist() == pytest.approx([0, 1, 2 / 3])


def test_a_contact_counts_for_both_and_decides_the_episode():
    reach = {"goal": "reach", "tolerance": 0.6}
    found = figures(Fixed(1, -1, 1), [-3, 3, 10j], [9, -9, 8 + 10j], target="own", task=reach)
    assert found[["agent_collisions", "agent_collision_rate", "collision_rate"]].tolist() == [2, 1, 1]
    assert found[["obstacle_collision_rate", "agent_success_rate"]].tolist() == pytest.approx([0, 1 / 3])


def plain_flocking(states, reach):
    rows = []
    for before, after in itertools.pairwise(states):
        bodies = [new.body for old, new in zip(before.members, after.members, strict=True) if old.outcome == "running"]
        if len(bodies) < 2:
            continue
        distances = np.array([[abs(place(a) - place(b)) if a is not b else np.inf for b in bodies] for a in bodies])
        count, labels = connected_components(distances <= reach)
        course = sum(cmath.rect(1, cmath.phase(motion(body))) for body in bodies if abs(motion(body)) > 1e-12)
        nearest = distances.min(axis=1)
        shares = abs(course) / len(bodies), np.bincount(labels).max() / len(bodies)
        rows.append([len(bodies), nearest.min(), nearest.mean(), count, *shares])
    weights, least, *columns = np.transpose(rows)
    means = [np.average(column, weights=weights) for column in columns]
    return dict(zip(("spacing", "groups", "polarisation", "largest_group"), means, strict=True)) | {
        "least_spacing": least.min()
    }


@pytest.mark.parametrize("policy", ["reynolds", "random"])
def test_a_flock_that_thins_out_matches_a_plain_implementation(policy):
    scenario = load_scenario("Flock", teams={"boids": {"count": 12, "group_range": 1.3}}, world={"time_limit": 15})
    columns = evaluate(scenario, policy, 3, 0, num_envs=2).episodes[policy]
    for seed in range(3):
        states = rollout(scenario, policy, seed).states
        expected = plain_flocking(states, 1.3)
        assert {name: columns[name][seed] for name in expected} == pytest.approx(expected)
        assert columns["agent_success_rate"][seed] == np.mean(
            [each.outcome == "success" for each in states[-1].members]
        )


def test_intervals_resample_worlds_so_agents_that_share_a_fate_add_no_certainty():
    """Ten agents all arrive if their world drew a top speed above 5 m/s."""
    rows = [3j * row for row in range(10)]
    own = team(rows, [row + 5.5 for row in rows], target="own", task={"goal": "reach", "tolerance": 0.5})
    changes = {"world.time_limit": 1, "teams": {"crew": own}, "randomize": {"agent.max_speed": [3, 7]}}
    (found,) = evaluate(load_scenario(**merge(PLAIN, changes)), Fixed(1), 100).policies.values()
    rate = found["agent_success_rate"]
    assert rate["value"] == found["success_rate"]["value"] == pytest.approx(0.5, abs=0.15)
    standard_error = math.sqrt(rate["value"] * (1 - rate["value"]) / 100)
    assert rate["high"] - rate["low"] == pytest.approx(2 * 1.96 * standard_error, rel=0.15)
    assert statistics.share(np.ones(100))["low"] == pytest.approx(100 / (100 + 1.96**2), abs=1e-4)


def test_every_output_has_them(tmp_path):
    result = evaluate("Swap", ["orca", "seek"], 4, teams={"robots": {"count": 4}}, sweep={"sensor.noise": [0.1]})
    assert result.to_pandas().loc["orca", list(TEAM_METRICS)].notna().all()
    assert result.to_pandas("sweep")["polarisation"].notna().all()
    for suffix in ("json", "csv", "tex"):
        result.save(tmp_path / f"a.{suffix}")
    loaded = load_result(tmp_path / "a.json")
    assert loaded.to_dict() == result.to_dict()
    pd.testing.assert_frame_equal(loaded.to_pandas("episodes"), result.to_pandas("episodes"))
    assert pd.read_csv(tmp_path / "a.csv")["spacing"][:4].tolist() == pytest.approx(result.episodes["orca"]["spacing"])
    loaded.save(tmp_path / "a.html")
    for text in (str(result), *((tmp_path / name).read_text("utf-8") for name in ("a.tex", "a.html"))):
        assert all(label in text for label in ("Success by agent", "Extra distance", "Polarisation", "Groups"))
    assert not TEAM_METRICS.keys() & evaluate("Pursuit", "seek", 1).policies["seek"].keys()
