import cmath

import numpy as np
import pytest
from scipy import stats

import oracle
from helpers import STILL, make, motion, place, staged
from steer_gym import Disc, Scene

CLUTTER = {
    "walls": [[[-8, -3], [-2, -4], [1, -7]], [[3, 8], [3, 2]]],
    "polygons": [[[4, -2], [7, -3], [6, -6], [5, -4]]],
    "discs": [[-5, 5, 1.2]],
}


@pytest.mark.parametrize("frame", ["heading", "target", "world"])
@pytest.mark.parametrize("sensor", [{}, {"rays": 13, "fov": 200, "range": 9}, {"angles": [5, -80], "range": [3, 30]}])
def test_rays_equal_an_independent_cast_on_the_state_after_the_step(frame, sensor):
    env = make(world=CLUTTER, sensor={"frame": frame, **sensor})
    layout, walls, hits = env.layout, oracle.wall_pairs(env.scenario), 0
    for seed in range(12):
        env.reset(seed=seed)
        seen = layout.unpack(env.step(np.array([0.7, 0.4]))[0])
        state = env.snapshot()
        facing = {"heading": state.heading, "world": 0, "target": cmath.phase(place(state.target) - place(state.agent))}
        turn = cmath.rect(1, facing[frame])
        discs = [(place(each), each.radius, motion(each)) for each in state.obstacles]
        for ray, (angle, reach) in enumerate(zip(layout.ray_angles, layout.ray_ranges, strict=True)):
            distance, normal, velocity = oracle.cast(
                place(state.agent), turn * cmath.rect(1, angle), reach, discs, walls
            )
            hits += distance < reach
            assert seen["ray_distance"][ray] == pytest.approx(distance, abs=2e-4)
            assert complex(*seen["ray_normal"][ray]) == pytest.approx(normal / turn, abs=1e-3)
            assert complex(*seen["ray_velocity"][ray]) == pytest.approx(velocity / turn, abs=1e-5)
    assert hits > 5


def test_an_empty_world_reads_full_range_and_no_collision():
    env, _ = staged(Scene(Disc((0, 0)), Disc((2, 0))))
    observation, _, _, _, info = env.step(STILL)
    seen = env.layout.unpack(observation)
    assert (seen["ray_distance"] == 5).all() and not seen["ray_normal"].any() and not seen["ray_velocity"].any()
    assert not info["collided"]


@pytest.mark.parametrize("centre", [(0.2, 0.1), (0, 0)])
def test_inside_an_obstacle_every_ray_reads_zero(centre):
    env, observation = staged(Scene(Disc((0, 0)), Disc((9, 0)), [Disc(centre, radius=1)]))
    assert (env.layout.read(observation, "ray_distance") == 0).all()
    observation, _, terminated, _, info = env.step(STILL)
    assert terminated and info["collided"] and env.observation_space.contains(observation)


def test_inside_a_polygon_every_ray_reads_zero():
    diamond = [[[2, 0], [0, -2], [-2, 0], [0, 2]]]
    for x, expected in ((0, True), (-3, False), (3, False)):
        env, observation = staged(Scene(Disc((x, 0)), Disc((9, 0))), world={"polygons": diamond})
        assert (env.layout.read(observation, "ray_distance") == 0).all() == expected


def test_parallel_and_tangent_rays_stay_finite():
    scene = Scene(Disc((0, 0)), Disc((0, 0)), [Disc((2, 1), radius=1)])
    env, observation = staged(scene, world={"walls": [[[1, 0], [3, 0]], [[-4, -1], [4, -1]]]})
    assert env.observation_space.contains(observation)


def test_a_long_wall_whose_centre_is_out_of_range_is_seen():
    env, observation = staged(Scene(Disc((0, 0)), Disc((-9, 0))), world={"walls": [[[2, -1], [2, 900]]]})
    assert env.layout.read(observation, "ray_distance")[0] == pytest.approx(2)


def test_no_ray_slips_through_a_corner():
    env = make(obstacles={"count": 0}, sensor={"angles": [0], "range": 40})
    for x in np.linspace(-8, 8, 200):
        scene = Scene(Disc((x, 0.3)), heading=cmath.phase(10 + 10j - x - 0.3j))
        observation, _ = env.reset(seed=0, options={"scene": scene})
        assert env.layout.read(observation, "ray_distance")[0] == pytest.approx(abs(10 + 10j - x - 0.3j), abs=1e-3)


