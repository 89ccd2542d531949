"""Playing given episodes with one policy."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from steer_gym._errors import SteerGymError, users_line
from steer_gym.evaluation.columns import Columns, blank_column, concatenate, deciding_agents, episode_columns, is_draw
from steer_gym.evaluation.flocking import FlockMeter
from steer_gym.evaluation.metrics import check_own_names
from steer_gym.policies import Policy
from steer_gym.policies.opponents import open_simulation
from steer_gym.render.marks import Mark
from steer_gym.scenario import Scenario
from steer_gym.scenario.free_space import free_space
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scene import Snapshot
from steer_gym.sim.data.state import EpisodeStats, Outcome

DEFAULT_NUM_ENVS = 256
MOST_AGENTS = 4096  # of all worlds together
MOST_RECORDS = 250_000  # of agents' episodes, before they are reduced to columns
MOST_NODES = 40_000_000  # of all worlds' grids together; a route takes 5 bytes for each, and a generated map about 15
Others = Mapping[str, Policy] | None  # by team


class Rollout:
    """A fresh copy of a policy in a batch of worlds of its own.

    `rows` and `seeds` are those of worlds. Observations, actions and values have a row for each agent that the
    policy drives: the whole team in play or, without `whole_team`, its first agent. All other agents follow their
    team's policy in `others`, or else in the scenario.
    """

    def __init__(self, policy: Policy, size: int, whole_team: bool = True, others: Others = None) -> None:
        check_own_names(policy.scenario)
        self.simulation = open_simulation(policy.scenario, size, whole_team=whole_team, others=others)
        self.policy = policy.for_scenario(policy.scenario)
        self.observations = np.zeros_like(self.simulation.new_observations())
        self.policy.open(len(self.observations))
        self.policy.watch(self.simulation)

    def start(self, rows: Array, seeds: Array) -> None:
        self.simulation.reset(self.observations, rows, seeds)
        self.policy.memory.restart(self.simulation.agent_rows(rows), self.simulation.policy_seeds(rows))

    def take_over(self, other: "Rollout") -> None:
        """Go on with another rollout's episodes. Its scenario may differ in the sensor and the speeds."""
        self.simulation.take_over(other.simulation, self.observations)
        self.policy.memory.steps[:] = other.policy.memory.steps

    def decide(self) -> None:
        self.chosen = self.policy.act(self.observations.copy())  # as `env.step` takes them
        self.actions = self.simulation.actions.decode(self.chosen, (len(self.observations),))

    def step(self, rows: Array) -> None:
        self.simulation.step(self.actions, self.observations, rows)

    def snapshot(self) -> Snapshot:
        """The first world. With teams, its time, outcome and collisions are those of all who are driven."""
        snapshot = self.simulation.snapshot(0)
        if self.simulation.members == 1:
            return snapshot
        stats = self.simulation.stats[: self.simulation.members]
        outcome = stats["outcome"][deciding_agents(stats[None], self.policy.scenario)[0]]
        return dataclasses.replace(
            snapshot,
            steps=int(stats["steps"].max()),
            time=float(stats["time"].max()),
            outcome=Outcome(outcome).name.lower() if stats["outcome"].all() else "running",
            collisions=int(sum(stats[f"{kind}_collisions"].sum() for kind in ("obstacle", "wall", "agent"))),
        )

    @property
    def is_batched(self) -> bool:
        """Whether every policy here can play several episodes at once."""
        return all(policy.is_batched for policy in (self.policy, *self.simulation.policies.values()))

    def reward_terms(self) -> Mapping[str, Array]:
        """(rows,) arrays of the last step's reward terms, under their names in `info`."""
        return {f"reward_{name}": values for name, values in self.simulation.reward_terms().items()}


