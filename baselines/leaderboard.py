"""Every task by every built-in policy on test episodes. Writes the tables in README.md and docs/results.md.

python baselines/leaderboard.py [PRESET...] [--policies NAME...] [--jobs N] [--recordings DIR] [--maps DIR]

Only the named presets are played, or by default all. The rows of the others come from leaderboard.json. `benchmark`
stands for the suite's presets, and writes the benchmark's tables too. With --policies, only those are played anew,
with any whose file or scenario has changed. The others' episodes come from runs/leaderboard, where each run keeps them.
"""

import argparse
import json
from collections.abc import Collection
from pathlib import Path

import steer_gym
from curves import save_curves
from kept import Player
from pages import replace_section
from steer_gym._files import write_text
from steer_gym._presets import PRESETS
from steer_gym.evaluation.aggregate import aggregate_of
from steer_gym.evaluation.benchmarking import SUITE, Benchmark
from steer_gym.evaluation.comparison import UNCLEAR, compare
from steer_gym.evaluation.metrics import HEADLINE, METRICS
from steer_gym.evaluation.writers.tables import figure, heading, training_minutes
from steer_gym.policies.loading import BUILT_IN, SHIPPED, built_in_names, network_names, shipped_folder, shipped_runs

BENCHMARK = "benchmark"
BENCHMARKED = ("planner", "reynolds")  # with `ppo`. The suite's other scripts stand among the tasks
BENCHMARK_TABLES = ("benchmark", "benchmark-tasks", "benchmark-success", "benchmark-time")  # in the command's order
EPISODES = 2000
TEAM_EPISODES = {"Swap": 200, "Tag": 500, "Flock": 200}
SWAP_COUNTS = (10, 20, 40)
RECORD = Path(__file__).with_name("leaderboard.json")
RECORDINGS = {"ETH": ("biwi_eth.txt", 15), "zara01": ("crowds_zara01.txt", 25), "students001": ("students001.txt", 25)}
MAPS = {"depot": "depot.yaml", "tb3_sandbox": "tb3_sandbox.yaml", "small_warehouse": "small_warehouse/map.yaml"}
MAP_EPISODES = 300
REWARDS = ("discounted_reward", "discounted_reward_without_proximity")
SWAPPING = ("success_rate", "agent_success_rate", "collision_rate", "extra_time", "extra_distance")
FLOCKING = ("success_rate", "agent_success_rate", "time_to_success", "polarisation", "spacing", "largest_group")
FLOORS = ("random", "seek")
ORDER = (
    "reynolds-equal",
    "reynolds",
    "dwa",
    "social-force-rays",
    "social-force",
    "context",
    "velocity-obstacle",
    "planner",
)
SHARED_TABLES = ("duels", "costs", "tasks", "crowdnav", "crowdnav20", "varied")  # to which any task may add rows
OWN_TABLES = {"swap": "Swap", "tag": "Tag", "cross-play": "Tag", "flock": "Flock"}  # that one task writes whole
AGAINST = ["Success against it (points)", "Time against it (s)"]
HEADERS = {
    "duels": ["Task", "Network", "Best scripted policy", *AGAINST, "Success against `reynolds` (points)"],
    "tasks": ["Task", "Policy", *map(heading, HEADLINE)],
    "crowdnav": ["Task", "Policy", *map(heading, HEADLINE + REWARDS)],
    "crowdnav20": ["Task", "Policy", *map(heading, HEADLINE)],
    "varied": ["Task", "Policy", *map(heading, HEADLINE)],
    "swap": ["Robots", "Policy", *map(heading, SWAPPING)],
    "tag": ["Team", "Policy", *map(heading, HEADLINE)],
    "flock": ["Task", "Policy", *map(heading, FLOCKING)],
    "headline": ["Task", "`reynolds`", "Best script", "`ppo`", "Its CPU minutes", "`ppo` against the best script"],
    "costs": ["Task", "Network", "Steps (millions)", "CPU minutes, each seed"],
}
Rows = list[list[str]]


def networks_of(scenario: steer_gym.Scenario) -> dict[str, dict[str, dict]]:
    """For each shipped network, the record of each of its training runs, by that run's name in the tables."""
    return {
        name: {
            name if run["file"].name == f"{name}.npz" else f"{name}, seed {run['seed']}": run
            for run in shipped_runs(BUILT_IN + name, scenario)
        }
        for name in network_names(scenario)
    }


