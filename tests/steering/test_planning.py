"""`planner`, `dwa` and `detour`, against the simulator and plain geometry."""

import numba
import numpy as np
import pytest

import oracle
import steer_gym
from helpers import ROOT, motion, place, staged, steer
from steer_gym import Disc, Scene
from steer_gym import steering as s
from steer_gym.render.marks import Path
from steer_gym.steering.memory import Memory
from steer_gym.steering.perception.obstacles import find_obstacles

ORIGIN = Disc((0, 0))
VEHICLES = ["point-mass", "velocity", "unicycle"]
WORLD_FRAME = {"sensor": {"frame": "world", "rays": 256}}
POCKET = ROOT / "baselines" / "pocket.toml"


def candidate_paths(behaviour, env, observation):
    policy = steer_gym.load_policy(behaviour, env)
    policy.marks = []
    policy.predict(observation)
    return [mark for mark in policy.marks if isinstance(mark, Path)]


@numba.njit
def _found(scan, bodies):
    return find_obstacles(scan, 0, bodies[0], 0.1)


def obstacles_in(env, observation):
    obs = s.Situation(observation[None], env.layout, env.scenario, Memory(1), None, None)
    scan = obs._scan()
    return scan.found[: _found(scan, obs._bodies)]


def outcome(behaviour, scene, **changes):
    return steer(*staged(scene, **changes), behaviour, 300)[-1].outcome


def test_discs_and_walls_are_rebuilt_from_the_hits():
    discs = [Disc((2, 1), (0.5, -1), 0.7), Disc((-2, -1), (1, 0), 0.4)]
    world = {"walls": [[[-1, 3], [1.5, 3]]]}
    env, observation = staged(Scene(ORIGIN, Disc((9, 0)), discs), world=world, **WORLD_FRAME)
    seen = [each for each in obstacles_in(env, observation) if not each["is_guess"]]
    near, far, wall = sorted(seen, key=lambda each: -each["radius"])
    for rebuilt, disc in zip((near, far), discs, strict=True):
        true = place(disc), motion(disc), disc.radius
        assert (rebuilt["position"], rebuilt["velocity"], rebuilt["radius"]) == pytest.approx(true, abs=1e-3)
    assert (wall["position"], wall["position"] + wall["extent"]) == pytest.approx((1.5 + 3j, -1 + 3j), abs=0.1)


@pytest.mark.parametrize("vehicle", VEHICLES)
def test_the_chosen_path_is_the_one_that_the_simulator_drives(vehicle):
    target = Disc((90, 0) if vehicle == "unicycle" else (0, 90))  # a unicycle's arc is not held to its end
    env, observation = staged(Scene(Disc((0, 0), (1, 0)), target), agent={"vehicle": vehicle}, **WORLD_FRAME)
    behaviour = s.Dwa(s.Seek(), horizon=1.0, straightness=1.0)
    (chosen,) = (path for path in candidate_paths(behaviour, env, observation) if path.is_chosen)
    assert chosen.points[-1] == pytest.approx(place(steer(env, observation, behaviour, 10)[-1].agent), abs=0.1)


@pytest.mark.parametrize("vehicle", VEHICLES)
@pytest.mark.parametrize("predicts", [True, False], ids=["planner", "dwa"])
def test_a_path_is_marked_blocked_exactly_when_it_touches_something(vehicle, predicts):
    discs = [Disc((2.2, -1.2), (-0.5, 1.5), 0.5), Disc((-1.5, -0.5), (1, 0), 0.4)]
    scene = Scene(Disc((0, 0), (1.5, 0)), Disc((9, 0)), discs)
    env, observation = staged(scene, agent={"vehicle": vehicle}, world={"walls": [[[-4, 1], [4, 1]]]}, **WORLD_FRAME)
    behaviour = s.Planner(s.Seek(), 0.6, 0.6, rebounds=False) if predicts else s.Dwa(s.Seek(), 1.2)
    verdicts = []
    for path in candidate_paths(behaviour, env, observation):
        times = np.linspace(0, 1.2 * predicts, len(path.points))
        gap = np.inf
        for i in range(len(times) - 1):
            moved = [(*(place(disc) + motion(disc) * times[i : i + 2]), disc.radius) for disc in discs]
            gap = min(gap, oracle.gaps_along(*path.points[i : i + 2], 0.3, moved, [(-4 + 1j, 4 + 1j)], 21).min())
        if abs(gap) > 0.03:
            verdicts.append((path.is_blocked, gap < 0))
        assert gap > 0 or not path.is_chosen
    assert set(verdicts) == {(True, True), (False, False)}


