"""Outlines against shapely, cars and lags against closed forms, and mounted or drawn scanners."""

import cmath
import math

import gymnasium as gym
import numpy as np
import pytest
import shapely

import oracle
import steer_gym
from helpers import STILL, make, motion, place, staged
from steer_gym import Disc, Scene, SteerGymError, load_scenario
from steer_gym.sim.sensing.layout import OWN_BODY

BOX = [[0.45, 0.3], [-0.45, 0.3], [-0.45, -0.3], [0.45, -0.3]]
WEDGE = [[0.6, 0.0], [0.3, -0.25], [-0.2, -0.3], [-0.25, 0.1], [0.1, 0.35]]  # clockwise, and lopsided
CAR = {"vehicle": "car", "length": 0.58, "width": 0.31, "wheelbase": 0.33, "max_steering_angle": 24}
AT_ONCE = {"max_acceleration": 1e6}
FAR = Disc((0, 90))
ORIGIN = Scene(Disc((0, 0)), FAR, heading=0.0)


def shapes(corners, positions, headings):
    """A polygon for each pose, or a point if there are no corners."""
    if not len(corners):
        return shapely.points(np.real(positions), np.imag(positions))
    points = np.asarray(positions)[..., None] + np.exp(1j * np.asarray(headings))[..., None] * corners
    return shapely.polygons(np.stack([points.real, points.imag], axis=-1))


def own_shape(env):
    now = env.snapshot()
    return shapes(env.scenario.agent.corners, place(now.agent), now.heading)


def lines(scenario):
    return shapely.MultiLineString([[(a.real, a.imag), (b.real, b.imag)] for a, b in oracle.wall_pairs(scenario)])


def drive(actions, **agent):
    env, _ = staged(ORIGIN, agent=agent)
    return [env.step(np.array(action, float)) and env.snapshot() for action in actions]


@pytest.mark.parametrize("body", [{"footprint": BOX}, {"footprint": WEDGE}, {"radius": 0.3}])
def test_contacts_and_clearance_on_random_arcs_agree_with_shapely(body):
    random, moments, contacts = np.random.default_rng(0), np.linspace(0, 1, 1501), 0
    walls = [[[x, y], [x + u, y + v]] for x, y, u, v in random.uniform([-9, -9, -2, -2], [9, 9, 2, 2], (25, 4))]
    agent = body | AT_ONCE | {"vehicle": "unicycle", "max_speed": 20, "max_turn_rate": 1500}
    env, _ = staged(ORIGIN, agent=agent, world={"walls": walls}, **{"obstacles.count": 1})
    corners, rim = env.scenario.agent.corners, body.get("radius", 0)
    for _ in range(120):
        start, heading, action = complex(*random.uniform(-8, 8, 2)), random.uniform(-3, 3), random.uniform(-1, 1, 2)
        action[0] *= random.choice([0, 0.2, 1])
        disc, speed = start + cmath.rect(random.uniform(0.9, 2), random.uniform(0, 7)), complex(*random.normal(0, 8, 2))
        if shapely.distance(shapely.Point(disc.real, disc.imag), lines(env.scenario)) < 0.2 + 0.1 * abs(speed):
            disc, speed = 50 + 0j, 0j  # it would bounce
        obstacle = Disc((disc.real, disc.imag), (speed.real, speed.imag), 0.15)
        env.reset(seed=0, options={"scene": Scene(Disc((start.real, start.imag)), FAR, [obstacle], heading)})
        info = env.step(action)[-1]

        headings = heading + action[1] * math.radians(150) * moments
        centre = start + 1j * cmath.exp(1j * heading) * action[0] * 2 / (action[1] * math.radians(150))
        positions = centre + (start - centre) * np.exp(1j * (headings - heading))
        bodies = shapes(corners, positions, headings)
        to_disc = shapely.distance(bodies, shapes([], disc + 0.1 * speed * moments, 0)) - 0.15
        gaps = np.minimum(to_disc, shapely.distance(bodies, lines(env.scenario))) - rim
        assert info["collided"] == (gaps.min() <= 0)
        assert info["min_clearance"] == pytest.approx(max(gaps.min(), 0), rel=0.04, abs=2e-3)
        last = np.argmax(gaps <= 0) if info["collided"] else -1
        assert place(env.snapshot().agent) == pytest.approx(positions[last], abs=3e-3)
        assert cmath.exp(1j * env.snapshot().heading) == pytest.approx(cmath.exp(1j * headings[last]), abs=3e-3)
        contacts += info["collided"]
    assert 20 < contacts < 100


