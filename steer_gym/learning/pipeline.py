"""The steps of a training command: score the baselines, complete the recipe, train, and compare."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from steer_gym._errors import SteerGymError
from steer_gym.evaluation import Result, evaluate
from steer_gym.evaluation.workers import open_executor
from steer_gym.learning.choosing import completed, describe
from steer_gym.learning.objective import Score, objective_of, validation_seeds
from steer_gym.learning.progress import Bars
from steer_gym.learning.run_files import RunFiles
from steer_gym.learning.stalls import stall_in
from steer_gym.learning.training import Plan, Side, train_runs
from steer_gym.policies.loading import built_in_names, make_policy, name_for
from steer_gym.policies.run_folder import SUCCESS
from steer_gym.scenario import Scenario

# The comparison is against the first, and the progress bar shows the first two.
BASELINES = ("reynolds", "planner", "velocity-obstacle", "context", "social-force", "social-force-rays", "dwa", "seek")


def train_and_compare(
    plans: Sequence[Plan],
    folder: Path,
    flags: dict[str, Any],
    jobs: int,
    cluster: str | None,
    progress: bool,
    is_automatic: bool = False,
) -> dict[str, Result]:
    """Train the runs of each team's plan, and compare them with that team's baselines."""
    bars = Bars(progress)
    with open_executor(jobs, cluster) as executor:
        scores = {plan.scenario.team: _score_baselines(plan, bars) for plan in plans}
        baselines = {team: {name: score.value for name, score in each.items()} for team, each in scores.items()}
        if is_automatic:
            plans = [_with_choices(plan, scores[plan.scenario.team], flags, bars) for plan in plans]
        sides = {side.run: side for plan in plans for side in plan.sides}
        tasks = {run: bars.add(_title(side), side.recipe.steps) for run, side in sides.items()}

        def on_progress(run: RunFiles, done: int, history: list[dict[str, Any]]) -> None:
            scenario = sides[run].scenario
            status = _status(history[-1], scenario, baselines[scenario.team])
            bars.update(tasks[run], done, status, log_line=f"{run.folder}: {done:,} steps, {status}")
            if stall := stall_in(history, sides[run].recipe):
                bars.note_once(f"{run.folder}: {stall}")

        with bars.shown():
            train_runs(plans[0], flags, executor, on_progress, plans[1:])
    return {plan.scenario.team: _compare(plan, folder, baselines[plan.scenario.team], bars) for plan in plans}


def _with_choices(plan: Plan, baselines: Mapping[str, Score], flags: dict[str, Any], bars: Bars) -> Plan:
    recipe = completed(plan.recipe, plan.scenario, baselines, flags)
    bars.note(describe(recipe, plan.scenario, baselines, flags))
    return plan.with_recipe(recipe)


def _title(side: Side) -> str:
    title = f"Seed {side.recipe.seeds[0]}"
    return f"{title}, {side.scenario.team}" if side.recipe.self_play else title


def _status(check: dict[str, Any], scenario: Scenario, baselines: Mapping[str, float | None]) -> str:
    objective = objective_of(scenario)
    status = f"{objective.label.lower()} {objective.show(objective.value_in(check))}"
    if scenario.teams and objective.metric == SUCCESS:  # a whole team succeeds long after its agents start to learn
        status += f" (reward {check['mean_reward']:.2f})"
    return status + "".join(f", {name} {objective.show(value)}" for name, value in list(baselines.items())[:2])


def _compare(plan: Plan, folder: Path, baselines: Mapping[str, float | None], bars: Bars) -> Result:
    """Write the learning curve and the results of the plan's runs to `folder`."""
    from steer_gym.learning.curve import save_curve

    recipe = plan.recipe
    scenario = plan.sides[0].run.against_copies(plan.scenario)
    team = f"-{scenario.team}" if recipe.self_play else ""
    save_curve(list(plan.recipes), recipe.algorithm, objective_of(scenario), baselines, folder / f"curve{team}.png")
    names = [name_for(run.folder.parent if recipe.self_play else run.folder, scenario) for run in plan.recipes]
    groups = {name_for(folder, scenario): names} if len(names) > 1 else None
    result = evaluate(scenario, [*baselines, *names], groups=groups)
    result.save(folder / f"results{team}.json")
    for run in plan.recipes:
        kept = "last" if recipe.self_play else "best"
        bars.note(f"{run.folder} keeps its {kept} checkpoint: {describe_best(run, scenario)}.")
        if not run.record["best"]["steps"]:
            bars.note("Training never improved on its start; try more steps.")
    return result


def describe_best(run: RunFiles, scenario: Scenario) -> str:
    objective = objective_of(scenario)
    best = run.record["best"]
    return f"{objective.label.lower()} {objective.show(objective.value_in(best))} at {best['steps']:,} steps"


def _score_baselines(plan: Plan, bars: Bars) -> dict[str, Score]:
    """The scores on validation episodes of the unprivileged baselines that can run with this sensor."""
    scenario = plan.scenario
    seeds = validation_seeds(scenario, plan.recipe.validation.episodes)
    values = {}
    for name in BASELINES:
        if name in built_in_names(scenario):
            try:
                if not (policy := make_policy(name, scenario)).privileged:
                    values[name] = objective_of(scenario).score(policy, seeds, name)
            except SteerGymError as error:
                bars.note(f"Leaving a baseline out. {error}")
    return values
