"""`social-force` and `context` against their formulas, and what the shipped policies promise."""

import numpy as np
import pytest

import steer_gym
import tune
from helpers import staged
from steer_gym import Disc, Scene
from steer_gym import steering as s
from steer_gym.policies.loading import SHIPPED
from steer_gym.policies.policy_file import PolicyFile
from steer_gym.steering.memory import Memory

ORIGIN, EAST = Disc((0, 0)), Disc((50, 0))
LIDAR = {"channels": ["distance"]}


def situation(scene, **changes):
    env, observation = staged(scene, **changes)
    return s.Situation(observation[None], env.layout, env.scenario, Memory(1), None, None)


def force(behaviour, scene, **changes):
    return complex(*situation(scene, **changes).steer(behaviour)[0])


def course_changes(policy, episodes, step=0.1):
    """(episodes, seconds) degrees by which the course changes from each second to the next, in open space."""
    scenario = steer_gym.load_scenario("Wander", world={"walled": False, "step": step}, obstacles={"count": 0})
    courses = []
    for seed in range(scenario.seeds.test, scenario.seeds.test + episodes):
        headings = np.unwrap([state.heading for state in steer_gym.rollout(scenario, policy, seed).states])
        courses.append(headings[round(2 / step) :: round(1 / step)])  # once it is up to speed
    return np.degrees(np.diff(courses))


def success(task, policy, episodes, **changes):
    scenario = steer_gym.load_scenario(task, **changes)
    result = steer_gym.evaluate(scenario, policy, episodes, scenario.seeds.validation)
    return result.policies[policy]["success_rate"]["value"]


def test_social_force_is_the_pull_plus_an_exponential_of_each_gap():
    """With these values it is the robot of CrowdNav++: 2 exp(-gap) away from each person."""
    centres = np.array([2 + 1j, -1.5 + 1j, 0.5 - 2j])
    scene = Scene(ORIGIN, EAST, [Disc((each.real, each.imag), (0.3, 0), 0.5) for each in centres])
    pushes = -2 * np.exp(-(np.abs(centres) - 0.8)) * centres / np.abs(centres)
    for rear_weight in (1, 0.5):
        model = s.SocialForce(s.Seek(), strength=2, falloff=1, look_ahead=0, rear_weight=rear_weight)
        assert force(model, scene, sensor={"rays": 128}) == pytest.approx(3 + pushes @ [1, rear_weight, 1], abs=1e-3)


def test_social_force_pushes_square_off_a_wall_and_harder_when_closing():
    def push(speed):
        model = s.SocialForce(s.Seek(), wall_strength=5, wall_falloff=0.5, look_ahead=0.5)
        scene, changes = Scene(Disc((0, 0), (0, speed)), EAST), {"world": {"walls": [[[-9, 1.3], [9, 1.3]]]}}
        changes["sensor"] = {"frame": "world", "rays": 256, "range": 2}
        return force(model, scene, **changes) - force(s.Seek(), scene, **changes)

    assert [push(0), push(1)] == pytest.approx([-5j * np.exp(-1 / 0.5), -5j * np.exp(-0.5 / 0.5)], abs=0.02)


@pytest.mark.parametrize("seed", range(10))
def test_context_takes_the_most_interesting_of_the_least_dangerous_directions(seed):
    random = np.random.default_rng(seed)
    centres = random.uniform(1.2, 3, 4) * np.exp(1j * random.uniform(-2, 2, 4))
    obs = situation(Scene(ORIGIN, EAST, [Disc((each.real, each.imag), radius=0.5) for each in centres]))
    chosen = complex(*obs.steer(s.Context(s.Seek(), distance=2.5, margin=0.4, tolerance=0.1, inertia=0))[0])

    hits = (obs.ray_distance[0] * np.exp(1j * obs.layout.ray_angles))[obs.ray_hit[0]]
    angles = np.radians(np.arange(-180, 180, 360 / 32))
    turned = hits / np.exp(1j * angles)[:, None]
    nearness = np.clip(1 - (np.abs(turned.imag) - 0.3) / 0.4, 0, 1) * (turned.real > 0)
    danger = (nearness * np.clip(1 - (np.abs(hits) - 0.3) / 2.5, 0, 1)).max(axis=1)
    is_open = danger <= danger.min() + 0.1
    slot = np.abs(angles - np.angle(chosen)).argmin()
    assert is_open[slot] and abs(np.angle(chosen)) == pytest.approx(np.abs(angles[is_open]).min(), abs=1e-6)
    assert abs(chosen) == pytest.approx(3 * (1 - 0.5 * danger[slot]), abs=1e-6)


@pytest.mark.parametrize("step", [0.1, 1 / 60])
def test_the_wander_baseline_curves_smoothly_both_ways(step):
    turns = course_changes("reynolds", 10 if step == 0.1 else 4, step)
    assert np.abs(turns).mean() >= (15 if step == 0.1 else 13) and 0.3 < (turns > 0).mean() < 0.7
    assert np.corrcoef(turns[:, 1:].ravel(), turns[:, :-1].ravel())[0, 1] > 0.25  # jitter would give 0


def test_tuning_cannot_straighten_the_wander_baseline():
    start = PolicyFile.read(tune.STARTS / "Wander" / "reynolds.toml")
    tunables = {each.label: each for each in start.tunables()}
    distance, radius, drift = (tunables[f"wander {name}"] for name in ("distance", "radius", "drift_time"))
    straightest = start.with_values(
        {distance.address: distance.high, radius.address: radius.low, drift.address: drift.low}
    )
    assert "response_time" not in tunables and "wander pace" not in tunables
    assert np.abs(course_changes(straightest.behaviour(), 10)).mean() >= 15


def test_a_planner_does_not_wander_in_circles_at_short_steps():
    slow, fast = (np.abs(course_changes(s.Planner(s.Wander()), 2, step)).mean() for step in (0.1, 0.025))
    assert 0.6 < fast / slow < 1.6


def test_the_planner_is_as_strong_as_promised():
    assert success("PursuitHard", "planner", 500) >= 0.9
    assert success("Pursuit", "planner", 500, sensor=LIDAR) >= 0.95
    assert success("CrowdNav", "planner", 500, sensor=LIDAR | {"rays": 128}) >= 0.9


def test_reynolds_keeps_its_success_at_60_hertz():
    slow, fast = (success("Pursuit", "reynolds", 1500, world={"step": 1 / hertz}) for hertz in (10, 60))
    assert fast == pytest.approx(slow, abs=0.04)


def test_dwa_keeps_its_success_at_60_hertz():
    slow, fast = (success("Arrive", "dwa", 300, world={"step": 1 / hertz}) for hertz in (10, 60))
    assert fast == pytest.approx(slow, abs=0.05)


def test_every_starting_point_was_tuned_with_the_stated_budget():
    starts = list(tune.STARTS.rglob("*.toml"))
    assert {"Pursuit", "runners"} <= {start.parent.name for start in starts}
    for start in starts:
        description = PolicyFile.read(SHIPPED / start.relative_to(tune.STARTS)).document["description"]
        trials, episodes = tune.budget_of(start)
        assert description.startswith(f"Tuned for {tune.preset_of(start)}: {trials} trials of {episodes} episodes")
