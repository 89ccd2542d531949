"""What a game's level holds beside its walls."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

LDTK = "{} is an LDtk file, which is not supported. Have LDtk export Tiled's .tmx, or a PNG of the walls."


class Frame(NamedTuple):
    """Where a picture lies: its upper left corner, and its two sides from there. All are pixels x + yj, with y down."""

    corner: complex
    across: complex
    down: complex

    def place(self, shares: np.ndarray) -> np.ndarray:
        """For points in the unit square."""
        return self.corner + shares.real * self.across + shares.imag * self.down


class Sprite(NamedTuple):
    image: Path
    box: tuple[int, int, int, int] | None  # left, top, width and height in the image, or None for all of it
    clear_colour: tuple[int, ...] | None
    frame: Frame
    opacity: float
    at: np.ndarray  # (n,) the pixels from which the frame is measured, once for each copy


class Level(NamedTuple):
    """Places and patrols are (n,) x + yj, in the world's metres."""

    places: Mapping[str, np.ndarray] = {}  # the centres of the objects with a name or a class
    patrols: Mapping[str, np.ndarray] = {}
    solid: tuple[str, ...] = ()  # the names of what blocks
    art: tuple[Sprite, ...] = ()  # from the bottom layer up
    pixel: float = 0.0  # in metres. The pixel x + yj is at (x - yj) * pixel
