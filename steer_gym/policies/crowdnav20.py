"""The two scripted robots of the CrowdNav++ paper. They are privileged: they are told of every human within 5 m."""

import math
from typing import Annotated, Any

from pydantic import NonNegativeFloat, PositiveFloat

from steer_gym._errors import SteerGymError
from steer_gym.scenario.sections.fields import MAX_NEIGHBOURS
from steer_gym.sim.compiler import entry
from steer_gym.sim.data.arrays import ArraysList
from steer_gym.sim.data.model import OrcaParams
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import World
from steer_gym.sim.maths.geometry import length, norm2, unit
from steer_gym.sim.motion.orca import Walker, avoid, best_velocity
from steer_gym.sim.space.neighbours import offer
from steer_gym.steering import Situation, Steering, Tune
from steer_gym.steering.base import parameters
from steer_gym.steering.vectors import Floats, as_complex, as_vectors


@parameters
class SightedOrca(Steering):
    """Do what `intent` wants, as far as ORCA allows among the humans as they were last sighted."""

    intent: Steering
    padding: Annotated[NonNegativeFloat, Tune(0.0, 0.6)] = 0.16  # metres added to every radius
    horizon: Annotated[PositiveFloat, Tune(0.3, 5.0)] = 5.0
    neighbour_range: PositiveFloat = 10.0

    def get_steering(self, obs: Situation) -> Floats:
        velocities = as_complex(obs.velocity + obs.steer(self.intent))
        _consult(obs, _choose, OrcaParams.one(self, share=0.5, max_neighbours=MAX_NEIGHBOURS).reshape(1), velocities)
        return as_vectors(velocities) - obs.velocity


@parameters
class SightedSocialForce(Steering):
    """The force of `intent`, plus `strength` * exp(-gap / `falloff`) away from each human as last sighted."""

    intent: Steering
    strength: Annotated[NonNegativeFloat, Tune(0.5, 30.0)] = 2.0
    falloff: Annotated[PositiveFloat, Tune(0.1, 1.5)] = 1.0

    def get_steering(self, obs: Situation) -> Floats:
        forces = as_complex(obs.steer(self.intent))
        _consult(obs, _repel, float(self.strength), float(self.falloff), forces)
        return as_vectors(forces)


def _consult(obs: Situation, function: Any, *arguments: Any) -> None:
    simulation = obs._simulation
    if simulation is None or simulation.size != obs.batch:
        raise SteerGymError("This policy reads the true state: load it with the very env whose observations it gets.")
    if simulation.scenario.obstacles.placement != "crowdnav20":
        raise SteerGymError('The robots of the CrowdNav++ paper need obstacles.placement = "crowdnav20".')
    simulation.consult(function, *arguments)


@entry
def _choose(models: ArraysList, worlds: World, scratch: Scratch, orca: Array, velocities: Array) -> None:
    """`velocities` holds the preferred ones in each row's frame, and is overwritten with the chosen ones."""
    nearest = scratch.nearest
    for row in range(len(velocities)):
        world = worlds[row]
        robot, sightings = world.agents[0], world.humans.sightings
        nearest.count = 0
        for slot in range(world.groups[0].count):
            distance2 = norm2(sightings[slot].position - robot.position)
            if distance2 < orca[0].neighbour_range ** 2:
                offer(nearest, orca[0].max_neighbours, slot, distance2)
        me = Walker(robot.position, robot.velocity, robot.radius, world.teams[0].agent.max_speed)
        for i in range(nearest.count):
            human = sightings[nearest.index[i]]
            avoid(scratch.planes[i], orca[0], world.params.dt, me, human.position, human.velocity, human.radius)
        chosen = best_velocity(scratch, 0, nearest.count, me.max_speed, velocities[row] * robot.frame)
        velocities[row] = chosen * robot.frame.conjugate()


@entry
def _repel(models: ArraysList, worlds: World, scratch: Scratch, strength: float, falloff: float, forces: Array) -> None:
    """Add the repulsions to `forces`, which are in each row's frame."""
    for row in range(len(forces)):
        world = worlds[row]
        robot, total = world.agents[0], 0j
        for slot in range(world.groups[0].count):
            human = world.humans.sightings[slot]
            away = robot.position - human.position
            gap = length(away) - robot.radius - human.radius
            total += unit(away, 1 + 0j) * (strength * math.exp(min(-gap / falloff, 50.0)))  # finite in any overlap
        forces[row] += total * robot.frame.conjugate()
