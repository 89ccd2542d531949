import base64
import gzip
import json
import shutil
import zlib

import numpy as np
import pytest
from matplotlib.path import Path as Polygon

from helpers import ROOT
from own_maps import MANOR
from steer_gym import SteerGymError, load_scenario
from steer_gym.maps import read_map
from steer_gym.render.art import draw_art

PIXEL = 1 / 32
TILES = np.array([[1, 1, 1, 1], [1, 0, 0, 0], [1, 0, 0, 0]], "<u4")
TILESET = """<tileset firstgid="1" name="set" tilewidth="32" tileheight="32"><image source="set.png"/>
<tile id="1" type="crate"><properties><property name="hard" type="bool" value="true"/></properties>
<objectgroup><object x="0" y="0" width="16" height="8"/></objectgroup></tile></tileset>"""


def level(folder, body, head=""):
    """With only the attributes that the oldest versions of Tiled wrote."""
    size = 'width="4" height="3" tilewidth="32" tileheight="32"'
    (folder / "level.tmx").write_text(f'<map orientation="orthogonal" {size} {head}>{TILESET}{body}</map>')
    return folder / "level.tmx"


def tile_layer(tiles=TILES, name="walls"):
    numbers = ",".join(map(str, np.ravel(tiles)))
    return f'<layer name="{name}" width="4" height="3"><data encoding="csv">{numbers}</data></layer>'


def packed_layer(data, compression):
    data = f'<data encoding="base64" compression="{compression}">{base64.b64encode(data).decode()}</data>'
    return f'<layer name="walls" width="4" height="3">{data}</layer>'


def objects(*each):
    return f'<objectgroup name="things">{"".join(each)}</objectgroup>'


def json_level(folder, *layers):
    fields = {"orientation": "orthogonal", "width": 4, "height": 3, "tilewidth": 32, "tileheight": 32}
    (folder / "set.tsx").write_text(TILESET)
    fields |= {"tilesets": [{"firstgid": 1, "source": "set.tsx"}], "layers": layers}
    (folder / "level.tmj").write_text(json.dumps(fields))
    return folder / "level.tmj"


def solid_pixels(path, *names):
    """With row 0 at the top."""
    return ~read_map(path, PIXEL, names or None).free[::-1]


def box(left, top, right, bottom):
    pixels = np.zeros((96, 128), bool)
    pixels[top:bottom, left:right] = True
    return pixels


def test_every_way_of_saving_a_layer_gives_the_same_map(tmp_path):
    expected, raw = np.kron(TILES, np.ones((32, 32))) > 0, TILES.tobytes()
    one_by_one = "".join(f'<tile gid="{each}"/>' if each else "<tile/>" for each in TILES.flat)
    for layer in (
        tile_layer(),
        f'<group name="walls">{tile_layer(name="inner")}</group>',
        f'<layer name="walls" width="4" height="3" visible="0"><data>{one_by_one}</data></layer>',
        *(packed_layer(*each) for each in ((raw, ""), (zlib.compress(raw), "zlib"), (gzip.compress(raw), "gzip"))),
    ):
        np.testing.assert_array_equal(solid_pixels(level(tmp_path, layer)), expected)
    path = level(tmp_path, tile_layer())
    path.write_text(path.read_text(), "utf-16")
    np.testing.assert_array_equal(solid_pixels(path), expected)
    layer = {"type": "tilelayer", "name": "walls", "width": 4, "height": 3}
    packed = {"data": base64.b64encode(zlib.compress(raw)).decode(), "encoding": "base64", "compression": "zlib"}
    for data in {"data": TILES.ravel().tolist()}, packed:
        np.testing.assert_array_equal(solid_pixels(json_level(tmp_path, layer | data)), expected)


