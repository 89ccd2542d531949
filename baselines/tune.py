"""Tune a task's scripted policies with equal budgets: from baselines/starts/ into steer_gym/policies/shipped/.

python baselines/tune.py [--jobs N] [PRESET...] [--policies NAME...]

All of them take about an hour on one core. These choices were made outside the budget, on validation seeds:

- The starting points were chosen by trying values. Tag's come from an earlier round of this program.
- Shipped files with no starting point here had 120 trials of 400 episodes, in wider ranges, if their description says
  so. In some of those, such as Search's `velocity-obstacle`, the wander circle is so small that the course is nearly
  straight. The crowd benchmarks' published robots and Wander's `reynolds-equal` are not tuned.
- The search does not see late scans or goals beside the robot. Comments in Navigate's and Clutter's `planner` files
  mark the numbers that were picked from a few trials to cope with both.
- Navigate and Clutter had their budget twice, and each file is the result that did better on 500 further episodes.
  Navigate's `dwa` is the exception, as the better one looks too short a way ahead for a robot that brakes slowly.
"""

import argparse
from pathlib import Path

import steer_gym
from steer_gym.policies.loading import SHIPPED

STARTS = Path(__file__).with_name("starts")
TRIALS, EPISODES = 60, 300
# Episodes on maps and with teams cost far more than the others.
SMALLER = {"Navigate": (24, 120), "Clutter": (32, 150), "Swap": (24, 30), "Tag": (32, 100), "Flock": (24, 40)}
SMALLER |= {"Maze": (24, 60), "Rush": (24, 120), "SwapDense": (24, 30)}
CHANGES = {
    # A trial that gets stuck would play out the whole of a limit that is over ten times what a crossing takes.
    "Clutter": {"world": {"time_limit": 20.0}},
    # Nearly every trial gets ten robots across, so only their pace would be tuned.
    "Swap": {"teams": {"robots": {"count": 20}}},
    "Swap orca": {},  # the settings that are best for 20 lock 10 robots in a ring
    # Only the planner ever gets all 48 across, so the trials of the others would tie.
    "SwapDense": {"task": {"objective": "agent_success_rate"}},
    "SwapDense planner": {},
}


def preset_of(start: Path) -> str:
    return start.relative_to(STARTS).parts[0]


def budget_of(start: Path) -> tuple[int, int]:
    """The number of trials, and of episodes in each."""
    return SMALLER.get(preset_of(start), (TRIALS, EPISODES))


def scenario_for(start: Path) -> steer_gym.Scenario:
    """With teams, a file lies in its team's folder. The first team is tuned against the others as they are shipped,
    and they against its starting point, so that no result depends on an earlier run of this program."""
    preset = preset_of(start)
    scenario = steer_gym.load_scenario(preset, **CHANGES.get(f"{preset} {start.stem}", CHANGES.get(preset, {})))
    if not scenario.teams or start.parent.name == scenario.team:
        return scenario
    first = STARTS / scenario.preset / scenario.team / f"{scenario.teams[scenario.team].policy}.toml"
    return steer_gym.load_scenario(scenario, team=start.parent.name, teams={scenario.team: {"policy": first}})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", metavar="PRESET", help="all by default")
    parser.add_argument("--policies", nargs="+", default=[], metavar="NAME", help="all by default")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()

    starts = [
        start
        for start in sorted(STARTS.rglob("*.toml"))
        if (not arguments.presets or preset_of(start) in arguments.presets)
        and (not arguments.policies or start.stem in arguments.policies)
    ]
    found = {name for start in starts for name in (preset_of(start), start.stem)}
    if missing := {*arguments.presets, *arguments.policies} - found:
        parser.error(f"{STARTS} has no starting point for {', '.join(sorted(missing))}")
    scenarios = {start: scenario_for(start) for start in starts}
    opponents = [start for start, scenario in scenarios.items() if scenario.team in list(scenario.teams)[1:]]
    for start in dict.fromkeys(opponents + starts):
        scenario, name = scenarios[start], start.relative_to(STARTS)
        trials, episodes = budget_of(start)
        tuned = steer_gym.tune(scenario, start, trials=trials, episodes=episodes, jobs=arguments.jobs, progress=False)
        (SHIPPED / name).parent.mkdir(parents=True, exist_ok=True)
        tuned.save(SHIPPED / name)
        print(f"{name.with_suffix('')}. {tuned}", flush=True)


if __name__ == "__main__":
    main()
