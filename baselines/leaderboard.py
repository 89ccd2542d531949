"""Every task by every built-in policy on test episodes. Writes the tables in README.md and docs/results.md.

python baselines/leaderboard.py [--jobs N] [--recordings DIR] [--maps DIR] [PRESET...]

Only the named presets are played, or by default all. The rows of the others come from leaderboard.json.
"""

import argparse
import json
from pathlib import Path

import steer_gym
from pages import replace_section
from steer_gym._files import write_text
from steer_gym._presets import PRESETS
from steer_gym.evaluation.comparison import UNCLEAR, compare
from steer_gym.evaluation.metrics import HEADLINE, METRICS
from steer_gym.evaluation.writers.tables import figure, heading, label
from steer_gym.policies.loading import SHIPPED, built_in_names, shipped_folder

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
FEATURED = ("reynolds", "velocity-obstacle", "planner")  # in the README
SHARED_TABLES = ("duels", "planner", "tasks", "crowdnav", "crowdnav20", "varied")  # to which any task may add rows
OWN_TABLES = {"swap": "Swap", "tag": "Tag", "cross-play": "Tag", "flock": "Flock"}  # that one task writes whole
AGAINST = ["Success against it (points)", "Time against it (s)"]
HEADERS = {
    "headline": ["Task", *(f"`{name}`" for name in FEATURED), "`ppo`, each seed", "`ppo` against the best scripted"],
    "duels": ["Task", "Seed", "Best scripted policy", *AGAINST, "Success against `reynolds` (points)"],
    "planner": ["Task", "Best other scripted policy", *AGAINST],
    "tasks": ["Task", "Policy", *map(heading, HEADLINE)],
    "crowdnav": ["Task", "Policy", *map(heading, HEADLINE + REWARDS)],
    "crowdnav20": ["Task", "Policy", *map(heading, HEADLINE)],
    "varied": ["Task", "Policy", *map(heading, HEADLINE)],
    "swap": ["Robots", "Policy", *map(heading, SWAPPING)],
    "tag": ["Team", "Policy", *map(heading, HEADLINE)],
    "flock": ["Task", "Policy", *map(heading, FLOCKING)],
    "costs": ["Task", "Steps (millions)", "CPU minutes, each seed"],
}
Rows = list[list[str]]


def runs_of(preset: str, team: str = "") -> dict[str, dict]:
    """The record of each shipped training run, by its name in the tables. A preset or a team may have none."""
    path = SHIPPED / preset / team / "ppo.json"
    runs = json.loads(path.read_text("utf-8"))["runs"] if path.exists() else []
    return {"ppo" if run["file"] == "ppo.npz" else f"ppo, seed {run['seed']}": run for run in runs}


def policies_of(scenario: steer_gym.Scenario) -> dict[str, str | Path]:
    """The floors, and what is in the preset's own folder: never a policy that was tuned for another preset."""
    folder, runs = shipped_folder(scenario), runs_of(scenario.preset, scenario.team)
    files = {path.stem: path for path in sorted(folder.glob("*.toml"))}
    floors = {name: name for name in FLOORS if name in built_in_names(scenario)}
    scripted = {name: files[name] for name in (*ORDER, *files) if name in files}
    return floors | scripted | {name: folder / run["file"] for name, run in runs.items()}


def measure(scenario: steer_gym.Scenario, jobs: int) -> steer_gym.Result:
    """A published benchmark, known by its own seeds, keeps its own number of episodes."""
    is_benchmark = scenario.seeds.test != steer_gym.load_scenario().seeds.test
    episodes = None if is_benchmark else TEAM_EPISODES.get(scenario.preset, EPISODES)
    return steer_gym.evaluate(scenario, policies_of(scenario), episodes, jobs=jobs)


def replayed(scenario: steer_gym.Scenario) -> int:
    """How many of the episodes the tests replay, to catch a change that outdates the tables."""
    return 20 if scenario.teams or scenario.world.map else 200


def success(result: steer_gym.Result, name: str) -> float:
    return result.policies[name]["success_rate"]["value"]


def best_scripted(result: steer_gym.Result, besides: str = "") -> str:
    """Of those that see only the observation, the one that succeeds most often, and then the quickest."""
    left_out = {*runs_of(result.scenario.preset, result.scenario.team), *result.privileged, besides}
    return max(
        (name for name in result.policies if name not in left_out),
        key=lambda name: (success(result, name), -(result.policies[name]["time_to_success"]["value"] or 0)),
    )


