"""Obstacles that replay a recording, and episodes that cross their flow."""

from steer_gym.sim.compiler import kernel
from steer_gym.sim.data.model import Model
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Agent, Body, World
from steer_gym.sim.maths.formulas import last_not_above
from steer_gym.sim.maths.geometry import length, unit
from steer_gym.sim.maths.rng import any_direction, between, uniform
from steer_gym.sim.motion.contacts import end_contact
from steer_gym.sim.motion.shapes import gap_to_body
from steer_gym.sim.phases import world_phase

WALKING = 0.3  # m/s; slower people show no direction of flow


@kernel
def choose_crossing(model: Model, world: World, agent: Agent) -> None:
    """Set the clock, the agent and the target so that going straight would meet a walker at right angles."""
    params, samples, random = world.params, model.samples, world.episode.obstacle_random
    index, velocity = 0, 0j
    for _ in range(50):
        index = int(uniform(random) * len(samples))
        velocity = _velocity(samples, index)
        if length(velocity) > WALKING:
            break
    across = unit(velocity, any_direction(random)) * (1j if uniform(random) < 0.5 else -1j)
    distance = params.target.min_distance
    before = distance * between(random, 0.35, 0.65)
    agent.position = samples[index].position - across * before
    world.targets[0].position = agent.position + across * distance
    world.episode.clock = max(samples[index].time - before / world.teams[agent.team].agent.max_speed, 0.0)

    for person in range(len(model.runs) - 1):
        body = world.bodies[person]
        body.sample = last_not_above(samples["time"], model.runs[person], model.runs[person + 1], world.episode.clock)
        _interpolate(samples, world.episode.clock, body)


@world_phase
def play_recording(model: Model, scratch: Scratch, world: World) -> None:
    """Put everyone where the recording has them one step later. Their sweeps already hold where they were."""
    samples, episode = model.samples, world.episode
    episode.clock += world.params.dt
    for index in range(len(model.runs) - 1):
        body, sweep = world.bodies[index], scratch.sweeps[index]
        while body.sample + 1 < model.runs[index + 1] and samples[body.sample + 1].time <= episode.clock:
            body.sample += 1
        was_present, person = body.present, body.person
        _interpolate(samples, episode.clock, body)
        is_new = not was_present or body.person != person
        if is_new:
            sweep.start = body.position
        sweep.travel = body.position - sweep.start
        sweep.reach = body.radius + abs(sweep.travel.real) + abs(sweep.travel.imag)
        for number in range(len(world.agents)):
            if is_new:  # nobody could have avoided someone whom no observation has shown yet
                world.is_ghost[number, index] = True
                end_contact(world, number, index)
            elif world.is_ghost[number, index] and gap_to_body(world, number, index, sweep.start) > 0:
                world.is_ghost[number, index] = False


@kernel
def _velocity(samples: Array, index: int) -> complex:
    if not samples[index].continues:
        return 0j
    now, then = samples[index], samples[index + 1]
    return (then.position - now.position) * (1 / (then.time - now.time))


@kernel
def _interpolate(samples: Array, clock: float, body: Body) -> None:
    sample = samples[body.sample]
    body.present = sample.continues and sample.time <= clock
    body.person = sample.person
    body.velocity = _velocity(samples, body.sample)
    body.position = sample.position + body.velocity * (clock - sample.time)
