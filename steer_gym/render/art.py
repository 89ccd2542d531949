"""A game level's own art."""

import cmath
import functools
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.maps import OccupancyMap
from steer_gym.maps.images import read_colours
from steer_gym.maps.level import Sprite
from steer_gym.render import palette
from steer_gym.render.backend import pygame
from steer_gym.render.view import Viewport

MOST_PIXELS = 16_000_000  # a larger level's art is scaled down


class Art(NamedTuple):
    picture: pygame.Surface
    corner: complex  # its upper left one, in the world
    scale: float  # pixels per metre

    def seen_in(self, view: Viewport) -> pygame.Surface:
        surface, zoom = pygame.Surface(view.size), view.scale / self.scale
        surface.fill(palette.PAGE)
        corner = complex(view.to_pixels(np.array(self.corner)))
        left, top = corner.real, corner.imag
        shown = pygame.Rect(-left / zoom - 1, -top / zoom - 1, view.size[0] / zoom + 3, view.size[1] / zoom + 3)
        if part := shown.clip(self.picture.get_rect()):
            scaled = pygame.transform.smoothscale(self.picture.subsurface(part), (part.w * zoom, part.h * zoom))
            surface.blit(scaled, (round(left + part.x * zoom), round(top + part.y * zoom)))
        return surface


def draw_art(grid: OccupancyMap) -> Art | None:
    """None if the map has no art, or if any of its images cannot be read: with gaps, it might hide a wall."""
    level = grid.level
    if not level.art:
        return None
    scale = min(1 / level.pixel, math.sqrt(MOST_PIXELS / (grid.width * grid.height)))
    picture = pygame.Surface((round(grid.width * scale), round(grid.height * scale)), depth=32)
    picture.fill(palette.FLOOR)
    corner, zoom, load = grid.origin + 1j * grid.height, scale * level.pixel, functools.cache(_load)
    for sprite in level.art:
        try:
            copy, middle = _posed(sprite, load(sprite.image, sprite.clear_colour), zoom)
        except SteerGymError:
            return None
        places = (sprite.at + middle - corner.conjugate() / level.pixel) * zoom - complex(*copy.get_size()) / 2
        picture.fblits([(copy, (round(place.real), round(place.imag))) for place in places.tolist()])
    return Art(picture, corner, scale)


def _load(path: Path, clear_colour: tuple[int, ...] | None) -> pygame.Surface:
    colours = read_colours(path)
    if clear_colour:
        colours[(colours[..., :3] == clear_colour[:3]).all(axis=2)] = 0
    return pygame.image.frombytes(colours.tobytes(), colours.shape[1::-1], "RGBA")


def _posed(sprite: Sprite, image: pygame.Surface, zoom: float) -> tuple[pygame.Surface, complex]:
    """The sprite as it lies in its frame, and that frame's middle."""
    corner, across, down = sprite.frame
    if sprite.box is None:
        across, down = image.get_width(), 1j * image.get_height()
    box = image.get_rect().clip([min(abs(each), 2**20) for each in sprite.box] if sprite.box else image.get_rect())
    size = math.ceil(abs(across) * zoom - 1e-6), math.ceil(abs(down) * zoom - 1e-6)
    if not box or max(size) ** 2 > 16 * MOST_PIXELS:
        raise SteerGymError(f"A tile does not fit {sprite.image}.")
    copy = pygame.transform.flip(image.subsurface(box), False, bool((across.conjugate() * down).imag < 0))
    copy = pygame.transform.rotate(pygame.transform.smoothscale(copy, size), -math.degrees(cmath.phase(across)))
    copy.set_alpha(round(255 * min(sprite.opacity, 1)))
    return copy, corner + (across + down) / 2