def duel(result: steer_gym.Result, name: str, rival: str) -> dict[str, dict]:
    return compare(result.episodes[name], result.episodes[rival])


def verdict_cell(result: steer_gym.Result, name: str, rival: str, metric: str = "success_rate") -> str:
    if rival not in result.policies or (metric == "time_to_success" and result.scenario.task.goal == "survive"):
        return "-"
    difference = duel(result, name, rival)[metric]
    verdict = "**worse**" if difference["verdict"] == "worse" else difference["verdict"]
    return f"{verdict}: {figure(difference, METRICS[metric].unit, signed=True)}"


def against(result: steer_gym.Result, name: str, rival: str) -> list[str]:
    return [rival, verdict_cell(result, name, rival), verdict_cell(result, name, rival, "time_to_success")]


def scores(result: steer_gym.Result, metrics: tuple[str, ...]) -> Rows:
    return [
        [label(result, name), *(figure(figures[metric], METRICS[metric].unit) for metric in metrics)]
        for name, figures in result.policies.items()
    ]


def duels(result: steer_gym.Result) -> Rows:
    return [
        [str(run["seed"]), *against(result, name, best_scripted(result)), verdict_cell(result, name, "reynolds")]
        for name, run in runs_of(result.scenario.preset, result.scenario.team).items()
    ]


def headline(result: steer_gym.Result) -> Rows:
    runs, rival = runs_of(result.scenario.preset, result.scenario.team), best_scripted(result)

    def rates(*names: str) -> str:
        return ", ".join(f"{100 * success(result, name):.1f}" for name in names if name in result.policies) or "-"

    def verdict(metric: str, words: dict[str, str]) -> str:
        """What holds for every seed."""
        found = {duel(result, name, rival)[metric]["verdict"] for name in runs}
        return words.get(found.pop() if len(found) == 1 else "mixed", "")

    wins = {"better": "wins more often", "worse": "**wins less often**", UNCLEAR: "no clear difference in wins"}
    wins["mixed"] = "wins differ by seed"
    pace = {"better": "; faster", "worse": "; **slower**", "mixed": "; pace differs by seed"}
    best = f"`{rival}`" if rival in FEATURED else f"`{rival}` ({rates(rival)})"
    summary = f"{best}: {verdict('success_rate', wins)}{verdict('time_to_success', pace)}" if runs else "-"
    return [[*map(rates, FEATURED), rates(*runs), summary]]


def costs(scenario: steer_gym.Scenario) -> Rows:
    runs = list(runs_of(scenario.preset, scenario.team).values())
    minutes = ", ".join(f"{run['cpu_seconds'] / 60:.1f}" for run in runs)
    return [[f"{runs[0]['steps'] / 1e6:.2g}", minutes]] if runs else []


def rows_of(result: steer_gym.Result) -> dict[str, Rows]:
    """One task's rows of each table, without the task's name."""
    preset = result.scenario.preset
    rows = {"headline": headline(result), "duels": duels(result), "costs": costs(result.scenario)}
    if "planner" in result.policies:
        rows["planner"] = [against(result, "planner", best_scripted(result, besides="planner"))]
    if result.scenario.teams:
        return rows
    if preset == "CrowdNav":
        return rows | {"crowdnav": scores(result, HEADLINE + REWARDS)}
    return rows | {"crowdnav20" if preset == "CrowdNav20" else "tasks": scores(result, HEADLINE)}


def under(name: str, rows: Rows) -> Rows:
    return [["" if index else name, *row] for index, row in enumerate(rows)]


def table(name: str, tasks: dict[str, dict[str, Rows]]) -> Rows:
    return [HEADERS[name], *(row for task, tables in tasks.items() for row in under(task, tables.get(name, [])))]


def swap_tables(result: steer_gym.Result, jobs: int) -> dict[str, Rows]:
    rows = [HEADERS["swap"]]
    for count in SWAP_COUNTS:
        scenario = steer_gym.load_scenario("Swap", teams={"robots": {"count": count}})
        rows += under(
            str(count), scores(result if count == result.scenario.agents else measure(scenario, jobs), SWAPPING)
        )
    return {"swap": rows}


