"""Show that the suite has room: with more information or more time, a planner wins nearly every episode.

python baselines/suite.py [--jobs N]

It writes the table in docs/benchmark.md.
"""

import argparse
import dataclasses
from typing import Any, NamedTuple

import numpy as np

import steer_gym
from pages import replace_section
from steer_gym.evaluation.writers.tables import figure
from steer_gym.steering import Steering


class Roundabout(Steering):
    """Keep right, along an arc that ends at the target."""

    RADIUS = 4.5  # metres, a little more than that of SwapDense's circle

    def get_steering(self, obs):
        veer = np.arcsin(np.minimum(obs.target_distance / (2 * self.RADIUS), 1))
        wanted = obs.target_direction @ [1, 1j] * np.exp(-1j * veer) * obs.body.max_speed
        return np.column_stack([wanted.real, wanted.imag]) - obs.velocity


class Reference(NamedTuple):
    """A `planner` that plays the task's episodes with some help."""

    given: str
    changes: dict[str, Any]  # to the scenario
    parameters: dict[str, Any]  # of the planner, chosen on validation seeds
    preset: str = ""  # whose planner it is, if not the task's own


MORE_TIME = {"sensor.rays": 128, "world.time_limit": 60.0}
TRUE_HITS = {"sensor.rays": 128, "sensor.channels": ["distance", "normal", "velocity"], "sensor.noise": 0.0}
PATIENT = {"first_move": 0.4, "second_move": 0.6, "caution": 2.0, "fade_time": 1.75, "lateness": 0.3}
PATIENT |= {"margin": 0.04, "margin_growth": 0.11, "straightness": 0.8, "braking": 10.0}
REFERENCES = {
    "PursuitHard": [Reference("128 rays and 60 s", MORE_TIME, {})],
    "PursuitLidar": [Reference("128 exact rays, with normals and velocities", TRUE_HITS, {}, "PursuitHard")],
    "PursuitDelay": [Reference("128 rays and 60 s", MORE_TIME, {"caution": 12.0}, "PursuitHard")],
    "Maze": [Reference("The route", {"sensor.route": True}, {})],
    "Rush": [Reference("120 s", {"world.time_limit": 120.0}, PATIENT)],
    "SwapDense": [
        Reference("30 s", {"world.time_limit": 30.0}, {}),
        Reference("A roundabout that all agree on", {}, {"intent": Roundabout()}),
    ],
}


def play(task: str, reference: Reference, jobs: int) -> list[str]:
    planner = steer_gym.load_policy("planner", reference.preset or task).steering
    policies = {"reference": dataclasses.replace(planner, **reference.parameters)}
    result = steer_gym.evaluate(steer_gym.load_scenario(task, **reference.changes), policies, jobs=jobs)
    return [task, reference.given, f"{len(result.seeds):,}", figure(result.policies["reference"]["success_rate"], "%")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=1)
    jobs = parser.parse_args().jobs
    rows = [play(task, reference, jobs) for task, references in REFERENCES.items() for reference in references]
    header = ["Task", "The reference gets", "Test episodes", "Success (%)"]
    replace_section("docs/benchmark.md", "references", [header, *rows])


if __name__ == "__main__":
    main()
