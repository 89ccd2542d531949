"""Which part of the world a picture shows."""

from typing import NamedTuple

import numpy as np

MARGIN = 10  # pixels


class Viewport(NamedTuple):
    centre: complex
    scale: float  # pixels per metre
    size: tuple[int, int]  # pixels

    @classmethod
    def of_box(cls, low: complex, high: complex, size: tuple[int, int], margin: int = MARGIN) -> "Viewport":
        """The closest view that holds the box."""
        span = high - low
        scale = min((size[0] - 2 * margin) / span.real, (size[1] - 2 * margin) / span.imag)
        return cls((low + high) / 2, scale, size)

    @property
    def half(self) -> complex:
        """From the centre to the upper right corner, in metres."""
        return complex(*self.size) / (2 * self.scale)

    def to_screen(self, point: complex) -> tuple[float, float]:
        offset = (point - self.centre) * self.scale
        x, y = self.size[0] / 2 + offset.real, self.size[1] / 2 - offset.imag
        return min(max(x, -3e4), 3e4), min(max(y, -3e4), 3e4)

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        """Complex points as column + row * j, with fractions."""
        return ((points - self.centre) * self.scale).conjugate() + complex(*self.size) / 2

    def to_world(self, pixel: tuple[float, float]) -> complex:
        return self.centre + complex(pixel[0] - self.size[0] / 2, self.size[1] / 2 - pixel[1]) / self.scale

    def following(self, point: complex, low: complex, high: complex, is_smooth: bool = False) -> "Viewport":
        """A view of the point, within the box. Unless smooth, it moves only now and then, which keeps videos small."""

        def along(centre: float, half: float, place: float, least: float, most: float) -> float:
            inset = min(half - MARGIN / self.scale, (most - least) / 2)
            wanted = centre if abs(place - centre) < 0.6 * half and not is_smooth else place
            return min(max(wanted, least + inset), most - inset)

        x = along(self.centre.real, self.half.real, point.real, low.real, high.real)
        y = along(self.centre.imag, self.half.imag, point.imag, low.imag, high.imag)
        return self._replace(centre=complex(x, y))
