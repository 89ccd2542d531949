"""Tuning a scripted policy's numbers with Optuna, on validation seeds."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from numbers import Integral
from pathlib import Path
from typing import Any

from steer_gym._errors import SteerGymError, require, suggest
from steer_gym._files import check_output, named_path
from steer_gym.evaluation.opponents import load_opponents
from steer_gym.evaluation.row_mixing import refuse_mixed_rows
from steer_gym.evaluation.workers import open_executor, submit
from steer_gym.learning.reporting.progress import Bars
from steer_gym.learning.scoring.objective import Score, objective_of, validation_seeds
from steer_gym.policies import make_policy
from steer_gym.policies.describing import describe
from steer_gym.policies.loading import (
    built_in_names,
    check_not_an_input,
    find_policy_file,
    name_for,
    refuse_other_tasks_policy,
)
from steer_gym.policies.policy_file import PolicyFile, Tunable
from steer_gym.policies.sb3_files import trusting
from steer_gym.policies.scripted import ScriptedPolicy
from steer_gym.scenario import Scenario, ScenarioSource, load_scenario
from steer_gym.steering import Steering

ROUND = 4  # trials proposed at once, however many workers there are, so that the result ignores their number
FINALISTS = 6


class TunedPolicy(ScriptedPolicy):
    """What `tune` returns. `before` and `after` are the metric `objective` on validation episodes."""

    def __init__(self, scenario: Scenario, policy_file: PolicyFile, before: Score, after: Score) -> None:
        built = policy_file.build(scenario)
        super().__init__(scenario, built.steering, built.response_time, built.parts)
        self.policy_file = policy_file
        self.objective = objective_of(scenario).metric
        self.before = before.value
        self.after = after.value

    @property
    def behaviour(self) -> Steering:
        """The behaviour with its tuned numbers."""
        return self.steering

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a policy file. That needs classes that can be imported, and arguments that TOML can hold."""
        file = named_path(os.fspath(path))
        check_output(file, [".toml"])
        self.policy_file.save(file)

    def __str__(self) -> str:
        objective = objective_of(self.scenario)
        change = f"{objective.show(self.before)} before, {objective.show(self.after)} after"
        return f"{objective.label} on validation episodes: {change}."

    def __repr__(self) -> str:
        return f"<TunedPolicy {self.policy_file.source}. {self}>"


def tune(
    scenario: ScenarioSource,
    policy: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    trials: int = 120,
    episodes: int = 400,
    seed: int = 0,
    jobs: int = 1,
    cluster: str | None = None,
    force: bool = False,
    progress: bool = True,
    trust: bool = False,
    **sections: Any,
) -> TunedPolicy:
    """Search a scripted policy's numbers, with `trials` trials of `episodes` validation episodes each.

    `policy` is a scripted built-in's name, a policy file or a `Steering`. The result is also written to the
    policy file `out`, which only `force` replaces. With `trust`, an opponent's `.zip` may run code of its own.
    Other keywords change the scenario's sections.
    """
    for name, value, least, most in (
        ("trials", trials, 1, 10**9),
        ("episodes", episodes, 1, 100_000),
        ("seed", seed, 0, 2**32 - 1),
    ):
        if not isinstance(value, Integral) or not least <= value <= most:
            raise SteerGymError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    world = load_scenario(scenario, **sections)
    start, tunables = _starting_point(policy, world)
    if out is not None:
        out = named_path(os.fspath(out))
        start.storable()
        check_not_an_input(out, world)
        check_output(out, [".toml"], force)
    bars = Bars(progress)
    task = bars.add("Tuning", trials)

    def on_progress(done: int, best: Score) -> None:
        bars.update(task, done, f"best {objective_of(world).show(best.value)}")

    with trusting(trust), open_executor(jobs, cluster) as executor, bars.shown():
        refuse_mixed_rows(start.build(world), start.source)
        tuned = _search(start, tunables, world, trials, episodes, int(seed), executor, on_progress)
    if out is not None:
        tuned.save(out)
    return tuned


