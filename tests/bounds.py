"""Random play in scenarios that between them use every phase. Run it with NUMBA_BOUNDSCHECK=1."""

import numpy as np
import pytest

from steer_gym import load_scenario
from steer_gym.sim.building.features import Features, features_of
from steer_gym.sim.simulation import Simulation

SLIDING = {"task.on_collision": "slide"}
ALL_ROUND = {"rays": 33, "fov": 360, "sectors": True, "neighbours": 2, "mates": 2, "channels": ["distance", "team"]}
TWO_TEAMS = {"a": {"count": 3, "task.goals": 2}, "b": {"count": 2, "target": "a", "agent.radius": 0.15}}
CAR = {"vehicle": "car", "length": 0.58, "width": 0.31, "wheelbase": 0.33, "lag": 0.1}
OWN_SCANNER = {"mount": [0.3, 0.0, 20.0], "body": True, "waiting_actions": True, "fov": 360, "rays": 32}
DRAWN_BODY = {"agent.length": [0.4, 0.7], "agent.delay": [0, 0.35], "sensor.fov": [90, 360], "sensor.range": [2, 9]}
SCENARIOS = [
    load_scenario(
        "Navigate", agent=CAR, sensor=OWN_SCANNER, randomize=DRAWN_BODY, teams={"a": {"count": 5}}, **SLIDING
    ),
    load_scenario("PursuitHard", randomize={"obstacles.count": [0, 70], "world.width": [18, 24]}, **SLIDING),
    load_scenario("Wander", obstacles={"motion": "wander"}),
    *map(load_scenario, ["CrowdNav", "Replay", "Clutter", "Tag"]),
    load_scenario("CrowdNav20", obstacles={"count": 32, "varied": True, "sees_agent": True}),
    load_scenario("Navigate", sensor=ALL_ROUND, teams=TWO_TEAMS, **SLIDING),
    load_scenario("Flock", **{"teams.boids": {"count": 400, "spread": 11.0}, "agent.start": (-8, 0)}, **SLIDING),
]


def play(scenario, worlds):
    simulation, chance = Simulation(scenario, worlds, max_steps=25, drives="everyone"), np.random.default_rng(0)
    out = simulation.new_observations()
    simulation.reset(out, seeds=range(worlds))
    for _ in range(60):
        for team in simulation.teams.values():
            team.set_actions(np.exp(7j * chance.random(worlds * team.members)))
        simulation.step(1 + 1j * chance.normal(size=len(out)), out, autoreset=True)
    assert np.isfinite(out).all()
    return simulation, out


if __name__ == "__main__":
    unused = [name for name in Features._fields if not any(getattr(features_of(each), name) for each in SCENARIOS)]
    assert all(name.startswith("own_") for name in unused), unused  # a user's task adds no compiled phase
    for each in SCENARIOS:
        simulation, out = play(each, 2 if each.agents > 100 else 19)
    simulation._batch.worlds.agents["target"] = 10**4
    with pytest.raises(IndexError):  # or the checks are off
        simulation.observe(out)
    print("checked")
