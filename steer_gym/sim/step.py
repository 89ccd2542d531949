"""The order of a step, and of the start of an episode. Every scenario follows these lists.

`*when(...)` leaves out the phases that a scenario does not use, so they cost it nothing and are not even compiled.
Phases of `python` run in Python, and all others are compiled. One with "agent" in its name, like `measure`, `navigate`
and `judge`, is done for each agent that has not finished. Sensing is done for every agent.
"""

from typing import TYPE_CHECKING, Any

from steer_gym.sim.building.features import Features
from steer_gym.sim.crowdnav20 import stepping as crowdnav20
from steer_gym.sim.data.state import Status
from steer_gym.sim.episode import measures, navigation, randomising, rules, spawning, starting
from steer_gym.sim.motion import contacts, crowd, driving, movers, replay
from steer_gym.sim.phases import ANY, Phases
from steer_gym.sim.sensing import mates, observation, own_body, rays, scanning
from steer_gym.sim.space import neighbours
from steer_gym.sim.teams import bodies, meetings, sliding, targets

if TYPE_CHECKING:
    from steer_gym.sim.python_phases import PythonPhases as Python

Lists = list[tuple[int, Phases]]  # each for the worlds that have some status when its turn comes


def step(has: Features, python: "Python") -> Phases:
    return [
        *when(has.several_agents, bodies.retire_finished, targets.renew_rivals),
        *(crowdnav20.MOVING if has.crowdnav20 else moving(has)),
        *when(has.several_agents, bodies.show_agents, targets.aim_at_rivals),
        measures.measure,
        *when(has.routes_or_goals, navigation.navigate),
        *sensing(has),
        *when(has.own_task, python.score_tasks),
        *when(has.several_agents, targets.share_catches),
        rules.judge,
        rules.end_world_if_finished,
    ]


def moving(has: Features) -> Phases:
    """All choose their velocities from the state before the step, and then all move."""
    return [
        *when(has.crowd, crowd.plan_crowd),
        movers.steer_target,
        driving.drive_agent,
        *when(has.previous_velocity_test, movers.keep_velocities),
        *when(has.steering_obstacles, movers.steer_obstacles),
        movers.move_target_and_obstacles,
        *when(has.recording, replay.play_recording),
        *when(has.previous_velocity_test, movers.sweep_by_previous_velocities),
        *when(has.several_agents, bodies.sweep_agents),
        *when(has.sliding, contacts.forget_old_contacts),
        *when(has.several_agents, meetings.meet_shapes if has.shapes else meetings.meet_discs),
        contacts.move_shaped_agent if has.shapes else contacts.move_agent,
        *when(has.several_agents and has.sliding, sliding.hold_apart),
    ]


def sensing(has: Features) -> Phases:
    return [
        *when(has.many_agents, neighbours.index_bodies),
        observation.observe_state,
        *when(has.body_sensor, own_body.observe_body),
        *when(has.neighbour_sensor, observation.observe_neighbours),
        *when(has.mate_sensor, mates.observe_mates),
        *when(has.rays, casting(has)),
    ]


def casting(has: Features) -> Any:
    if has.seen_outlines:
        return scanning.scan_outlines
    return scanning.scan if has.map_or_sectors else rays.observe_rays


def start(has: Features, python: "Python") -> Phases:
    """For worlds whose seeds are set."""
    return [
        *when(has.generated_maps, python.choose_maps),
        *when(has.draws, randomising.draw_params),
        *placing(has),
        *beginning(has),
        *when(has.own_task, python.clear_tasks),
        # A task chooses its starts in view of one placing. Everyone is then placed again, to keep clear of those.
        *when(has.own_starts, python.ask_for_starts, *placing(has), *beginning(has)),
        *when(has.own_resets, python.begin_tasks),
        starting.run_world,
    ]


def placing(has: Features) -> Phases:
    if has.crowdnav20:
        return [crowdnav20.place_everyone]
    return [spawning.place_shapes if has.shapes else spawning.place_discs]


def beginning(has: Features) -> Phases:
    """From everyone's places to the first observation."""
    return [
        starting.begin_episode,
        *when(has.crowdnav20, crowdnav20.begin_sightings),
        *when(has.several_agents, bodies.show_agents, targets.aim_at_rivals),
        starting.measure_start,
        *when(has.routes_or_goals, navigation.navigate),
        *sensing(has),
    ]


def own_blocks(has: Features, python: "Python") -> Phases:
    """A task's own blocks are written last of all, as they may tell of the outcome."""
    return when(has.own_task, python.observe_tasks)


# What the calls of a `Simulation` do.


def on_step(has: Features, python: "Python", autoreset: bool) -> Lists:
    return [
        (Status.ENDED, when(autoreset, starting.take_next_seed)),
        (Status.RUNNING, step(has, python)),
        (Status.STARTING, when(autoreset, *start(has, python))),
        (ANY, own_blocks(has, python)),
    ]


def on_reset(has: Features, python: "Python") -> Lists:
    """Worlds that are given a seed come as STARTING, and the others as ENDED."""
    return [
        (Status.ENDED, [starting.take_next_seed]),
        (Status.STARTING, start(has, python)),
        (ANY, own_blocks(has, python)),
    ]


def on_scene(has: Features, python: "Python") -> Lists:
    """For worlds whose bodies have been placed by hand."""
    tasks = [*when(has.own_task, python.clear_tasks), *when(has.own_resets, python.begin_tasks)]
    return [(Status.STARTING, [*beginning(has), *tasks, starting.run_world]), (ANY, own_blocks(has, python))]


def when(is_used: bool, *phases: Any) -> Phases:
    return phases if is_used else ()
