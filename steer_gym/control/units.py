"""Between a game's units and the scenario's metres."""

from typing import Any, NamedTuple

from steer_gym._errors import SteerGymError, suggest
from steer_gym.scenario import Scenario
from steer_gym.sim.data.records import Array

UNITS = ("metres", "pixels")


class Units(NamedTuple):
    """Points and vectors are x + yj."""

    size: float = 1.0  # in metres
    corner: complex = 0j  # where the game's (0, 0) lies in the world
    is_y_down: bool = False

    @classmethod
    def named(cls, name: Any, scenario: Scenario) -> "Units":
        """Pixels are counted from the upper left corner of the level or the image."""
        if name not in UNITS:
            raise SteerGymError(f"units: unknown value {name!r}. {suggest(str(name), UNITS)}")
        if name == "metres":
            return cls()
        if scenario.world.resolution == "auto":
            raise SteerGymError("units='pixels' needs world.resolution, the metres for each pixel, such as 1 / 32.")
        grid = scenario.map
        is_image = grid is not None and not grid.level.pixel
        return cls(scenario.world.resolution, grid.origin + 1j * grid.height if grid and is_image else 0j, True)

    def mirrored(self, vectors: Array) -> Array:
        return vectors.conjugate() if self.is_y_down else vectors

    def vectors_in(self, vectors: Array) -> Array:
        return self.mirrored(vectors) * self.size

    def vectors_out(self, vectors: Array) -> Array:
        return self.mirrored(vectors) / self.size

    def points_in(self, points: Array) -> Array:
        return self.vectors_in(points) + self.corner

    def points_out(self, points: Array) -> Array:
        return self.vectors_out(points - self.corner)
