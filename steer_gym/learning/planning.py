"""From a request to its runs, with every check that can be made before they train."""

from pathlib import Path
from typing import Any, NamedTuple

from steer_gym._errors import SteerGymError, require
from steer_gym._files import check_output
from steer_gym.evaluation.rollout import score_episodes
from steer_gym.evaluation.row_mixing import refuse_mixed_rows
from steer_gym.learning.recipe import Recipe, Request
from steer_gym.learning.recipe.choosing import draft
from steer_gym.learning.scoring.objective import objective_of, validation_seeds
from steer_gym.learning.storage.resuming import check_checkpoint, resumed
from steer_gym.learning.storage.writer import RunWriter
from steer_gym.policies import Policy, make_policy
from steer_gym.policies.base import RandomPolicy
from steer_gym.policies.look_ahead.policy import LookAheadPolicy
from steer_gym.policies.network import Network
from steer_gym.policies.opponents import open_simulation
from steer_gym.policies.run_folder import CHECKPOINT, RECORD
from steer_gym.scenario import Scenario

TRIAL_STARTS = 256  # episodes that are placed to see that a scenario has room
GO_ON = "Add {} to go on with it, or choose another folder."


class Job(NamedTuple):
    """One run, with all that trains it."""

    run: RunWriter
    recipe: Recipe  # with one seed
    scenario: Scenario
    is_new: bool
    teacher: Policy | None = None
    start: Network | None = None  # whose weights a new run begins with


# By the team, with the one in play first, and then by seed. Only self-play has several teams.
Plan = dict[str, list[Job]]


def plan_runs(request: Request, folder: Path, resume: bool, teacher: Any = None) -> Plan:
    """A run lies in `folder`, or with several seeds in `seed-N` inside it, and in self-play in `TEAM` inside that.

    The recipes of new runs are drafts. `teacher` is as for `with_teacher`.
    """
    for module in ("stable_baselines3", "sb3_contrib", "tensorboard"):
        require(module, "train")
    scenario = request.scenario()
    rivals = [name for name in scenario.teams if name != scenario.team and request.self_play]
    plan = {team: _jobs_of(request, scenario, team, folder, resume) for team in (scenario.team, *rivals)}
    for first, *_ in plan.values():
        _check_playable(first.recipe, first.run.against_copies(first.scenario))
    plan = {team: [_with_start(with_teacher(job, teacher)) for job in jobs] for team, jobs in plan.items()}
    for job in (job for jobs in plan.values() for job in jobs):  # last, as it makes the folder
        check_output(job.run.folder / RECORD)
    return plan


def with_teacher(job: Job, teacher: Any = None) -> Job:
    """`teacher` is the object that `warm_start.teacher` stands for, where that cannot be loaded by name."""
    name = job.recipe.warm_start.teacher
    if job.teacher or not name or (job.run.folder / CHECKPOINT).is_file():
        return job
    policy = make_policy(name if teacher is None else teacher, job.run.against_copies(job.scenario))
    score_episodes(policy, validation_seeds(job.scenario, 2), name=f"The teacher {name}")
    refuse_mixed_rows(policy, f"The teacher {name}")
    return job._replace(teacher=policy)


def _with_start(job: Job) -> Job:
    name = job.recipe.warm_start.network
    if not name or (job.run.folder / CHECKPOINT).is_file():
        return job
    policy = make_policy(name, job.run.against_copies(job.scenario))
    if not isinstance(policy, LookAheadPolicy):
        raise SteerGymError(
            f"Training cannot start from this scenario's {name}. It starts only from the hybrid for any robot, "
            "or a run that scores moves as that does."
        )
    scorer: Any = policy.network.scorer
    if (layers := scorer.weights.second.shape) != job.recipe.network.layers or policy.network.frames > 1:
        raise SteerGymError(f"To start from {name}, it must have one frame, and network.layers must be {list(layers)}.")
    return job._replace(start=policy.network)


def check_folder(job: Job) -> None:
    """Refuse to train there if that would overwrite anything."""
    run = job.run
    if not job.is_new:
        check_checkpoint(run)
    elif run.exists:
        folder = run.folder.parent if job.recipe.self_play else run.folder
        raise SteerGymError(f"{folder} already holds a run. {GO_ON.format('--resume (in Python, resume=True)')}")
    elif run.sides:
        raise SteerGymError(f"{run.folder} already holds self-play. {GO_ON.format('--self-play --resume')}")
    else:
        run.check_empty()


def _jobs_of(request: Request, scenario: Scenario, team: str, folder: Path, resume: bool) -> list[Job]:
    runs = {seed: _place(home, request, scenario, team) for seed, home in _homes(request, folder).items()}
    old = {seed: resumed(run, request, scenario, team) for seed, run in runs.items() if resume and run.exists}
    # A seed that joins others gets their recipe, which an upgrade might now choose otherwise.
    recipe = next(iter(old.values()))[0] if old else draft(request, scenario, team)
    jobs = [
        Job(run, *old[seed], is_new=False)
        if seed in old
        else Job(run, recipe.model_copy(update={"seeds": (seed,)}), scenario.of_team(team), is_new=True)
        for seed, run in runs.items()
    ]
    for job in jobs:
        check_folder(job)
    return jobs


def _homes(request: Request, folder: Path) -> dict[int, RunWriter]:
    """By seed."""
    whole = RunWriter(folder)
    if len(request.seeds) == 1:
        return {request.seeds[0]: whole}
    if whole.exists or whole.sides:
        raise SteerGymError(f"{folder} already holds a run with one seed. Choose another folder.")
    return {seed: RunWriter.of_seed(folder, seed) for seed in request.seeds}


def _place(home: RunWriter, request: Request, scenario: Scenario, team: str) -> RunWriter:
    if not request.self_play:
        return home
    if home.exists:
        is_side = home.recipe().self_play
        held = f"one side of the self-play in {home.folder.parent}" if is_side else "a run without self-play"
        raise SteerGymError(f"{home.folder} holds {held}. Choose {'that' if is_side else 'another'} folder.")
    if not home.sides:
        home.check_empty(scenario.teams)
    return RunWriter(home.folder / team)


def _check_playable(recipe: Recipe, scenario: Scenario) -> None:
    from steer_gym.learning.sb3.learner import isolated
    from steer_gym.learning.sb3.models import check_model

    def place(stage: Scenario) -> None:
        simulation = open_simulation(stage, min(recipe.num_envs, TRIAL_STARTS))
        simulation.reset(simulation.new_observations(), seeds=stage.seeds.validation + simulation.rows)

    validation_seeds(scenario, recipe.validation.episodes)
    objective_of(scenario)
    place(scenario)
    for number, (_, stage) in enumerate(recipe.stages(scenario)[:-1], 1):
        try:
            place(stage)
        except SteerGymError as error:
            raise SteerGymError(f"Stage {number} of the curriculum cannot be played. {error}") from None
    for stage in (scenario, *(stage for _, stage in recipe.stages(scenario) if stage.task != scenario.task)):
        refuse_mixed_rows(RandomPolicy(stage), "random")  # which checks the tasks and the opponents
    with isolated():
        check_model(recipe, scenario)
