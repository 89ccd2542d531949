"""Clutter: a field of blobs and posts between two side walls, with a clear strip at the bottom and at the top."""

import numpy as np

from steer_gym.maps.cells import cells_to_cover, side_in_cells

RESOLUTION = 0.05
CELLS_PER_BLOCK = 3
BLOCK = CELLS_PER_BLOCK * RESOLUTION  # m; obstacles and the outer wall are made of square blocks
STRIP = 1.9  # m, clear at each end, inside the wall
DRAWN_DENSITIES = (0.1, 1.0)
FILLS = (0.25, 0.41)  # the share of blocks that the automaton starts with, at densities just above 0 and of 1
SMOOTHING_ROUNDS = 3
POSTS_PER_BLOCK = 0.02  # at a density of 1
LEFT_WALL, RIGHT_WALL, FIRST_OBSTACLE = 1, 2, 3  # labels; 0 is the floor


def build(
    random: np.random.RandomState, width: float, height: float, passage_width: float, density: float | None
) -> np.ndarray:
    """A disc as wide as `passage_width` can always get from one strip to the other."""
    from scipy import ndimage

    passage = cells_to_cover(passage_width, BLOCK)
    strip = max(cells_to_cover(STRIP, BLOCK), passage + 1)
    purpose = f"clutter with a passage of {passage_width:g} m"
    columns = side_in_cells("width", width, RESOLUTION, (passage + 3) * CELLS_PER_BLOCK, purpose)
    purpose = f"clutter between two clear strips of {strip * BLOCK:g} m"
    rows = side_in_cells("height", height, RESOLUTION, (2 * strip + 5) * CELLS_PER_BLOCK, purpose)
    drawn_density = random.uniform(*DRAWN_DENSITIES)  # drawn in any case, so that a seed keeps its pattern

    shape = (rows // CELLS_PER_BLOCK - 2 - 2 * strip, columns // CELLS_PER_BLOCK - 2)
    obstacles = _obstacles(random, shape, drawn_density if density is None else density)
    field = _leave_passage(random, obstacles, passage_width)
    regions, _ = ndimage.label(np.pad(~field, ((strip, strip), (0, 0)), constant_values=True))
    blocks = regions != regions[0, 0]  # fills the pockets that obstacles enclose

    inside = blocks.repeat(CELLS_PER_BLOCK, axis=0).repeat(CELLS_PER_BLOCK, axis=1)
    walls = [(spare // 2, spare - spare // 2) for spare in (rows - inside.shape[0], columns - inside.shape[1])]
    return np.pad(inside, walls, constant_values=True)


def _obstacles(random: np.random.RandomState, shape: tuple[int, int], density: float) -> np.ndarray:
    """Blocks as bool: noise that a majority rule has smoothed into blobs, and single posts."""
    from scipy import ndimage

    if density == 0:
        return np.zeros(shape, bool)
    blobs = random.random_sample(shape) < FILLS[0] + density * (FILLS[1] - FILLS[0])
    for _ in range(SMOOTHING_ROUNDS):
        blobs = ndimage.correlate(blobs.astype(np.uint8), np.ones((3, 3), np.uint8), mode="mirror") >= 5
    posts = random.random_sample(shape) < density**2 * POSTS_PER_BLOCK
    return blobs | posts


def _leave_passage(random: np.random.RandomState, obstacles: np.ndarray, passage_width: float) -> np.ndarray:
    """The obstacles without those that would close the field.

    A disc is stopped only by a chain of obstacles from one side wall to the other, with every gap narrower than
    the disc. So obstacles are added in random order, and any that would complete such a chain is left out.
    Unlike clearing a path, this leaves no lane that a policy could learn to look for.
    """
    from scipy import ndimage

    reach = cells_to_cover(passage_width, BLOCK)
    labels, count = ndimage.label(np.pad(obstacles, reach))
    placed = np.zeros_like(labels)
    placed[:, :reach] = LEFT_WALL
    placed[:, -reach:] = RIGHT_WALL
    flat = placed.reshape(-1)

    steps = np.arange(-reach, reach + 1)
    gaps = np.maximum(np.abs(steps) - 1, 0) * BLOCK
    is_near = np.hypot(gaps[:, None], gaps) < passage_width - 1e-9
    near_offsets = (steps[:, None] * placed.shape[1] + steps)[is_near]

    blocks_of = ndimage.value_indices(labels.reshape(-1), ignore_value=0)
    for index in random.permutation(count).tolist():  # each chain has the least of its obstacles' labels
        (blocks,) = blocks_of[index + 1]
        touched = set(flat[blocks[:, None] + near_offsets].ravel().tolist()) - {0}
        if not touched.issuperset((LEFT_WALL, RIGHT_WALL)):
            flat[blocks] = chain = min(touched, default=FIRST_OBSTACLE + index)
            for other in touched - {chain}:
                flat[flat == other] = chain
    return placed[reach:-reach, reach:-reach] > 0
