import cmath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import steer_gym
from helpers import make, python
from outside import LIDAR, UNICYCLE, assert_drives_as, pair, readings, untrained
from steer_gym import SteerGymError, load_controller, load_scenario, steering

ROBOTS = {
    "point mass": LIDAR,
    "unicycle": UNICYCLE,
    "velocity, facing the target": LIDAR | {"agent.vehicle": "velocity", "sensor.frame": "target"},
    "with a pose and a clock": LIDAR | {"sensor.frame": "world", "sensor.pose": True, "sensor.clock": True},
}
BEAMS = np.radians(np.linspace(-135, 135, 1081))
AT_REST = {"goal": (6, 0), "velocity": (0, 0)}


class Recorder:
    """A policy that keeps what it is shown."""

    def __init__(self, changes=UNICYCLE):
        self.seen = []
        self.layout = make(**changes).layout
        self.controller = load_controller(self.watch, "Pursuit", **changes)

    def watch(self, observation):
        self.seen.append(self.layout.unpack(observation))
        return [0.5, 0.0]

    def rays(self, ranges, angles=BEAMS, **others):
        self.controller.act(ranges, angles, **AT_REST, **others)
        return self.seen[-1]["ray_distance"]


@pytest.mark.parametrize("robot", ROBOTS)
@pytest.mark.parametrize("name", ["reynolds", "planner", "network"])
def test_act_reproduces_the_envs_episodes(robot, name):
    env = make(**ROBOTS[robot])
    policy = untrained(env.scenario) if name == "network" else name
    controller = load_controller(policy, env.scenario, last_check=False)
    for seed in range(2):
        controller.reset()
        assert_drives_as(policy, env, lambda env: controller.act(**readings(env)), seed, steps=30)


@pytest.mark.parametrize("task", ["Clutter", "Navigate"])
@pytest.mark.parametrize("name", ["planner", "network"])
def test_act_reproduces_episodes_on_maps(task, name):
    env = make(task, sensor={"noise": 0})
    policy = untrained(env.scenario) if name == "network" else name
    controller = load_controller(policy, env.scenario, last_check=False)
    assert_drives_as(policy, env, lambda env: controller.act(**readings(env)), 0, steps=30)


def test_a_route_is_asked_for_and_brought_within_the_look_ahead():
    recorder = Recorder(UNICYCLE | {"sensor.route": True, "target.motion": "still"})
    with pytest.raises(SteerGymError, match="Pass route"):
        recorder.rays(np.ones(1081))
    recorder.rays(np.ones(1081), route=(6, 8))
    np.testing.assert_allclose(recorder.seen[0]["route_point"], (1.2, 1.6), atol=1e-6)


@given(st.integers(0, 1080), st.integers(0, 2**32 - 1), st.sampled_from([np.inf, 30.0]))
def test_one_beams_return_reaches_the_nearest_ray_in_any_order_of_beams(beam, seed, miss):
    recorder = Recorder()
    ranges = np.where(np.arange(len(BEAMS)) == beam, 1.25, miss)
    order = np.random.default_rng(seed).permutation(len(BEAMS))
    rays = recorder.rays(ranges[order], BEAMS[order] % (2 * np.pi))
    away = np.abs(recorder.layout.ray_angles - BEAMS[beam])
    np.testing.assert_allclose(rays, np.where(away < away.min() + 1e-6, 1.25, 5), atol=1e-6)


def test_special_readings_and_coarse_scans():
    recorder = Recorder()
    for too_close in (-np.inf, 0.1):
        np.testing.assert_allclose(recorder.rays(np.where(BEAMS > 0, too_close, 2))[[0, -1]], (2, 0.3), atol=1e-6)
    np.testing.assert_allclose(recorder.rays(np.where(BEAMS > 1, np.nan, 2)), 2, atol=1e-6)
    np.testing.assert_allclose(recorder.rays(np.full(1081, 3.0), range_max=3), 5)
    angles = np.radians(np.linspace(-135, 135, 11))
    nearest = np.abs(recorder.layout.ray_angles[:, None] - angles).argmin(axis=1)
    ranges = np.linspace(1, 4, 11)
    np.testing.assert_allclose(recorder.rays(ranges, angles), ranges[nearest], atol=1e-6)


@pytest.mark.parametrize("rate", [10, 15, 25, 40, 50])
def test_a_fast_scanner_leaves_the_policys_pace_alone(rate):
    recorder = Recorder()
    for _ in range(4 * rate):
        recorder.rays(np.ones(1081), dt=1 / rate)
    assert abs(len(recorder.seen) - 40) <= 1


@pytest.mark.parametrize("name", ["planner", "network"])
def test_at_40_hz_the_commands_are_those_of_10_hz(name):
    env = make(**UNICYCLE)
    policy = untrained(env.scenario) if name == "network" else name
    controller = load_controller(policy, env.scenario, last_check=False)

    def command_of(env):
        first = controller.act(**readings(env), dt=0.025)
        assert [controller.act(**readings(env), dt=0.025) for _ in range(3)] == [first] * 3
        return first

    assert_drives_as(policy, env, command_of, 0, steps=30)


