"""The CPU time of each frame of 500 guards at 60 Hz. Writes the table in docs/speed.md.

The level is a generated floor plan of 50 x 30 m. The player runs from room to room, and a door shuts and opens each
second. A Tiled level can take the plan's place, and then the table is only printed.

python baselines/guard_speed.py [LEVEL METRES_PER_PIXEL SOLID...]
"""

import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

import steer_gym
from pages import replace_section
from steer_gym.scenario.free_space import free_space

GUARDS, RADIUS, SECONDS, DT, RUNS = 500, 0.25, 20, 1 / 60, 3
FLOOR_PLAN = {"map": "floor-plan", "width": 50.0, "height": 30.0}
LIMITED = {"sight": 8.0, "sight_angle": 100.0}
CASES = {  # the sensor, and whether each guard has a patrol and a top speed of its own
    "All chase the player": ({}, False),
    "They see 8 m in a cone, and stroll": (LIMITED, False),
    "The same, each with its own patrol and top speed": (LIMITED, True),
}


def frame_times(world: dict, sensor: dict, are_distinct: bool, seconds: float) -> np.ndarray:
    """In milliseconds. The first frame measures the floor."""
    guards, player = (
        steer_gym.load_controller("guard", world=world, agent={"radius": RADIUS}, sensor=each) for each in (sensor, {})
    )
    random, spots = np.random.default_rng(0), free_space(guards.scenario, 0).points
    spots = spots[np.unique((spots / (4 * RADIUS)).round(), return_index=True)[1]]
    spots = np.c_[spots.real, spots.imag][random.permutation(len(spots))]
    positions, velocities = spots[:GUARDS].copy(), np.zeros((GUARDS, 2))
    place, motion = spots[-1:].copy(), np.zeros((1, 2))
    own = {"patrols": list(random.choice(spots, (GUARDS, 3))), "max_speeds": random.uniform(2, 3, GUARDS)}
    walls = guards.walls, np.vstack([guards.walls, [*spots[-2], *spots[-2] + (1, 0)]])
    times = []
    for frame in range(round(seconds / DT)):
        motion = player.steer(place, motion, spots[frame // 600], walls=walls[0], dt=DT)
        place += motion * DT
        given = own if are_distinct else {}
        start = time.thread_time()
        velocities = guards.steer(positions, velocities, place, walls=walls[frame // 60 % 2], dt=DT, **given)
        times.append(time.thread_time() - start)
        positions += velocities * DT
    return 1000 * np.array(times)


def main() -> None:
    level = sys.argv[1:]
    world = {"map": level[0], "resolution": float(level[1]), "solid": level[2:] or "auto"} if level else FLOOR_PLAN
    frame_times(world, LIMITED, True, 2)  # it may compile
    rows = [["The guards", "Mean", "Worst", "Worst with noise", "First"]]
    for name, case in CASES.items():
        runs = np.array([frame_times(world, *case, SECONDS) for _ in range(RUNS)])
        least = runs.min(axis=0)  # the runs are identical, so any more is the machine's doing
        figures = least[1:].mean(), least[1:].max(), runs[:, 1:].max(), least[0]
        rows.append([name, *(f"{each:.1f}" for each in figures)])
    print(*(" | ".join(row) for row in rows), sep="\n")
    if not level:
        replace_section("docs/speed.md", "guard-speed", rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
