"""The memory in which worlds run."""

from collections.abc import Sequence

import numpy as np

from steer_gym.scenario.sections.fields import MAX_NEIGHBOURS
from steer_gym.sim.building.params import EpisodeSettings
from steer_gym.sim.data import model, scratch, state
from steer_gym.sim.data.arrays import Columns
from steer_gym.sim.data.humans import Twister, new_crowd_scratch, new_humans
from steer_gym.sim.data.model import Model
from steer_gym.sim.data.records import aligned_zeros
from steer_gym.sim.maths.formulas import split_delay
from steer_gym.sim.maths.simd import LANES, MOST_RAY_LANES, padded
from steer_gym.sim.phases import CHUNK
from steer_gym.sim.space.search import new_search

MAX_CONTACTS = 32  # that one agent has at once; any more would count anew in each step
WALLS_NEARBY = 32  # a walker with more near it searches for them in every step
MAX_MEETINGS = 32  # in one step, for each agent of the world


def build_worlds(settings: EpisodeSettings, models: Sequence[Model], worlds: int) -> state.World:
    """`settings` are those of the largest draw, and `models` has one for each team.

    Worlds share their settings unless each draws its own.
    """
    params, teams, groups = settings
    draws, people = len(models[0].draws), len(models[0].runs) - 1
    copies = worlds if draws else 1
    agents = int(teams["count"].sum())
    obstacles = padded(settings.obstacles)
    bodies = obstacles + (padded(agents) if agents > 1 else 0)
    cells = (teams["visit_grid"]["columns"] * teams["visit_grid"]["rows"] * (teams["task"]["cells"] > 0)).max()
    has_walkers = np.isin(groups["mover"]["motion"], (model.Motion.ORCA, model.Motion.ROUTE)).any()
    delay = teams["agent"]["delay"].max()
    nodes = max(len(each.floor.weights) * plans for each, plans in zip(models, teams["plans_routes"], strict=True))
    built = state.World(
        status=np.zeros(worlds, np.int64),
        params=params.repeat(copies),
        teams=teams[None].repeat(copies, axis=0),
        groups=groups[None].repeat(copies, axis=0),
        drawn=np.zeros((worlds, draws)),
        episode=state.EpisodeState.zeros(worlds),
        targets=Columns(state.Body, worlds, 1 + agents),
        bodies=Columns(state.Body, worlds, bodies),
        crowd_velocities=np.zeros((worlds, obstacles), complex),
        walls_nearby=np.zeros((worlds, obstacles, WALLS_NEARBY if has_walkers else 0), np.uint32),
        humans=new_humans(worlds, obstacles if (groups["placement"] == model.Placement.CROWDNAV20).any() else 0),
        agents=state.Agent.zeros(worlds, agents),
        given_starts=state.GivenStart.zeros(worlds, agents),
        stats=state.EpisodeStats.zeros(worlds, agents),
        actions=aligned_zeros((worlds, agents), complex),
        delayed_actions=np.zeros((worlds, agents, split_delay(delay, params["dt"][0])[0] + 2 if delay else 0), complex),
        route_lengths=np.zeros((worlds, agents, nodes), np.float32),
        route_directions=np.zeros((worlds, agents, nodes), np.uint8),
        visited=np.zeros((worlds, agents, cells), bool),
        touching=np.zeros((worlds, agents, min(bodies, MAX_CONTACTS)), np.int32),
        is_ghost=np.zeros((worlds, agents, people), bool),
    )
    built.episode["index"] = np.arange(worlds)
    built.episode["model"] = params["widest_team"]
    built.agents["team"] = built.agents["model"] = np.repeat(np.arange(len(teams)), teams["count"])
    return built


def build_scratches(models: Sequence[Model], worlds: state.World, walls: int) -> scratch.Scratch:
    """One thread's, for models like these that have at most so many walls."""
    size, agents = worlds.agents.shape
    bodies, walls = worlds.bodies.radius.shape[1], padded(walls, MOST_RAY_LANES)
    planes = walls + MAX_NEIGHBOURS + agents + 1
    chunk, casts = min(size, CHUNK), max(len(each.casts.range) for each in models)
    return scratch.Scratch(
        failure=scratch.Failure.zeros(),
        chunk=np.zeros(chunk, np.int64),
        scanner=scratch.Scanner.zeros(),
        casts=Columns(model.Ray, casts),
        seen_walls=Columns(scratch.SeenWall, walls),
        seen_side=scratch.SeenWall.zeros(),
        seen_discs=Columns(scratch.SeenDisc, padded(bodies + 1, MOST_RAY_LANES)),
        hits=Columns(scratch.Hit, casts + 1),
        nearest_points=Columns(scratch.NearestPoint, max(walls, padded(bodies, MOST_RAY_LANES))),
        ray_spans=Columns(scratch.RaySpan, walls),
        search=new_search(max(len(each.floor.weights) for each in models)),
        near_bodies=np.zeros(bodies + LANES, np.uint32),
        near_walls=np.zeros(walls + LANES, np.uint32),
        near_nodes=np.zeros(walls + 1 + LANES, np.uint32),
        meetings=scratch.Meeting.zeros(agents * min(agents, MAX_MEETINGS) + 1),
        jostles=scratch.Jostle.zeros(agents),
        planes=scratch.Plane.zeros(planes),
        projected_planes=scratch.Plane.zeros(planes),
        crowd=new_crowd_scratch(worlds.humans.is_new.shape[1]),
        contact=scratch.Contact.zeros(),
        nearest=scratch.Nearest.zeros(),
        twister=Twister.zeros(),
        sensor_random=state.Stream.zeros(),
        blank_stats=state.EpisodeStats.zeros(),
        sweeps=Columns(scratch.Sweep, chunk, bodies),
        target_sweeps=Columns(scratch.Sweep, chunk, 2),
        grid=model.Grid.zeros(chunk),
        links=np.zeros((chunk, 3 * bodies + 4), np.int64),
    )
