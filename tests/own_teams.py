"""Small worlds with teams, whose agents start where a test says."""

import numpy as np

import steer_gym
from steer_gym.policies.orca import Orca
from steer_gym.scenario.settings import merge
from steer_gym.sim.data.state import Outcome
from steer_gym.sim.simulation import Simulation
from steer_gym.steering import Seek

peeking = Orca(Seek())
PEEKING = "own_teams:peeking"  # a privileged policy that fits any team
PLAIN = {
    "world": {"width": 100, "height": 100, "walled": False},
    "target": {"motion": "none", "min_distance": 0},
    "obstacles": {"count": 0},
    "agent": {"vehicle": "velocity", "radius": 0.5, "max_speed": 10},
    "sensor": {"frame": "world"},
    "task": {"goal": "none"},
}


class Placed(steer_gym.Task):
    def __init__(self, places, targets=None):
        self.places = np.array([[place.real, place.imag] for place in places])
        self.targets = targets and np.array([[place.real, place.imag] for place in targets])

    def start(self, state):
        targets = {} if self.targets is None else {"target_position": self.targets[state.number]}
        return {"position": self.places[state.number]} | targets


def team(places, targets=None, **settings):
    """A `[teams.NAME]` table; places are complex."""
    return merge({"count": len(places), "policy": "random", "task.type": Placed(places, targets)}, settings)


def staged_teams(teams, **changes):
    scenario = steer_gym.load_scenario("Pursuit", **merge(merge(PLAIN, changes), {"teams": teams}))
    return everyone(scenario, [0])


def everyone(scenario, seeds):
    """Worlds that have been reset, in which the test drives every agent."""
    simulation = Simulation(scenario, len(seeds), drives="everyone")
    simulation.out = simulation.new_observations()
    simulation.reset(simulation.out, seeds=seeds)
    return simulation


def step_all(simulation, actions):
    """`actions` are complex, by team."""
    for name, each in simulation.teams.items():
        each.set_actions(actions[name])
    simulation.step(actions[simulation.scenario.team], simulation.out)


def observations(simulation, name):
    return simulation.out if name == simulation.scenario.team else simulation.teams[name].latest_observations()


def move(simulation, **velocities):
    """One step at these velocities, in m/s. Teams that are not named stand still."""
    step_all(
        simulation,
        {
            name: np.array(velocities.get(name, 0), complex) / each.scenario.agent.max_speed
            for name, each in simulation.teams.items()
        },
    )


def outcomes(simulation, name):
    return [Outcome(each).name.lower() for each in simulation.teams[name].stats["outcome"]]


def places(simulation, name):
    members = simulation.snapshot(0, name).members
    return np.array([complex(*member.body.position) for member in members if member.team == name])


def block(simulation, name, key):
    return simulation.teams[name].layout.read(observations(simulation, name), key)
