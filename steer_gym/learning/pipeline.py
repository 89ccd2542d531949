"""The steps of a training command: plan, score the scripted policies, complete the recipes, train, and compare."""

from collections.abc import Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from steer_gym.evaluation import Result
from steer_gym.learning.planning import Job, Plan, with_teacher
from steer_gym.learning.recipe import Request
from steer_gym.learning.recipe.choosing import completed
from steer_gym.learning.reporting import remarks
from steer_gym.learning.reporting.comparison import compare
from steer_gym.learning.reporting.progress import Bars
from steer_gym.learning.sb3.hardware import Hardware
from steer_gym.learning.scheduling import train_runs
from steer_gym.learning.scoring.baselines import score_baselines
from steer_gym.learning.scoring.objective import Score, objective_of
from steer_gym.learning.scoring.stalls import stall_in
from steer_gym.learning.storage.writer import RunWriter
from steer_gym.policies.loading import BUILT_IN
from steer_gym.scenario.settings import flatten

Baselines = Mapping[str, Score]  # best first


def train_and_compare(
    plan: Plan, request: Request, folder: Path, hardware: Hardware, executor: Executor, bars: Bars
) -> tuple[Plan, dict[str, Result]]:
    """Returns the plan as it was trained, and each team's comparison."""
    baselines = {
        team: score_baselines(job.run.against_copies(job.scenario), job.recipe.validation.episodes, bars.note)
        for team, (job, *_) in plan.items()
    }
    plan = {team: _with_choices(jobs, request, baselines[team], bars) for team, jobs in plan.items()}
    jobs = {job.run: job for each in plan.values() for job in each}
    tasks = {run: bars.add(_title(job), job.recipe.steps) for run, job in jobs.items()}

    def on_progress(run: RunWriter, done: int, history: list[dict[str, Any]]) -> None:
        _, recipe, scenario, *_ = jobs[run]
        status = remarks.describe_check(history[-1], scenario)
        for name, score in list(baselines[scenario.team].items())[:2]:
            status += f", {name} {objective_of(scenario).show(score.value)}"
        line = f"{run.folder}: {remarks.describe_steps(history[-1]['steps'], recipe)}, {status}"
        bars.update(tasks[run], done, status, log_line=line)
        if stall := stall_in(history, could_imitate=recipe.algorithm == "ppo" and not recipe.imitation_steps):
            bars.note_once(f"{run.folder}: {stall}")

    with bars.shown():
        train_runs(plan, sorted(name for name, _ in flatten(request.flags)), hardware, executor, on_progress)
    for run, recipe, scenario, *_ in jobs.values():
        best = run.record["best"]
        kept = "last" if recipe.self_play else "best"
        bars.note(f"{run.folder} keeps its {kept} checkpoint: {remarks.describe_best(best, recipe, scenario)}.")
        if not best["steps"]:
            bars.note("Training never improved on its start; try more steps.")
    return plan, {team: compare(each, folder, baselines[team]) for team, each in plan.items()}


def _with_choices(jobs: list[Job], request: Request, baselines: Baselines, bars: Bars) -> list[Job]:
    """Runs that go on, and seeds that join them, have no choices left."""
    if not all(job.is_new for job in jobs):
        return jobs
    _, draft, scenario, *_ = jobs[0]
    recipe = completed(draft, request, scenario, baselines)
    was_teacher_free = recipe.may_be_taught and "warm_start.teacher" not in dict(flatten(request.fields))
    bars.note(remarks.describe_recipe(recipe, scenario, baselines, was_teacher_free))
    jobs = [job._replace(recipe=recipe.model_copy(update={"seeds": job.recipe.seeds})) for job in jobs]
    return [with_teacher(job, BUILT_IN + recipe.warm_start.teacher) for job in jobs] if was_teacher_free else jobs


def _title(job: Job) -> str:
    title = f"Seed {job.recipe.seeds[0]}"
    return f"{title}, {job.scenario.team}" if job.recipe.self_play else title
