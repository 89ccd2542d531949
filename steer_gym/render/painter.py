"""One picture of one world."""

import cmath
import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from steer_gym._files import printable
from steer_gym.render import palette
from steer_gym.render.backend import pygame
from steer_gym.render.canvas import Canvas
from steer_gym.render.map_layer import MapLayer, draw_route
from steer_gym.render.marks import Force, Legend, Mark, Path, Ring, Spot
from steer_gym.render.sights import SightLayer
from steer_gym.render.teams import TeamLayer, leader_of, legend_height, subject_of
from steer_gym.render.trail import Trail
from steer_gym.render.view import MARGIN, Viewport
from steer_gym.scenario import Scenario
from steer_gym.scenario.sections.world import wall_segments
from steer_gym.sim.data.scene import Snapshot

STATUS_HEIGHT = 30  # pixels
# A video follows the agent over a map that is wider than so many of its radii, if it would be drawn smaller than so.
WIDEST_VIEW, LEAST_RADIUS = 150, 3  # radii, pixels
FOLLOWING_VIEW = 110  # radii that it then shows
WIDEST_LIVE_VIEW, LIVE_VIEW = 120, 90  # the same two for the play window
BORDER = 2 + 2j  # metres that are shown round whole paths, on such a map
TRAIL_SECONDS = 4.0
FEW_RAYS = 8  # more are drawn pale
RAY_GAP = 6  # pixels round the agent that rays leave clear, or it would be lost where they meet
FORCE_LENGTH = 0.7  # metres drawn for each m/s of steering
LONGEST_FORCE = 3.0  # metres


def _followed(snapshot: Snapshot, legend: Legend) -> complex:
    if legend.has_driven_target and snapshot.target:
        return complex(*snapshot.target.position)
    return complex(*(snapshot.agent if legend.has_player else leader_of(snapshot)).position)


