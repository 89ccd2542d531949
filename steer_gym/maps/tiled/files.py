"""Tiled's files, as pytiled-parser's objects.

The library sets no limits, wants UTF-8, and needs attributes that older versions of Tiled did not write. So each file
is opened and prepared here, and the library parses its layers, tilesets and objects.
"""

import base64
import reprlib
import zlib
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pytiled_parser import Layer, Tileset
from pytiled_parser.parsers.json import layer as json_layer
from pytiled_parser.parsers.json import tiled_object as json_object
from pytiled_parser.parsers.json import tileset as json_tileset
from pytiled_parser.parsers.tmx import layer as xml_layer
from pytiled_parser.parsers.tmx import tiled_object as xml_object
from pytiled_parser.parsers.tmx import tileset as xml_tileset
from pytiled_parser.tiled_object import TiledObject

from steer_gym._errors import SteerGymError
from steer_gym._files import MAX_NESTING, named_path, read_document, read_text
from steer_gym.maps.level import LDTK

# Of a level with its tilesets and templates. Empty tiles count too. The shapes are the objects, the chunks, each kind
# of tile in each layer, and their collision shapes.
LIMITS = {"bytes": 16_000_000, "elements": 200_000, "tiles": 2_000_000, "shapes": 30_000, "corners": 1_000_000}
TEMPLATE = "the object's template"  # the property in which its file is kept
FLAGS = ("true", "false")  # the values of the properties that matter
XML_LAYERS = ("layer", "objectgroup", "imagelayer", "group")
DEFAULTS = dict.fromkeys(("id", "x", "y", "width", "height", "offsetx", "offsety", "tilecount", "columns"), 0)
JSON_DEFAULTS = DEFAULTS | dict.fromkeys(("rotation", "spacing", "margin"), 0) | {"opacity": 1, "visible": True}
NUMBERS = JSON_DEFAULTS.keys() - {"visible"} | {"tilewidth", "tileheight", "firstgid", "gid"}
JSON_DEFAULTS |= dict.fromkeys(("name", "compression", "draworder"), "")  # type: ignore[arg-type]


class Document(NamedTuple):
    """A level, or a template, which has one object in place of layers."""

    fields: dict[str, Any]
    tilesets: dict[int, Tileset]  # by the number of their first tile
    layers: list[Layer]
    object: TiledObject | None


