import dataclasses
import itertools

import numpy as np
import pytest

import oracle
import steer_gym
from helpers import make, motion, place, staged, steer
from steer_gym import Disc, Scene, SteerGymError
from steer_gym import steering as s
from steer_gym.steering.memory import Memory

ORIGIN, FAR = Disc((0, 0)), Disc((0, 90))
ENDLESS = {"task": {"goal": "arrive", "tolerance": 1e-4, "rest_speed": 1e-4}, "world": {"time_limit": 100}}
AWARE = {"sensor": {"pose": True, "neighbours": 3}}


def force(behaviour, scene, **changes):
    env, observation = staged(scene, **changes)
    obs = s.Situation(observation[None], env.layout, env.scenario, Memory(1), None, None)
    return complex(*obs.steer(behaviour)[0])


def play(behaviour, scene, steps, **changes):
    return steer(*staged(scene, **changes), behaviour, steps)


def path(states):
    return np.array([place(state.agent) for state in states])


class Constant(s.Steering):
    def __init__(self, x, y):
        self.vector = x, y

    def get_steering(self, obs):
        return np.tile(self.vector, (obs.batch, 1))


def test_seek_flee_and_arrive_follow_their_formulas():
    scene = Scene(Disc((0, 0), (1, 0)), Disc((0, 2)))
    assert force(s.Seek(), scene) == pytest.approx(-1 + 3j)
    assert force(s.Seek(max_force=1), scene) == pytest.approx((-1 + 3j) / 10**0.5)
    assert force(s.Stop(), scene) == pytest.approx(-1)
    assert force(s.Flee(), scene) == pytest.approx(-1 - 3j)
    assert force(s.Flee(panic_radius=1.9), scene) == 0
    assert force(s.Arrive(slowing_radius=4), scene) == pytest.approx(-1 + 1.5j)


def test_the_look_ahead_grows_with_distance_up_to_a_cap():
    def aim(behaviour, distance):
        vector = force(behaviour, Scene(ORIGIN, Disc((distance, 0), (0, 1))))
        return vector.imag / vector.real * distance

    assert [aim(s.Pursue(max_look_ahead=2), d) for d in (1.5, 3, 30)] == pytest.approx([0.5, 1, 2], abs=1e-5)
    assert [aim(s.Pursue(look_ahead=0.7), 30), aim(s.Evade(look_ahead=0.7), 3)] == pytest.approx([0.7, 0.7], abs=1e-5)


def test_pursue_catches_sooner_than_seek_and_evade_outlasts_flee():
    crossing = Scene(ORIGIN, Disc((10, 0), (0, 2.5)))
    assert len(play(s.Pursue(max_look_ahead=5), crossing, 300)) < 0.8 * len(play(s.Seek(), crossing, 300))
    passing = Scene(ORIGIN, Disc((-4, 0.3), (5, 0)))
    assert play(s.Flee(), passing, 30)[-1].agent.position[0] > 0
    assert abs(place(play(s.Evade(), Scene(ORIGIN, Disc((3, 0), (-2, 0))), 30)[-1].agent) - (-3)) > 4


@pytest.mark.parametrize("step", [0.01, 0.05, 0.1, 0.25])
@pytest.mark.parametrize("vehicle", ["point-mass", "velocity", "unicycle"])
def test_arrive_settles_without_overshoot_or_jitter(step, vehicle):
    states = play(
        s.Arrive(),
        Scene(ORIGIN, Disc((9, 0))),
        round(9 / step),
        **ENDLESS,
        **{"world.step": step, "agent.vehicle": vehicle},
    )
    x, speed = path(states).real, np.array([state.agent.velocity[0] for state in states])
    assert x.max() <= 9 and x[-1] > 8.95
    pushes = np.diff(speed)
    assert np.count_nonzero(np.diff(np.sign(pushes[np.abs(pushes) > 1e-5]))) <= 1


def test_offset_pursuit_holds_the_offset_and_match_velocity_the_velocity():
    scene = Scene(ORIGIN, Disc((5, 5), (0, 1.5)))
    last = play(s.OffsetPursuit(offset=(-2, 1)), scene, 150)[-1]
    assert place(last.agent) - place(last.target) == pytest.approx(-1 - 2j, abs=0.2)
    assert motion(play(s.MatchVelocity(), scene, 20)[-1].agent) == pytest.approx(1.5j, abs=1e-3)


def test_interpose_ends_between_the_two():
    scene = Scene(ORIGIN, Disc((10, 4), (0.5, 0)), [Disc((10, -4), (1, 0), 0.3)])
    last = play(s.Interpose(), scene, 150, **AWARE)[-1]
    assert place(last.agent) == pytest.approx((place(last.target) + place(last.obstacles[0])) / 2, abs=0.15)
    last = play(s.Interpose(point=(0, 8), share=0.25), Scene(ORIGIN, Disc((8, 0))), 150, **AWARE)[-1]
    assert place(last.agent) == pytest.approx(6 + 2j, abs=0.05)


