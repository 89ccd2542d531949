import json

import numpy as np
import pytest
from PIL import Image

from helpers import SHARED, needs_shared
from steer_gym import SteerGymError
from steer_gym.maps import FREE, OCCUPIED, UNKNOWN, OccupancyMap, read_map
from steer_gym.render.map_picture import map_picture

FIELDS = {
    "image": "floor.png",
    "resolution": "5e-2",
    "origin": "[-1, 2.5, 0]",
    "negate": 0,
    "occupied_thresh": 0.65,
    "free_thresh": 0.196,
}
LETTERS = {FREE: "f", OCCUPIED: "o", UNKNOWN: "u"}
# A white floor with a black block at the top left, in squares large enough to survive JPEG.
PICTURE = np.kron([[0, 255, 255], [255, 255, 255]], np.ones((16, 16))).astype(np.uint8)
MOVINGAI = "type octile\nheight 2\nwidth 4\nmap\n@OTW\n.GSE\n"


def ros(folder, pixels=((255,),), **changes):
    Image.fromarray(np.array(pixels, np.uint8)).save(folder / "floor.png")
    lines = [f"{key}: {value}\n" for key, value in (FIELDS | changes).items() if value is not None]
    (folder / "map.yaml").write_text("".join(lines), "utf-8")
    return folder / "map.yaml"


def letters(grid):
    """The rows from the top down."""
    return " ".join("".join(LETTERS[cell] for cell in row) for row in grid.cells[::-1])


def test_a_ros_map_keeps_its_coordinates_and_up_is_up(tmp_path):
    grid = read_map(ros(tmp_path, [[0, 254], [254, 205]], origin="[-1, 25e-1, 0.5]"))
    assert (grid.resolution, grid.origin, grid.yaw) == (0.05, -1 + 2.5j, 0.5)
    assert grid.cells.tolist() == [[FREE, UNKNOWN], [OCCUPIED, FREE]]


@pytest.mark.parametrize(
    ("changes", "greys", "expected"),
    [
        ({}, [255, 206, 205, 90, 89, 0], "ffuuoo"),
        ({"free_thresh": 0.25}, [254, 205, 192, 191], "fufu"),  # as ROS 2 saves a map: grey 205 is unmapped
        ({"free_thresh": 0.25, "mode": "scale"}, [254, 205], "fu"),
        ({"free_thresh": 0.2, "occupied_thresh": 0.6}, [204, 203, 103, 102], "fuuo"),  # exactly on the thresholds
        ({"negate": 1}, [0, 49, 50, 165, 166], "ffuuo"),
        ({"negate": "True"}, [0, 255], "fo"),
        ({"mode": "scale", "free_thresh": 0.2, "occupied_thresh": 0.6}, [255, 154, 153, 0], "ffoo"),  # 49% and 50%
        ({"mode": "scale", "free_thresh": 0.5, "occupied_thresh": 0.5}, [128, 127], "fo"),
        ({"mode": "Raw", "negate": 1, "free_thresh": None}, [0, 49, 50, 100, 101, 255], "ffoouu"),
    ],
)
def test_greys_become_cells_by_mode(tmp_path, changes, greys, expected):
    assert letters(read_map(ros(tmp_path, [greys], **changes))) == expected


@pytest.mark.parametrize(("mode", "expected"), [("trinary", "fuou"), ("scale", "fuou"), ("raw", "uuff")])
def test_a_pixel_that_is_not_opaque_is_unknown_except_in_raw_mode(tmp_path, mode, expected):
    assert letters(read_map(ros(tmp_path, [[[255, 255], [255, 254], [0, 255], [0, 0]]], mode=mode))) == expected


@pytest.mark.parametrize("name", ["/home/robot/maps/floor.png", r"C:\maps\floor.png", "../maps/floor.png"])
def test_an_image_that_has_moved_with_its_yaml_file_is_found(tmp_path, name):
    grid = read_map(ros(tmp_path, [[255, 0]], image=name))
    assert letters(grid) == "fo" and grid.files == (
        (tmp_path / "map.yaml").resolve(),
        (tmp_path / "floor.png").resolve(),
    )