class Files:
    """Reads those of one level, each once, within the limits."""

    def __init__(self, level: Path) -> None:
        self.level = level
        self.paths: list[Path] = []
        self._documents: dict[Path, Document] = {}
        self._tilesets: dict[Path, Tileset] = {}
        self._used = dict.fromkeys(LIMITS, 0)

    def document(self, path: Path) -> Document:
        if path not in self._documents:
            self._documents[path] = self._parse(self._open(path), path.parent)
        return self._documents[path]

    def _parse(self, root: Any, folder: Path) -> Document:
        if isinstance(root, Element):
            sets = {int(each.attrib["firstgid"]): self._tileset(each, folder) for each in root.findall("tileset")}
            layers = [xml_layer.parse(each, "utf-8") for each in root if each.tag in XML_LAYERS]
            found = root.find("object")
            return Document(root.attrib, sets, layers, None if found is None else xml_object.parse(found, "utf-8"))
        if "jsonVersion" in root or "__header__" in root:
            raise SteerGymError(LDTK.format(self.level))
        listed = [root["tileset"]] if "tileset" in root else root.get("tilesets", [])
        sets = {int(each["firstgid"]): self._tileset(each, folder) for each in listed}
        layers = [json_layer.parse(each, "utf-8") for each in root.get("layers", [])]
        return Document(root, sets, layers, json_object.parse(root["object"], "utf-8") if "object" in root else None)

    def _tileset(self, node: Any, folder: Path) -> Tileset:
        if source := node.get("source"):
            path = named_path(source, folder).resolve()
            if path not in self._tilesets:
                self._tilesets[path] = _parse_tileset(self._open(path), path.parent)
            return self._tilesets[path]
        return _parse_tileset(node, folder)

    def _open(self, path: Path) -> Any:
        if not path.is_file():
            raise SteerGymError(f"{self.level} needs {path}, but there is no such file.")
        self.paths.append(path)
        self.count("bytes", path.stat().st_size)
        text = read_text(path).lstrip()
        self.count("elements", text.count("<") - text.count("</") + text.count("{"))
        if not text.startswith("<"):
            return self._prepare_json(read_document(path, is_json=True), path)
        if "<!ENTITY" in text:
            raise SteerGymError(f"{path} defines XML entities, which no file of Tiled's does.")
        try:
            root = ElementTree.fromstring(text)
        except ElementTree.ParseError as error:
            raise SteerGymError(f"{path} is not valid XML: {error}.") from None
        self._prepare_xml(root, path, MAX_NESTING)
        return root

    def _prepare_xml(self, node: Element, path: Path, levels: int) -> None:
        if levels < 0:
            raise SteerGymError(f"{path} is nested more than {MAX_NESTING} deep.")
        if node.tag == "data":
            for part in node.findall("chunk") or [node]:
                part.text = part.text if node.get("encoding") else ",".join(tile.get("gid", "0") for tile in part)
                self._count_tiles(part.text, node.attrib)
            return
        node[:] = [child for child in node if _is_needed(child)]
        if node.tag != "tile":  # whose own size would outrank that of its image
            node.attrib = dict.fromkeys(DEFAULTS, "0") | {"name": ""} | node.attrib
        for child in node:
            self._prepare_xml(child, path, levels - 1)
        if template := node.attrib.pop("template", None):
            node[:] = [*node, Element("properties")]
            _keep_upright(node.attrib)
            node.findall("properties")[0].append(Element("property", name=TEMPLATE, value=str(path.parent / template)))

    def _prepare_json(self, node: dict[str, Any], path: Path) -> dict[str, Any]:
        for key, value in node.items():
            if key in NUMBERS and not isinstance(value, int | float):
                raise SteerGymError(f"{path}: {key} is {reprlib.repr(value)}, but it must be a number.")
        if isinstance(node.get("properties"), list):
            values = {each["name"]: str(each.get("value")).lower() for each in node["properties"]}
            node["properties"] = {name: value for name, value in values.items() if value in FLAGS}
        if template := node.pop("template", None):
            node["properties"] = node.get("properties", {}) | {TEMPLATE: str(path.parent / template)}
            _keep_upright(node)
        if node.get("encoding") == "csv":
            del node["encoding"]
        node.pop("wangsets", None)
        for part in [*node.get("chunks", []), node]:
            self._count_tiles(part.get("data", []), node)
        for key in node.keys() & {"layers", "tilesets", "objects"}:
            node[key] = [JSON_DEFAULTS | self._prepare_json(each, path) for each in node[key]]
        for key in node.keys() & {"object", "objectgroup"}:
            node[key] = JSON_DEFAULTS | self._prepare_json(node[key], path)
        for tile in node["tiles"].values() if isinstance(node.get("tiles"), dict) else node.get("tiles", []):
            self._prepare_json(tile, path)
        return node

    def _count_tiles(self, data: Any, layer: dict[str, Any]) -> None:
        """Compressed data is unpacked only as far as the limit."""
        if (encoding := layer.get("encoding", "csv")) not in ("csv", "base64"):
            raise ValueError(f"a layer has the unknown encoding {encoding!r}")
        if not isinstance(data, str) or encoding == "csv":
            return self.count("tiles", data.count(",") + 1 if isinstance(data, str) else len(data))
        packed, compression = base64.b64decode(data), layer.get("compression")
        if not compression:
            return self.count("tiles", len(packed) // 4)
        if compression not in ("zlib", "gzip"):
            raise SteerGymError(
                f"{self.level} has layers compressed by {compression}, which is not supported. "
                "In Tiled's map properties, set the tile layer format to CSV or zlib."
            )
        stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # either header
        self.count("tiles", len(stream.decompress(packed, 4 * LIMITS["tiles"] + 4)) // 4)
        if stream.unused_data or not stream.eof:
            raise ValueError("a compressed layer is damaged")

    def count(self, what: str, number: int) -> None:
        self._used[what] += number
        if self._used[what] > LIMITS[what]:
            raise SteerGymError(
                f"{self.level} is over the limit of {LIMITS[what]:,} {what}. Split it into smaller levels."
            )


def _parse_tileset(node: Any, folder: Path) -> Tileset:
    if isinstance(node, Element):
        return xml_tileset.parse(node, 1, "utf-8", folder)
    return json_tileset.parse(JSON_DEFAULTS | node, 1, "utf-8", folder)


def _keep_upright(fields: dict[str, Any]) -> None:
    """For a template's instance. Once parsed, a rotation of 0 would pass for none, and the template's would hold."""
    if fields.get("rotation") in (0, "0"):
        fields["rotation"] = 360


def _is_needed(node: Element) -> bool:
    """The library stumbles over some of the others."""
    if node.tag == "imagelayer":
        return node.find("image[@source]") is not None
    if node.tag == "data":  # an empty layer of an infinite level has none
        return bool(len(node) or (node.text or "").strip())
    return node.get("value") in FLAGS if node.tag == "property" else node.tag != "wangsets"