def runs_of(scenario: steer_gym.Scenario) -> dict[str, dict]:
    return {name: run for runs in networks_of(scenario).values() for name, run in runs.items()}


def policies_of(scenario: steer_gym.Scenario) -> dict[str, str | Path]:
    """The floors, and what is in the preset's own folder: never a policy that was tuned for another preset."""
    files = {path.stem: path for path in sorted(shipped_folder(scenario).glob("*.toml"))}
    floors = {name: name for name in FLOORS if name in built_in_names(scenario)}
    scripted = {name: files[name] for name in (*ORDER, *files) if name in files}
    return floors | scripted | {name: run["file"] for name, run in runs_of(scenario).items()}


def measure(scenario: steer_gym.Scenario, player: Player) -> steer_gym.Result:
    """Our suite, and a published benchmark that is known by its own seeds, keep their own numbers of episodes."""
    is_benchmark = scenario.preset in SUITE or scenario.seeds.test != steer_gym.load_scenario().seeds.test
    episodes = None if is_benchmark else TEAM_EPISODES.get(scenario.preset, EPISODES)
    return player.evaluate(scenario, policies_of(scenario), episodes)


def replayed(scenario: steer_gym.Scenario) -> int:
    """How many of the episodes the tests replay, to catch a change that outdates the tables."""
    return 20 if scenario.teams or scenario.world.map else 200


def success(result: steer_gym.Result, name: str) -> float:
    return result.policies[name]["success_rate"]["value"]


def best_scripted(result: steer_gym.Result) -> str:
    """Of those that see only the observation, the one that succeeds most often, and then the quickest."""
    left_out = {*runs_of(result.scenario), *result.privileged}
    return max(
        (name for name in result.policies if name not in left_out),
        key=lambda name: (success(result, name), -(result.policies[name]["time_to_success"]["value"] or 0)),
    )


def duel(result: steer_gym.Result, name: str, rival: str, family: int) -> dict[str, dict]:
    return compare(result.episodes[name], result.episodes[rival], family=family)


def verdict_cell(result: steer_gym.Result, name: str, rival: str, metric: str = "success_rate", family: int = 1) -> str:
    if rival not in result.policies or (metric == "time_to_success" and result.scenario.task.goal == "survive"):
        return "-"
    difference = duel(result, name, rival, family)[metric]
    verdict = "**worse**" if difference["verdict"] == "worse" else difference["verdict"]
    return f"{verdict}: {figure(difference, METRICS[metric].unit, signed=True)}"


def against(result: steer_gym.Result, name: str, rival: str, family: int) -> list[str]:
    return [rival, *(verdict_cell(result, name, rival, each, family) for each in ("success_rate", "time_to_success"))]


def label(result: steer_gym.Result, name: str) -> str:
    """With what the policy was given, and what it cost to train."""
    given, minutes = ", ".join(result.given[name]), training_minutes([result], name)
    facts = [f"given {given}"] * bool(given) + [f"{minutes} CPU min"] * bool(minutes)
    return f"{name} ({'; '.join(facts)})" if facts else name


def scores(result: steer_gym.Result, metrics: tuple[str, ...], left_out: Collection[str] = ()) -> Rows:
    return [
        [label(result, name), *(figure(figures[metric], METRICS[metric].unit) for metric in metrics)]
        for name, figures in result.policies.items()
        if name not in left_out
    ]


def duel_count(result: steer_gym.Result) -> int:
    """The verdicts of one task's networks, which are corrected together."""
    return 3 * len(runs_of(result.scenario))


def duels(result: steer_gym.Result) -> Rows:
    rival, family = best_scripted(result), duel_count(result)
    return [
        [
            label(result, name),
            *against(result, name, rival, family),
            verdict_cell(result, name, "reynolds", family=family),
        ]
        for name in runs_of(result.scenario)
    ]