def test_a_ros_map_as_windows_saves_it(tmp_path):
    path = ros(tmp_path, image='"hall 1.pgm"  # text PGM', origin="\n  - -1\n  - 2.5\n  - 0", extra="{a: 1}")
    path.write_text(path.read_text("utf-8").replace("negate: ", "negate:\xa0"), "utf-16", newline="\r\n")
    (tmp_path / "hall 1.pgm").write_text("P2\n# made by hand\n3 1\n15\n15 8 0\n")
    assert letters(read_map(path)) == "fuo"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"image": "gone.pgm"}, r"image names .*gone\.pgm, but there is no such file"),
        ({"image": "map.yaml"}, "is not a PNG"),
        ({"image": ""}, "image has None"),
        ({"resolution": None}, "has no 'resolution'"),
        ({"free_thresh": None}, "has no 'free_thresh'"),
        ({"resolution": "0,05"}, "resolution has '0,05', but it should be a valid number"),
        ({"resolution": 0}, "resolution has 0, but it should be greater"),
        ({"resolution": "0.05\nresolution: 0.1"}, "resolution is given twice"),
        ({"origin": "[0, 0]"}, "origin .* at least 3 items"),
        ({"origin": "[0, 0, -nan]"}, "origin has '-nan'"),
        ({"origin": "123"}, "origin has 123"),
        ({"origin": "[0, 0"}, "line 4, is not valid YAML"),
        ({"image": '"\\U00110000"'}, "not valid YAML"),
        ({"negate": 2}, "negate has 2"),
        ({"negate": 1}, "no free cell"),
        ({"occupied_thresh": 65}, "occupied_thresh has 65"),
        ({"free_thresh": 0.7}, "above occupied_thresh"),
        ({"mode": "ternary"}, "'ternary', but it should be 'trinary'"),
    ],
)
def test_a_mistake_in_a_ros_map_is_named(tmp_path, changes, message):
    with pytest.raises(SteerGymError, match=message):
        read_map(ros(tmp_path, **changes))


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *[("a.png", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
        *[("a.JPG", mode) for mode in ("L", "RGB", "CMYK")],
        ("a.pbm", "1"),
        ("a.pgm", "L"),
        ("a.bmp", "P"),
        ("a.gif", "P"),
        ("a.tif", "1"),
        ("a.webp", "RGB"),
    ],
)
def test_every_kind_of_image_gives_the_same_centred_map(tmp_path, name, mode):
    Image.fromarray(PICTURE).convert(mode).save(tmp_path / name)
    assert read_map(tmp_path / name, 0.25) == OccupancyMap(PICTURE[::-1] == 0, 0.25, -6 - 4j)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_16_bit_greys_are_scaled_and_not_clipped(tmp_path, name):
    levels = np.array([[65535, 205 * 257, 300]], np.int32 if name == "a.pgm" else np.uint16)
    Image.fromarray(levels).save(tmp_path / name)
    assert letters(read_map(tmp_path / name, 1)) == "fuo"


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown after a quarter turn clockwise
    Image.fromarray(np.rot90(PICTURE)).save(tmp_path / "a.jpg", exif=exif)
    assert np.array_equal(read_map(tmp_path / "a.jpg", 1).free[::-1], PICTURE == 255)


def test_transparency_is_unknown_unless_it_is_the_only_floor(tmp_path):
    image = Image.fromarray(np.array([[0, 1, 2]], np.uint8))
    image.putpalette([0, 0, 0, 255, 255, 255, 0, 0, 0])
    image.save(tmp_path / "floor.png", transparency=2)
    assert letters(read_map(tmp_path / "floor.png", 1)) == "ofu"
    Image.fromarray(np.array([[[0, 255], [0, 128], [0, 0]]], np.uint8)).save(tmp_path / "walls.png")
    assert letters(read_map(tmp_path / "walls.png", 1)) == "ouf"


def test_a_movingai_map(tmp_path):
    (tmp_path / "a.map").write_text(MOVINGAI)
    (tmp_path / "b.map").write_text(MOVINGAI.replace("\n", " \r\n\r\n").strip(), "utf-8-sig", newline="")
    grid = read_map(tmp_path / "a.map", 2)
    assert (letters(grid), grid.origin) == ("oooo ffff", -4 - 2j)
    assert read_map(tmp_path / "b.map", 2) == grid


