"""The rules of the task: what counts as progress, how an episode ends, and what a step earns."""

from steer_gym.sim.compiler import inline
from steer_gym.sim.data.model import Goal, Model, TeamParams
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Agent, EpisodeStats, Outcome, Status, World, is_playing, target_of, team_of
from steer_gym.sim.maths.geometry import cell_of, length, norm2
from steer_gym.sim.phases import agent_phase, world_phase

TOUCHING = 1e-3  # metres; a contact that has begun goes on while the gap is less


@agent_phase
def judge(model: Model, scratch: Scratch, world: World, number: int) -> None:
    team, agent, stats = team_of(world, number), world.agents[number], world.stats[number]
    _decide_outcome(team, agent, stats, is_late=stats.steps >= world.params.max_steps)
    _score_step(team, agent, stats)
    _count_cost(agent, stats)


@world_phase
def end_world_if_finished(model: Model, scratch: Scratch, world: World) -> None:
    """If all the agents that the caller drives have finished."""
    for number in range(world.params.first_player, world.params.first_player + world.params.players):
        if is_playing(world, number):
            return
    world.status = Status.ENDED


@inline
def track_progress(world: World, number: int) -> None:
    """Set what the step gained: new cells if the task counts them, else metres towards a goal or from a hunter."""
    team, agent = team_of(world, number), world.agents[number]
    stats, target = world.stats[number], target_of(world, number)
    agent.progress = 0.0
    if target.present:
        distance = length(target.position - agent.position)
        closer = stats.target_distance - distance
        if team.task.goal != Goal.NONE:
            agent.progress = -closer if team.task.goal == Goal.SURVIVE else closer
        stats.target_distance = distance
    if team.task.cells > 0:
        cell = cell_of(team.visit_grid, agent.position)
        is_new = not world.visited[number, cell]
        agent.progress = 1.0 if is_new and stats.cells_visited < team.task.cells else 0.0
        stats.cells_visited += is_new
        world.visited[number, cell] = True


@inline
def reached_goal(team: TeamParams, agent: Agent, stats: EpisodeStats) -> bool:
    task = team.task
    if task.goal == Goal.CATCH:
        return agent.touched_target
    if task.goal == Goal.REACH:
        return agent.is_at_target
    if task.goal == Goal.ARRIVE:
        return agent.is_at_target and length(agent.velocity) <= task.rest_speed
    if task.goal == Goal.SURVIVE:
        return stats.steps >= task.survive_steps and stats.cells_visited >= task.cells
    if task.goal == Goal.NONE:
        return False
    raise NotImplementedError("This goal has no rule for success.")


@inline
def _decide_outcome(team: TeamParams, agent: Agent, stats: EpisodeStats, is_late: bool) -> None:
    task = team.task
    is_caught = agent.is_caught or (agent.touched_target and task.goal == Goal.SURVIVE)
    if is_late and task.timeout_first:
        stats.outcome = Outcome.TIMEOUT
        stats.collided = False
    elif is_caught or (stats.collided and not task.slides):
        stats.outcome = Outcome.COLLISION
        stats.collided = True
    elif agent.has_failed:
        stats.outcome = Outcome.FAILURE
    elif agent.has_succeeded or (reached_goal(team, agent, stats) and not agent.passed_goal):
        stats.outcome = Outcome.SUCCESS
    elif is_late:
        stats.outcome = Outcome.TIMEOUT
    if stats.collided:
        stats.collision_position = agent.position
    stats.is_success = stats.outcome == Outcome.SUCCESS
    stats.truncated = stats.outcome == Outcome.TIMEOUT
    stats.terminated = stats.outcome != Outcome.RUNNING and not stats.truncated


@inline
def _score_step(team: TeamParams, agent: Agent, stats: EpisodeStats) -> None:
    """Each reward term is one line here, with its weight in `RewardParams` and its value in `Info`."""
    weights, dt = team.reward, team.dt
    # An outcome outranks discomfort, as in CrowdNav.
    intrusion = max(weights.proximity_range - agent.gap, 0.0) if stats.outcome == Outcome.RUNNING else 0.0
    stats.reward = agent.own_reward
    stats.reward_success = _earn(stats, weights.success if stats.is_success or agent.passed_goal else 0.0)
    stats.reward_collision = _earn(stats, weights.collision if stats.collided else 0.0)
    stats.reward_failure = _earn(stats, weights.failure if stats.outcome == Outcome.FAILURE else 0.0)
    stats.reward_progress = _earn(stats, weights.progress * agent.progress)
    stats.reward_time = _earn(stats, weights.time * dt)
    stats.reward_proximity = _earn(stats, weights.proximity * intrusion * dt)
    stats.reward_effort = _earn(stats, weights.effort * norm2(agent.action) * dt)

    stats.total_reward += stats.reward
    stats.discounted_reward += agent.discount * stats.reward
    stats.discounted_proximity += agent.discount * stats.reward_proximity
    agent.discount *= weights.step_discount


@inline
def _count_cost(agent: Agent, stats: EpisodeStats) -> None:
    is_touching = stats.collided or (agent.gap < TOUCHING and (agent.touching_wall or agent.contacts > 0))
    stats.cost = agent.own_cost if agent.has_own_cost else 1.0 if is_touching else 0.0
    stats.total_cost += stats.cost


@inline
def _earn(stats: EpisodeStats, term: float) -> float:
    stats.reward += term
    return term
