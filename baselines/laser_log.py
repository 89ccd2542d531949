"""How often `act` takes a still wall for something that moves, on a real laser log.

python baselines/laser_log.py LOG

LOG is in CARMEN's format, with a 180° scanner and corrected poses, such as Freiburg building 079 of the Radish data
sets. A wall is a cell of 10 cm in which at least 30 of the log's scans end.
"""

import sys
from pathlib import Path

import numpy as np

import steer_gym
from steer_gym.steering import Steering

CELL, WALL_HITS, RANGE = 0.1, 30, 8.0


class Watch(Steering):
    """It keeps the hits that seem to move, in the robot's frame."""

    def __init__(self):
        self.moving = []

    def get_steering(self, obs):
        hits = obs.ray_distance[0] * (obs.layout.ray_directions @ [1, 1j])
        self.moving.append(hits[obs.ray_velocity[0].any(axis=1)])
        return obs.velocity * 0


def cells_of(points: np.ndarray) -> np.ndarray:
    return np.unique((points / CELL).round())


def main(path: Path) -> None:
    lines = [line.split() for line in path.read_text().splitlines() if line.startswith("FLASER")]
    beams = int(lines[0][1])
    numbers = np.array([[*line[2 : beams + 5], line[-1]] for line in lines], float)
    ranges, (x, y, headings, times) = numbers[:, :beams], numbers[:, beams:].T
    angles, places = np.linspace(-np.pi / 2, np.pi / 2, beams, endpoint=False), x + 1j * y
    points = places[:, None] + ranges * np.exp(1j * (angles + headings[:, None]))
    seen = [cells_of(each[is_near]) for each, is_near in zip(points, ranges < RANGE, strict=True)]
    cells, counts = np.unique(np.concatenate(seen), return_counts=True)
    walls, seconds = set(cells[counts >= WALL_HITS].tolist()), np.diff(times).clip(0.01, 1)
    speeds = (np.diff(places) * np.exp(-1j * headings[:-1])).real / seconds
    velocities = np.c_[speeds, np.diff(np.unwrap(headings)) / seconds]

    watch, found = Watch(), []
    changes = {"sensor": {"fov": 178, "route": False}, "world": {"step": 0.2}, "agent": {"radius": 0.1}}
    controller = steer_gym.load_controller(watch, "Navigate", **changes)
    for k in range(1, len(seconds)):
        pose = x[k], y[k], headings[k]
        controller.act(ranges[k], angles, (30, 0), velocities[k - 1], dt=seconds[k], range_max=50, pose=pose)
        if watch.moving:
            hits = places[k] + watch.moving.pop() * np.exp(1j * headings[k])
            found.append(not walls.isdisjoint(cells_of(hits).tolist()))
    print(f"Some wall seems to move in {np.mean(found):.1%} of {len(found):,} scans.")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