def test_an_infinite_level_keeps_its_coordinates(tmp_path):
    chunk = '<chunk x="-2" y="-1" width="2" height="2">1,0,0,0</chunk>'
    layers = f'<layer name="walls"><data encoding="csv">{chunk}</data></layer><layer><data encoding="csv"/></layer>'
    grid = read_map(level(tmp_path, layers, 'infinite="1"'), PIXEL)
    assert grid.free[grid.to_cell([-1.5 + 0.5j, -0.5 + 0.5j, -1.5 - 0.5j])].tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("flips", "expected"),
    [
        (0, (32, 32, 48, 40)),
        (0x8, (48, 32, 64, 40)),
        (0x4, (32, 56, 48, 64)),
        (0x2, (32, 32, 40, 48)),
        (0xA, (56, 32, 64, 48)),  # a quarter turn clockwise
    ],
)
def test_a_tiles_collision_shape_turns_with_it(tmp_path, flips, expected):
    tiles = np.zeros((3, 4), int)
    tiles[1, 1] = 2 | flips << 28
    for name in "ground", "crate", "hard", "tile-shapes":
        np.testing.assert_array_equal(solid_pixels(level(tmp_path, tile_layer(tiles, "ground")), name), box(*expected))


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ('x="10" y="20" width="30" height="5"', (10, 20, 40, 25)),
        ('x="-9" y="20.5" width="30.2" height="500"', (0, 20, 22, 96)),
        ('x="50" y="20" width="30" height="5" rotation="90"', (45, 20, 50, 50)),
        ('gid="1" x="10" y="60" width="20" height="40"', (10, 20, 30, 60)),
        ('gid="2" x="10" y="70" width="64" height="64"', (10, 6, 42, 22)),
        ('template="pillar.tx" x="10" y="20"', (10, 20, 18, 26)),
        ('template="pillar.tx" x="10" y="20" width="3" height="4"', (10, 20, 13, 24)),
        ('template="turned.tx" x="10" y="20"', (4, 20, 10, 28)),
        ('template="turned.tx" x="10" y="20" rotation="0"', (10, 20, 18, 26)),
    ],
)
def test_an_object_blocks_where_tiled_shows_it(tmp_path, attributes, expected):
    for file, turn in ("pillar.tx", ""), ("turned.tx", 'rotation="90"'):
        (tmp_path / file).write_text(f'<template><object type="wall" width="8" height="6" {turn}/></template>')
    name = 'name="wall"' * ("template" not in attributes)
    path = level(tmp_path, objects(f"<object {name} {attributes}/>"))
    np.testing.assert_array_equal(solid_pixels(path, "wall"), box(*expected))


@pytest.mark.parametrize("source", [{"template": "door.tx", "y": 0}, {"gid": 2, "y": 32}])
@pytest.mark.parametrize("kind", ["bool", "string"])
def test_an_objects_own_property_outranks_that_of_its_template_or_tile(tmp_path, source, kind):
    def hard(value):
        return f'<properties><property name="hard" type="{kind}" value="{value}"/></properties>'

    (tmp_path / "door.tx").write_text(f'<template><object width="16" height="8">{hard("true")}</object></template>')
    start = "<object " + " ".join(f'{key}="{value}"' for key, value in source.items())
    as_xml = level(tmp_path, objects(f"{start}/>", f'{start} x="64">{hard("false")}</object>'))
    soft = [{"name": "hard", "type": kind, "value": False if kind == "bool" else "false"}]
    as_json = json_level(tmp_path, {"type": "objectgroup", "objects": [source, source | {"x": 64, "properties": soft}]})
    for path in as_xml, as_json:
        np.testing.assert_array_equal(solid_pixels(path, "hard"), box(0, 0, 16, 8))


def test_polygons_and_ellipses_are_covered_to_within_a_cell(tmp_path):
    random, (rows, columns) = np.random.default_rng(0), np.mgrid[:96, :128] + 0.5
    for _ in range(10):
        corners = 60 + 45j + random.uniform(5, 60, 9) * np.exp(2j * np.pi * (np.arange(9) + random.random(9)) / 9)
        points = " ".join(f"{each.real},{each.imag}" for each in corners[:: random.choice([1, -1])])
        solid = solid_pixels(level(tmp_path, objects(f'<object type="wall"><polygon points="{points}"/></object>')))
        middles, polygon = np.c_[columns.ravel(), rows.ravel()], Polygon(np.c_[corners.real, corners.imag])
        is_inside = polygon.contains_points(middles)
        edge = np.linspace(corners, np.roll(corners, 1), 400).ravel()
        assert solid.ravel()[is_inside].all()
        assert np.abs(middles[solid.ravel() & ~is_inside] @ [[1], [1j]] - edge).min(axis=1).max() < 0.9
    ellipse = '<object type="wall" x="10" y="20" width="80" height="40"><ellipse/></object>'
    solid, radii = solid_pixels(level(tmp_path, objects(ellipse))), np.hypot((columns - 50) / 40, (rows - 40) / 20)
    assert solid[radii < 1].all() and not solid[radii > 1.05].any()