def score_episodes(
    policy: Policy, seeds: range, num_envs: int | None = None, name: str = "The policy", others: Others = None
) -> Columns:
    """Play these episodes. `name` is for errors."""
    size = max(MOST_RECORDS // policy.scenario.agents, 1)
    parts = (seeds[at : at + size] for at in range(0, len(seeds), size))
    return concatenate([_play(policy, part, num_envs, name, others) for part in parts])


def _play(policy: Policy, seeds: range, num_envs: int | None, name: str, others: Others) -> Columns:
    """A row whose episode ends takes the next seed, and every episode is played out, so none is favoured."""
    size = min(num_envs or DEFAULT_NUM_ENVS, len(seeds), _most_worlds(policy.scenario)) if policy.is_batched else 1
    rollout = Rollout(policy, size, others=others)
    if size > 1 and not rollout.is_batched:
        size, rollout = 1, Rollout(policy, 1, others=others)
    simulation, members = rollout.simulation, rollout.simulation.members
    results = EpisodeStats.zeros(len(seeds) * members)
    optional: Columns = {}
    meter = FlockMeter(simulation) if members > 1 else None
    playing = simulation.rows
    rollout.start(playing, np.array(seeds[:size]))
    started = size
    stats = simulation.stats
    while len(playing):
        try:
            rollout.decide()
        except Exception as error:
            raise _blame(policy, name, stats["seed"][playing * members].tolist(), error, others) from error
        rollout.step(playing)
        if meter:
            meter.measure(playing)
        has_ended = simulation.has_ended()[playing]
        if not has_ended.any():
            continue
        ended = playing[has_ended]
        agents = simulation.agent_rows(ended)
        places = (stats["seed"][agents] - seeds.start) * members + agents % members
        results[places] = stats[agents]
        for key, values in {**simulation.episode_values(), **(meter.values() if meter else {})}.items():
            if key not in optional:
                # Every episode has every draw, so a draw can keep its type, such as a whole number.
                count = len(results)
                optional[key] = np.zeros(count, values.dtype) if is_draw(key) else blank_column(key, count)
            optional[key][places] = values[agents]
        refilled = ended[: len(seeds) - started]
        rollout.start(refilled, np.array(seeds[started : started + len(refilled)], np.int64))
        started += len(refilled)
        playing = np.append(playing[~has_ended], refilled)
        rollout.policy.memory.playing = simulation.agent_rows(playing)
    return episode_columns(results, optional, policy.scenario)


def _most_worlds(scenario: Scenario) -> int:
    """On a large map, few worlds play at once, as each holds its own route."""
    nodes = 1
    if scenario.plans_routes or scenario.world.is_generated:
        nodes = free_space(scenario, scenario.seeds.validation).region.size
    if not scenario.teams:
        return max(MOST_NODES // nodes, 1)
    agents = sum(team.count for team in scenario.teams.values())
    return max(min(MOST_NODES // nodes, MOST_AGENTS) // agents, 1)


def refusal_to_start(policy: Policy, seed: int, name: str, others: Others) -> SteerGymError | None:
    """What goes wrong in the policy's first decision, if anything."""
    rollout = Rollout(policy, 1, others=others)
    rollout.start(rollout.simulation.rows, np.array([seed]))
    try:
        rollout.decide()
    except Exception as error:
        return _blame(policy, name, [seed], error, others)
    return None


def _blame(policy: Policy, name: str, seeds: list[int], error: Exception, others: Others) -> SteerGymError:
    """Name the episode in which a policy failed, by playing the batch's episodes alone."""
    where = f"the episode with seed {seeds[0]}"
    if len(seeds) > 1:
        where = f"a batch with seeds {min(seeds)} to {max(seeds)}"
        for seed in seeds:
            try:
                score_episodes(policy, range(seed, seed + 1), name=name, others=others)
            except SteerGymError as alone:
                return alone
    cause = str(error) if isinstance(error, SteerGymError) else f"{type(error).__name__}: {error}"
    return SteerGymError(f"{name} failed in {where}. {cause}{users_line(error)}")


class TimeStep(NamedTuple):
    """One state of an episode, with the step that led to it and the decision that was made in it.

    With teams, the observation, the rewards and the action have a first axis over the agents of the team in play.
    """

    snapshot: Snapshot
    observation: Array
    reward: Any  # 0 at the start
    reward_terms: dict[str, Any]
    action: Array | None  # None once the episode has ended
    marks: list[Mark]  # the decision's overlay


def watch_episode(policy: Policy, seed: int, name: str = "The policy", others: Others = None) -> Iterator[TimeStep]:
    """Every state of one episode, from the start to the outcome."""
    rollout = Rollout(policy, 1, others=others)
    simulation = rollout.simulation
    rollout.policy.marks = []
    rollout.start(simulation.rows, np.array([seed]))
    own = slice(None) if policy.scenario.teams else 0
    while True:
        time_step = TimeStep(
            snapshot=rollout.snapshot(),
            observation=rollout.observations[own].copy(),
            reward=simulation.stats["reward"][own].copy(),
            reward_terms={key: values[own].copy() for key, values in rollout.reward_terms().items()},
            action=None,
            marks=[],
        )
        if time_step.snapshot.outcome != "running":
            yield time_step
            return
        try:
            rollout.decide()
        except Exception as error:
            raise _blame(policy, name, [seed], error, others) from error
        yield time_step._replace(action=np.array(rollout.chosen)[own], marks=rollout.policy.marks)
        rollout.step(simulation.rows)