def test_hide_ends_up_hidden():
    scene = Scene(Disc((0, 3)), Disc((9, 0), (0, 0.3)), [Disc((2, 0), radius=1), Disc((-9, -9), radius=1)])
    states = play(s.Hide(), scene, 100, **AWARE)
    first, last = (
        oracle.segment_distance(2, place(state.agent), place(state.target)) for state in (states[0], states[-1])
    )
    assert first > 1 and last < 0.2 and states[-1].outcome == "running"


def test_follow_path_stays_near_it_and_stops_at_its_end():
    points = [(0, 0), (10, 0), (10, 8), (5, 8), (5, -6)]  # it crosses itself
    track = path(play(s.FollowPath(points=points), Scene(Disc((0, 1)), FAR), 290, **AWARE))
    legs = itertools.pairwise(complex(*point) for point in points)
    assert np.min([oracle.segment_distance(track[10:], *leg) for leg in legs], axis=0).max() < 0.7
    assert np.abs(track - (10 + 8j)).min() < 1 and track[-1] == pytest.approx(5 - 6j, abs=0.05)
    laps = path(
        play(
            s.FollowPath(points=[(-4, -4), (4, -4), (4, 4), (-4, 4)], loop=True),
            Scene(Disc((0, -4)), FAR),
            290,
            **AWARE,
        )
    )
    assert np.unwrap(np.angle(laps))[-1] > 4 * np.pi


@pytest.mark.parametrize(("side", "turns"), [("right", 1), ("left", -1)])
def test_follow_wall_goes_round_the_room_at_its_gap(side, turns):
    room = {"width": 12, "height": 12, "walled": True}
    states = play(
        s.FollowWall(side=side), Scene(Disc((0, -3)), Disc((0, 0))), 290, world=room, target={"min_distance": 1}
    )
    track = path(states)[30:]
    gaps = 6 - np.maximum(np.abs(track.real), np.abs(track.imag)) - 0.3
    assert len(states) == 290 and np.median(gaps) == pytest.approx(1, abs=0.1)
    assert np.diff(np.unwrap(np.angle(track))).sum() * turns > 2 * np.pi


def test_contain_keeps_a_wanderer_in_its_box():
    def extent(behaviour):
        return np.abs(path(play(behaviour, Scene(ORIGIN, FAR), 290, **AWARE)).view(float)).max()

    assert extent(s.Priority([s.Contain(low=(-5, -5), high=(5, 5)), s.Wander()])) < 5 < extent(s.Wander())


@pytest.mark.parametrize(
    "other", [Disc((12, 0), (-2, 0), 0.5), Disc((6, -4.4), (0, 2), 0.5)], ids=["head-on", "crossing"]
)
def test_avoid_collisions_dodges_what_seek_runs_into(other):
    scene = Scene(ORIGIN, Disc((16, 0)), [other])
    assert play(s.Seek(), scene, 200)[-1].outcome == "collision"
    assert play(s.Priority([s.AvoidCollisions(), s.Seek()]), scene, 200, **AWARE)[-1].outcome == "success"


def test_separate_opens_a_gap_and_then_rests():
    scene = Scene(ORIGIN, FAR, [Disc((0.9, 0.3), radius=0.4), Disc((0.9, -0.5), radius=0.4)])
    last = play(s.Separate(distance=1.5), scene, 20, **AWARE)[-1]
    assert min(abs(place(last.agent) - place(each)) for each in last.obstacles) > 2.2
    assert force(s.Separate(), last, **AWARE) == 0


def test_default_wander_is_smooth_yet_turns_freely():
    def turns(behaviour):
        env = make("Wander", world={"walled": False}, obstacles={"count": 0})
        policies = [steer_gym.load_policy(behaviour, env, seed) for seed in range(8)]
        runs = [[state.heading for state in steer(env, env.reset(seed=0)[0], each, 300)] for each in policies]
        return np.diff(np.unwrap(runs))[:, 10:]

    smooth, jittery = turns(s.Wander()), turns(s.Wander(redraw_every=1))
    assert np.abs(np.diff(smooth)).mean() < 0.5 * np.abs(np.diff(jittery)).mean()
    assert np.ptp(smooth.cumsum(axis=1), axis=1).mean() > np.pi and 0.3 < (smooth > 0).mean() < 0.7
    held = np.abs(np.diff(turns(s.Wander(redraw_every=20)))) > 0.01
    assert 0 < held.mean() < 0.15


@pytest.mark.parametrize("sensor", [{}, {"rays": 3, "fov": 50}, {"frame": "world"}])
def test_avoidance_steers_to_the_normals_side_and_harder_when_closer(sensor):
    def sideways(x, y):
        return force(s.AvoidObstacles(), Scene(ORIGIN, FAR, [Disc((x, y), radius=0.5)]), sensor=sensor).imag

    assert sideways(1.5, -0.2) > sideways(2.5, -0.2) > 0 > sideways(2.5, 0.2)
    assert sideways(-2, 0) == sideways(4.5, 0) == 0 != sideways(2, 0)


