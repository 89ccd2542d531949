"""Drawing one world as it runs."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from steer_gym.render.marks import Legend, Mark
from steer_gym.render.trail import Trail
from steer_gym.scenario import Scenario
from steer_gym.sim.data.scene import Snapshot

if TYPE_CHECKING:
    import pygame

    from steer_gym.render.painter import Painter
    from steer_gym.render.window import Window


class Viewer:
    """Remembers the trail from one picture to the next, and imports pygame only for the first."""

    def __init__(
        self,
        scenario: Scenario,
        size: int = 560,
        title: str | None = None,
        drivers: Mapping[str, str] | None = None,
        is_live: bool = False,
    ) -> None:
        """`drivers` says, for the legend, who drives the teams that the title does not speak for."""
        self.scenario, self.size, self.title = scenario, size, title or scenario.name
        self.is_live = is_live
        self.legend = Legend(drivers or {})
        self.trail = Trail(scenario)

    def draw(self, snapshot: Snapshot, marks: Sequence[Mark] | None = None, whole: bool = False) -> "pygame.Surface":
        """With `marks`, even none, the overlay is drawn. `whole` draws all of the trail."""
        self.trail.extend(snapshot)
        return self.painter.draw(snapshot, self.trail, self.title, self.legend, marks, whole)

    def picture(
        self, snapshot: Snapshot, marks: Sequence[Mark] | None = None, whole: bool = False
    ) -> NDArray[np.uint8]:
        """(height, width, 3) RGB."""
        return self.painter.pixels(self.draw(snapshot, marks, whole))

    def show(self, snapshot: Snapshot) -> None:
        """Draw in a window, keeping to simulated time."""
        surface = self.draw(snapshot)
        self._window.show(surface, 1 / self.scenario.world.step)

    def close(self) -> None:
        if window := vars(self).pop("_window", None):
            window.close()

    @cached_property
    def painter(self) -> "Painter":
        from steer_gym.render.painter import Painter

        return Painter(self.scenario, self.size, self.is_live)

    @cached_property
    def _window(self) -> "Window":
        from steer_gym.render.window import Window

        return Window(f"steer_gym: {self.title}", self.painter.size)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("painter", "_window")}