class Painter(Canvas):
    def __init__(self, scenario: Scenario, size: int, is_live: bool = False) -> None:
        """`size` is the arena's longer side in pixels, with its margins. A live view is closer, and glides."""
        self.scenario, self._is_live = scenario, is_live
        low, high = scenario.largest.bounds
        span, room = high - low, size - 2 * MARGIN
        widest = scenario.largest.agent.outer_radius * (
            WIDEST_LIVE_VIEW if is_live else max(WIDEST_VIEW, room / LEAST_RADIUS)
        )
        self._follows = bool(scenario.world.map) and max(span.real, span.imag) > widest
        if self._follows:
            shown = scenario.largest.agent.outer_radius * (LIVE_VIEW if is_live else FOLLOWING_VIEW)
            span = complex(min(span.real, shown), min(span.imag, shown))
        scale = room / max(span.real, span.imag)
        # Even sides, as video codecs want; wide enough for the status line.
        width = 2 * math.ceil(max(span.real * scale / 2 + MARGIN, size * 0.4))
        self._floor_height = 2 * math.ceil(span.imag * scale / 2 + MARGIN - 1e-9)
        self.size = width, self._floor_height + STATUS_HEIGHT + legend_height(scenario)
        self._bounds = low, high
        self._usual_view = Viewport((low + high) / 2, scale, (width, self._floor_height))
        super().__init__(self.size, self._usual_view, font_size=15 if size >= 480 else 13)
        self._map: MapLayer | None = None
        self._prepared: tuple[object, ...] = ()  # what the floor and the walls are for

    def draw(
        self,
        snapshot: Snapshot,
        trail: Trail,
        title: str,
        legend: Legend,
        marks: Sequence[Mark] | None,
        whole_trail: bool,
    ) -> pygame.Surface:
        """The surface is reused by the next call."""
        if self._follows:
            self.view = self._view_of_trail(trail) if whole_trail else self._view_of_leader(snapshot, legend)
        self._prepare(snapshot)
        self.surface.blit(self._floor, (0, 0))
        for corner in trail.cells:
            self.surface.fill(palette.VISITED, self.rect(corner, corner + self.scenario.task.cell_size * (1 + 1j)))
        is_sensing = not snapshot.members or subject_of(snapshot).outcome == "running"
        # Among many agents, one's rays only clutter the picture, so they come with the overlay.
        if not whole_trail and is_sensing and (marks is not None or not snapshot.members):
            self._draw_rays(snapshot)
        if not whole_trail:
            SightLayer(self, self.scenario).draw_cones(snapshot, legend, self._walls, marks is not None)
        for obstacle in snapshot.obstacles:
            self.draw_body(obstacle, palette.OBSTACLE, palette.OBSTACLE_EDGE)
        self._draw_walls()
        steps = None if whole_trail else self.scenario.world.steps_in(TRAIL_SECONDS)
        if self.scenario.target_kind == "shared":
            self._draw_target_trail(trail, steps)
        if not snapshot.members:
            self.draw_trail(trail.agent, palette.AGENT_TRAIL, steps)
        for route in trail.routes if whole_trail else [snapshot.route]:
            draw_route(self.surface, self.view, route)
        self._draw_task_marks(snapshot)
        if snapshot.members:
            TeamLayer(self, self.scenario).draw(snapshot, trail, whole_trail, legend.has_player)
        else:
            self.draw_target(snapshot.target, self.scenario.task)
            self._draw_agent(snapshot)
        SightLayer(self, self.scenario).draw_modes(snapshot, legend)
        if marks is not None and is_sensing:
            self._draw_overlay(snapshot, marks)
        if self._map and self._follows and not whole_trail:
            self._draw_overview(snapshot, legend, self._map)
        self._draw_status(snapshot, title)
        if snapshot.members:
            TeamLayer(self, self.scenario).draw_legend(snapshot, legend, self._floor_height + STATUS_HEIGHT)
        return self.surface

    @staticmethod
    def pixels(surface: pygame.Surface) -> NDArray[np.uint8]:
        width, height = surface.get_size()
        return np.frombuffer(pygame.image.tobytes(surface, "RGB"), np.uint8).reshape(height, width, 3).copy()

    def _prepare(self, snapshot: Snapshot) -> None:
        """Draw what stands still, if that has changed."""
        grid = self.scenario.map_of(snapshot.seed)
        if self._prepared == (snapshot.arena, self.view, grid):
            return
        self._prepared = snapshot.arena, self.view, grid
        low, high = snapshot.arena
        self._floor = self._draw_floor(low, high)
        if grid is not None:
            self._map = self._map if self._map and self._map.grid == grid else MapLayer(grid)
            self._map.draw(self._floor, self.view, self._follows and self._is_live)
        size = {"width": (high - low).real, "height": (high - low).imag}
        self._walls = wall_segments(self.scenario.world.model_copy(update=size))[0]

    def _view_of_trail(self, trail: Trail) -> Viewport:
        points = np.concatenate(
            [list(trail.agent), list(trail.target), *trail.routes, *map(list, trail.members.values())]
        )
        low, high = complex(points.real.min(), points.imag.min()), complex(points.real.max(), points.imag.max())
        view = Viewport.of_box(low - BORDER, high + BORDER, self.view.size)
        return view._replace(scale=min(view.scale, self._usual_view.scale)).following(view.centre, *self._bounds)

    def _view_of_leader(self, snapshot: Snapshot, legend: Legend) -> Viewport:
        place = _followed(snapshot, legend)
        goes_on = snapshot.steps > 0 and self.view.scale == self._usual_view.scale
        return (self.view if goes_on else self._usual_view._replace(centre=place)).following(
            place, *self._bounds, self._is_live
        )

    def _draw_floor(self, low: complex, high: complex) -> pygame.Surface:
        self.surface.fill(palette.PAGE)
        self.surface.fill(palette.FLOOR, self.rect(low, high))
        spacing = 2 * 5 ** math.ceil(math.log(12 / self.scale, 5))  # metres, at least 24 pixels apart
        for x in np.arange(math.ceil(low.real / spacing) * spacing, high.real, spacing):
            self.line(palette.GRID, complex(x, low.imag), complex(x, high.imag))
        for y in np.arange(math.ceil(low.imag / spacing) * spacing, high.imag, spacing):
            self.line(palette.GRID, complex(low.real, y), complex(high.real, y))
        return self.surface.copy()

    def _draw_walls(self) -> None:
        for polygon in self.scenario.world.polygons:
            pygame.draw.polygon(self.surface, palette.OBSTACLE, [self.to_screen(complex(*p)) for p in polygon])
        for start, end in self._walls:
            self.line(palette.WALL, complex(*start), complex(*end), 3)

    def _draw_target_trail(self, trail: Trail, steps: int | None) -> None:
        if self.scenario.target.motion == "still":
            for goal in trail.target if steps is None else ():
                self.circle(palette.TARGET_TRAIL, goal, 5 / self.scale)
        else:
            self.draw_trail(trail.target, palette.TARGET_TRAIL, steps)

    def _draw_overview(self, snapshot: Snapshot, legend: Legend, layer: MapLayer) -> None:
        """In the upper right corner, or the lower left one if whom it follows is near that."""
        agent = complex(*leader_of(snapshot).position)
        target = complex(*snapshot.target.position) if snapshot.target else None
        overview = layer.overview(self.view, agent, target, snapshot.route)
        place = overview.get_rect(topright=(self.size[0] - 2, 2))
        if place.inflate(60, 60).collidepoint(self.to_screen(_followed(snapshot, legend))):
            place.topleft = 2, self._floor_height - place.height - 2
        self.surface.blit(overview, place)

    def _draw_rays(self, snapshot: Snapshot) -> None:
        origin = complex(*snapshot.agent.position) + snapshot.mount * cmath.rect(1, snapshot.heading)
        gap = RAY_GAP / self.scale + (0.0 if snapshot.outline else snapshot.agent.radius or 0.0)
        ends, is_hit = snapshot.ray_ends @ np.array([1, 1j]), np.asarray(snapshot.ray_normals.any(axis=1))
        missed, hit = (palette.RAY_MISS, palette.RAY_HIT) if len(ends) > FEW_RAYS else (palette.SKY, palette.VERMILLION)
        for end, hits in zip(ends.tolist(), is_hit.tolist(), strict=True):
            if (length := abs(end - origin)) > gap:
                self.line(hit if hits else missed, origin + (end - origin) * gap / length, end)
        for end in ends[is_hit].tolist():
            self.circle(palette.VERMILLION, end, 1.75 / self.scale)

    def _draw_task_marks(self, snapshot: Snapshot) -> None:
        for position, radius, end in snapshot.marks:
            if radius is not None:
                self.circle(palette.GREEN, position, radius, 2)
            if end is not None:
                self.line(palette.GREEN, position, end, 2)
            if radius is None and end is None:
                self.cross(palette.GREEN, position)

    def _draw_agent(self, snapshot: Snapshot) -> None:
        centre = complex(*snapshot.agent.position)
        radius = self.draw_agent(palette.AGENT, snapshot.agent, snapshot.heading, snapshot.outline)
        if snapshot.outcome in ("success", "collision", "failure"):
            self.circle(palette.OUTCOMES[snapshot.outcome], centre, radius + 12 / self.scale, 3)

    def _draw_overlay(self, snapshot: Snapshot, marks: Sequence[Mark]) -> None:
        origin, frame = complex(*snapshot.agent.position), cmath.rect(1, snapshot.frame)
        for end, normal in zip(snapshot.ray_ends.tolist(), snapshot.ray_normals.tolist(), strict=True):
            if any(normal):
                self.line(palette.INK, complex(*end), complex(*end) + complex(*normal) * 10 / self.scale)
        paths = [mark for mark in marks if isinstance(mark, Path)]
        for path in sorted(paths, key=lambda path: (path.is_chosen, not path.is_blocked)):
            colour = palette.BLUE if path.is_chosen else palette.PURPLE if path.is_blocked else palette.SKY
            for start, end in itertools.pairwise(path.points):
                self.line(colour, origin + start * frame, origin + end * frame, 3 if path.is_chosen else 1)
        forces = [mark for mark in marks if isinstance(mark, Force)]
        for place, (force, colour) in enumerate(zip(forces, itertools.cycle(palette.FORCES))):
            label = self.font.render(f" {force.label} ", True, colour, palette.FLOOR)
            self.surface.blit(label, (MARGIN + 5, MARGIN + 5 + place * label.get_height()))
            if length := min(abs(force.vector) * FORCE_LENGTH, LONGEST_FORCE):
                direction = force.vector / abs(force.vector) * frame
                self.line(colour, origin, origin + direction * max(length - 6 / self.scale, 0), 2)
                self.triangle(colour, origin + direction * length, direction * 10 / self.scale)
        for mark in marks:
            if isinstance(mark, Ring):
                self.circle(palette.MUTED, origin + mark.centre * frame, mark.radius, 1)
            elif isinstance(mark, Spot):
                self.cross(palette.INK, origin + mark.centre * frame)

    def _draw_status(self, snapshot: Snapshot, title: str) -> None:
        task = self.scenario.task
        digits = 1 if self.scenario.world.step == 0.1 else 2
        parts = [f"{snapshot.time:.{digits}f} s"]
        if task.cells:
            parts.insert(0, f"{snapshot.cells_visited}/{task.cells} cells")
        if task.on_collision == "slide":
            parts.insert(0, f"{snapshot.collisions} hits")
        if snapshot.outcome != "running":
            parts.append(snapshot.outcome)
        bar = pygame.Rect(0, self._floor_height, self.size[0], STATUS_HEIGHT)
        self.surface.fill(palette.PAGE, bar)
        state = self.font.render("   ".join(parts) + "  ", True, palette.OUTCOMES[snapshot.outcome], palette.PAGE)
        name = self.font.render(printable(title), True, palette.INK)
        hidden = max(name.get_width() + state.get_width() + 2 * MARGIN - bar.width, 0)  # paths differ at their ends
        self.surface.blit(name, name.get_rect(midleft=(MARGIN, bar.centery - 3)), name.get_rect().move(hidden, 0))
        self.surface.blit(state, state.get_rect(midright=(bar.right - 2, bar.centery - 3)))
