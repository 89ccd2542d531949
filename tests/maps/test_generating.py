import numpy as np
import pytest
from scipy import ndimage

from steer_gym import SteerGymError
from steer_gym.maps import KINDS, generate


def places_for_a_square(grid, side):
    """Where a square of `side` metres fits, and the cells that it then covers."""
    cells = round(side / grid.resolution)
    fits = ndimage.minimum_filter(grid.free, cells, mode="constant")
    return fits, ndimage.maximum_filter(fits, cells, origin=cells % 2 - 1)


def disc_gets_through(grid, diameter):
    """On a lattice of half cells, where the distance to the nearest solid square is exact."""
    solid = np.zeros(2 * np.array(grid.cells.shape) + 1, bool)
    solid[1::2, 1::2] = ~grid.free
    clearance = ndimage.distance_transform_edt(~ndimage.maximum_filter(solid, 3)) * grid.resolution / 2
    regions, _ = ndimage.label(clearance >= diameter / 2 - 1e-9, np.ones((3, 3)))
    middle = solid.shape[1] // 2
    end = round(2.2 / grid.resolution)  # 1.1 m from the edge
    return regions[end, middle] == regions[-1 - end, middle] != 0


def count_loops(grid):
    return ndimage.label(~grid.free)[1] - 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_map_is_centred_closed_connected_and_set_by_its_seed(kind):
    grids = [generate(kind, seed, 9.1, 10.3) for seed in (0, 1, 2**31, 2**64 + 1, np.uint64(7))]
    assert len(set(grids)) == 5 and generate(kind, 1, 9.1, 10.3, density=None) == grids[1]
    for grid in grids:
        assert (grid.width, grid.height, grid.origin) == pytest.approx((9.1, 10.3, -4.55 - 5.15j))
        assert not grid.free[[0, -1]].any() and not grid.free[:, [0, -1]].any()
        assert len(grid.region_areas()) == 1 and grid.unknown_area == 0


@pytest.mark.parametrize(
    ("kind", "digest"),
    [
        ("floor-plan", "2c46b01cea12632b"),
        ("maze", "0f31cc6146864621"),
        ("clutter", "39175a0ed4ec55ca"),
        ("grid", "84f95dcf3935e332"),
    ],
)
def test_seeds_keep_their_layouts(kind, digest):
    assert "".join(generate(kind, seed).digest[:2] for seed in range(1_000_000, 1_000_008)) == digest


@pytest.mark.parametrize("kind", ["floor-plan", "maze", "grid"])
def test_a_square_as_wide_as_the_passage_reaches_every_free_cell(kind):
    random = np.random.default_rng(0)
    for seed in range(120):
        passage = random.integers(3, 17) / 10
        settings = {"passage_width": passage, "density": random.choice([0.2, 1])}
        if kind == "floor-plan":
            settings["room_size"] = random.uniform(passage + 0.4, 6)
        grid = generate(kind, seed, *random.uniform(6.4 if kind == "grid" else 3.9, 22, 2), **settings)
        fits, covered = places_for_a_square(grid, passage)
        assert ndimage.label(fits)[1] == 1 and np.array_equal(covered, grid.free), (seed, settings)


def test_floor_plans_have_doors_of_the_width_asked_for_and_loops():
    grids = [generate("floor-plan", seed, density=0) for seed in range(20)]
    assert all(ndimage.label(places_for_a_square(grid, 1.1)[0])[1] >= 4 for grid in grids)
    assert sum(count_loops(grid) > 0 for grid in grids) >= 12


def test_room_size_sets_the_size_of_rooms():
    for size in (3, 6):
        grid = generate("floor-plan", 0, 50, 50, room_size=size, density=0)
        spaces = ndimage.label(places_for_a_square(grid, 1.1)[0])[0]
        sides = np.sqrt(np.bincount(spaces.ravel())[1:]) * grid.resolution + 1.0
        assert np.median(sides) == pytest.approx(size, rel=0.2)


def test_a_full_maze_has_no_loops():
    assert [count_loops(generate("maze", seed, density=1)) for seed in range(10)] == [0] * 10
    assert count_loops(generate("maze", 0, density=0.7)) > 0


@pytest.mark.parametrize(("passage", "width"), [(0.75, 4.5), (0.5, 2.05), (1.0, 7)])
def test_the_tightest_clutter_just_lets_the_disc_through(passage, width):
    grids = [generate("clutter", seed, width, passage_width=passage, density=1) for seed in range(12)]
    # The lattice can miss the middle of a slanting gap by up to half a cell.
    assert all(disc_gets_through(grid, passage - 0.025) for grid in grids)
    assert sum(disc_gets_through(grid, passage + 0.3) for grid in grids) <= 3


def test_clutter_varies_from_easy_to_tight_and_keeps_both_ends_clear():
    grids = [generate("clutter", seed) for seed in range(20)]
    assert 3 <= sum(disc_gets_through(grid, 1.1) for grid in grids) <= 17
    for grid in grids:
        assert (grid.width, grid.height) == (4.5, 12) and grid.free[3:42, 3:-3].all() and grid.free[-42:-3, 3:-3].all()


@pytest.mark.parametrize("kind", KINDS)
def test_density_fills_the_map(kind):
    areas = [sum(generate(kind, seed, density=each).occupied_area for seed in range(5)) for each in (0, 0.4, 1)]
    assert areas[0] < areas[1] < areas[2]


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("floorplan", {}, "Did you mean 'floor-plan'"),
        ("maze", {"seed": -1}, "seed"),
        ("maze", {"room_size": 3}, "no setting room_size"),
        ("maze", {"density": 1.5}, "density"),
        ("maze", {"width": float("nan")}, "width"),
        ("maze", {"height": 1e6}, "height"),
        ("maze", {"passage_width": 5, "width": 10}, "Raise width to 10.6 m, or lower passage_width"),
        ("floor-plan", {"room_size": 1.2}, "Raise room_size to 1.4 m"),
        ("floor-plan", {"height": 1.5}, "Raise height to 1.8 m"),
        ("clutter", {"height": 4}, "Raise height to 4.65 m"),
        ("clutter", {"width": 1}, "Raise width to 1.2 m"),
    ],
)
def test_an_impossible_setting_is_named(kind, settings, message):
    with pytest.raises(SteerGymError, match=message):
        generate(kind, **{"seed": 0} | settings)


@pytest.mark.parametrize(("kind", "size"), [("floor-plan", (1.8, 1.8)), ("maze", (3, 3)), ("clutter", (1.2, 4.65))])
def test_the_smallest_size_works(kind, size):
    assert all(len(generate(kind, seed, *size, density=1).region_areas()) == 1 for seed in range(20))


def test_a_grid_is_made_of_whole_blocks_and_fills_as_many_as_jaxnav():
    blocks = np.array([generate("grid", seed).free for seed in range(300)]).reshape(300, 11, 10, 11, 10)
    assert np.array_equal(blocks.any(axis=(2, 4)), blocks.all(axis=(2, 4)))
    free = blocks[:, :, 0, :, 0].sum(axis=(1, 2))
    assert free.max() == 81 and free.min() >= 10 and np.mean(free > 81 - 12) == pytest.approx(12 / 48, abs=0.07)
