"""The copy of the BARN worlds, against the facts of the challenge. No learned policy drives in a real one."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

import barn
import steer_gym
from helpers import ROOT, SHARED, needs_shared, python

DATA = SHARED / "data" / "maps" / "barn"
SENSOR = steer_gym.load_scenario("Clutter").sensor.model_dump()
EMPTY = barn.World(np.array([[-4.425, 0.075]]), np.array([[-2.25, 8.0]]))


def play(world, policy, radius=0.31, **sensor):
    return barn.play(world, barn.scenario_of(world, SENSOR | sensor, radius), {"it": policy}, 1)


def lets_through(world, radius):
    """A disc is stopped only by a chain of cylinders, with gaps narrower than itself, from one side to the other."""
    centres = world.centres[world.centres[:, 1] > 3]
    _, chains = connected_components(cdist(centres, centres) < 2 * (radius + barn.CYLINDER_RADIUS))
    return chains[centres[:, 0].argmin()] != chains[centres[:, 0].argmax()]


@pytest.fixture(scope="module")
def worlds():
    return barn.read_worlds(DATA / "barn_static.npz", range(300))


@needs_shared
def test_the_challenges_files_and_the_archive_hold_the_same_worlds(worlds):
    for world, number, cylinders, metres in zip(
        barn.read_worlds(DATA, [0, 299]), [0, 299], [209, 277], [13.5923, 10.9446], strict=True
    ):
        assert world.centres.shape == (cylinders, 2)
        assert world.centres == pytest.approx(worlds[number].centres, abs=1e-5)
        assert [world.optimal_time, worlds[number].optimal_time] == pytest.approx([metres / 2] * 2, abs=1e-4)


@needs_shared
def test_the_gaps_are_as_wide_as_the_challenges(worlds):
    assert sum(lets_through(world, 0.374) for world in worlds) == 300
    assert sum(lets_through(world, 0.4) for world in worlds) == 207


@needs_shared
def test_driving_straight_succeeds_in_the_23_worlds_with_a_clear_lane(worlds):
    def gap(world):
        x, y = (world.centres[world.centres[:, 1] > 3] - barn.START).T
        return np.abs(x * np.sin(1.57) - y * np.cos(1.57)).min() - barn.CYLINDER_RADIUS - 0.208

    by_gap = sorted(worlds, key=gap, reverse=True)
    assert sum(gap(world) > 0 for world in worlds) == 23
    # The simulator must tell the nearest misses from the nearest hits.
    assert [play(world, lambda _: [1, 0], 0.208)["it"]["success"] for world in by_gap[18:28]] == [1] * 5 + [0] * 5


@pytest.mark.parametrize(("speed", "timed_steps", "score"), [(1.9, 47, 0.5), (0.46, 193, 5 / 19.3), (0.19, 468, 0.125)])
def test_the_clock_and_the_score(speed, timed_steps, score):
    """The goal is met after 9 m, and the clock starts at the first check after 0.1 m."""
    assert timed_steps == np.ceil(9 / (0.1 * speed)) - np.ceil(0.1 / (0.1 * speed))
    means = play(EMPTY, lambda _: [speed / 2, 0])["it"]
    assert (means["success"], means["time"], means["score"]) == pytest.approx((1, timed_steps / 10, score))


def test_failures_score_nothing_and_have_no_time():
    blocked = EMPTY._replace(centres=np.array([[-2.25, 6.0]]))
    by_world = [play(blocked, "seek"), play(EMPTY, lambda _: [0, 0]), play(EMPTY, "seek"), play(EMPTY, "seek")]
    figures = [cell.split()[0] for cell in barn.table(by_world)[1]]
    assert figures == ["it", "50.0", "25.0", "25.0", f"{by_world[2]['it']['time']:.2f}", "0.250"]


def test_a_policy_that_is_handed_a_route_is_labelled():
    assert list(play(EMPTY, "seek", route=True)) == ["it (given the map)"]


def test_a_network_that_finds_its_own_route_plays_where_the_simulator_has_none():
    angles = np.arange(0, 2 * np.pi, 0.1)
    fenced = EMPTY._replace(centres=barn.GOAL + 2 * np.column_stack([np.cos(angles), np.sin(angles)]))
    with pytest.raises(steer_gym.SteerGymError, match="reach"):
        play(fenced, "seek", route=True)
    assert play(fenced, "hybrid")["it"]["success"] == 0


def test_the_program_reads_a_clone(tmp_path):
    folder = tmp_path / "jackal_helper" / "worlds" / "BARN"
    (folder / "path_files").mkdir(parents=True)
    for number in barn.TEST_WORLDS:
        x = -2.25 if number < 60 else -4.425
        cylinder = f"<model name='unit_cylinder_0'><pose>{x} 6 0 0 0 0</pose></model>"
        ground = "<model name='ground_plane'><pose>-2.25 8 0 0 0 0</pose></model>"
        (folder / f"world_{number}.world").write_text(f"<sdf><world>{ground}{cylinder}</world></sdf>", "utf-8")
        np.save(folder / "path_files" / f"path_{number}.npy", [[15, 10]])
    printed = python(ROOT / "baselines" / "barn.py", tmp_path, "seek", "--runs", 1).stdout
    assert printed.startswith("BARN worlds, 2D kinematic: 50 worlds") and "| seek | 80.0 [" in printed


@pytest.mark.parametrize("text", [None, "", "<sdf/>", "<sdf><world><model name='unit_cylinder_0'/></world></sdf>"])
def test_a_missing_or_damaged_world_is_named(tmp_path, text):
    np.save(tmp_path / "path_0.npy", [[15, 10]])
    if text is not None:
        (tmp_path / "world_0.world").write_text(text, "utf-8")
    with pytest.raises(steer_gym.SteerGymError, match="Cannot read BARN's worlds"):
        barn.read_worlds(tmp_path, [0])
