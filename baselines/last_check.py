"""What the last check in `act` costs a good policy, and what it saves a bad one. Writes that table in docs/results.md.

python baselines/last_check.py [--episodes N] [--validation]
"""

import argparse
import math

import gymnasium as gym
import numpy as np

import steer_gym
from pages import print_table, replace_section

PLAYERS = [(task, policy) for task in ("Navigate", "Clutter") for policy in ("planner", "hybrid")] + [
    ("Clutter", "seek")
]
OUTCOMES = ("success", "collision", "timeout")
STUCK = 50  # steps of standing in one place among still walls, after which the rest of an episode is not played


def drive(env, controller: steer_gym.Controller, seed: int) -> tuple[str, float]:
    """The outcome and its seconds. The scan is the env's own rays, with their noise."""
    agent, layout, step = env.scenario.agent, env.layout, env.scenario.world.step
    observation, now, turn_rate, stood = env.reset(seed=seed)[0], env.snapshot(), 0.0, 0
    controller.reset()
    while now.outcome == "running":
        seen = layout.unpack(observation)
        goal, velocity = seen["target_direction"] * seen["target_distance"], (seen["velocity"][0], turn_rate)
        speed, turn = controller.act(
            seen["ray_distance"], layout.ray_angles, goal, velocity, route=seen.get("route_point")
        )
        observation = env.step(np.array([speed / agent.max_speed, math.degrees(turn) / agent.max_turn_rate]))[0]
        before, now = now, env.snapshot()
        turn_rate = math.remainder(now.heading - before.heading, math.tau) / step
        stood = stood + 1 if now.agent.position == before.agent.position else 0
        if stood > STUCK and not now.obstacles:
            return "timeout", now.time
    return now.outcome, now.time


def cells(env, controller: steer_gym.Controller, seeds: range) -> list[str]:
    outcomes, seconds = map(np.array, zip(*(drive(env, controller, seed) for seed in seeds), strict=True))
    rates = " / ".join(f"{100 * np.mean(outcomes == outcome):.1f}" for outcome in OUTCOMES)
    return [rates, f"{seconds[outcomes == 'success'].mean():.1f}" if "success" in outcomes else "-"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--validation", action="store_true", help="play validation episodes, and only print")
    arguments = parser.parse_args()
    rows = [["Task", "Policy", "Without the check", "Time to success (s)", "With it", "Time to success (s)"]]
    for task, policy in PLAYERS:
        env = gym.make(f"SteerGym/{task}-v0").unwrapped
        first = env.scenario.seeds.validation if arguments.validation else env.scenario.seeds.test
        rows.append([task, f"`{policy}`"])
        for last_check in (False, True):
            controller = steer_gym.load_controller(policy, task, last_check=last_check)
            rows[-1] += cells(env, controller, range(first, first + arguments.episodes))
    if arguments.validation:
        print_table(rows)
    else:
        caption = f"Success / collision / timeout, in percent of {arguments.episodes} test episodes."
        replace_section("docs/results.md", "last-check", rows, caption)


if __name__ == "__main__":
    main()