def headline(result: steer_gym.Result) -> Rows:
    rival, runs = best_scripted(result), networks_of(result.scenario)["ppo"]

    def rates(*names: str) -> str:
        return ", ".join(f"{100 * success(result, name):.1f}" for name in names)

    def verdict(metric: str, words: dict[str, str]) -> str:
        """What holds for every seed."""
        found = {duel(result, name, rival, duel_count(result))[metric]["verdict"] for name in runs}
        return words.get(found.pop() if len(found) == 1 else "mixed", "")

    wins = {"better": "wins more often", "worse": "**wins less often**", UNCLEAR: "no clear difference in wins"}
    wins["mixed"] = "wins differ by seed"
    pace = {"better": "; faster", "worse": "; **slower**", "mixed": "; pace differs by seed"}
    minutes = ", ".join(f"{run['cpu_seconds'] / 60:.0f}" for run in runs.values())
    summary = verdict("success_rate", wins) + verdict("time_to_success", pace)
    return [[rates("reynolds"), f"{rates(rival)} (`{rival}`)", rates(*runs), minutes, summary]]


def costs(scenario: steer_gym.Scenario) -> Rows:
    """Of the task's own networks."""
    rows = []
    for name, runs in networks_of(scenario).items():
        if runs[name]["file"].parent == SHIPPED:
            continue
        minutes = ", ".join(f"{run['cpu_seconds'] / 60:.1f}" for run in runs.values())
        rows.append([name, f"{runs[name]['steps'] / 1e6:.2g}", minutes])
    return rows


def rows_of(result: steer_gym.Result) -> dict:
    """One task's rows of each table, without the task's name."""
    preset = result.scenario.preset
    rows = {"duels": duels(result), "costs": costs(result.scenario)}
    if preset in SUITE:
        others = scores(result, HEADLINE, left_out=[*BENCHMARKED, *networks_of(result.scenario)["ppo"]])
        return rows | {"headline": headline(result), "tasks": others}
    if result.scenario.teams:
        return rows
    if preset == "CrowdNav":
        return rows | {"crowdnav": scores(result, HEADLINE + REWARDS)}
    return rows | {"crowdnav20" if preset == "CrowdNav20" else "tasks": scores(result, HEADLINE)}


def under(name: str, rows: Rows) -> Rows:
    return [["" if index else name, *row] for index, row in enumerate(rows)]


def table(name: str, tasks: dict[str, dict[str, Rows]]) -> Rows:
    return [HEADERS[name], *(row for task, tables in tasks.items() for row in under(task, tables.get(name, [])))]


def swap_tables(result: steer_gym.Result, player: Player) -> dict[str, Rows]:
    rows = [HEADERS["swap"]]
    for count in SWAP_COUNTS:
        scenario = steer_gym.load_scenario("Swap", teams={"robots": {"count": count}})
        rows += under(
            str(count), scores(result if count == result.scenario.agents else measure(scenario, player), SWAPPING)
        )
    return {"swap": rows}


def tag_tables(result: steer_gym.Result, player: Player) -> dict[str, Rows]:
    """Each side against the other's default, and then every chaser against every runner but the floors."""
    runners, episodes = measure(result.scenario.of_team("runners"), player), len(result.seeds)
    sides = [HEADERS["tag"], *under("chasers", scores(result, HEADLINE)), *under("runners", scores(runners, HEADLINE))]
    chasers, rivals = (
        {name: source for name, source in policies_of(each.scenario).items() if name not in FLOORS}
        for each in (result, runners)
    )
    games = [
        result
        if name == result.scenario.teams["runners"].policy
        else player.evaluate(steer_gym.load_scenario("Tag", teams={"runners": {"policy": source}}), chasers, episodes)
        for name, source in rivals.items()
    ]
    crossed = [
        [label(result, name), *(figure(game.policies[name]["success_rate"], "%") for game in games)] for name in chasers
    ]
    gain = [
        "planner against planner-pursue (points)",
        *(verdict_cell(game, "planner", "planner-pursue", family=len(games)) for game in games),
    ]
    return {"tag": sides, "cross-play": [["Chasers", *(f"Runner: {name}" for name in rivals)], *crossed, gain]}


def flock_tables(result: steer_gym.Result, player: Player) -> dict[str, Rows]:
    return {"flock": [HEADERS["flock"], *under("Flock", scores(result, FLOCKING))]}


TEAM_TABLES = {"Swap": swap_tables, "Tag": tag_tables, "Flock": flock_tables}  # each table with its header