@pytest.mark.parametrize("agent", [{"vehicle": "unicycle", "footprint": WEDGE}, CAR, {"footprint": BOX}])
def test_a_sliding_outline_never_enters_a_wall(agent):
    changes = {"obstacles.count": 0, "task.on_collision": "slide", "target.motion": "none", "task.goal": "none"}
    world = {"width": 4, "height": 3, "walls": [[[0, 1.5], [0, 0.4]]]}
    env, random = make(agent=agent | {"clearance": 0}, world=world, **changes), np.random.default_rng(0)
    env.reset(seed=0)
    for step in range(290):
        action = random.uniform(-1, 1, 2) if step % 8 == 0 else action  # noqa: F821
        info = env.step(action)[-1]
        assert not shapely.intersects(own_shape(env).buffer(-1e-3), lines(env.scenario))
        assert info["cost"] == 1 or shapely.distance(own_shape(env), lines(env.scenario)) > 1e-6
    assert info["wall_collisions"] > 3 and info["path_length"] > 8


def test_a_long_body_passes_a_door_that_only_its_width_fits_but_cannot_turn_in_it():
    door = {"walls": [[[1, 0.35], [1, 5]], [[1, -0.35], [1, -5]]]}
    env, _ = staged(ORIGIN, agent={"vehicle": "unicycle", "footprint": BOX, "max_speed": 1} | AT_ONCE, world=door)
    assert not any(env.step(np.array([1.0, 0]))[2] for _ in range(10))
    assert any(env.step(np.array([0, 1.0]))[2] for _ in range(3))


@pytest.mark.parametrize("on_collision", ["end", "slide"])
def test_outlines_of_a_team_touch_but_never_overlap_and_are_seen_as_they_are(on_collision):
    agent = {"vehicle": "unicycle", "footprint": WEDGE, "clearance": 0.1}
    teams = {"a": {"count": 5, "when_finished": "stay"}, "b": {"count": 2, "target": "own", "agent.radius": 0.3}}
    changes = {"obstacles.count": 0, "target.min_distance": 0, "task.on_collision": on_collision, "task.goal": "none"}
    teams = {name: table | {"policy": "random"} for name, table in teams.items()}
    env = make(agent=agent, teams=teams, world={"width": 5, "height": 5}, sensor={"mount": [0.3, 0, 90]}, **changes)
    hits, least = 0, math.inf
    for seed in range(8):
        env.reset(seed=seed)
        for _ in range(25):
            observation, _, has_ended, _, _ = env.step(np.array([0.3, 0.4]))
            now = env.snapshot()
            members = [each for each in now.members if each.is_present]
            bodies = [shapes(np.array(each.outline), place(each.body), each.heading) for each in members]
            bodies = np.array([body if body.area else body.buffer(0.3, 128) for body in bodies])
            first, second = np.triu_indices(len(bodies), 1)
            assert not shapely.intersects(*shapely.buffer([bodies[first], bodies[second]], -0.01)).any()
            least = min(least, shapely.distance(bodies[first], bodies[second]).min())
            if has_ended:
                break
            scanner = place(now.agent) + 0.3 * cmath.exp(1j * now.heading)
            solid = shapely.GeometryCollection([*bodies[1:], lines(env.scenario)])
            distances = env.layout.read(observation, "ray_distance")
            for angle, distance in zip(env.layout.ray_angles[::4], distances[::4], strict=True):
                end = scanner + cmath.rect(5, now.heading + math.pi / 2 + angle)
                hit = shapes([], scanner + (end - scanner) * distance / 5, 0)
                met = shapely.intersection(shapely.LineString([(z.real, z.imag) for z in (scanner, end)]), solid)
                assert met.is_empty or distance < shapely.distance(shapes([], scanner, 0), met) + 2e-3
                assert distance == 5 or shapely.distance(hit, solid) < 2e-3
                hits += distance < 5 and shapely.distance(hit, lines(env.scenario)) > 0.01
    assert hits > 10 and least < 0.01


@pytest.mark.parametrize("action", [(1, 1), (0.5, -0.4), (-0.3, 1)])
def test_a_car_follows_its_circle(action):
    radius = 0.33 / math.tan(math.radians(24 * action[1]))
    for step, now in enumerate(drive([action] * 12, **CAR, **AT_ONCE), 1):
        turn = cmath.exp(1j * 3 * action[0] * 0.1 * step / radius)
        assert (place(now.agent), cmath.exp(1j * now.heading)) == pytest.approx((1j * radius * (1 - turn), turn))
        assert motion(now.agent) == pytest.approx(3 * action[0] * turn)


def test_a_car_cannot_turn_on_the_spot():
    assert drive([(0, 1)] * 3, **CAR)[-1].heading == 0