def test_a_scripted_policy_drives_round_a_thin_post_on_another_lidar():
    controller = load_controller("planner", "Arrive", **{"agent.vehicle": "unicycle", "sensor.fov": 270})
    here, facing, speed, turn, post, closest = 0j, 1 + 0j, 0.0, 0.0, 3 + 0.02j, np.inf
    for _ in range(400):
        seen = (post - here) / facing * np.exp(-1j * BEAMS)
        ranges = np.where((np.abs(seen.imag) < 0.02) & (seen.real > 0), seen.real, np.inf)
        wanted, turn = controller.act(ranges, BEAMS, pair((6 - here) / facing), (speed, turn), dt=0.025)
        speed += np.clip(wanted - speed, -0.15, 0.15)
        facing *= cmath.exp(0.025j * turn)
        here += facing * speed * 0.025
        closest = min(closest, abs(here - post))
    assert abs(here - 6) < 0.5
    assert closest > 0.32


@pytest.mark.parametrize(("rate", "has_pose"), [(10, False), (40, False), (10, True)])
def test_a_behaviour_is_told_how_a_robot_truly_moved_along_its_arcs(rate, has_pose):
    tracks = []

    class Spy(steering.Steering):
        def get_steering(self, obs):
            tracks.append(complex(obs._odometry["now"]["position"][0]))
            return obs.velocity

    controller = load_controller(Spy(), "Clutter", sensor={"rays": 0})
    angles = 3.0 * np.arange(rate + 1) / rate  # 2 m/s at 3 rad/s; the simulator's own rule would be 20 cm off
    places = 2 / 3j * (np.exp(1j * angles) - 1)
    for here, angle in zip(places, angles, strict=True):
        pose = (*pair(here), angle) if has_pose else None
        controller.act(goal=pair((5 + 4j - here) * cmath.exp(-1j * angle)), velocity=(2, 3), dt=1 / rate, pose=pose)
    np.testing.assert_allclose(tracks, places[:: rate // 10], atol=0.02)


def test_a_tasks_own_blocks_and_a_hidden_target():
    class Battery(steer_gym.Task):
        def observe(self, state):
            return {"charge": state.time * 0}

    recorder = Recorder(UNICYCLE | {"task.type": Battery, "sensor.sight": 8.0})
    recorder.controller.act(np.ones(1081), BEAMS, None, (0, 0), blocks={"charge": 0.5})
    assert (recorder.seen[0]["charge"], recorder.seen[0]["target_visible"]) == (0.5, 0)
    with pytest.raises(SteerGymError, match="observes 'charge'"):
        recorder.rays(np.ones(1081))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"angles": np.degrees(BEAMS)}, "look like degrees"),
        ({"angles": BEAMS / 1.5}, "field of view, 180°, is too narrow"),
        ({"angles": BEAMS[:-1]}, "one for each"),
        ({"angles": None}, "one for each"),
        ({"ranges": None}, "flat list"),
        ({"ranges": -np.ones(1081)}, "negative"),
        ({"goal": None}, "goal must be"),
        ({"goal": (np.nan, 0)}, "NaN"),
        ({"velocity": 1.0}, r"\(speed, turn rate\)"),
        ({"dt": 25}, "milliseconds"),
        ({"dt": -1}, "seconds from 0"),
        ({"range_max": 0}, "above 0"),
        ({"range_min": -1}, "metres from 0"),
        ({"range_min": 120}, "millimetres"),
        ({"age": np.nan}, "age must be"),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(SteerGymError, match=message):
        load_controller("reynolds", **UNICYCLE).act(**{"ranges": np.ones(1081), "angles": BEAMS} | AT_REST | changes)


def test_a_policy_that_needs_more_than_a_robot_has_is_refused():
    with pytest.raises(SteerGymError, match="privileged"):
        load_controller("orca")
    with pytest.raises(SteerGymError, match="which a lidar does not give"):
        load_controller("ppo").act(np.ones(1081), BEAMS, **AT_REST)
    with pytest.raises(SteerGymError, match="team-mates' true states, which a lidar does not give"):
        load_controller(steering.Cohere(), "Flock", sensor={"fov": 270}).act(np.ones(1081), BEAMS, **AT_REST)
    assert any(load_controller("random").act(np.ones(1081), BEAMS * 4 / 3, **AT_REST))
    scenario = load_scenario("Pursuit", **UNICYCLE, **{"sensor.pose": True})
    with pytest.raises(SteerGymError, match="needs pose"):
        load_controller(untrained(scenario)).act(np.ones(1081), BEAMS, **AT_REST)


@pytest.mark.parametrize(("policy", "route"), [("planner", True), ("ppo", True), ("hybrid", False)])
def test_act_needs_no_map(policy, route, tmp_path):
    (tmp_path / "robot.toml").write_text('extends = "Navigate"\nworld.map = "gone.yaml"')
    controller = load_controller(policy, tmp_path / "robot.toml", sensor={"route": route})
    assert controller.act(np.full(1081, 4.0), BEAMS, **AT_REST, route=(2, 0))[0] > 0
    with pytest.raises(SteerGymError, match=r"gone\.yaml"):
        controller.steer([(0, 0)], [(0, 0)], (6, 0), routes=(2, 0))


def test_a_controller_needs_no_torch():
    code = "steer_gym.load_controller('ppo').steer([[0, 0]], [[0, 0]], (1, 1)); assert 'torch' not in sys.modules"
    python("-c", f"import sys, steer_gym; {code}")
