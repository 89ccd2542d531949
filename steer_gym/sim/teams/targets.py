"""Rivals as targets, and what a team wins or loses together."""

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import Aim, Goal, Model, TeamParams
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Outcome, World, is_playing, target_of, team_of
from steer_gym.sim.maths.geometry import length, norm2
from steer_gym.sim.phases import agent_phase, world_phase


@world_phase
def aim_at_rivals(model: Model, scratch: Scratch, world: World) -> None:
    for number in range(len(world.agents)):
        if team_of(world, number).target >= 0:
            _aim_at_nearest(world, number)


@agent_phase
def renew_rivals(model: Model, scratch: Scratch, world: World, number: int) -> None:
    """Before a step, as a rival may have finished in the last. Turning to another is no progress."""
    if team_of(world, number).target >= 0:
        _aim_at_nearest(world, number)
        target = target_of(world, number)
        if target.present:
            world.stats[number].target_distance = length(target.position - world.agents[number].position)


@kernel
def _aim_at_nearest(world: World, number: int) -> None:
    """Make the agent's target the nearest member of the team that it aims at, among those who still play."""
    rivals, target = world.teams[team_of(world, number).target], target_of(world, number)
    nearest, least = -1, 1e300
    for other in range(rivals.first, rivals.first + rivals.count):
        distance2 = norm2(world.agents[other].position - world.agents[number].position)
        if distance2 < least and is_playing(world, other):
            nearest, least = other, distance2
    target.present = nearest >= 0
    if nearest >= 0:
        rival = world.agents[nearest]
        target.position, target.velocity, target.radius = rival.position, rival.velocity, rival.radius


@world_phase
def share_catches(model: Model, scratch: Scratch, world: World) -> None:
    """A catch is the whole team's, whoever makes it. Teams that touch the shared target in one step all win."""
    is_taken = False
    for team in world.teams:
        is_taken |= _has_shared_target(world, team)
    for team in world.teams:
        if team.task.goal != Goal.CATCH:
            continue
        if team.target >= 0:
            has_won, has_lost = _fate_of(world, world.teams[team.target])
        elif team.target == Aim.SHARED and team.task.goals == 1:
            has_won = _has_shared_target(world, team)
            has_lost = is_taken and not has_won
        else:  # each agent has a target of its own, or goes through several goals by itself
            continue
        members, has_caught = world.agents[team.first : team.first + team.count], False
        for agent in members:
            has_caught |= agent.has_caught
        for agent in members:
            agent.touched_target = has_won
            agent.passed_goal = has_caught and not has_won
            agent.has_failed |= has_lost


@inline
def _has_shared_target(world: World, team: TeamParams) -> bool:
    if team.task.goal != Goal.CATCH or team.target != Aim.SHARED or team.task.goals > 1:
        return False
    for number in range(team.first, team.first + team.count):
        if world.agents[number].touched_target and is_playing(world, number):
            return True
    return False


@inline
def _fate_of(world: World, prey: TeamParams) -> tuple[bool, bool]:
    """Whether, with this step, all of a hunted team are out, and whether all are gone but some have escaped."""
    out, escaped = 0, 0
    for number in range(prey.first, prey.first + prey.count):
        agent, stats = world.agents[number], world.stats[number]
        if stats.outcome == Outcome.RUNNING:
            out += agent.is_caught or (stats.collided and not prey.task.slides)
        else:
            out += stats.outcome != Outcome.SUCCESS
            escaped += stats.outcome == Outcome.SUCCESS
    return out == prey.count, escaped > 0 and out + escaped == prey.count