def test_braking_has_its_own_limit_in_either_gear():
    run = drive([(1, 0)] * 5 + [(-1, 0)] * 5 + [(1, 0)] * 2, vehicle="car", max_acceleration=2, max_braking=4)
    expected = [0.2, 0.4, 0.6, 0.8, 1.0, 0.6, 0.2, -0.1, -0.3, -0.5, -0.1, 0.15]
    assert [motion(now.agent).real for now in run] == pytest.approx(expected)


@pytest.mark.parametrize("vehicle", ["velocity", "unicycle", "car"])
def test_a_lag_is_a_time_constant(vehicle):
    run = drive([(0.5, 0)] * 8, vehicle=vehicle, lag=0.3, **AT_ONCE)
    assert [motion(now.agent).real for now in run] == pytest.approx(1.5 * (1 - np.exp(-np.arange(1, 9) / 3)))


@pytest.mark.parametrize("sectors", [False, True])
def test_rays_start_at_the_mount_and_turn_with_it(sectors):
    scene = Scene(Disc((0, 0)), FAR, [Disc((-0.1, -3), (0.5, 0), 0.5)], heading=math.pi / 2)
    sensor = {"mount": [0.2, 0.1, 180], "rays": 8, "sectors": sectors}
    env, observation = staged(scene, agent={"vehicle": "unicycle"}, sensor=sensor)
    seen = env.layout.unpack(observation)
    assert seen["ray_distance"] == pytest.approx([2.7] + [5] * 7)
    assert [*seen["ray_normal"][0], *seen["ray_velocity"][0]] == pytest.approx([1, 0, 0, -0.5], abs=1e-5)
    assert env.snapshot().ray_ends[0] == pytest.approx([-0.1, -2.5], abs=1e-5)


def test_a_scanner_that_pokes_through_a_wall_sees_nothing_beyond_it():
    env, observation = staged(ORIGIN, sensor={"mount": [0.5, 0, 0]}, world={"walls": [[[0.4, -5], [0.4, 5]]]})
    assert not env.layout.read(observation, "ray_distance").any()


DRAWS = {
    "agent.length": [0.4, 0.7],
    "agent.width": [0.25, 0.5],
    "agent.wheelbase": [0.2, 0.35],
    "agent.max_steering_angle": [20, 35],
    "agent.max_braking": [1, 3],
    "agent.lag": [0, 0.3],
    "sensor.mount.ahead": [0, 0.25],
    "sensor.mount.yaw": [-180, 180],
    "sensor.range": [2, 8],
    "sensor.fov": [120, 360],
}


@pytest.mark.parametrize("sensor", [{"sectors": True}, {"sectors": False}])
def test_an_episode_with_a_drawn_body_is_the_one_with_that_body_set(sensor):
    changes = {"agent": CAR, "sensor": sensor | {"body": True}, "task.on_collision": "slide"}
    drawn = make(**changes, randomize=DRAWS)
    for seed in range(3):
        info = drawn.reset(seed=seed)[1]
        alone = make(**changes, **{name: info[name] for name in DRAWS})
        alone.reset(seed=seed)
        for action in [(1, 1)] * 4 + [(-1, 0.3)] * 4:
            observations = [env.step(np.array(action, float))[0] for env in (drawn, alone)]
        assert drawn.observation_space.contains(observations[0])
        ours, theirs = drawn.layout.unpack(observations[0]), alone.layout.unpack(observations[1])
        for name in ours:
            np.testing.assert_allclose(ours[name], theirs[name], atol=1e-3, err_msg=name)
        own = dict(zip(OWN_BODY, ours["own_body"], strict=True))
        assert (own["front"] + own["back"], own["range"]) == pytest.approx((info["agent.length"], info["sensor.range"]))
        radius = info["agent.wheelbase"] / math.tan(math.radians(info["agent.max_steering_angle"]))
        assert (own["turning_radius"], math.degrees(own["fov"])) == pytest.approx((radius, info["sensor.fov"]))


def test_waiting_actions_are_observed_in_the_present_frame():
    env, _ = staged(ORIGIN, agent={"vehicle": "velocity", "delay": 0.15}, sensor={"waiting_actions": True})
    env.step(np.array([0, 1.0]))
    observation = env.step(np.array([0.5, 0]))[0]  # the first has begun to act, so the agent now faces along y
    assert env.layout.read(observation, "waiting_actions") == pytest.approx(np.array([[0, -0.5], [1, 0]]))


@pytest.mark.parametrize("agent", [{"footprint": BOX}, CAR])
def test_drawn_starts_are_clear_of_a_maps_walls(agent):
    envs = gym.make_vec("SteerGym/Navigate-v0", 12, agent=agent)
    envs.reset(seed=0)
    for row in range(12):
        now, sides = envs.snapshot(row), envs.scenario.map_of(row).segments
        walls = shapely.multilinestrings(shapely.linestrings(np.stack([sides.real, sides.imag], axis=-1)))
        assert shapely.distance(shapes(envs.scenario.agent.corners, place(now.agent), now.heading), walls) > 0.04


