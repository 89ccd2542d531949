"""A level's layers as a flat list of pieces. Points are the level's pixels, x + yj with y down."""

import cmath
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pytiled_parser import ImageLayer, LayerGroup, ObjectLayer, TileLayer, Tileset, tiled_object
from pytiled_parser import Tile as TileEntry

from steer_gym.maps.level import Frame, Sprite
from steer_gym.maps.tiled.files import TEMPLATE, Document, Files

TILE_SHAPES = "tile-shapes"  # the name of every tile that has collision shapes
FLIP_ACROSS, FLIP_DOWN, FLIP_DIAGONAL, TILE_NUMBER = 1 << 31, 1 << 30, 1 << 29, (1 << 28) - 1
SQUARE = np.array([0, 1, 1 + 1j, 1j, 0])
CORNERS = 48  # of the polygon that is drawn round an ellipse
CIRCLE = 0.5 + 0.5j + np.exp(2j * np.pi * (np.arange(CORNERS + 1) + 0.5) / CORNERS) / (2 * np.cos(np.pi / CORNERS))


class Outline(NamedTuple):
    points: np.ndarray  # a filled one ends where it began
    is_filled: bool


class Piece(NamedTuple):
    """An object, or all the copies of one tile in a layer."""

    names: frozenset[str]  # by which `world.solid` may mean it
    at: np.ndarray  # (copies,)
    outlines: list[Outline]  # what blocks if it is solid, from each of those points
    sprite: Sprite | None
    labels: tuple[str, ...] = ()  # an object's own name and class
    centre: complex = 0j
    line: np.ndarray | None = None  # the points of a polyline or a polygon
    layer: str = ""


class Tile(NamedTuple):
    tileset: Tileset
    entry: TileEntry
    flips: int

    @property
    def size(self) -> complex:
        return complex(self.entry.width or self.tileset.tile_width, self.entry.height or self.tileset.tile_height)


class Setting(NamedTuple):
    """What a layer hands down."""

    names: frozenset[str] = frozenset()
    offset: complex = 0j
    opacity: float = 1.0