@pytest.mark.parametrize("vehicle", VEHICLES)
def test_the_planner_foresees_what_dwa_takes_to_stand_still(vehicle):
    crossing = [Disc((4.5 + 0.9 * i, -4 - 0.9 * i), (0, 2.5), 0.5) for i in range(3)]
    scene, agent = Scene(Disc((0, 0), (3, 0)), Disc((12, 0)), crossing), {"vehicle": vehicle}
    assert outcome(s.Seek(), scene, agent=agent) == "collision"
    assert outcome(s.Planner(s.Seek()), scene, agent=agent) == "success"
    assert outcome(s.Dwa(s.Seek(), margin=0.1), scene, agent=agent) == "collision"


@pytest.mark.parametrize("vehicle", VEHICLES)
def test_the_planner_takes_a_narrow_door_with_a_noisy_lidar(vehicle):
    changes = {
        "agent": {"vehicle": vehicle, "max_speed": 1.0},
        "world": {"walls": [[[3, -6], [3, 0.2]], [[3, 1.2], [3, 6]]]},
        "sensor": {"rays": 91, "fov": 270, "channels": ["distance"], "noise": 0.02},
    }
    scene = Scene(ORIGIN, Disc((6, 0.7)))
    assert outcome(s.Seek(), scene, **changes) == "collision"
    assert outcome(s.Planner(s.Seek()), scene, **changes) == "success"


@pytest.mark.parametrize("vehicle", VEHICLES)
def test_detour_leaves_the_pocket_by_nearly_the_shortest_way(vehicle):
    result = steer_gym.evaluate(POCKET, {"it": ROOT / "baselines" / "detour.toml"}, 1, agent={"vehicle": vehicle})
    round_the_tip = abs(-1 + 2.8j - (-5 + 0.2j)) + abs(5 - (-1 + 2.8j))
    assert result.episodes["it"]["outcome"][0] == "success"
    assert round_the_tip - 0.3 < result.episodes["it"]["path_length"][0] < 1.4 * round_the_tip


def test_the_planner_alone_stays_in_the_pocket():
    episode = steer_gym.rollout(POCKET, "planner")
    assert episode.outcome == "timeout" and episode.states[-1].agent.position[0] < 2


@pytest.mark.parametrize("bearing", np.linspace(-7, 7, 8))
def test_a_thin_post_is_covered_wherever_it_stands_in_its_sector(bearing):
    post = 3 * np.exp(1j * np.radians(bearing))
    sensor = {"rays": 24, "sectors": True, "channels": ["distance"], "frame": "world"}
    env, observation = staged(
        Scene(ORIGIN, Disc((9, 0))), world={"discs": [[post.real, post.imag, 0.01]]}, sensor=sensor
    )
    seen = obstacles_in(env, observation)
    points = seen["position"] + seen["extent"] * np.linspace(0, 1, 100)[:, None]
    assert (abs(points - post) - seen["radius"]).min() < 0.04


class Choice(s.Steering):
    """A user's own way to pass a planner's force on."""

    def __init__(self, change):
        self.planner, self.change = s.Dwa(s.Seek()), change

    def get_steering(self, obs):
        return self.change(obs.steer(self.planner))


def halved_in_place(force):
    force *= 0.5
    return force


def test_a_plan_survives_being_chosen_but_not_being_changed():
    """Only a plan can make a unicycle reverse."""
    env, observation = staged(Scene(Disc((0, 0), (-2, 0)), Disc((-9, 0))), agent={"vehicle": "unicycle"})
    observation[:2], observation[2:4] = (-0.8, 0), (-1, 0)  # its velocity, and the target's direction

    def speed(behaviour):
        return steer_gym.load_policy(behaviour, env).predict(observation)[0][0]

    planner = s.Dwa(s.Seek())
    kept = Choice(lambda force: np.where([[False]], 0, force)), s.Switch("target-visible", planner, s.Stop())
    changed = Choice(lambda force: force * 1), Choice(halved_in_place), Choice(lambda f: np.where([[1, 0]], f, 0))
    assert speed(planner) < 0
    assert [speed(each) for each in (*kept, s.Priority([planner, s.Stop()], threshold=0))] == [speed(planner)] * 3
    assert [speed(each) for each in changed] == [0] * 3


def test_with_braking_a_cornered_planner_does_not_rush():
    """Every path ends in a collision. Among people who give way, that is no reason to drive into one of them."""
    sides = np.exp(1j * np.arange(8) * np.pi / 4)
    ring = [Disc((0.3 + 1.2 * side.real, 1.2 * side.imag), (-side.real, -side.imag), 0.45) for side in sides]
    speeds = []
    for braking in (0, 60):
        env, observation = staged(Scene(ORIGIN, Disc((9, 0)), ring), agent={"vehicle": "velocity"}, **WORLD_FRAME)
        speeds.append(abs(motion(steer(env, observation, s.Planner(s.Seek(), braking=braking), 1)[0].agent)))
    assert speeds[1] < 0.5 * speeds[0]