def test_an_outline_starts_in_a_corridor_that_it_cannot_turn_in():
    world = {"width": 14, "height": 0.9}
    env = make("Arrive", agent={"vehicle": "unicycle", "footprint": BOX, "clearance": 0}, world=world, **NO_OBSTACLES)
    env.reset(seed=0)
    assert shapely.distance(own_shape(env), lines(env.scenario)) > 0


NO_OBSTACLES = {"obstacles.count": 0, "groups.pillars.count": 0}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"agent.footprint": [[1, 1], [-1, 1], [-1, -1], [1, -1], [0.2, 0]]}, r"not convex.*\[0.2, 0\]"),
        ({"agent.footprint": [[1, 1], [-1, -1], [-1, 1], [1, -1]]}, "not convex"),
        ({"agent.footprint": [[1, 0], [-0.8, 0.6], [0.3, -1], [0.3, 1], [-0.8, -0.6]]}, "not convex"),
        ({"agent.footprint": [[-1, -1], [0, 0], [1, 1]]}, "no area"),
        ({"agent.footprint": [[1, 1], [1, 1], [1, 1]]}, "no area"),
        ({"agent.footprint": [[1, 1], [2, 1], [2, 2]]}, r"must hold \[0, 0\]"),
        ({"agent.length": 0.9}, "both length and width"),
        ({"agent.footprint": BOX, "sensor.mount": [350, 0, 0]}, "outside the body"),
        ({"randomize": {"sensor.mount.left": [0, 2]}}, "outside the body"),
        ({"sensor.mount": [0.1, 0, 0], "sensor.frame": "world"}, 'needs frame = "heading"'),
        ({"agent.lag": 0.1}, "lag needs"),
        ({"agent.max_braking": 1}, "max_braking needs"),
        ({"agent.footprint": BOX, "randomize": {"agent.radius": [0.2, 0.3]}}, "Draw agent.length"),
        ({"randomize": {"sensor.mount": [0, 0.1]}}, r"Draw sensor\.mount\.ahead"),
    ],
)
def test_a_body_that_cannot_be_is_refused(changes, words):
    with pytest.raises(SteerGymError, match=words):
        load_scenario("Pursuit", **changes)


def test_a_footprint_may_be_written_in_any_usual_way_and_a_later_radius_replaces_it():
    closed_with_a_midpoint = [*BOX[::-1], [0.45, 0.0], BOX[-1]]
    scenario = load_scenario("Navigate", agent={"footprint": closed_with_a_midpoint}, sensor={"mount": [0.3, 0.1, 5]})
    assert set(scenario.agent.corners) == {complex(*corner) for corner in BOX}
    assert load_scenario(scenario, **{"sensor.mount.ahead": 0.2}).sensor.mount == (0.2, 0.1, 5)
    assert load_scenario(scenario, agent={"radius": 0.35}).agent.outer_radius == 0.35


@pytest.mark.parametrize("changes", [{"agent.footprint": BOX}, {"sensor.mount": [0.1, 0, 0]}, {"agent.vehicle": "car"}])
def test_a_network_refuses_a_body_that_it_was_not_trained_for(changes):
    with pytest.raises(SteerGymError, match=rf"was trained with {next(iter(changes))}"):
        steer_gym.load_policy("ppo", load_scenario("Navigate", **changes))


class Tolls(steer_gym.Task):
    def cost(self, state):
        return state.steps * 0.5


class TollsAsAMetric(steer_gym.Task):
    def metrics(self, state):
        return {"cost": state.steps * 0.5}


@pytest.mark.parametrize("task", [Tolls, TollsAsAMetric])
def test_a_tasks_cost_is_this_steps(task):
    env, _ = staged(ORIGIN, task={"type": task})
    assert [env.step(STILL)[-1]["cost"] for _ in range(3)] == [0.5, 1, 1.5]
    assert env._simulation.stats["total_cost"][0] == 3


def test_the_cost_is_one_for_as_long_as_a_contact_lasts():
    changes = {"world.walls": [[[0.75, -5], [0.75, 5]]], "task.on_collision": "slide", "sensor.frame": "world"}
    env, _ = staged(ORIGIN, agent={"vehicle": "velocity"}, **changes)
    infos = [env.step(np.array([way, 0.1]))[-1] for way in [0.9] * 4 + [-0.9] * 2]
    assert [info["cost"] for info in infos] == [0, 1, 1, 1, 1, 0] and infos[-1]["wall_collisions"] == 1
