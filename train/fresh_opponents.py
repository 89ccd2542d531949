"""What a new network gains when it trains against one frozen side of Tag's `hybrid`, for docs/results.md.

python train/fresh_opponents.py [--out DIR]

Runs that are already in DIR are used again.
"""

import argparse
import sys
from pathlib import Path

import steer_gym
from steer_gym.evaluation.writers.tables import figure

sys.path.append(str(Path(__file__).parent.parent / "baselines"))
from leaderboard import TEAM_EPISODES, verdict_cell
from pages import replace_section

RECIPE = Path(__file__).with_name("Tag.toml")
STEPS = 1_500_000
OPPONENTS = {"chasers": "runners", "runners": "chasers"}


def row_against(frozen: str, out: Path) -> list[str]:
    team, teams = OPPONENTS[frozen], {frozen: {"policy": "hybrid"}}
    folder = out / team
    # The trainer's closing comparison is not used here, so it is cut to one episode.
    settings = {"team": team, "teams": teams, "seeds": {"test_episodes": 1}, "validation": {"checks": 5}}
    run = steer_gym.train(RECIPE, folder, steps=STEPS, seed=1, self_play=False, resume=folder.exists(), **settings)
    policies = {"planner": "planner", "hybrid": "hybrid", "fresh": run}
    result = steer_gym.evaluate("Tag", policies, TEAM_EPISODES["Tag"], team=team, teams=teams)
    rates = [figure(result.policies[name]["success_rate"], "%") for name in policies]
    return [frozen, *rates, verdict_cell(result, "fresh", "hybrid")]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/fresh-opponents"))
    out = parser.parse_args().out
    header = [
        "Frozen side",
        "`planner` wins (%)",
        "`hybrid` wins (%)",
        "Fresh network wins (%)",
        "Its gain over `hybrid` (points)",
    ]
    replace_section("docs/results.md", "fresh-opponents", [header, *(row_against(side, out) for side in OPPONENTS)])