def test_rotating_the_world_leaves_the_observation_unchanged():
    def observe(angle):
        def turned(x, y):
            point = complex(x, y) * cmath.rect(1, angle)
            return point.real, point.imag

        bodies = [Disc(turned(x, y), turned(u, v), 0.4) for x, y, u, v in ((1, 1, 1, 0.5), (7, 2, 0, 2), (3, 2, -1, 0))]
        return staged(Scene(*bodies[:2], bodies[2:]), world={"walls": [[turned(-1, -3), turned(4, -1)]]})[1]

    for angle in (0.3, 2.0, -2.7):
        np.testing.assert_allclose(observe(angle), observe(0), atol=1e-5)


def test_noise_and_dropout_have_their_stated_sizes():
    sensor = {"rays": 2000, "fov": 1, "noise": 0.1, "dropout": 0.25}
    env, observation = staged(Scene(Disc((0, 0)), Disc((-9, 0))), world={"walls": [[[2, -9], [2, 9]]]}, sensor=sensor)
    distances = env.layout.read(observation, "ray_distance")
    kept = distances[distances < 5]
    assert len(kept) / 2000 == pytest.approx(0.75, abs=0.03)
    assert (kept.mean(), kept.std()) == pytest.approx((2, 0.1), abs=0.01)
    errors = np.ravel([env.layout.read(env.step(STILL)[0], "ray_distance") for _ in range(50)])
    assert stats.kstest((errors[errors < 5] - 2) / 0.1, "norm").pvalue > 0.01
    assert not env.layout.read(observation, "ray_normal")[distances == 5].any()
    assert (env.step(STILL)[0] != observation).any()


def test_the_target_is_seen_only_within_sight_and_in_line_of_sight():
    for position, visible in (((0, 5), True), ((0, 7), False), ((4, 0), False)):
        scene = Scene(Disc((0, 0)), Disc(position, (1, 0)))
        env, observation = staged(scene, world={"walls": [[[2, -1], [2, 1]]]}, sensor={"sight": 6})
        blocks = [values for name, values in env.layout.unpack(observation).items() if name.startswith("target")]
        assert [values.any() for values in blocks] == [visible] * 4


@pytest.mark.parametrize(
    ("sensor", "expected"),
    [
        ({}, [True, True, True, False]),
        ({"fov": 90}, [True, False, False, False]),
        ({"fov": 90, "sight_angle": 100, "sees_past_obstacles": True}, [True, True, False, True]),
    ],
)
def test_sight_is_a_cone_that_obstacles_block(sensor, expected):
    scenes = [
        Scene(Disc((0, 0)), Disc(place), [Disc((3, 0), radius=1)]) for place in ((4, 3.9), (4, 4.1), (-4, 0), (6, 0))
    ]
    staging = (staged(scene, sensor={"sight": 8, **sensor}) for scene in scenes)
    assert [bool(env.layout.read(observation, "target_visible")) for env, observation in staging] == expected


def test_a_route_leads_to_the_last_sighting_and_gives_nothing_away():
    def routes(start, velocities):
        changes = {"world": {"walls": [[[2, -9], [2, 0]]], "width": 20, "height": 20}, "target.motion": "external"}
        sensor = {"sight": 9, "route": True, "route_look_ahead": 9, "frame": "world"}
        env, _ = staged(Scene(Disc((0, 0)), Disc(start)), sensor=sensor, **changes)
        for velocity in velocities:
            env.drive_target(velocity)
            observation = env.step(STILL)[0]
        assert not env.layout.read(observation, "target_visible")
        return env.layout.read(observation, "route_point").tolist(), list(env.snapshot().route)

    assert routes((5, -3), [(0, -2)] * 5) == ([0, 0], [])
    left, right = (routes((5, 0.9), [(0, -2)] * 6 + [(x, -1)] * 12) for x in (-1, 1))
    assert left == right and left[1][-1] == pytest.approx(5 + 0.1j) and left[0][0] > 1


def test_neighbours_are_the_nearest_in_order_and_the_pose_is_the_worlds():
    scene = Scene(Disc((1, 2)), Disc((9, 0)), [Disc((1, 7), radius=0.5), Disc((3, 2), (1, 0), 0.7)], heading=np.pi / 2)
    env, observation = staged(scene, sensor={"neighbours": 3, "pose": True})
    seen = env.layout.unpack(observation)
    np.testing.assert_allclose(seen["neighbour_offset"], [[0, -2], [5, 0], [0, 0]], atol=1e-6)
    np.testing.assert_allclose(seen["neighbour_velocity"][0], [0, -1], atol=1e-6)
    np.testing.assert_allclose(seen["neighbour_radius"], [0.7, 0.5, 0], atol=1e-6)
    np.testing.assert_allclose([seen["position"], seen["orientation"]], [[1, 2], [0, 1]], atol=1e-6)