def publish_presets(names: list[str], player: Player) -> None:
    record = json.loads(RECORD.read_text("utf-8"))
    for name in names:
        result = measure(steer_gym.load_scenario(name), player)
        record["rows"][name] = rows_of(result)
        if name in SUITE:
            record.setdefault("best_scripts", {})[name] = best_scripted(result), success(result, best_scripted(result))
        if name == "CrowdNav20":
            varied = measure(steer_gym.load_scenario(name, obstacles={"varied": True}), player)
            record["rows"][name]["varied"] = scores(varied, HEADLINE)
        if name in TEAM_TABLES:
            record["rows"][name] |= TEAM_TABLES[name](result, player)
        first = replayed(result.scenario)
        record.setdefault(f"successes_in_first_{first}", {})[name] = {
            policy: int((episodes["outcome"][:first] == "success").sum())
            for policy, episodes in result.episodes.items()
        }
        write_text(RECORD, json.dumps(record, indent=1) + "\n")
    tasks = {name: record["rows"][name] for name in PRESETS if name in record["rows"]}
    replace_section("README.md", "headline", table("headline", tasks))
    for name in SHARED_TABLES:
        replace_section("docs/results.md", name, table(name, tasks))
    for name, task in OWN_TABLES.items():
        replace_section("docs/results.md", name, tasks[task][name])


def publish_benchmark(player: Player) -> None:
    """What `steer-gym benchmark` prints, and the README's plot."""
    best = json.loads(RECORD.read_text("utf-8"))["best_scripts"]
    save_curves({task: best[task] for task in SUITE})
    sample = steer_gym.benchmark({name: BUILT_IN + name for name in (*BENCHMARKED, "ppo")}, 1, tasks=SUITE)
    series = sample.series._replace(results=[player.completed(task, None) for task in sample.tasks.values()]).paired()
    for name, found in zip(BENCHMARK_TABLES, Benchmark(series, aggregate_of(series)).tables(), strict=False):
        replace_section("docs/results.md", name, [found.header, *found.rows], f"{found.title}. {found.note}".strip())


def publish_recordings(folder: Path, player: Player) -> None:
    recorded = {}
    for name, (file, fps) in RECORDINGS.items():
        scenario = steer_gym.load_scenario("Replay", obstacles={"recording": folder / file, "fps": fps})
        recorded[name] = rows_of(measure(scenario, player))
    replace_section("docs/results.md", "recordings", table("tasks", recorded))
    replace_section("docs/results.md", "recorded-duels", table("duels", recorded))


def publish_maps(folder: Path, player: Player) -> None:
    played = {}
    for name, file in MAPS.items():
        scenario = steer_gym.load_scenario("Navigate", world={"map": str(folder / file)})
        names = ["seek", "reynolds", "dwa", "planner", *network_names(scenario)]
        result = player.evaluate(scenario, {each: BUILT_IN + each for each in names}, MAP_EPISODES)
        played[name] = {"tasks": scores(result, HEADLINE)}
    replace_section("docs/results.md", "maps", table("tasks", played))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", metavar="PRESET", help=f"or {BENCHMARK}; all by default")
    parser.add_argument("--policies", nargs="*", metavar="NAME", help="play only these anew; all by default")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--recordings", type=Path, help="a folder with " + ", ".join(f for f, _ in RECORDINGS.values()))
    parser.add_argument("--maps", type=Path, help="a folder with " + ", ".join(MAPS.values()))
    arguments = parser.parse_args()
    names = arguments.presets or [*PRESETS, BENCHMARK]
    if unknown := set(names) - {*PRESETS, BENCHMARK}:
        parser.error(f"there is no preset {', '.join(sorted(unknown))}; choose from {', '.join(PRESETS)}")
    if unknown := set(arguments.policies or ()) - {*FLOORS, *(path.stem for path in SHIPPED.rglob("*.*"))}:
        parser.error(f"there is no built-in policy {', '.join(sorted(unknown))}")
    player = Player(arguments.jobs, arguments.policies)
    publish_presets([name for name in PRESETS if name in names or (name in SUITE and BENCHMARK in names)], player)
    if BENCHMARK in names:
        publish_benchmark(player)
    if arguments.recordings:
        publish_recordings(arguments.recordings, player)
    if arguments.maps:
        publish_maps(arguments.maps, player)


if __name__ == "__main__":
    main()