@pytest.mark.parametrize(
    ("name", "content", "resolution", "message"),
    [
        ("a.map", MOVINGAI, None, "Set world.resolution"),
        ("a.map", MOVINGAI, float("nan"), "metres per cell, not nan"),
        ("a.map", MOVINGAI.replace("GS", "G#"), 1, "line 6: '#' is not a cell"),
        ("a.map", MOVINGAI.replace("OT", "O"), 1, "line 5: the row has 3 cells"),
        ("a.map", MOVINGAI + "....", 1, "has 3 rows"),
        ("a.map", MOVINGAI.replace("width 4", "width four"), 1, "'width 32'"),
        ("a.map", MOVINGAI.replace(".GSE", "@@@@"), 1, "no free cell"),
        ("a.map", MOVINGAI.replace("2", "9000000"), 1, "the limit is 25,000,000"),
        ("a.map", "", 1, "not a MovingAI map"),
        ("a.yaml", "", None, "not a ROS map"),
        ("a.yaml", "", 1, "Leave out world.resolution"),
        ("a.pgm", "P5 5001 5000 255 ", 1, "5,001 x 5,000 cells"),  # no pixels follow, so the header alone decides
        ("a.pgm", "P5 90000 90000 255 ", 1, "the limit is"),
        ("a.pgm", "P5 5000 5000 255 ", 1, "damaged"),
        ("a.png", "", 1, "is not a PNG"),
        ("a.svg", "", 1, "Cannot tell the format"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, name, content, resolution, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(SteerGymError, match=message):
        read_map(tmp_path / name, resolution)


@needs_shared
@pytest.mark.parametrize(
    ("name", "free", "unknown", "regions", "largest", "segments"),
    [
        ("ros/depot.yaml", 170587, 8894, 216, 169794, 3308),
        ("ros/tb3_sandbox.yaml", 7903, 138683, 6, 7895, 410),
        ("ros/small_warehouse/map.yaml", 93698, 23607, 234, 92259, 2188),
        ("movingai/arena.map", 2054, 0, 1, 2054, 112),
        ("movingai/random-32-32-10.map", 922, 0, 1, 922, 322),
        ("movingai/room-32-32-4.map", 682, 0, 1, 682, 462),
        ("movingai/warehouse-10-20-10-2-1.map", 5699, 0, 1, 5699, 804),
        ("movingai/Berlin_1_256.map", 47540, 0, 10, 46880, 3114),
    ],
)
def test_public_maps_have_their_known_counts(name, free, unknown, regions, largest, segments):
    grid = read_map(SHARED / "data" / "maps" / name, 0.05 if name.endswith(".map") else None)
    areas = grid.region_areas()
    assert np.array([grid.free_area, grid.unknown_area, areas[0]]) / 0.0025 == pytest.approx([free, unknown, largest])
    assert (len(areas), len(grid.segments)) == (regions, segments)


def test_inspect_describes_and_draws_a_map(cli, tmp_path):
    path = ros(tmp_path, [[254, 0, 254, 254], [205, 205, 0, 0]], resolution=0.1)
    status, output, _ = cli("inspect", path, "--json", "--out", "picture.png")
    expected = {"width": 0.4, "height": 0.2, "free_area": 0.03, "occupied_area": 0.03, "unknown_area": 0.02}
    expected |= {"segments": 8, "regions": 2, "largest_region_area": 0.02, "x": [-1, -0.6], "y": [2.6, 2.7]}
    assert status == 0 and expected.items() <= json.loads(output).items()
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
    assert "Free regions   2" in cli("inspect", "floor.png", "--resolution", 1)[1]
    for words, message in [
        ([path, "--out", "picture.png"], "--force"),
        ([path, "--out", "floor.png", "--force"], "one of the inputs"),
        ([path, "--fps", 25], "--fps is for a recording"),
        (["floor.png"], "--resolution"),
        (["missing.yaml"], "no such file"),
    ]:
        status, output, error = cli("inspect", *words)
        assert (status, output) == (2, "") and message in error


def test_the_picture_puts_a_thin_wall_of_a_large_turned_map_at_its_coordinates():
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    cells = np.full((1000, 2000), UNKNOWN)
    cells[100:, 50:] = FREE
    cells[600:, 301] = OCCUPIED
    grid = OccupancyMap(cells, 0.05, 30 - 7j, 0.7)
    figure = map_picture(grid, "$hall_")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    reds = np.asarray(canvas.buffer_rgba())[::-1, :, 0]

    def darkest_near(row, column):
        point = grid.to_world(row, column)
        x, y = figure.axes[0].transData.transform((point.real, point.imag)).astype(int)
        return reds[y - 2 : y + 3, x - 2 : x + 3].min()

    assert darkest_near(800, 301) < 60 and darkest_near(300, 301) == darkest_near(800, 340) == 255