class Pieces:
    def __init__(self, files: Files, level: Document) -> None:
        self._files, self._level = files, level
        self.tile_size = complex(int(level.fields["tilewidth"]), int(level.fields["tileheight"]))
        self.is_infinite = level.fields.get("infinite") in (True, "1")
        self.extents: list[complex] = []  # the corners of the tile layers' blocks
        self.all = list(self._of_layers(level.layers, Setting()))

    def _of_layers(self, layers: list[Any], above: Setting) -> Iterator[Piece]:
        for layer in layers:
            opacity = above.opacity * layer.opacity * layer.visible
            own = Setting(above.names | _names_of(layer), above.offset + complex(*layer.offset), opacity)
            if isinstance(layer, LayerGroup):
                yield from self._of_layers(layer.layers or [], own)
            elif isinstance(layer, TileLayer):
                yield from self._of_tiles(layer, own)
            elif isinstance(layer, ObjectLayer):
                yield from (self._of_object(each, own)._replace(layer=layer.name) for each in layer.tiled_objects)
            elif isinstance(layer, ImageLayer) and layer.image.name:
                at, image = np.array([own.offset]), (self._files.level.parent / layer.image).absolute()
                yield Piece(
                    frozenset(), at, [], Sprite(image, None, layer.transparent_color, Frame(0, 0, 0), opacity, at)
                )

    def _of_tiles(self, layer: TileLayer, setting: Setting) -> Iterator[Piece]:
        blocks: Any = [(each.coordinates, each.size, each.data) for each in layer.chunks or ()]
        numbers, places, cell = [np.zeros(0, np.int64)], [np.zeros(0, complex)], self.tile_size
        whole: Any = [((0, 0), layer.size, layer.data or [])]
        for (x, y), (width, height), data in blocks if self.is_infinite else whole:
            if [len(row) for row in data] != [width] * min(int(height), len(data) + 1):
                raise ValueError(f"the layer {layer.name!r} does not hold its {width} x {height} tiles")
            grid = np.array(data, np.int64)
            rows, columns = np.nonzero(grid)
            numbers.append(grid[rows, columns])
            places.append(setting.offset + _stretched(columns + x + 1j * (rows + y), cell))
            self.extents += [_stretched(complex(x, y), cell), _stretched(complex(x + width, y + height), cell)]
        every = np.concatenate(numbers)
        order = every.argsort(kind="stable")
        kinds, firsts = np.unique(every[order], return_index=True)
        self._files.count("shapes", len(kinds) + len(blocks))
        for number, at in zip(kinds.tolist(), np.split(np.concatenate(places)[order], firsts[1:]), strict=False):
            tile = _tile(self._level.tilesets, number)
            size = complex(tile.size.imag, tile.size.real) if number & FLIP_DIAGONAL else tile.size
            frame = _frame(tile, 1j * (cell.imag - size.imag), size, 1)  # a larger tile stands on its cell's foot
            yield self._piece(tile, frame, at, setting, _stretched(SQUARE, cell))

    def _of_object(self, given: Any, setting: Setting) -> Piece:
        shape, tile = self._completed(given)
        at, turn = np.array([setting.offset + complex(*shape.coordinates)]), _turn_of(shape)
        setting = setting._replace(names=setting.names | _names_of(shape), opacity=setting.opacity * shape.visible)
        if tile:
            size = complex(*shape.size) or tile.size
            frame = _frame(tile, -_stretched(_anchor(tile.tileset.alignment), size), size, turn)
            piece = self._piece(tile, frame, at, setting, frame.place(SQUARE))
            piece = piece._replace(names=piece.names - _flags_of(shape, False) | setting.names)  # over its tile's
            centre = frame.corner + (frame.across + frame.down) / 2
        else:
            outline = _outline(shape)
            points = outline.points
            centre = turn * complex(points.real.min() + points.real.max(), points.imag.min() + points.imag.max()) / 2
            outlines = [outline._replace(points=points * turn)] if points.any() else []
            line = at + points * turn if hasattr(shape, "points") else None
            piece = Piece(setting.names, at, outlines, None, line=line)
        labels = dict.fromkeys(filter(None, (shape.name, shape.class_ or (tile and tile.entry.class_))))
        return piece._replace(labels=tuple(map(str, labels)), centre=complex(at[0] + centre))

    def _completed(self, shape: Any) -> tuple[Any, Tile | None]:
        """An object with what it takes from its template, and its tile if it is one."""
        tilesets = self._level.tilesets
        if file := shape.properties.get(TEMPLATE):
            template = self._files.document(Path(file))
            base: Any = template.object
            own = {name: value for name, value in vars(shape).items() if value not in ("", 0, (0, 0), None)}
            own |= {"coordinates": shape.coordinates, "properties": base.properties | shape.properties}
            own["visible"] = shape.visible and base.visible
            tilesets = tilesets if "gid" in own else template.tilesets
            shape = (type(base) if isinstance(shape, tiled_object.Rectangle) else type(shape))(**vars(base) | own)
        self._files.count("shapes", 1)
        self._files.count("corners", len(getattr(shape, "points", ())))
        return shape, _tile(tilesets, shape.gid) if isinstance(shape, tiled_object.Tile) else None

    def _piece(self, tile: Tile, frame: Frame, at: np.ndarray, setting: Setting, whole: np.ndarray) -> Piece:
        """A tile blocks with its collision shapes, or with none, as a `whole`."""
        tileset, entry, size = tile.tileset, tile.entry, tile.size
        outlines = []
        for given in getattr(entry.objects, "tiled_objects", ()):
            shape = self._completed(given)[0]
            points, is_filled = _outline(shape)
            if points.any():
                shares = _stretched(
                    complex(*shape.coordinates) + points * _turn_of(shape), complex(1 / size.real, 1 / size.imag)
                )
                outlines.append(Outline(frame.place(shares), is_filled))
        left, top = entry.x, entry.y
        if not entry.image:
            across = (tileset.image_width or 0) - tileset.margin + tileset.spacing
            row, column = divmod(entry.id, tileset.columns or max(across // (tileset.tile_width + tileset.spacing), 1))
            left = tileset.margin + column * (tileset.tile_width + tileset.spacing)
            top = tileset.margin + row * (tileset.tile_height + tileset.spacing)
        image, box = entry.image or tileset.image, (int(left), int(top), int(size.real), int(size.imag))
        sprite = Sprite(image, box, tileset.transparent_color, frame, setting.opacity, at) if image else None
        names = setting.names | _names_of(entry) | ({TILE_SHAPES} if outlines else set())
        return Piece(names, at, outlines or [Outline(whole, True)], sprite)


def _tile(tilesets: Mapping[int, Tileset], number: int) -> Tile:
    first = max((each for each in tilesets if each <= number & TILE_NUMBER), default=None)
    if first is None:
        raise ValueError(f"no tileset has the tile {number & TILE_NUMBER}")
    tileset, own = tilesets[first], (number & TILE_NUMBER) - first
    return Tile(tileset, (tileset.tiles or {}).get(own) or TileEntry(id=own), number & ~TILE_NUMBER)


def _frame(tile: Tile, corner: complex, size: complex, turn: complex) -> Frame:
    """For a tile that fills the box at `corner`, flipped in Tiled's order, and then turned about 0."""
    points = np.array([0, 1j, 1] if tile.flips & FLIP_DIAGONAL else [0, 1, 1j])
    points = 1 - points.conjugate() if tile.flips & FLIP_ACROSS else points
    points = 1j + points.conjugate() if tile.flips & FLIP_DOWN else points
    start, right, below = turn * (corner + complex(*tile.tileset.tile_offset or (0, 0)) + _stretched(points, size))
    return Frame(start, right - start, below - start)


def _outline(shape: Any) -> Outline:
    """Before it is turned. A point or a text has only zeros."""
    if isinstance(shape, tiled_object.Polygon | tiled_object.Polyline):
        points, is_filled = [complex(*each) for each in shape.points], isinstance(shape, tiled_object.Polygon)
        return Outline(np.array(points + points[:1] * is_filled), is_filled)
    size = 0j if isinstance(shape, tiled_object.Point | tiled_object.Text) else complex(*shape.size)
    return Outline(_stretched(CIRCLE if isinstance(shape, tiled_object.Ellipse) else SQUARE, size), True)


def _anchor(alignment: str | None) -> complex:
    """The point of a tile object that its coordinates give, in the unit square."""
    word = "bottomleft" if alignment in (None, "unspecified") else str(alignment)
    return complex(1 + ("right" in word) - ("left" in word), 1 + ("bottom" in word) - ("top" in word)) / 2


def _names_of(thing: Any) -> frozenset[str]:
    """Its name, its class and its properties that are true."""
    return frozenset(str(name) for name in (getattr(thing, "name", ""), thing.class_, *_flags_of(thing, True)) if name)


def _flags_of(thing: Any, state: bool) -> set[str]:
    return {name for name, value in (thing.properties or {}).items() if value in (state, str(state).lower())}


def _turn_of(shape: Any) -> complex:
    return cmath.rect(1, math.radians(shape.rotation))


def _stretched(points: Any, size: complex) -> Any:
    return points.real * size.real + 1j * points.imag * size.imag
