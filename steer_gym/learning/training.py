"""Training all the seeds of a recipe, here or on workers."""

import math
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from steer_gym._errors import SteerGymError, require
from steer_gym._files import check_output
from steer_gym.evaluation.rollout import play_episodes
from steer_gym.evaluation.workers import InlineExecutor, submit
from steer_gym.learning.hardware import ONE_CORE, Hardware
from steer_gym.learning.objective import objective_of, validation_seeds
from steer_gym.learning.opponent_files import with_lost_ones_replaced
from steer_gym.learning.recipe import Recipe
from steer_gym.learning.resuming import check_folder, side_in
from steer_gym.learning.run_files import RunFiles
from steer_gym.policies import Policy, make_policy
from steer_gym.policies.opponents import open_simulation
from steer_gym.policies.run_folder import CHECKPOINT, RECORD
from steer_gym.scenario import Scenario

CHUNKS = 4  # how often a worker returns its run, and so the most that a lost worker can cost
TRIAL_STARTS = 256  # episodes that are placed to see that a scenario has room
OnRunProgress = Callable[[RunFiles, int, list[dict[str, Any]]], None]  # takes the run, its steps and its validations


class Side(NamedTuple):
    """One run, with all that trains it. Self-play has a side for each team, and ordinary training has one."""

    run: RunFiles
    recipe: Recipe
    scenario: Scenario
    teacher: Policy | None
    hardware: Hardware


@dataclass(frozen=True)
class Plan:
    """Runs that have passed every check that can be made before they train."""

    recipes: dict[RunFiles, Recipe]  # each with one seed
    scenario: Scenario
    teacher: Policy | None
    resume: bool
    hardware: Hardware

    @property
    def sides(self) -> list[Side]:
        return [Side(run, recipe, self.scenario, self.teacher, self.hardware) for run, recipe in self.recipes.items()]

    @property
    def recipe(self) -> Recipe:
        """That of the first seed. The others differ only in their seeds."""
        return next(iter(self.recipes.values()))

    def with_recipe(self, recipe: Recipe) -> "Plan":
        """For new runs, once their teacher has been chosen among the built-in policies."""
        name = recipe.warm_start.teacher
        recipes = {run: recipe.model_copy(update={"seeds": old.seeds}) for run, old in self.recipes.items()}
        teacher = self.teacher or (make_policy(name, self.scenario) if name else None)
        return replace(self, recipes=recipes, teacher=teacher)


def plan_runs(
    recipe: Recipe, scenario: Scenario, folder: Path, resume: bool, teacher: Any = None, hardware: Hardware = ONE_CORE
) -> Plan:
    """A run for each seed: `folder` itself for one, or `seed-N` inside it for several.

    In self-play, the run lies inside that, under the name of the team in play.
    `teacher` is the object that `warm_start.teacher` stands for, where that cannot be loaded by name.
    """
    for module in ("stable_baselines3", "sb3_contrib", "tensorboard"):
        require(module, "train")
    from steer_gym.learning.models import check_model
    from steer_gym.learning.trainer import isolated

    hardware.check()
    is_single = len(recipe.seeds) == 1
    if not is_single and (RunFiles(folder).exists or RunFiles(folder).sides):
        raise SteerGymError(f"{folder} already holds a run with one seed. Choose another folder.")
    recipes = {}
    for seed in recipe.seeds:
        run = RunFiles(folder) if is_single else RunFiles.of_seed(folder, seed)
        if recipe.self_play:
            run = side_in(run, scenario)
        scenario = with_lost_ones_replaced(scenario, run.folder)
        recipes[run] = recipe.model_copy(update={"seeds": (seed,)})
        check_folder(run, recipes[run], scenario, resume)
    seeds = validation_seeds(scenario, recipe.validation.episodes)
    objective_of(scenario)
    _check_room(recipe, scenario)
    with isolated():
        check_model(recipe, scenario)
    policy = None
    name = recipe.warm_start.teacher
    if name and not all((run.folder / CHECKPOINT).is_file() for run in recipes):
        policy = make_policy(name if teacher is None else teacher, scenario)
        play_episodes(policy, seeds[:2], name=f"The teacher {name}")
    for run in recipes:  # last, as it makes the folder
        check_output(run.folder / RECORD)
    return Plan(recipes, scenario, policy, resume, hardware)