def tag_tables(result: steer_gym.Result, jobs: int) -> dict[str, Rows]:
    """Each side against the other's default, and then every chaser against every runner but the floors."""
    runners = measure(result.scenario.of_team("runners"), jobs)
    sides = [HEADERS["tag"], *under("chasers", scores(result, HEADLINE)), *under("runners", scores(runners, HEADLINE))]
    chasers, rivals = (
        {name: source for name, source in policies_of(each.scenario).items() if name not in FLOORS}
        for each in (result, runners)
    )
    games = [
        result
        if name == result.scenario.teams["runners"].policy
        else steer_gym.evaluate("Tag", chasers, len(result.seeds), jobs=jobs, teams={"runners": {"policy": source}})
        for name, source in rivals.items()
    ]
    crossed = [[name, *(figure(game.policies[name]["success_rate"], "%") for game in games)] for name in chasers]
    gain = [
        "planner against planner-pursue (points)",
        *(verdict_cell(game, "planner", "planner-pursue") for game in games),
    ]
    return {"tag": sides, "cross-play": [["Chasers", *(f"Runner: {name}" for name in rivals)], *crossed, gain]}


def flock_tables(result: steer_gym.Result, jobs: int) -> dict[str, Rows]:
    return {"flock": [HEADERS["flock"], *under("Flock", scores(result, FLOCKING))]}


TEAM_TABLES = {"Swap": swap_tables, "Tag": tag_tables, "Flock": flock_tables}  # each table with its header


def publish_presets(names: list[str], jobs: int) -> None:
    record = json.loads(RECORD.read_text("utf-8"))
    for name in names:
        result = measure(steer_gym.load_scenario(name), jobs)
        record["rows"][name] = rows_of(result)
        if name == "CrowdNav20":
            varied = measure(steer_gym.load_scenario(name, obstacles={"varied": True}), jobs)
            record["rows"][name]["varied"] = scores(varied, HEADLINE)
        if name in TEAM_TABLES:
            record["rows"][name] |= TEAM_TABLES[name](result, jobs)
        first = replayed(result.scenario)
        record.setdefault(f"successes_in_first_{first}", {})[name] = {
            policy: int((episodes["outcome"][:first] == "success").sum())
            for policy, episodes in result.episodes.items()
        }
        write_text(RECORD, json.dumps(record, indent=1) + "\n")
    tasks = {name: record["rows"][name] for name in PRESETS if name in record["rows"]}
    replace_section("README.md", "headline", table("headline", tasks))
    replace_section("docs/training.md", "costs", table("costs", tasks))
    for name in SHARED_TABLES:
        replace_section("docs/results.md", name, table(name, tasks))
    for name, task in OWN_TABLES.items():
        replace_section("docs/results.md", name, tasks[task][name])


def publish_recordings(folder: Path, jobs: int) -> None:
    recorded = {}
    for name, (file, fps) in RECORDINGS.items():
        scenario = steer_gym.load_scenario("Replay", obstacles={"recording": folder / file, "fps": fps})
        recorded[name] = rows_of(measure(scenario, jobs))
    replace_section("docs/results.md", "recordings", table("tasks", recorded))
    replace_section("docs/results.md", "recorded-duels", table("duels", recorded))
    replace_section("docs/results.md", "recorded-planner", table("planner", recorded))


def publish_maps(folder: Path, jobs: int) -> None:
    played = {}
    for name, file in MAPS.items():
        scenario = steer_gym.load_scenario("Navigate", world={"map": str(folder / file)})
        result = steer_gym.evaluate(scenario, ["seek", "reynolds", "dwa", "planner", "ppo"], MAP_EPISODES, jobs=jobs)
        played[name] = {"tasks": scores(result, HEADLINE)}
    replace_section("docs/results.md", "maps", table("tasks", played))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", metavar="PRESET", help="all by default")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--recordings", type=Path, help="a folder with " + ", ".join(f for f, _ in RECORDINGS.values()))
    parser.add_argument("--maps", type=Path, help="a folder with " + ", ".join(MAPS.values()))
    arguments = parser.parse_args()
    if unknown := set(arguments.presets) - set(PRESETS):
        parser.error(f"there is no preset {', '.join(sorted(unknown))}; choose from {', '.join(PRESETS)}")
    publish_presets(arguments.presets or list(PRESETS), arguments.jobs)
    if arguments.recordings:
        publish_recordings(arguments.recordings, arguments.jobs)
    if arguments.maps:
        publish_maps(arguments.maps, arguments.jobs)


if __name__ == "__main__":
    main()
