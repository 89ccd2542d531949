"""Floor plans: a building is divided into corridors and rooms, which are then joined by doors and furnished.

Lengths are in cells, except where metres are named. Axis 0 counts rows and axis 1 columns.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.maps.cells import cells_to_cover, side_in_cells

RESOLUTION = 0.1
OUTER_WALL, WALL = 2, 1
JAMB = 2  # the least wall on each side of a door
CORRIDOR_EXTRA = (6, 10)  # how much wider than a door the corridors are
SMALLEST_ROOM = 0.6  # as a share of room_size, like the next three
LARGEST_ROOM = (1.2, 1.8)
CORRIDOR_FROM = (2.0, 2.8)  # a block that is this large both ways gets a corridor
BRANCH_FROM = (3.0, 6.0)  # a block that is this long beside a corridor gets a branch
CORRIDOR_DOOR_CHANCE = 0.85  # for a room beside a corridor; without one it is entered through another room
LOOP_CHANCE = 0.2  # of a door between two spaces that are already connected
OPEN_PLAN_CHANCE = 0.15  # that two rooms are joined by taking out their wall, not by a door
FURNITURE_SIZES = ((4, 4), (4, 12), (5, 8), (6, 14), (6, 20), (8, 8), (8, 16), (9, 20))
FURNITURE_TRIES = 0.02  # for each cell of a room's floor, at a density of 1
AGAINST_WALL_CHANCE = 0.4  # on each axis

Span = tuple[int, int]  # the first cell, and one past the last
Box = tuple[Span, Span]  # rows and columns


class Space(NamedTuple):
    box: Box
    is_corridor: bool


class SharedWall(NamedTuple):
    first: int  # indices of the spaces on its two sides
    second: int
    axis: int  # the one that leads through the wall
    box: Box


def build(
    random: np.random.RandomState, width: float, height: float, passage_width: float, room_size: float, density: float
) -> np.ndarray:
    """A square as wide as `passage_width` can reach every free cell. `density` sets the amount of furniture."""
    door = cells_to_cover(passage_width, RESOLUTION)
    narrowest = door + 2 * JAMB
    room = round(room_size / RESOLUTION)
    if room < narrowest:
        raise SteerGymError(
            f"A room_size of {room_size:g} m is too small for doors of {passage_width:g} m. "
            f"Raise room_size to {narrowest * RESOLUTION:g} m, or lower passage_width."
        )
    purpose = f"a room with a door of {passage_width:g} m"
    columns = side_in_cells("width", width, RESOLUTION, narrowest + 2 * OUTER_WALL, purpose)
    rows = side_in_cells("height", height, RESOLUTION, narrowest + 2 * OUTER_WALL, purpose)

    divider = _Divider(
        random,
        room,
        smallest=max(narrowest, round(SMALLEST_ROOM * room)),
        corridor=door + random.randint(CORRIDOR_EXTRA[0], CORRIDOR_EXTRA[1] + 1),
    )
    spaces = list(divider.block(((OUTER_WALL, rows - OUTER_WALL), (OUTER_WALL, columns - OUTER_WALL)), None))
    owners = np.full((rows, columns), -1, np.int32)
    for index, space in enumerate(spaces):
        owners[_slices(space.box)] = index
    solid = owners < 0

    keep_clear = np.zeros_like(solid)
    walls = [wall for wall in _shared_walls(spaces, owners) if _length(wall.box[1 - wall.axis]) >= narrowest]
    for opening, axis in _openings(random, spaces, walls, door):
        solid[_slices(opening)] = False
        keep_clear[_slices(_with_span(opening, axis, _widened(opening[axis], door)))] = True
    for space in spaces:
        if not space.is_corridor:
            _furnish(random, solid, keep_clear, space.box, door, density)
    return solid


class _Divider(NamedTuple):
    """Cuts a block in two again and again, first by corridors and then by walls."""

    random: np.random.RandomState
    room: int
    smallest: int  # side of a room; wide enough for a door, so that the two sides of every cut can be joined
    corridor: int

    def block(self, box: Box, last_axis: int | None) -> Iterator[Space]:
        """`last_axis` is the one that leads across the corridor beside this block, if there is one."""
        sides = [_length(span) for span in box]
        # The first corridor mostly runs along the longer side. Each later one is at right angles, so the two meet.
        long_axis = int(sides[1] * self._between(0.5, 2.0) > sides[0])
        axis = 1 - (long_axis if last_axis is None else last_axis)
        gap = self.corridor + 2 * WALL
        is_large = min(sides) >= self.room * self._between(*CORRIDOR_FROM)
        is_long = last_axis is not None and sides[axis] >= self.room * self._between(*BRANCH_FROM)
        if not (is_large or is_long) or sides[axis] < 2 * self.smallest + gap:
            yield from self.rooms(box)
            return
        before, after = self._cut(box, axis, gap)
        yield Space(_with_span(box, axis, (before[axis][1] + WALL, after[axis][0] - WALL)), True)
        yield from self.block(before, axis)
        yield from self.block(after, axis)

    def rooms(self, box: Box) -> Iterator[Space]:
        axis = int(_length(box[1]) > _length(box[0]))
        largest = self.room * self._between(*LARGEST_ROOM)
        if _length(box[axis]) < max(largest, 2 * self.smallest + WALL):
            yield Space(box, False)
            return
        for part in self._cut(box, axis, WALL):
            yield from self.rooms(part)

    def _between(self, low: float, high: float) -> float:
        """As `random.uniform`, in a tenth of the time."""
        return low + (high - low) * self.random.random_sample()

    def _cut(self, box: Box, axis: int, gap: int) -> tuple[Box, Box]:
        start, stop = box[axis]
        least = max(self.smallest, (stop - start - gap) // 4)
        at = self.random.randint(start + least, stop - gap - least + 1)
        return _with_span(box, axis, (start, at)), _with_span(box, axis, (at + gap, stop))


def _shared_walls(spaces: list[Space], owners: np.ndarray) -> Iterator[SharedWall]:
    """The wall between each space and each neighbour above it or to its right."""
    for index, (box, _) in enumerate(spaces):
        for axis, lines in enumerate((owners, owners.T)):
            edge, ours = box[axis][1], box[1 - axis]
            for other in sorted(set(lines[edge + WALL, ours[0] : ours[1]].tolist()) - {-1}):
                theirs = spaces[other].box[1 - axis]
                through, along = (edge, edge + WALL), (max(ours[0], theirs[0]), min(ours[1], theirs[1]))
                yield SharedWall(index, other, axis, (along, through) if axis else (through, along))


def _openings(
    random: np.random.RandomState, spaces: list[Space], walls: list[SharedWall], door: int
) -> Iterator[tuple[Box, int]]:
    """The pieces of wall to take out, each with the axis that leads through it. They connect every space."""

    def rank(wall: SharedWall) -> float:
        """Corridors are joined first, then most rooms to a corridor, and then the rest."""
        rooms = sum(not spaces[index].is_corridor for index in (wall.first, wall.second))
        if rooms == 1 and random.random_sample() > CORRIDOR_DOOR_CHANCE:
            rooms = 2
        return rooms + random.random_sample()

    parts = list(range(len(spaces)))  # spaces that are connected have the same number
    for wall in sorted(walls, key=rank):
        corridors = spaces[wall.first].is_corridor + spaces[wall.second].is_corridor
        first, second = parts[wall.first], parts[wall.second]
        parts, is_needed = [first if part == second else part for part in parts], first != second
        if corridors == 2:
            yield wall.box, wall.axis
        elif is_needed or random.random_sample() < LOOP_CHANCE:
            if corridors == 0 and random.random_sample() < OPEN_PLAN_CHANCE:
                yield wall.box, wall.axis
            else:
                start, stop = wall.box[1 - wall.axis]
                at = random.randint(start + JAMB, stop - JAMB - door + 1)
                yield _with_span(wall.box, 1 - wall.axis, (at, at + door)), wall.axis


def _furnish(
    random: np.random.RandomState, solid: np.ndarray, keep_clear: np.ndarray, room: Box, passage: int, density: float
) -> None:
    """Each piece touches a wall or leaves a passage beside it, and leaves a passage to other pieces and at doors."""
    taken = keep_clear[_slices(room)].copy()
    floor = solid[_slices(room)]
    tries = int(floor.size * FURNITURE_TRIES * density + random.random_sample())
    for _ in range(tries):
        size = FURNITURE_SIZES[int(random.random_sample() * len(FURNITURE_SIZES))]
        if random.random_sample() < 0.5:
            size = (size[1], size[0])
        rows = _furniture_span(random, size[0], floor.shape[0], passage)
        columns = _furniture_span(random, size[1], floor.shape[1], passage)
        if rows is None or columns is None or np.count_nonzero(taken[_slices((rows, columns))]):
            continue
        floor[_slices((rows, columns))] = True
        taken[_slices((_widened(rows, passage), _widened(columns, passage)))] = True


def _furniture_span(random: np.random.RandomState, size: int, side: int, passage: int) -> Span | None:
    """Where a piece stands along one side of a room, if it fits."""
    spare = side - size
    if spare < passage:
        return None
    if spare < 2 * passage or random.random_sample() < AGAINST_WALL_CHANCE:
        start = 0 if random.random_sample() < 0.5 else spare
    else:
        start = passage + int(random.random_sample() * (spare - 2 * passage + 1))
    return start, start + size


def _length(span: Span) -> int:
    return span[1] - span[0]


def _widened(span: Span, margin: int) -> Span:
    return max(span[0] - margin, 0), span[1] + margin


def _with_span(box: Box, axis: int, span: Span) -> Box:
    return (span, box[1]) if axis == 0 else (box[0], span)


def _slices(box: Box) -> tuple[slice, slice]:
    (bottom, top), (left, right) = box
    return slice(bottom, top), slice(left, right)
