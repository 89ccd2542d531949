"""Maps as images: their pixels, the thresholds that turn greys into cells, and images that come with no YAML file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym._files import named_path
from steer_gym.maps.occupancy import (
    FREE,
    MAX_CELLS,
    OCCUPIED,
    ROS_FREE_THRESHOLD,
    ROS_OCCUPIED_THRESHOLD,
    UNKNOWN,
    OccupancyMap,
    too_large,
)

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".png", ".pgm", ".pbm", ".ppm", ".pnm", ".bmp", ".jpg", ".jpeg", ".gif", ".tif", ".tiff", ".webp")
FORMATS = ("PNG", "PPM", "BMP", "JPEG", "GIF", "TIFF", "WEBP")  # Pillow's names; its PPM includes PGM and PBM
OPAQUE = 255
DARKNESS = np.arange(255, -1, -1) / 255  # of each grey level


def read_image_map(path: Path, resolution: float) -> OccupancyMap:
    """Light is free and dark is occupied, by the thresholds that ROS saves its maps with."""
    grey, alpha = read_pixels(path, turn_upright=True)
    states = trinary(DARKNESS, ROS_FREE_THRESHOLD, ROS_OCCUPIED_THRESHOLD)
    cells = states[grey]
    if alpha is not None:
        cells[alpha < OPAQUE] = UNKNOWN
        if not (cells == FREE).any():  # walls drawn on a transparent background: lay them on white
            ink = (255 - grey).astype(np.uint16) * alpha // OPAQUE
            cells = states[255 - ink]
    return OccupancyMap.centred(cells, resolution, "image")


def trinary(occupancy: np.ndarray, free_threshold: float, occupied_threshold: float) -> np.ndarray:
    """The state of a cell for each occupancy from 0 to 1."""
    states = np.full(occupancy.shape, UNKNOWN, np.uint8)
    states[occupancy <= free_threshold] = FREE
    states[occupancy >= occupied_threshold] = OCCUPIED
    return states


def read_pixels(path: Path, turn_upright: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """Grey and alpha as (rows, columns) uint8, with row 0 at the bottom. An image with no transparency has no alpha.

    `turn_upright` applies the rotation that a camera noted in the file.
    """
    from PIL import ImageOps

    with _opened(path) as image:
        if turn_upright:
            ImageOps.exif_transpose(image, in_place=True)
        grey, alpha = _channels(image, path)
    return grey[::-1], None if alpha is None else alpha[::-1]


def read_colours(path: Path) -> np.ndarray:
    """(rows, columns, 4) uint8 RGBA, with row 0 at the top."""
    if not named_path(str(path)).is_file():
        raise SteerGymError(f"Cannot read {path}: there is no such file.")
    with _opened(path) as image:
        return np.array(image.convert("RGBA"))


@contextmanager
def _opened(path: Path) -> Iterator["Image"]:
    from PIL import Image, UnidentifiedImageError

    try:
        # Pillow warns of sizes that are refused here, and of damage to metadata that no map needs.
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_CELLS:
                raise too_large(path, f"{image.width:,} x {image.height:,}")
            yield image
    except SteerGymError:
        raise
    except Image.DecompressionBombError:
        raise too_large(path, "too many") from None
    except UnidentifiedImageError:
        raise SteerGymError(f"{path} is not a PNG, PGM, BMP, JPEG, GIF, TIFF or WebP image, or is damaged.") from None
    except Exception as error:  # Pillow's decoders report damage with errors of many types
        cause = getattr(error, "strerror", None) or f"the image is damaged ({error})"
        raise SteerGymError(f"Cannot read {path}: {cause}.") from None


def _channels(image: "Image", path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF"):
        levels = np.asarray(image)  # Pillow's own conversion would clip these at 255, not scale them
        grey = np.round(np.arange(65536) / 257).astype(np.uint8)[levels]
        if "transparency" in image.info:
            return grey, np.where(levels == image.info["transparency"], np.uint8(0), np.uint8(OPAQUE))
        return grey, None
    if image.mode in ("I", "F"):
        raise SteerGymError(f"{path} has signed or 32-bit pixels, which have no set white. Save it with 8 or 16 bits.")
    if image.has_transparency_data:
        image = image.convert("RGBA")
        return np.asarray(image.convert("L")), np.asarray(image.getchannel("A"))
    return np.asarray(image.convert("L")), None
