"""One picture of one world."""

import cmath
import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from steer_gym._files import printable
from steer_gym.render import palette
from steer_gym.render.backend import font, pygame
from steer_gym.render.map_layer import MapLayer, draw_route
from steer_gym.render.marks import Force, Legend, Mark, Path, Ring, Spot
from steer_gym.render.teams import TeamLayer, leader_of, legend_height, subject_of
from steer_gym.render.trail import Trail
from steer_gym.render.view import MARGIN, View
from steer_gym.scenario import Scenario
from steer_gym.scenario.floors import map_of
from steer_gym.scenario.sections import TaskSettings
from steer_gym.sim.building.floors import wall_segments
from steer_gym.sim.data.scene import Disc, Snapshot

STATUS_HEIGHT = 30  # pixels
# A video follows the agent over a map that is wider than so many of its radii, if it would be drawn smaller than so.
WIDEST_VIEW, LEAST_RADIUS = 150, 3  # radii, pixels
FOLLOWING_VIEW = 110  # radii that it then shows
BORDER = 2 + 2j  # metres that are shown round whole paths, on such a map
TRAIL_SECONDS = 4.0
TRAIL_SHIFTS = ((0, 0), (0.8, 0), (0, 0.8), (-0.8, 0), (0, -0.8))  # pixels; thin lines side by side make a thick one
FORCE_LENGTH = 0.7  # metres drawn for each m/s of steering
LONGEST_FORCE = 3.0  # metres


