"""What agents can see, and the modes of guards."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from steer_gym.render import palette
from steer_gym.render.backend import font, pygame
from steer_gym.render.canvas import Canvas
from steer_gym.render.marks import Legend
from steer_gym.scenario import Scenario
from steer_gym.scenario.sections import SensorSettings
from steer_gym.sim.data.scene import Disc, Snapshot

MOST_DRAWN = 40  # those nearest to the view's centre
EDGE_POINTS = 48
OPACITY = 70  # of 255
COLOURS = {"patrol": palette.GREEN, "chase": palette.VERMILLION, "search": palette.ORANGE, "return": palette.BLUE}


class Watcher(NamedTuple):
    place: complex
    heading: float
    sensor: SensorSettings
    mode: str


class SightLayer:
    def __init__(self, canvas: Canvas, scenario: Scenario) -> None:
        self.canvas, self.scenario = canvas, scenario

    def draw_cones(self, snapshot: Snapshot, legend: Legend, typed_walls: ArrayLike, has_overlay: bool) -> None:
        """Sight that goes all round would tint most of the picture, so it comes only with the overlay."""
        view = self.canvas.view
        limited = [
            each
            for each in self._watchers(snapshot, legend)
            if each.sensor.sight != "always" and abs(each.place - view.centre) < abs(view.half) + each.sensor.sight
        ]
        if not (shown := [each for each in limited if has_overlay or each.sensor.cone < 360]):
            return
        grid = self.scenario.map_of(snapshot.seed)
        walls = np.array(typed_walls, float).reshape(-1, 4).view(complex)
        walls = walls if grid is None else np.concatenate([walls, grid.segments])
        glass = pygame.Surface(view.size, pygame.SRCALPHA)
        for watcher in shown:
            corners = view.to_pixels(seen_area(watcher, walls, snapshot.obstacles))
            colour = pygame.Color(COLOURS.get(watcher.mode, palette.YELLOW))
            colour.a = OPACITY
            points = np.c_[corners.real, corners.imag].clip(-3e4, 3e4).tolist()
            pygame.draw.polygon(glass, colour, points)
            pygame.draw.aalines(self.canvas.surface, palette.INK, True, points)  # the art may have the cone's colour
        self.canvas.surface.blit(glass, (0, 0))

    def draw_modes(self, snapshot: Snapshot, legend: Legend) -> None:
        for watcher in self._watchers(snapshot, legend) if legend.modes else ():
            if watcher.mode:
                label = font(12).render(f" {watcher.mode} ", True, palette.FLOOR, COLOURS[watcher.mode])
                x, y = self.canvas.to_screen(watcher.place)
                self.canvas.surface.blit(label, label.get_rect(midbottom=(x, y - 12)))

    def _watchers(self, snapshot: Snapshot, legend: Legend) -> list[Watcher]:
        centre = self.canvas.view.centre
        return sorted(self._everyone(snapshot, legend), key=lambda each: abs(each.place - centre))[:MOST_DRAWN]

    def _everyone(self, snapshot: Snapshot, legend: Legend) -> Iterator[Watcher]:
        if not snapshot.members:
            mode = legend.modes.get("", [""])[0]
            yield Watcher(complex(*snapshot.agent.position), snapshot.heading, self.scenario.sensor, mode)
        for name, team in self.scenario.teams.items():
            members = [member for member in snapshot.members if member.team == name]
            for member, mode in zip(members, legend.modes.get(name, [""] * len(members)), strict=True):
                if member.is_present:
                    yield Watcher(complex(*member.body.position), member.heading, team.sensor, mode)


def seen_area(watcher: Watcher, walls: np.ndarray, obstacles: Sequence[Disc]) -> np.ndarray:
    """The corners of the part of a cone that (n, 2) walls and the obstacles leave in sight, as x + yj."""
    sensor, reach = watcher.sensor, float(watcher.sensor.sight)
    angles = np.radians(np.linspace(-0.5, 0.5, EDGE_POINTS) * sensor.cone + sensor.mount.yaw) + watcher.heading
    ways, ends = np.exp(1j * angles)[:, None], walls - watcher.place
    ends = ends[np.abs(ends[:, 0]) < reach + np.abs(ends[:, 1] - ends[:, 0])]
    a, b = ends[:, 0] / ways, ends[:, 1] / ways  # with each way along x
    crosses = (a.imag > 0) != (b.imag > 0)
    hits = np.where(crosses, a.real + (b - a).real * a.imag / np.where(crosses, (a - b).imag, 1), -1)
    if obstacles and not sensor.sees_past_obstacles:
        centres = (np.array([complex(*each.position) for each in obstacles]) - watcher.place) / ways
        depths = np.array([each.radius for each in obstacles]) ** 2 - centres.imag**2
        hits = np.hstack([hits, np.where(depths > 0, centres.real - np.sqrt(np.abs(depths)), -1)])
    edge = ways[:, 0] * hits.min(axis=1, initial=reach, where=hits >= 0)
    return watcher.place + (edge if sensor.cone == 360 else np.append(edge, 0))
