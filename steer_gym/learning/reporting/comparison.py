"""The end of training: the learning curve, and the comparison with the scripted policies on test episodes."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

from steer_gym.evaluation import Result, evaluate
from steer_gym.learning.planning import Job
from steer_gym.learning.reporting.curve import save_curve
from steer_gym.learning.scoring.objective import Score, objective_of
from steer_gym.policies.loading import BUILT_IN, name_for


def compare(jobs: Sequence[Job], folder: Path, baselines: Mapping[str, Score]) -> Result:
    """Write both to `folder`, for the seeds of one team. All are tested against the best script on these episodes."""
    recipe, runs = jobs[0].recipe, [job.run for job in jobs]
    scenario = runs[0].against_copies(jobs[0].scenario)
    team = f"-{scenario.team}" if recipe.self_play else ""
    objective = objective_of(scenario)
    save_curve(runs, recipe, objective, baselines, folder / f"curve{team}.png")
    names = [name_for(run.folder.parent if recipe.self_play else run.folder, scenario) for run in runs]
    groups = {name_for(folder, scenario): names} if len(names) > 1 else None
    policies = {name: BUILT_IN + name for name in baselines} | {name: name for name in names}
    result = evaluate(scenario, policies, groups=groups)
    scripts = sorted(baselines, key=lambda name: -objective.signed(result.policies[name][objective.metric]["value"]))
    result = dataclasses.replace(result, episodes={name: result.episodes[name] for name in (*scripts, *names)})
    result.save(folder / f"results{team}.json")
    return result