def _check_room(recipe: Recipe, scenario: Scenario) -> None:
    def place(stage: Scenario) -> None:
        simulation = open_simulation(stage, min(recipe.num_envs, TRIAL_STARTS))
        simulation.reset(simulation.new_observations(), seeds=stage.seeds.validation + simulation.rows)

    place(scenario)
    for number, (_, stage) in enumerate(recipe.stages(scenario)[:-1], 1):
        try:
            place(stage)
        except SteerGymError as error:
            raise SteerGymError(f"Stage {number} of the curriculum cannot be played. {error}") from None


def train_runs(
    plan: Plan, flags: dict[str, Any], executor: Executor, on_progress: OnRunProgress, rivals: Sequence[Plan] = ()
) -> None:
    """`flags` are stored with each new run, for `remembered`. `rivals` are the other sides of self-play."""
    matches = list(zip(*(each.sides for each in (plan, *rivals)), strict=True))  # the sides of each seed
    sides = [side for match in matches for side in match]
    with ExitStack() as locks:
        for side in sides:
            locks.enter_context(side.run.locked())
            # Again, as another process may have trained here since.
            check_folder(side.run, side.recipe, side.scenario, plan.resume)
        for side in sides:
            if side.run.exists:
                side.run.extend(side.recipe.steps, flags)
            else:
                side.run.create(side.recipe, side.scenario, flags)
        for run in plan.recipes if rivals else ():
            run.write_parent_scenario(plan.scenario)
        if isinstance(executor, InlineExecutor):
            for match in matches:
                _take_turns(match, on_progress)
        else:
            _train_on_workers(matches, executor, on_progress)


def _take_turns(match: Sequence[Side], on_progress: OnRunProgress, share: float = 1.0) -> None:
    """Train each side for this share of its steps, or to its end. Whichever is furthest behind has the next turn."""
    from steer_gym.learning.trainer import Trainer, isolated

    with isolated(match[0].hardware.threads), ExitStack() as logs:
        trainers = [Trainer(*side) for side in match]
        ends = [min(each.steps + math.ceil(share * each.recipe.steps), each.recipe.steps) for each in trainers]
        for trainer in trainers:
            logs.enter_context(trainer.started())
            on_progress(trainer.run, trainer.steps, trainer.progress.history)
        while waiting := [each for each, end in zip(trainers, ends, strict=True) if each.steps < end]:
            trainer = min(waiting, key=lambda each: each.steps // each.interval)
            rivals = {each.scenario.team: each.run for each in trainers if each is not trainer}
            trainer.take_turn(partial(on_progress, trainer.run), rivals)


def _train_on_workers(matches: Sequence[Sequence[Side]], executor: Executor, on_progress: OnRunProgress) -> None:
    def submit_chunk(match: Sequence[Side]) -> Any:
        return submit(executor, _train_chunk, match, [side.run.pack() for side in match])

    pending = {submit_chunk(match): match for match in matches}
    while pending:
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            match = pending.pop(future)
            for side, files in zip(match, future.result(), strict=True):
                side.run.unpack(files)
                record = side.run.record
                on_progress(side.run, record["steps"], record["history"])
            if not all(side.run.record["finished"] for side in match):
                pending[submit_chunk(match)] = match


def _train_chunk(match: Sequence[Side], packs: Sequence[dict[str, bytes]]) -> list[dict[str, bytes]]:
    """Train part of each side's run in a folder of the worker's own, and return their files."""
    with tempfile.TemporaryDirectory() as folder:
        here = [side._replace(run=RunFiles(Path(folder, str(number)))) for number, side in enumerate(match)]
        for side, files in zip(here, packs, strict=True):
            side.run.unpack(files)
        _take_turns(here, lambda *progress: None, 1 / CHUNKS)
        return [side.run.pack() for side in here]
