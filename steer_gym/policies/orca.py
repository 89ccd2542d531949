"""ORCA as the agent's behaviour. It is privileged: it reads every neighbour's and wall's true state."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat

from steer_gym._errors import SteerGymError
from steer_gym.scenario.sections.fields import MAX_NEIGHBOURS
from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.arrays import ArraysList
from steer_gym.sim.data.model import Goal, OrcaParams
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import World, first_agent_body, show_own_body, target_of, team_of
from steer_gym.sim.motion.orca import Walker, choose_velocity, wall_reach
from steer_gym.sim.space.neighbours import fill_grid
from steer_gym.sim.space.walls import walls_near
from steer_gym.steering import Situation, Steering, Tune
from steer_gym.steering.base import parameters
from steer_gym.steering.vectors import Floats, as_complex, as_vectors


@parameters
class Orca(Steering):
    """Do what `intent` wants, as far as ORCA allows. The defaults are CrowdNav's."""

    intent: Steering
    padding: Annotated[NonNegativeFloat, Tune(0.0, 0.6)] = 0.01  # metres added to every radius
    horizon: Annotated[PositiveFloat, Tune(0.3, 5.0)] = 5.0
    share: Annotated[float, Field(gt=0, le=1), Tune(0.5, 1.0)] = 0.5
    neighbour_range: PositiveFloat = 10.0
    max_neighbours: Annotated[int, Field(ge=1, le=MAX_NEIGHBOURS)] = 10

    def get_steering(self, obs: Situation) -> Floats:
        simulation = obs._simulation
        if simulation is None or simulation.size * simulation.members != obs.batch:
            raise SteerGymError("orca reads the true state: load it with the very env whose observations it gets.")
        velocities = as_complex(obs.velocity + obs.steer(self.intent))
        orca = OrcaParams.one(self).reshape(1)
        simulation.consult(_choose, orca, simulation.first, velocities.reshape(simulation.size, -1))
        return as_vectors(velocities) - obs.velocity


@entry
def _choose(models: ArraysList, worlds: World, scratch: Scratch, orca: Array, first: int, velocities: Array) -> None:
    """`velocities` (worlds, agents) holds the preferred ones in each frame, and is overwritten with the chosen ones."""
    for index in range(len(velocities)):
        world, members = worlds[index], range(first, first + velocities.shape[1])
        bodies, team = world.bodies, team_of(world, first)
        _show_prey(world, first, velocities.shape[1], False)
        fill_grid(scratch, bodies.position, bodies.radius, bodies.present)
        _show_prey(world, first, velocities.shape[1], True)
        for number in members:
            agent, body = world.agents[number], first_agent_body(world) + number
            me = Walker(agent.position, agent.velocity, agent.radius, team.agent.max_speed)
            preferred = velocities[index, number - first] * agent.frame
            model = models[agent.model]
            walls = walls_near(model, scratch, me.position, wall_reach(orca[0], me, team.dt))
            chosen = choose_velocity(model, scratch, world, orca[0], me, body, walls, False, preferred)
            velocities[index, number - first] = chosen * agent.frame.conjugate()


@kernel
def _show_prey(world: World, first: int, members: int, is_shown: bool) -> None:
    """Take out, or put back, the bodies of the agents that these are out to catch."""
    team = team_of(world, first)
    if team.target < 0 or team.task.goal != Goal.CATCH:
        return
    prey = world.teams[team.target]
    for number in range(first, first + members):
        target = target_of(world, number)
        for other in range(prey.first, prey.first + prey.count):
            if target.present and world.agents[other].position == target.position:
                show_own_body(world, other, is_shown)