def test_named_objects_are_places_and_polylines_patrols_unless_they_block(tmp_path):
    things = objects(
        '<object name="Ann" class="guard" x="16" y="32" width="32" height="64"/>',
        '<object type="guard" x="96" y="16"><point/></object>',
        '<object name="beat" x="32" y="32"><polyline points="0,0 64,32"/></object>',
        '<object name="patrol" x="0" y="0"><polygon points="0,0 32,0 0,32"/></object>',
        '<object name="fence" x="64" y="0"><polyline points="0,0 0,96"/></object>',
    )
    grid = read_map(level(tmp_path, things), PIXEL, ["fence"])
    assert grid.level.places["guard"].tolist() == [1 - 2j, 3 - 0.5j] and len(grid.level.places["Ann"]) == 1
    patrols = {name: line.tolist() for name, line in grid.level.patrols.items()}
    assert patrols == {"beat": [1 - 1j, 3 - 2j], "patrol": [0, 1, -1j, 0]} and len(grid.region_areas()) == 2
    grid.save(tmp_path / "copy.yaml")
    assert read_map(tmp_path / "copy.yaml") == grid


BOMB = zlib.compress(bytes(40_000_000))
REFUSED = {
    "does not say what blocks.*'ground', 'things', 'wall', 'walls'": tile_layer()
    + tile_layer(name="ground")
    + objects('<object name="wall" width="5" height="5"/>'),
    "limit of 2,000,000 tiles": packed_layer(BOMB, "zlib"),
    "unknown encoding 'Base64'": packed_layer(BOMB, "zlib").replace("base64", "Base64"),
    "limit of 16,000,000 bytes": " " * 16_000_000,
    "limit of 200,000 elements": "<objectgroup/>" * 200_000,
    "compressed layer is damaged": packed_layer(gzip.compress(bytes(48)) * 2, "gzip"),
    "compressed by zstd": packed_layer(b"abc", "zstd"),
    "nested more than 100 deep": "<group>" * 200 + "</group>" * 200,
    "does not hold its 4 x 3 tiles": tile_layer(TILES[:2]),
    "limit of 200,000,000 cells": objects('<object name="wall" width="1e6" height="1e6"/>'),
    "pixels away": objects('<object name="wall" x="1e30" width="1" height="1"/>'),
    "needs .*gone.tsx": '<tileset firstgid="9" source="gone.tsx"/>',
    "not valid XML": "<layer>",
    "XML entities": "<!ENTITY",
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_level_that_cannot_be_read_is_named(tmp_path, message):
    with pytest.raises(SteerGymError, match=message):
        read_map(level(tmp_path, REFUSED[message]), PIXEL)


def test_other_kinds_of_level_and_wrong_settings_are_named(tmp_path):
    (tmp_path / "iso.tmx").write_text(MANOR.read_text().replace("orthogonal", "isometric"))
    for name in "world.ldtk", "world.json":
        (tmp_path / name).write_text('{"jsonVersion": "1.5.3", "levels": []}')
    for message, *arguments in (
        ("is isometric, which is not supported", tmp_path / "iso.tmx", PIXEL),
        ("LDtk file, which is not supported", tmp_path / "world.ldtk"),
        ("LDtk file, which is not supported", tmp_path / "world.json", PIXEL),
        ("level.tmj: opacity is '1', but it must be a number", json_level(tmp_path, {"opacity": "1"}), PIXEL),
        ("metres per pixel", MANOR),
        (r"Did you mean 'walls'\? Choose from: .*'floor'", MANOR, PIXEL, ["Wall"]),
        ("is for a Tiled level", ROOT / "baselines" / "manor.png", PIXEL, ["walls"]),
    ):
        with pytest.raises(SteerGymError, match=message):
            read_map(*arguments)


def test_the_commands_take_a_level(cli):
    facts = json.loads(cli("inspect", MANOR, "--resolution", PIXEL, "--solid", "walls", "--json")[1])
    assert facts["places"]["player"] == [[2, -17.5]] and len(facts["patrols"]) == 3 and facts["regions"] == 1
    open_gate = load_scenario(world={"map": MANOR, "resolution": PIXEL, "solid": "walls"})
    assert load_scenario(open_gate, world={"solid": ["walls", "gate"]}).map.free_area == open_gate.map.free_area - 2
    assert load_scenario(open_gate, world={"map": "maze"}).world.solid == "auto"


def test_the_art_lies_on_the_cells_and_is_left_out_if_an_image_is_missing(tmp_path):
    from pygame.surfarray import array3d

    grid = read_map(MANOR, PIXEL, ["walls"])
    is_dark = array3d(draw_art(grid).picture).mean(axis=2).T < 160
    assert (is_dark == ~grid.free[::-1]).mean() > 0.997
    assert draw_art(read_map(shutil.copy(MANOR, tmp_path), PIXEL, ["walls"])) is None
