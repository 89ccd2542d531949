"""Random grids: square blocks, of which some are filled at random, as in the JaxNav benchmark."""

import numpy as np

from steer_gym.maps.cells import cells_to_cover, side_in_cells

RESOLUTION = 0.1
MOST_FILLED = 48 / 81  # the share of the inner blocks at a density of 1
LEAST_FREE = 10  # blocks that a layout must join, so that a small team has room


def build(
    random: np.random.RandomState, width: float, height: float, passage_width: float, density: float | None
) -> np.ndarray:
    """A block's side is `passage_width`. Free blocks that are cut off from the largest region are filled too."""
    from scipy import ndimage

    side = cells_to_cover(passage_width, RESOLUTION)
    purpose = f"a grid with two blocks of {passage_width:g} m inside its border"
    columns = side_in_cells("width", width, RESOLUTION, 4 * side, purpose)
    rows = side_in_cells("height", height, RESOLUTION, 4 * side, purpose)
    shape = (rows // side - 2, columns // side - 2)
    blocks = shape[0] * shape[1]
    filled = int(blocks * MOST_FILLED * (random.random_sample() if density is None else density))

    while True:
        regions, _ = ndimage.label(random.permutation(blocks).reshape(shape) >= filled)
        sizes = np.bincount(regions.ravel())[1:]
        if sizes.max() >= min(LEAST_FREE, (blocks - filled) // 2):
            break

    inside = (regions != 1 + sizes.argmax()).repeat(side, axis=0).repeat(side, axis=1)
    walls = [(spare // 2, spare - spare // 2) for spare in (rows - inside.shape[0], columns - inside.shape[1])]
    return np.pad(inside, walls, constant_values=True)
