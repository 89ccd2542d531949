import numpy as np
import pytest
import shapely

import dynabarn
import steer_gym
from helpers import ROOT, SHARED, needs_shared


class Straight:
    def __init__(self, speed):
        self.speed = speed

    def reset(self):
        pass

    def act(self, *readings, **more):
        return self.speed, 0.0


@needs_shared
def test_dynabarns_obstacles_move_as_an_independent_reading_of_its_files_says():
    worlds = dynabarn.read_worlds(SHARED / "data" / "benchmarks")
    expected = [-3.0611 - 5.7980j, 5.3016 + 0.4765j, -5.0311 - 7.2743j]
    assert worlds[0][0].at(np.array([10, 25, 40])) == pytest.approx(expected, abs=1e-4)
    start, facing = np.array([dynabarn.START]), np.array([-1 + 0j])
    hits = [dynabarn.touches(start, facing, dynabarn.centres_of(world, 10)) for world in worlds]
    assert {number: each.argmax() for number, each in enumerate(hits) if each.any()} == {23: 351}
    outcomes = [dynabarn.play(Straight(1), dynabarn.centres_of(world, 25), 0)[0] for world in worlds[:30]]
    assert np.flatnonzero(np.array(outcomes) == "success").tolist() == [0, 9, 12, 13, 14, 28]


def test_dynabarns_lidar_and_contacts_agree_with_shapely():
    random = np.random.default_rng(0)
    walls = [shapely.box(low.real, low.imag, high.real, high.imag) for low, high in dynabarn.WALLS]
    centres = random.uniform(-9, 9, (60, 2)) @ [1, 1j]
    solid = shapely.union_all([*walls, *shapely.buffer(shapely.points(centres.real, centres.imag), 0.5, quad_segs=256)])
    places, facings = random.uniform(-9.7, 9.7, (400, 2)) @ [1, 1j], np.exp(1j * random.uniform(0, 7, 400))
    corners = places[:, None] + facings[:, None] * dynabarn.CORNERS
    expected = shapely.intersects(shapely.polygons(np.stack([corners.real, corners.imag], axis=-1)), solid)
    assert expected.any() and np.array_equal(dynabarn.touches(places, facings, np.tile(centres, (400, 1))), expected)

    origin, facing = 9.5 + 9j, np.exp(-2j)
    for beam, distance in list(zip(dynabarn.BEAMS, dynabarn.scan(origin, facing, centres), strict=True))[::12]:
        end = origin + 40 * beam * facing
        hit = solid.intersection(shapely.LineString([(origin.real, origin.imag), (end.real, end.imag)]))
        true = np.inf if hit.is_empty else hit.distance(shapely.Point(origin.real, origin.imag))
        assert distance == pytest.approx(true, abs=1e-3)


@pytest.mark.parametrize(("name", "agents"), [("dynabarn", 1), ("jaxnav", 1), ("jaxnav-team", 4)])
def test_the_scenarios_to_train_on_load(name, agents):
    scenario = steer_gym.load_scenario(ROOT / "baselines" / f"{name}.toml")
    assert scenario.agents == agents and len(scenario.agent.corners) == 4 and not scenario.sensor.route


def test_jaxnavs_robots_are_told_its_own_observations():
    pytest.importorskip("jaxmarl", reason="it belongs in an environment of its own")
    import jax

    import jaxnav

    simulator = jaxnav.Simulator(4)
    observations, state = simulator.env.reset(jax.random.PRNGKey(1))
    own = np.stack([observations[agent] for agent in simulator.env.agents])
    ranges, goals, _ = simulator.sense(
        jax.tree.map(lambda each: np.array([each]), state), np.zeros(4, int), np.arange(4)
    )
    assert ranges == pytest.approx(6 * own[:, :200] + 3, abs=1e-5)
    assert goals @ [1, 1j] == pytest.approx((6 * own[:, 202] + 3) * np.exp(1j * np.pi * own[:, 203]), abs=1e-4)
