"""Write Replay's default recording: simulated people who walk along a street and avoid each other with ORCA.

python baselines/simulate_recording.py > steer_gym/scenario/presets/simulated.csv
"""

import itertools

import gymnasium as gym
import numpy as np

SECONDS, STEP, STEPS_PER_SAMPLE = 120, 0.25, 2
VIEW = 7.0  # metres either side of the centre; people enter and leave as they would a camera's view

env = gym.make(
    "steer_gym:SteerGym/Wander-v0",
    world={"width": 50, "height": 9, "walled": False, "step": STEP, "time_limit": SECONDS + 1},
    agent={"start": [0, 100]},  # out of everyone's way
    obstacles={"motion": "orca", "count": 30, "radius": 0.3, "speed": [0.9, 1.5], "horizon": 3},
    task={"duration": SECONDS + 1, "cells": 0},
)
env.reset(seed=0)
ids, new_ids = {}, itertools.count(1)
print("# Simulated with ORCA by baselines/simulate_recording.py. These are not real people.")
print("time,id,x,y")
for step in range(round(SECONDS / STEP)):
    if step % STEPS_PER_SAMPLE == 0:
        for index, person in enumerate(env.unwrapped.snapshot().obstacles):
            x, y = person.position
            if abs(x) > VIEW:
                ids.pop(index, None)
                continue
            if index not in ids:
                ids[index] = next(new_ids)
            print(f"{step * STEP:g},{ids[index]},{x:.2f},{y:.2f}")
    env.step(np.zeros(2, np.float32))
