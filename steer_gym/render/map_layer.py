"""A map and a route in an episode's picture."""

import numpy as np
from numpy.typing import ArrayLike

from steer_gym.maps import FREE, OCCUPIED, UNKNOWN, OccupancyMap
from steer_gym.render import palette
from steer_gym.render.art import draw_art
from steer_gym.render.backend import pygame
from steer_gym.render.view import Viewport

OUTLINE = 3  # a state beside those of the cells
COLOURS = {FREE: palette.FLOOR, OCCUPIED: palette.OBSTACLE_EDGE, UNKNOWN: palette.PAGE, OUTLINE: palette.WALL}
SPARE = 100  # pixels
DASH = 5  # pixels, and as many between two dashes
OVERVIEW_SHARE = 0.27  # of the picture's longer side


class MapLayer:
    """Drawing goes by pixels, so it costs the same however many walls the map has."""

    def __init__(self, grid: OccupancyMap) -> None:
        self.grid = grid
        self._edges = grid.to_world(*np.nonzero(~grid.free & _grown(grid.free)))  # the cells that face free ones
        self._overview: tuple[Viewport, pygame.Surface] | None = None
        self._art = draw_art(grid)
        self._drawn: tuple[Viewport, pygame.Surface] | None = None

    def draw(self, surface: pygame.Surface, view: Viewport, will_move: bool) -> None:
        """A level's art, or else the cells. For a view that will move, more is drawn than shows, and kept."""
        if self._drawn is None or not _holds(self._drawn[0], view):
            spare = 2 * SPARE * will_move
            wider = view._replace(size=(view.size[0] + spare, view.size[1] + spare))
            self._drawn = wider, self._art.seen_in(wider) if self._art else self.surface(wider)
        wider, picture = self._drawn
        x, y = view.to_screen(wider.centre)
        surface.blit(picture, (round(x - wider.size[0] / 2), round(y - wider.size[1] / 2)))

    def surface(self, view: Viewport) -> pygame.Surface:
        """Free space is transparent."""
        width, height = view.size
        across, down = np.ogrid[:width, :height]
        rows, columns = self.grid.to_cell(view.to_world((0, 0)) + (across - 1j * down) / view.scale)
        cells = self.grid.cells
        is_inside = (rows >= 0) & (rows < cells.shape[0]) & (columns >= 0) & (columns < cells.shape[1])
        states = np.where(is_inside, cells[rows * is_inside, columns * is_inside], np.uint8(UNKNOWN))
        if self.grid.resolution * view.scale < 1.5:  # a thin wall may lie between two pixels
            pixels = view.to_pixels(self._edges).round()
            pixels = pixels[(pixels.real >= 0) & (pixels.real < width) & (pixels.imag >= 0) & (pixels.imag < height)]
            states[pixels.real.astype(int), pixels.imag.astype(int)] = OCCUPIED
        is_free = states == FREE
        states[_grown(is_free) & ~is_free] = OUTLINE
        surface = pygame.surfarray.make_surface(states)
        surface.set_palette([pygame.Color(COLOURS[state]) for state in sorted(COLOURS)])
        surface.set_colorkey(FREE)
        return surface

    def overview(self, shown: Viewport, agent: complex, target: complex | None, route: ArrayLike) -> pygame.Surface:
        """The whole map in small, with a frame round the part that is shown."""
        if self._overview is None:
            low, high = self.grid.bounds
            span = high - low
            span *= OVERVIEW_SHARE * max(shown.size) / max(span.real, span.imag)
            view = Viewport.of_box(low, high, (round(span.real) + 7, round(span.imag) + 7), margin=3)
            background, walls = pygame.Surface(view.size), self.surface(view)
            walls.set_palette_at(OUTLINE, pygame.Color(palette.OBSTACLE))
            walls.set_palette_at(OCCUPIED, pygame.Color(palette.OBSTACLE))
            background.fill(palette.FLOOR)
            background.blit(walls, (0, 0))
            pygame.draw.rect(background, palette.INK, background.get_rect(), 1)
            self._overview = view, background
        view, surface = self._overview[0], self._overview[1].copy()
        draw_route(surface, view, route, is_dashed=False)
        frame = pygame.Rect((0, 0), np.multiply(shown.size, view.scale / shown.scale).tolist())
        pygame.draw.rect(surface, palette.MUTED, frame.move_to(center=view.to_screen(shown.centre)), 1)
        for point, colour in ((target, palette.TARGET), (agent, palette.AGENT)):
            if point is not None:
                pygame.draw.aacircle(surface, colour, view.to_screen(point), 3)
        return surface


def draw_route(surface: pygame.Surface, view: Viewport, route: ArrayLike, is_dashed: bool = True) -> None:
    """Dashes are counted from the route's end, so that they stand still as the agent moves."""
    pixels = view.to_pixels(np.asarray(route, complex)[::-1])
    if len(pixels) < 2:
        return
    lengths = np.append(0, np.abs(np.diff(pixels)).cumsum())
    points = np.interp(np.arange(0, lengths[-1] + DASH, DASH), lengths, pixels)
    stride = 2 if is_dashed else 1
    for start, end in zip(points[::stride].tolist(), points[1::stride].tolist(), strict=False):
        if -DASH < start.real < view.size[0] + DASH and -DASH < start.imag < view.size[1] + DASH:
            pygame.draw.aaline(surface, palette.ROUTE, (start.real, start.imag), (end.real, end.imag), 2)


def _holds(wider: Viewport, view: Viewport) -> bool:
    shift, spare = view.centre - wider.centre, wider.half - view.half
    return wider.scale == view.scale and abs(shift.real) <= spare.real and abs(shift.imag) <= spare.imag


def _grown(mask: np.ndarray) -> np.ndarray:
    """With the four neighbours of each place that is set."""
    padded = np.pad(mask, 1)
    return mask | padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]
