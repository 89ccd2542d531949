"""Drawing shapes that are given in metres."""

import cmath
import itertools
import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from steer_gym.render import palette
from steer_gym.render.backend import font, pygame
from steer_gym.render.view import Viewport
from steer_gym.scenario.sections import TaskSettings
from steer_gym.sim.data.scene import Disc

TRAIL_SHIFTS = ((0, 0), (0.8, 0), (0, 0.8), (-0.8, 0), (0, -0.8))  # pixels; thin lines side by side make a thick one
SUBPIXELS = 4  # the places within a pixel at which a disc can be drawn, along each axis
LARGEST_STAMP = 40  # pixels of radius


@lru_cache(maxsize=512)
def _stamp(colour: str, radius: float, right: float, down: float) -> pygame.Surface:
    """A disc whose centre lies so many pixels from the middle of a square."""
    half = math.ceil(radius) + 1
    x, y = np.ogrid[-half : half + 1, -half : half + 1]
    stamp = pygame.Surface((2 * half + 1, 2 * half + 1), pygame.SRCALPHA)
    stamp.fill(colour)
    pygame.surfarray.pixels_alpha(stamp)[:] = 255 * np.clip(radius + 0.5 - np.hypot(x - right, y - down), 0, 1)
    return stamp


class Canvas:
    def __init__(self, size: tuple[int, int], view: Viewport, font_size: int) -> None:
        self.surface = pygame.Surface(size)
        self.view = view
        self._font_size = font_size

    @property
    def scale(self) -> float:
        """Pixels per metre, in the latest picture."""
        return self.view.scale

    @property
    def font(self) -> pygame.font.Font:
        return font(self._font_size)

    def to_screen(self, point: complex) -> tuple[float, float]:
        return self.view.to_screen(point)

    def to_world(self, pixel: tuple[float, float]) -> complex:
        return self.view.to_world(pixel)

    def rect(self, low: complex, high: complex) -> pygame.Rect:
        (left, bottom), (right, top) = self.to_screen(low), self.to_screen(high)
        return pygame.Rect(round(left), round(top), round(right) - round(left), round(bottom) - round(top))

    def line(self, colour: str, start: complex, end: complex, width: int = 1) -> None:
        pygame.draw.aaline(self.surface, colour, self.to_screen(start), self.to_screen(end), width)

    def circle(self, colour: str, centre: complex, radius: float, width: int = 0) -> None:
        """pygame puts circles on whole pixels, which makes a slow body judder, so small discs are stamped."""
        x, y, size = (round(each * SUBPIXELS) / SUBPIXELS for each in (*self.to_screen(centre), radius * self.scale))
        if width or size > LARGEST_STAMP:
            pygame.draw.aacircle(self.surface, colour, (round(x), round(y)), min(round(size), 4000), width)
        elif size > 0:
            stamp = _stamp(colour, size, x % 1, y % 1)
            self.surface.blit(stamp, stamp.get_rect(center=(math.floor(x), math.floor(y))))

    def cross(self, colour: str, centre: complex) -> None:
        for arm in (4 + 4j, 4 - 4j):
            self.line(colour, centre - arm / self.scale, centre + arm / self.scale, 2)

    def triangle(self, colour: str, tip: complex, shaft: complex) -> None:
        corners = [self.to_screen(p) for p in (tip, tip - shaft * (1 + 0.42j), tip - shaft * (1 - 0.42j))]
        pygame.draw.polygon(self.surface, colour, corners)
        pygame.draw.aalines(self.surface, colour, True, corners)

    def draw_agent(self, colour: str, body: Disc, facing: float, outline: Sequence[complex]) -> float:
        """A disc or an outline, with a mark for its heading. Returns the radius that it fills."""
        centre, heading = complex(*body.position), cmath.rect(1, facing)
        radius = inner = max(body.radius or 0.0, 3 / self.scale)
        if outline and radius * self.scale > 4:
            corners = [self.to_screen(centre + corner * heading) for corner in outline]
            pygame.draw.polygon(self.surface, colour, corners)
            pygame.draw.aalines(self.surface, colour, True, corners)
            xs, ys = np.real(outline), np.imag(outline)
            centre += complex(xs.max() + xs.min(), ys.max() + ys.min()) / 2 * heading
            inner = min(np.ptp(xs), np.ptp(ys)) / 2
        else:
            self.circle(colour, centre, radius)
        if inner * self.scale >= 8:
            self.triangle(palette.FLOOR, centre + heading * inner * 0.7, heading * inner)
        else:  # an arrow would leave little of the colour
            self.line(palette.FLOOR, centre, centre + heading * inner * 0.8)
        return radius

    def draw_body(self, body: Disc, fill: str, edge: str) -> None:
        centre, radius = complex(*body.position), body.radius or 0.0
        self.circle(edge, centre, radius)
        self.circle(fill, centre, radius - min(1.5 / self.scale, radius / 4))
        if speed := abs(complex(*body.velocity)):
            self.line(edge, centre, centre + complex(*body.velocity) / speed * radius)

    def draw_target(self, target: Disc | None, task: TaskSettings) -> None:
        if target is None:
            return
        centre = complex(*target.position)
        if task.goal in ("reach", "arrive"):
            self.circle(palette.TARGET, centre, task.tolerance + 3 / self.scale, 2)
            self.circle(palette.TARGET, centre, 3 / self.scale)
        else:
            self.draw_body(target, palette.VERMILLION if task.goal == "survive" else palette.TARGET, palette.INK)

    def draw_trail(self, points: Sequence[complex], colour: str, steps: int | None, is_thick: bool = True) -> None:
        """The last `steps` points or, with None, all of them and a dot at the start."""
        recent = [self.to_screen(point) for point in itertools.islice(reversed(points), steps)]
        if len(recent) > 1:
            for shift in TRAIL_SHIFTS if is_thick else TRAIL_SHIFTS[:1]:
                pygame.draw.aalines(self.surface, colour, False, np.add(recent, shift).tolist())
        if steps is None and points:
            self.circle(colour, points[0], (5 if is_thick else 2) / self.scale)