class Painter:
    def __init__(self, scenario: Scenario, size: int) -> None:
        """`size` is the arena's longer side in pixels, with its margins."""
        self.scenario = scenario
        low, high = scenario.largest.bounds
        span, room = high - low, size - 2 * MARGIN
        widest = scenario.largest.agent.radius * max(WIDEST_VIEW, room / LEAST_RADIUS)
        self._follows = bool(scenario.world.map) and max(span.real, span.imag) > widest
        if self._follows:
            shown = scenario.largest.agent.radius * FOLLOWING_VIEW
            span = complex(min(span.real, shown), min(span.imag, shown))
        scale = room / max(span.real, span.imag)
        # Even sides, as video codecs want; wide enough for the status line.
        width = 2 * math.ceil(max(span.real * scale / 2 + MARGIN, size * 0.4))
        self._floor_height = 2 * math.ceil(span.imag * scale / 2 + MARGIN - 1e-9)
        self.size = width, self._floor_height + STATUS_HEIGHT + legend_height(scenario)
        self._bounds = low, high
        self._view = self._usual_view = View((low + high) / 2, scale, (width, self._floor_height))
        self._font_size = 15 if size >= 480 else 13
        self._surface = pygame.Surface(self.size)
        self._map: MapLayer | None = None
        self._prepared: tuple[object, ...] = ()  # what the floor and the walls are for

    @property
    def scale(self) -> float:
        """Pixels per metre, in the latest picture."""
        return self._view.scale

    @property
    def _font(self) -> pygame.font.Font:
        return font(self._font_size)

    def to_screen(self, point: complex) -> tuple[float, float]:
        return self._view.to_screen(point)

    def to_world(self, pixel: tuple[float, float]) -> complex:
        return self._view.to_world(pixel)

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
            self._view = self._view_of_trail(trail) if whole_trail else self._view_of_agent(snapshot)
        self._prepare(snapshot)
        self._surface.blit(self._floor, (0, 0))
        for corner in trail.cells:
            self._surface.fill(palette.VISITED, self._rect(corner, corner + self.scenario.task.cell_size * (1 + 1j)))
        is_sensing = not snapshot.members or subject_of(snapshot).outcome == "running"
        # Among many agents, one's rays only clutter the picture, so they come with the overlay.
        if not whole_trail and is_sensing and (marks is not None or not snapshot.members):
            self._draw_rays(snapshot)
        for obstacle in snapshot.obstacles:
            self._draw_body(obstacle, palette.OBSTACLE, palette.OBSTACLE_EDGE)
        self._draw_walls()
        if self.scenario.target_kind == "shared":
            self._draw_target_trail(trail, whole_trail)
        if not snapshot.members:
            self._draw_trail(trail.agent, palette.AGENT_TRAIL, whole_trail)
        for route in trail.routes if whole_trail else [snapshot.route]:
            draw_route(self._surface, self._view, route)
        self._draw_task_marks(snapshot)
        if snapshot.members:
            TeamLayer(self).draw(snapshot, trail, whole_trail, legend.has_player)
        else:
            self._draw_target(snapshot.target, self.scenario.task)
            self._draw_agent(snapshot)
        if marks is not None and is_sensing:
            self._draw_overlay(snapshot, marks)
        if self._map and self._follows and not whole_trail:
            self._draw_overview(snapshot, self._map)
        self._draw_status(snapshot, title)
        if snapshot.members:
            TeamLayer(self).draw_legend(snapshot, legend, self._floor_height + STATUS_HEIGHT)
        return self._surface

    @staticmethod
    def pixels(surface: pygame.Surface) -> NDArray[np.uint8]:
        width, height = surface.get_size()
        return np.frombuffer(pygame.image.tobytes(surface, "RGB"), np.uint8).reshape(height, width, 3).copy()

    def _prepare(self, snapshot: Snapshot) -> None:
        """Draw what stands still, if that has changed."""
        grid = map_of(self.scenario, snapshot.seed)
        if self._prepared == (snapshot.arena, self._view, grid):
            return
        self._prepared = snapshot.arena, self._view, grid
        low, high = snapshot.arena
        self._floor = self._draw_floor(low, high)
        if grid is not None:
            self._map = self._map if self._map and self._map.grid == grid else MapLayer(grid)
            self._floor.blit(self._map.surface(self._view), (0, 0))
        size = {"width": (high - low).real, "height": (high - low).imag}
        self._walls = wall_segments(self.scenario.world.model_copy(update=size))[0]

    def _view_of_trail(self, trail: Trail) -> View:
        points = np.concatenate(
            [list(trail.agent), list(trail.target), *trail.routes, *map(list, trail.members.values())]
        )
        low, high = complex(points.real.min(), points.imag.min()), complex(points.real.max(), points.imag.max())
        view = View.of_box(low - BORDER, high + BORDER, self._view.size)
        return view._replace(scale=min(view.scale, self._usual_view.scale)).following(view.centre, *self._bounds)

    def _view_of_agent(self, snapshot: Snapshot) -> View:
        agent = complex(*leader_of(snapshot).position)
        goes_on = snapshot.steps > 0 and self._view.scale == self._usual_view.scale
        return (self._view if goes_on else self._usual_view._replace(centre=agent)).following(agent, *self._bounds)

    def _draw_floor(self, low: complex, high: complex) -> pygame.Surface:
        self._surface.fill(palette.PAGE)
        self._surface.fill(palette.FLOOR, self._rect(low, high))
        spacing = 2 * 5 ** math.ceil(math.log(12 / self.scale, 5))  # metres, at least 24 pixels apart
        for x in np.arange(math.ceil(low.real / spacing) * spacing, high.real, spacing):
            self._line(palette.GRID, complex(x, low.imag), complex(x, high.imag))
        for y in np.arange(math.ceil(low.imag / spacing) * spacing, high.imag, spacing):
            self._line(palette.GRID, complex(low.real, y), complex(high.real, y))
        return self._surface.copy()

    def _draw_walls(self) -> None:
        for polygon in self.scenario.world.polygons:
            pygame.draw.polygon(self._surface, palette.OBSTACLE, [self.to_screen(complex(*p)) for p in polygon])
        for start, end in self._walls:
            self._line(palette.WALL, complex(*start), complex(*end), 3)

    def _draw_target_trail(self, trail: Trail, is_whole: bool) -> None:
        if self.scenario.target.motion == "still":
            for goal in trail.target if is_whole else ():
                self._circle(palette.TARGET_TRAIL, goal, 5 / self.scale)
        else:
            self._draw_trail(trail.target, palette.TARGET_TRAIL, is_whole)

    def _draw_trail(
        self,
        points: Sequence[complex],
        colour: str,
        is_whole: bool,
        seconds: float = TRAIL_SECONDS,
        is_thick: bool = True,
    ) -> None:
        shown = len(points) if is_whole else self.scenario.world.steps_in(seconds)
        recent = [self.to_screen(point) for point in itertools.islice(reversed(points), shown)]
        if len(recent) > 1:
            for shift in TRAIL_SHIFTS if is_thick else TRAIL_SHIFTS[:1]:
                pygame.draw.aalines(self._surface, colour, False, np.add(recent, shift).tolist())
        if is_whole and points:
            self._circle(colour, points[0], (5 if is_thick else 2) / self.scale)

    def _draw_overview(self, snapshot: Snapshot, layer: MapLayer) -> None:
        """In the upper right corner, or the lower left one if the agent is near that."""
        agent = complex(*leader_of(snapshot).position)
        target = complex(*snapshot.target.position) if snapshot.target else None
        overview = layer.overview(self._view, agent, target, snapshot.route)
        place = overview.get_rect(topright=(self.size[0] - 2, 2))
        if place.inflate(60, 60).collidepoint(self.to_screen(agent)):
            place.topleft = 2, self._floor_height - place.height - 2
        self._surface.blit(overview, place)

    def _draw_rays(self, snapshot: Snapshot) -> None:
        origin = complex(*snapshot.agent.position)
        for end, normal in zip(snapshot.ray_ends.tolist(), snapshot.ray_normals.tolist(), strict=True):
            self._line(palette.RAY_HIT if any(normal) else palette.RAY_MISS, origin, complex(*end))
            if any(normal):
                self._circle(palette.VERMILLION, complex(*end), 2 / self.scale)

    def _draw_body(self, body: Disc, fill: str, edge: str) -> None:
        centre, radius = complex(*body.position), body.radius or 0.0
        self._circle(edge, centre, radius)
        self._circle(fill, centre, (round(radius * self.scale) - 1) / self.scale)
        if speed := abs(complex(*body.velocity)):
            self._line(edge, centre, centre + complex(*body.velocity) / speed * radius)

    def _draw_task_marks(self, snapshot: Snapshot) -> None:
        for position, radius, end in snapshot.marks:
            if radius is not None:
                self._circle(palette.GREEN, position, radius, 2)
            if end is not None:
                self._line(palette.GREEN, position, end, 2)
            if radius is None and end is None:
                self._cross(palette.GREEN, position)

    def _draw_target(self, target: Disc | None, task: TaskSettings) -> None:
        if target is None:
            return
        centre = complex(*target.position)
        if task.goal in ("reach", "arrive"):
            self._circle(palette.TARGET, centre, task.tolerance + 3 / self.scale, 2)
            self._circle(palette.TARGET, centre, 3 / self.scale)
        else:
            self._draw_body(target, palette.VERMILLION if task.goal == "survive" else palette.TARGET, palette.INK)

    def _draw_agent(self, snapshot: Snapshot) -> None:
        centre, heading = complex(*snapshot.agent.position), cmath.rect(1, snapshot.heading)
        radius = max(snapshot.agent.radius or 0.0, 3 / self.scale)
        self._circle(palette.AGENT, centre, radius)
        self._triangle(palette.FLOOR, centre + heading * radius * 0.75, heading * radius * 1.15)
        if snapshot.outcome in ("success", "collision", "failure"):
            self._circle(palette.OUTCOMES[snapshot.outcome], centre, radius + 12 / self.scale, 3)

    def _draw_overlay(self, snapshot: Snapshot, marks: Sequence[Mark]) -> None:
        origin, frame = complex(*snapshot.agent.position), cmath.rect(1, snapshot.frame)
        for end, normal in zip(snapshot.ray_ends.tolist(), snapshot.ray_normals.tolist(), strict=True):
            if any(normal):
                self._line(palette.INK, complex(*end), complex(*end) + complex(*normal) * 10 / self.scale)
        paths = [mark for mark in marks if isinstance(mark, Path)]
        for path in sorted(paths, key=lambda path: (path.is_chosen, not path.is_blocked)):
            colour = palette.BLUE if path.is_chosen else palette.PURPLE if path.is_blocked else palette.SKY
            for start, end in itertools.pairwise(path.points):
                self._line(colour, origin + start * frame, origin + end * frame, 3 if path.is_chosen else 1)
        forces = [mark for mark in marks if isinstance(mark, Force)]
        for place, (force, colour) in enumerate(zip(forces, itertools.cycle(palette.FORCES))):
            label = self._font.render(f" {force.label} ", True, colour, palette.FLOOR)
            self._surface.blit(label, (MARGIN + 5, MARGIN + 5 + place * label.get_height()))
            if length := min(abs(force.vector) * FORCE_LENGTH, LONGEST_FORCE):
                direction = force.vector / abs(force.vector) * frame
                self._line(colour, origin, origin + direction * max(length - 6 / self.scale, 0), 2)
                self._triangle(colour, origin + direction * length, direction * 10 / self.scale)
        for mark in marks:
            if isinstance(mark, Ring):
                self._circle(palette.MUTED, origin + mark.centre * frame, mark.radius, 1)
            elif isinstance(mark, Spot):
                self._cross(palette.INK, origin + mark.centre * frame)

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
        self._surface.fill(palette.PAGE, bar)
        state = self._font.render("   ".join(parts) + "  ", True, palette.OUTCOMES[snapshot.outcome], palette.PAGE)
        name = self._font.render(printable(title).replace("\0", ""), True, palette.INK)
        hidden = max(name.get_width() + state.get_width() + 2 * MARGIN - bar.width, 0)  # paths differ at their ends
        self._surface.blit(name, name.get_rect(midleft=(MARGIN, bar.centery - 3)), name.get_rect().move(hidden, 0))
        self._surface.blit(state, state.get_rect(midright=(bar.right - 2, bar.centery - 3)))

    def _rect(self, low: complex, high: complex) -> pygame.Rect:
        (left, bottom), (right, top) = self.to_screen(low), self.to_screen(high)
        return pygame.Rect(round(left), round(top), round(right) - round(left), round(bottom) - round(top))

    def _line(self, colour: str, start: complex, end: complex, width: int = 1) -> None:
        pygame.draw.aaline(self._surface, colour, self.to_screen(start), self.to_screen(end), width)

    def _circle(self, colour: str, centre: complex, radius: float, width: int = 0) -> None:
        x, y = self.to_screen(centre)
        pygame.draw.aacircle(self._surface, colour, (round(x), round(y)), min(round(radius * self.scale), 4000), width)

    def _cross(self, colour: str, centre: complex) -> None:
        for arm in (4 + 4j, 4 - 4j):
            self._line(colour, centre - arm / self.scale, centre + arm / self.scale, 2)

    def _triangle(self, colour: str, tip: complex, shaft: complex) -> None:
        corners = [self.to_screen(p) for p in (tip, tip - shaft * (1 + 0.42j), tip - shaft * (1 - 0.42j))]
        pygame.draw.polygon(self._surface, colour, corners)
        pygame.draw.aalines(self._surface, colour, True, corners)