def _starting_point(policy: Any, scenario: Scenario) -> tuple[PolicyFile, list[Tunable]]:
    """The policy as a file, and the numbers in it to search."""
    if isinstance(policy, os.PathLike):
        policy = name_for(Path(policy), scenario)
    start = find_policy_file(policy, scenario) if isinstance(policy, str) else None
    if isinstance(policy, TunedPolicy):
        start = policy.policy_file
    elif start is None:
        start = _describe(policy, scenario)
    start.build(scenario)  # names a mistake in the file before anything reads its numbers
    # Only the ratios of weights matter, beside the response time. Left free, the first would drift to
    # gains that a point mass shrugs off but that make other vehicles oscillate.
    tunables = [each for each in start.tunables() if each.address[-2:] not in ((0, "weight"), ("weights", 0))]
    if not tunables:
        raise SteerGymError(f"{start.source} has no numbers to tune: spell out those that may change.")
    return start, tunables


def _describe(policy: Any, scenario: Scenario) -> PolicyFile:
    if isinstance(policy, str) and ":" not in policy:
        refuse_other_tasks_policy(policy, scenario)
        raise SteerGymError(f"'{policy}' is not a scripted policy. {suggest(policy, built_in_names(scenario)[1:])}")
    built = make_policy(policy, scenario)
    if not isinstance(built, ScriptedPolicy):
        raise SteerGymError("Only a scripted policy can be tuned: a built-in one, a policy file or a Steering.")
    return describe(built.steering, built.response_time)


def _search(
    start: PolicyFile,
    tunables: Sequence[Tunable],
    scenario: Scenario,
    trials: int,
    episodes: int,
    seed: int,
    executor: Executor,
    on_progress: Callable[[int, Score], None],
) -> TunedPolicy:
    """The best trials were partly lucky, so they and the starting point play again on twice the episodes."""
    optuna = require("optuna", "train")
    objective = objective_of(scenario)
    final_seeds = validation_seeds(scenario, 2 * episodes)
    play = functools.partial(objective.score, others=load_opponents(scenario))

    def score(candidates: Sequence[PolicyFile], seeds: range) -> list[tuple[Score, PolicyFile]]:
        futures = [submit(executor, play, each.build(scenario), seeds) for each in candidates]
        return [(future.result(), each) for future, each in zip(futures, candidates, strict=True)]

    def rank(scored: tuple[Score, PolicyFile]) -> tuple[float, float]:
        return objective.rank_trial(scored[0])

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial({str(tunable.address): tunable.value for tunable in tunables})
    tried: list[tuple[Score, PolicyFile]] = []
    while len(tried) < trials:
        asked = [study.ask() for _ in range(min(ROUND, trials - len(tried)))]
        candidates = [start.with_values({each.address: _suggest(trial, each) for each in tunables}) for trial in asked]
        for trial, scored in zip(asked, score(candidates, final_seeds[:episodes]), strict=True):
            study.tell(trial, scored[0].merit)
            tried.append(scored)
        on_progress(len(tried), max(tried, key=rank)[0])

    best_tried = [candidate for _, candidate in sorted(tried, key=rank, reverse=True)[:FINALISTS]]
    finalists = score([start, *best_tried], final_seeds)
    after, best = max(finalists, key=rank)
    description = (
        f"Tuned for {scenario.name}: {trials} trials of {episodes} episodes. "
        f"{objective.label} on validation seeds {final_seeds[0]} to {final_seeds[-1]}: {objective.show(after.value)}."
    )
    return TunedPolicy(scenario, best.with_values({("description",): description}), finalists[0][0], after)


def _suggest(trial: Any, tunable: Tunable) -> float:
    value = trial.suggest_float(str(tunable.address), tunable.low, tunable.high, log=tunable.is_wide)
    return float(f"{value:.3g}")  # three digits keep the file readable
