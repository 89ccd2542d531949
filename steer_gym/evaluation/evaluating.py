"""Several policies on the same episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from steer_gym._errors import SteerGymError
from steer_gym.evaluation import arguments
from steer_gym.evaluation.playing import Plan, play
from steer_gym.evaluation.result import Result
from steer_gym.evaluation.result_data import Series
from steer_gym.evaluation.rollout import DEFAULT_NUM_ENVS
from steer_gym.scenario import ScenarioSource, load_scenario


def evaluate(
    scenario: ScenarioSource,
    policies: Any,
    episodes: int | None = None,
    seed: int | None = None,
    *,
    num_envs: int | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    sweep: arguments.SweptValues | None = None,
    against: Any = None,
    jobs: int = 1,
    cluster: str | None = None,
    trust: bool = False,
    **sections: Any,
) -> Result:
    """Play the episodes `seed`, `seed + 1`, ... with each policy, and compare the others with the first.

    `policies` is one policy, a list, or a dict by name, of anything that `load_policy` takes. `episodes` and
    `seed` default to the scenario's test set. `groups` names several policies as runs of one method, and a
    folder of several seeds' runs is such a group by itself.
    `sweep` gives values for fields, such as `{"obstacles.count": [8, 16], "sensor.noise": [0, 0.1]}`, and every
    combination is played too, by the policies that fit it.
    `against` gives policies for the other team, and each of `policies` meets each of them.
    `jobs` local processes, or the Dask scheduler at `cluster`, share the work. Neither they nor `num_envs` change the
    result. `trust` lets a `.zip` or a `.pkl` run code of its own.
    Other keywords change the scenario, as in `load_scenario`: `team` names the team that `policies` drive.
    """
    base = load_scenario(scenario, **sections)
    seeds = arguments.seeds_of(base, episodes, seed)
    num_envs = DEFAULT_NUM_ENVS if num_envs is None else num_envs
    num_envs = arguments.whole_number("num_envs", num_envs, 1, arguments.MAX_EPISODES)
    sources, seed_groups = arguments.with_seeds_apart(arguments.name_policies(policies), base)
    own = Plan(base, seeds, sources, arguments.checked_groups({**seed_groups, **(groups or {})}, sources))
    fields, plans = _plans(own, sweep, against)

    main, *swept = results = play(plans, num_envs, jobs, cluster, trust)
    if not main.episodes:
        raise SteerGymError(next(iter(main.refusals.values())))
    points = [tuple(plan.shown.values()) for plan in plans[1:]]
    series = Series(fields, points, [replace(each, is_brief=True) for each in swept], tuple(own.methods))
    files = tuple({file: None for each in results for file in each.input_files})
    main = replace(main, sweep=series.paired() if swept else None, input_files=files)
    return replace(main, scenario_words=arguments.scenario_words(scenario, sections, main))


def _plans(own: Plan, sweep: arguments.SweptValues | None, against: Any) -> tuple[tuple[str, ...], list[Plan]]:
    """The swept fields, and a plan for the scenario itself and then one for each combination.

    Cross-play is a sweep whose last field is the opponent's policy. The scenario itself gets the first of those.
    """

    def changed(plan: Plan, changes: dict[str, Any], shown: dict[str, Any]) -> Plan:
        return replace(plan, scenario=load_scenario(plan.scenario, **changes), shown=plan.shown | shown)

    fields, grid = arguments.sweep_grid(sweep) if sweep else ((), [])
    combinations = (dict(zip(fields, values, strict=True)) for values in grid)
    swept = [changed(own, changes, arguments.recorded(changes)) for changes in combinations]
    if against is None:
        return fields, [own, *swept]
    field = arguments.opposing_field(own.scenario)
    rivals, _ = arguments.with_seeds_apart(arguments.name_policies(against), own.scenario)
    if field in fields:
        raise SteerGymError(f"Give the opponents with against, or sweep {field}, but not both.")

    def crossed(plan: Plan) -> list[Plan]:
        return [changed(plan, {field: source}, {field: name}) for name, source in rivals.items()]

    games = crossed(own)
    swept = [each for plan in swept for each in crossed(plan)] or games
    return (*fields, field), [replace(games[0]), *swept]