@pytest.mark.parametrize("policy", ["reynolds", "velocity-obstacle"])
@pytest.mark.parametrize(
    "centres", [[(5, 0)], [(5, 0.8), (5, -0.8)], [(5, 1.3), (5, -1.3)]], ids=["centred", "pair", "gate"]
)
def test_baselines_pass_symmetric_obstacles(policy, centres):
    scene = Scene(ORIGIN, Disc((12, 0)), [Disc(centre, radius=0.7) for centre in centres])
    assert play(policy, scene, 300)[-1].outcome == "success"


@pytest.mark.parametrize("angle", [90, 45])
def test_the_wander_baseline_leaves_corners(angle):
    x, y = 12 * np.cos(np.radians(angle / 2)), 12 * np.sin(np.radians(angle / 2))
    env = make("Wander", world={"walled": False, "walls": [[[-x, y], [0, 0], [-x, -y]]]}, obstacles={"count": 0})
    for seed in range(5):
        states = steer(env, env.reset(seed=seed, options={"scene": Scene(Disc((-4, 0), (1, 0)))})[0], "reynolds", 150)
        assert states[-1].outcome == "running" and np.abs(path(states)).max() > 7


def test_combinators():
    scene, idle, east, north = Scene(ORIGIN, Disc((4, 0))), Constant(0, 0), Constant(2, 0), Constant(0, 3)
    assert force(s.Blend([east, north, idle], weights=[3, 1, 5]), scene) == 2 + 1j
    assert force(s.Blend([s.Blend([east, idle]), north]), scene) == 0.5 + 1.5j
    assert force(s.Priority([idle, north, east]), scene) == 3j
    assert force(s.Budget([east, north, east], max_force=3), scene) == 2 + 1j
    for when, distance, expected in (("target-within", 5, 2), ("target-within", 3, 3j), ("obstacle-within", 9, 3j)):
        assert force(s.Switch(when, east, north, distance), scene) == expected
    held = play(s.Switch(lambda obs: obs.steps == 0, s.Seek(), s.MatchVelocity(), hold=0.3), scene, 9)
    assert np.argmax([abs(motion(state.agent)) for state in held]) == 3


def test_equal_unhashable_behaviours_each_keep_their_own_memory():
    @dataclasses.dataclass
    class Counter(s.Steering):
        def get_steering(self, obs):
            count = obs.memory(self, np.zeros((obs.batch, 2)))
            count += 1
            return count

    assert force(s.Blend([Counter(), Counter()]), Scene(ORIGIN, FAR)) == 1 + 1j


def test_the_search_baseline_wanders_until_it_sees_the_target():
    env = make("Search", obstacles={"count": 0}, target={"motion": "still"})
    hidden = steer(env, env.reset(seed=0, options={"scene": Scene(Disc((-5, -5)), Disc((8, 8)))})[0], "reynolds", 20)
    seen = steer(env, env.reset(seed=0, options={"scene": Scene(Disc((-7, -5)), Disc((-4, -5)))})[0], "reynolds", 40)
    assert abs(place(hidden[-1].agent) + 5 + 5j) > 1 and seen[-1].outcome == "success"


@pytest.mark.parametrize(
    "policy", ["seek", "reynolds", "velocity-obstacle", "orca", "planner", "dwa", "context", "social-force"]
)
@pytest.mark.parametrize("vehicle", ["point-mass", "velocity", "unicycle"])
@pytest.mark.parametrize(
    ("actions", "frame"), [("continuous", "world"), ("continuous", "target"), ("discrete", "heading")]
)
def test_every_scripted_policy_drives_every_vehicle(policy, vehicle, actions, frame):
    scenario = steer_gym.load_scenario(
        agent={"vehicle": vehicle, "actions": actions},
        sensor={"frame": frame},
        obstacles={"count": 2},
        target={"speed": 1},
    )
    assert (steer_gym.evaluate(scenario, policy, 60).episodes[policy]["outcome"] == "success").mean() > 0.7


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ("reynolds", "avoid-obstacles cannot run here.*sensor.rays above 0"),
        ("planner", "planner cannot run here.*sensor.rays above 0"),
        (s.Separate(), "sensor.neighbours"),
        (s.Seek(point=(0, 0)), "sensor.pose"),
        (Constant(np.nan, 0), "constant must return finite"),
    ],
)
def test_a_policy_that_cannot_run_says_why(behaviour, message):
    with pytest.raises(SteerGymError, match=message):
        play(behaviour, Scene(ORIGIN, FAR), 1, sensor={"rays": 0})


def test_a_behaviour_cannot_spoil_what_its_siblings_see():
    class Check(s.Steering):
        def get_steering(self, obs):
            for shared in (obs.velocity, obs.heading, obs.target_offset, obs.ray_hit, obs.layout.ray_ranges):
                with pytest.raises(ValueError, match="read-only"):
                    shared[...] = 0
            return np.stack([obs.steps - 5, obs.steps], axis=1)

    env = make()
    assert steer_gym.load_policy(Check(), env).predict(env.reset(seed=0)[0])[0][0] < 0
