"""Mazes: a depth-first spanning tree over a grid of square cells, with some more walls taken out to make loops."""

import numpy as np

from steer_gym.maps.cells import cells_to_cover, side_in_cells

RESOLUTION = 0.1
WALL = 2  # cells

Place = tuple[int, int]  # a row and a column of the maze


def build(
    random: np.random.RandomState, width: float, height: float, passage_width: float, density: float
) -> np.ndarray:
    """`density` is the share of the inner walls that stay: at 1, one route joins any two places."""
    pitch = cells_to_cover(passage_width, RESOLUTION) + WALL
    purpose = f"a maze with two corridors of {passage_width:g} m"
    columns = side_in_cells("width", width, RESOLUTION, 2 * pitch + WALL, purpose)
    rows = side_in_cells("height", height, RESOLUTION, 2 * pitch + WALL, purpose)
    xs = _wall_lines(columns, pitch)
    ys = _wall_lines(rows, pitch)

    solid = np.ones((rows, columns), bool)
    solid[WALL:-WALL, WALL:-WALL] = False
    opened = _spanning_tree(random, len(ys) - 1, len(xs) - 1)
    for row, column in np.ndindex(len(ys) - 1, len(xs) - 1):
        place = (row, column)
        if row > 0 and ((row - 1, column), place) not in opened and random.random_sample() < density:
            solid[ys[row] : ys[row] + WALL, xs[column] : xs[column + 1] + WALL] = True
        if column > 0 and ((row, column - 1), place) not in opened and random.random_sample() < density:
            solid[ys[row] : ys[row + 1] + WALL, xs[column] : xs[column] + WALL] = True
    return solid


def _wall_lines(length: int, pitch: int) -> list[int]:
    """Where each line of walls starts. The corridors share the cells that are left over."""
    corridors = (length - WALL) // pitch
    return [line * (length - WALL) // corridors for line in range(corridors + 1)]


def _spanning_tree(random: np.random.RandomState, rows: int, columns: int) -> set[tuple[Place, Place]]:
    """The pairs of neighbours with no wall between them, the lower or left one first."""
    unvisited = {(row, column) for row in range(rows) for column in range(columns)}
    trail = [(random.randint(rows), random.randint(columns))]
    unvisited.remove(trail[0])
    opened = set()
    while trail:
        here = trail[-1]
        row, column = here
        neighbours = ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1))
        choices = [place for place in neighbours if place in unvisited]
        if not choices:
            trail.pop()
            continue
        there = choices[int(random.random_sample() * len(choices))]
        opened.add((min(here, there), max(here, there)))
        unvisited.remove(there)
        trail.append(there)
    return opened
