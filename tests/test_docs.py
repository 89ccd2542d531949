import re

import pytest

import leaderboard
import reference
import speed
import steer_gym
from helpers import ROOT, python
from steer_gym.evaluation.metrics import METRICS
from steer_gym.learning.recipe import load_recipe
from steer_gym.policies.policy_file import BEHAVIOURS
from steer_gym.scenario.settings import flatten

PAGES = {path.name: path.read_text("utf-8") for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", PAGES[page], re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page", ["README.md", "environments.md", "behaviours.md", "evaluation.md", "teams.md", "outside.md"]
)
def test_the_python_examples_run(page, tmp_path):
    assert blocks(page, "python")
    python("-c", "\n".join(blocks(page, "python")), cwd=tmp_path)


def test_the_example_files_load(tmp_path):
    for page in ("scenarios", "behaviours", "training"):
        (tmp_path / f"{page}.toml").write_text(blocks(f"{page}.md", "toml")[0], "utf-8")
    result = steer_gym.evaluate(tmp_path / "scenarios.toml", tmp_path / "behaviours.toml", 20)
    assert result.scenario.groups["forklifts"].count == 2
    assert load_recipe(str(tmp_path / "training.toml"), {})[0].curriculum


def test_the_example_of_teams_is_an_ordinary_env(tmp_path):
    (tmp_path / "teams.toml").write_text(blocks("teams.md", "toml")[0], "utf-8")
    result = steer_gym.evaluate(tmp_path / "teams.toml", "random", 5)
    assert {name: team.count for name, team in result.scenario.teams.items()} == {"player": 1, "enemies": 5}
    assert set(result.episodes["random"]["outcome"]) == {"collision"}


def test_every_field_metric_and_behaviour_is_documented():
    fields = [name.rpartition(".")[2] for name, _ in flatten(steer_gym.Scenario().model_dump())]
    for rows in reference.tables().values():
        lines = [f"| {' | '.join(row)} |" for row in rows[1:]]
        assert "\n".join([*lines, "<!-- end -->"]) in PAGES["scenarios.md"], "run baselines/reference.py"
    for page, names in (("scenarios.md", fields), ("evaluation.md", METRICS), ("behaviours.md", BEHAVIOURS)):
        assert [name for name in names if not re.search(rf"[`.]{name}`", PAGES[page])] == []


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target, heading in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", text):
            path = (ROOT if page == "README.md" else ROOT / "docs") / (target or page)
            assert path.exists() and (not heading or heading in anchors(path.name)), (page, target, heading)


def test_every_generated_table_has_its_command_and_its_place():
    programs = "".join(path.read_text("utf-8") for name in ("baselines", "train") for path in ROOT.glob(f"{name}/*.py"))
    written = {(page.removeprefix("docs/"), name) for page, name in re.findall(r'section\("(.+?)", "(.+?)"', programs)}
    written |= {("results.md", name) for name in (*leaderboard.SHARED_TABLES, *leaderboard.OWN_TABLES)}
    written |= {("results.md", name) for name in (*leaderboard.BENCHMARK_TABLES, "drawn", "nav2")}
    written |= {("speed.md", name) for name in speed.TABLES}
    filled = {(page, name) for page, text in PAGES.items() for name in re.findall(r"<!-- (\S+) -->\n\|", text)}
    assert written | {("scenarios.md", name) for name in reference.tables()} == filled
