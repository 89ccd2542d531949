"""A scenario with a map needs no other setting, keeps those that it is given, and explains what cannot work."""

import pytest
from PIL import Image

from helpers import PRESETS, make, needs_shared, random_episode
from own_maps import ROS_MAPS, room, saved
from steer_gym import SteerGymError, evaluate, load_scenario
from steer_gym.maps import generate
from steer_gym.scenario import save_scenario
from steer_gym.scenario.loading import parse_assignments
from steer_gym.scenario.saving import command_words

MAPS = {
    "small": room(4, 3),
    "long": room(150, 3),
    "split": room(14, 6, (9, 0, 9.2, 6), (2, 2, 4, 4)),
    "tiny": room(0.5, 0.5),
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, grid in MAPS.items():
        saved(grid, tmp_path, f"{name}.yaml")
    Image.fromarray(MAPS["split"].free[::-1]).save("split.png")


def fitted(scenario):
    return scenario.world.time_limit, scenario.target.min_distance, scenario.obstacles.count


TEAMS = [name for name in PRESETS if load_scenario(name).teams]
# CrowdNav20 takes no map, and a recording has its own places.
SINGLE = [name for name in PRESETS if name not in ("CrowdNav20", "Replay", *TEAMS)]


@needs_shared
@pytest.mark.filterwarnings("ignore:.*tb3_sandbox.yaml, episodes use only")
@pytest.mark.parametrize("name", SINGLE)
def test_every_preset_finds_room_on_the_real_maps(name):
    for file in ROS_MAPS:
        env = make(name, world={"map": file})
        assert all(env.reset(seed=seed)[0] in env.observation_space for seed in range(60))


@pytest.mark.parametrize("name", SINGLE)
def test_every_preset_runs_on_an_ordinary_map_with_no_other_setting(name, tmp_path):
    for choice in (saved(generate("floor-plan", 0, 24, 18), tmp_path), "split.yaml", "floor-plan", "maze"):
        env = make(name, world={"map": choice})
        assert all(step[0] in env.observation_space for seed in range(8) for step in random_episode(env, seed, 20))


@pytest.mark.parametrize("name", TEAMS)
def test_teams_find_room_on_an_ordinary_map_with_no_other_setting(name, tmp_path):
    for choice in (saved(generate("floor-plan", 0, 24, 18), tmp_path), "floor-plan"):
        scenario = load_scenario(name, world={"map": choice, "time_limit": 15})
        rivals = {f"teams.{team}.policy": "random" for team in scenario.teams}
        assert len(evaluate(scenario, "random", 4, **rivals).episodes["random"]["outcome"]) == 4


def test_a_circle_of_agents_stays_only_if_a_user_asks_for_it():
    cases = ({}, {"agent.start": [6.5, 3]}, {"teams.robots.placement": "circle"})
    teams = [load_scenario("Swap", world={"map": "split.yaml"}, **each).teams["robots"] for each in cases]
    assert [(team.placement, team.target) for team in teams] == [("random", "own"), *[("circle", "opposite")] * 2]


def test_the_time_the_distance_and_the_crowd_suit_the_map():
    usual = load_scenario("Navigate")
    small, long = (load_scenario("Navigate", world={"map": name}) for name in ("small.yaml", "long.yaml"))
    assert small.target.min_distance < 2.5 and small.obstacles.count == 1
    assert long.world.time_limit == pytest.approx(2 * 151 / usual.agent.max_speed, rel=0.02)
    assert long.target.min_distance == usual.target.min_distance and long.obstacles.count > usual.obstacles.count
    assert fitted(load_scenario(small, world={"map": "long.yaml"})) == fitted(long)
    assert load_scenario(long, world={"map": "floor-plan"}).model_dump() == usual.model_dump()


def test_more_goals_or_a_slower_agent_get_more_time_on_the_same_map():
    long = load_scenario("Navigate", world={"map": "long.yaml"})
    for changes in ({"task": {"goals": 2}}, {"agent": {"max_speed": long.agent.max_speed / 2}}):
        assert load_scenario(long, **changes).world.time_limit == pytest.approx(2 * long.world.time_limit, rel=0.01)
        assert load_scenario(long, world={"time_limit": 9}, **changes).world.time_limit == 9


def test_fields_that_a_user_has_set_are_left_alone(tmp_path):
    own = {"world.time_limit": 7, "target.min_distance": 1.5, "obstacles.count": 2}
    (tmp_path / "base.toml").write_text('extends = "Navigate"\n' + "\n".join(f"{k} = {v}" for k, v in own.items()))
    on_map = {"world.map": "long.yaml"}
    at_once, before, after = (
        load_scenario("Navigate", **own, **on_map),
        load_scenario("base.toml", **on_map),
        load_scenario(load_scenario("Navigate", **on_map), **own),
    )
    assert fitted(at_once) == fitted(before) == fitted(after) == (7, 1.5, 2)
    assert load_scenario("Navigate", **on_map, randomize={"obstacles.count": [1, 3]}).largest.obstacles.count == 3


def test_a_map_replaces_the_presets_layout_but_not_a_users():
    assert load_scenario("Clutter", world={"map": "split.yaml"}).agent.start == "random"
    assert load_scenario("CrowdNav", world={"map": "split.yaml"}).obstacles.motion == "route"
    own = load_scenario("Pursuit", world={"discs": [[6, 3, 0.5]]}, agent={"start": [1, 1]})
    on_map = load_scenario(own, world={"map": "split.yaml"})
    assert (on_map.world.discs, on_map.agent.start) == (own.world.discs, own.agent.start)


def test_a_map_is_found_beside_its_scenario_and_an_image_is_centred(tmp_path, monkeypatch):
    (tmp_path / "own.toml").write_text('extends = "Navigate"\nworld.map = "split.png"\nworld.resolution = 0.2')
    monkeypatch.chdir(tmp_path.parent)
    assert load_scenario(tmp_path / "own.toml").bounds == pytest.approx((-14 - 6j, 14 + 6j))


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("Navigate", {"world.map": "long.yaml"}),
        ("Navigate", {"world.map": "long.yaml", "world.time_limit": 60, "obstacles.count": 5}),
        ("Navigate", {"world.map": "split.png", "world.resolution": 0.2, "task.goals": [[-12, 0], [0, 0]]}),
        ("Navigate", {"world.map": ""}),
        ("Navigate", {"world.width": 40, "world.density": 0.5}),
        ("Clutter", {"world.map": "maze", "agent.heading": 90}),
        ("Clutter", {"world.map": ""}),
        ("CrowdNav", {"world.map": "split.yaml", "obstacles.motion": "orca"}),
        ("Arrive", {"world.map": "small.yaml"}),
        ("Arrive", {"world.map": "small.yaml", "groups.pillars.count": 10, "agent.clearance": 1}),
        ("Swap", {"world.map": "split.yaml"}),
        ("Swap", {"world.map": "split.yaml", "teams.robots.placement": "circle"}),
        ("Tag", {"world.map": "floor-plan", "team": "runners"}),
        ("Search", {"world.map": "floor-plan", "world.passage_width": 2}),
        ("Pursuit", {"world.map": "split.yaml", "randomize": {"obstacles.count": [1, 3]}}),
    ],
)
def test_a_scenario_with_a_map_survives_a_file_and_a_command_line(name, changes, tmp_path):
    scenario = load_scenario(name, **changes)
    save_scenario(scenario, tmp_path / "saved.toml")
    preset, *words = command_words(scenario)
    assert load_scenario(preset, **parse_assignments(words[1::2])).model_dump() == scenario.model_dump()
    assert load_scenario("saved.toml").model_dump() == scenario.model_dump()
    assert load_scenario(scenario.model_dump(mode="json")).model_dump() == scenario.model_dump()


def test_an_agent_that_is_too_wide_for_the_doors_is_warned_of(tmp_path):
    walls = [block for x in (4, 8) for block in ((x, 0, x + 0.2, 2), (x, 2.7, x + 0.2, 5))]
    world = {"map": saved(room(12, 5, *walls), tmp_path)}
    with pytest.warns(UserWarning, match=r"only 13.8 of the 39.9 m².*passage of 0.8 m"):
        load_scenario("Pursuit", world=world)
    for agent in ({"margin": 0}, {"start": [2, 2]}):
        load_scenario("Pursuit", world=world, agent=agent)
    with pytest.warns(UserWarning, match="raise world.passage_width"):
        load_scenario("Navigate", agent={"radius": 0.6})


def test_crowdnav20_says_that_it_takes_no_map():
    with pytest.raises(SteerGymError, match="without walls, polygons, discs or a map"):
        load_scenario("CrowdNav20", world={"map": "split.yaml"})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"world.map": "gone.yaml"}, "gone.yaml: there is no such file"),
        ({"world.map": "floorplan"}, "Did you mean 'floor-plan'"),
        ({"world.map": "split.png"}, "world.resolution"),
        ({"world.map": "split.yaml", "world.resolution": 0.1}, "states its own resolution"),
        ({"world.map": "tiny.yaml"}, "no room in tiny.yaml"),
        ({"world.map": "split.png", "world.resolution": 0.001}, "no room in split.png.*resolution"),
        ({"world.map": "split.png", "world.resolution": 50}, "too large"),
        ({"world.map": "split.yaml", "agent.start": [3, 3]}, r"agent.start at \(3, 3\) has no room"),
        ({"world.map": "split.yaml", "target.start": [30, 3]}, r"target.start at \(30, 3\) has no room"),
        ({"world.map": "split.yaml", "agent.start": [1, 1], "target.start": [12, 3]}, "cannot be reached from agent"),
        ({"world.map": "split.yaml", "task.goals": [[1, 1], [12, 3]]}, r"\(12, 3\) cannot be reached"),
        ({"world.map": "split.yaml", "target.min_distance": 40}, "target.min_distance"),
        ({"world.map": "small.yaml", "obstacles.count": 200}, "obstacles.count"),
        ({"world.map": "small.yaml", "obstacles.radius": 2}, "obstacles.radius"),
        ({"world.map": "split.yaml", "world.density": 0.5}, "density needs a generated map"),
        ({"world.map": "maze", "world.room_size": 3}, "no setting room_size"),
        ({"world.resolution": 0.1}, "resolution needs"),
        ({"world.width": 500}, "width of a floor-plan map"),
        ({"randomize": {"world.width": [10, 20]}}, "cannot be drawn"),
        ({"target.motion": "wander", "task.goals": 2}, "task.goals needs"),
        ({"sensor.sight": 4}, "hidden target"),
        ({"sensor.sectors": True, "sensor.angles": [0, 5]}, "evenly spaced"),
    ],
)
def test_what_cannot_work_gets_a_clear_error(changes, message):
    with pytest.raises(SteerGymError, match=message):
        env = make("Navigate", **changes)
        for seed in range(5):
            env.reset(seed=seed)


def test_an_agent_too_wide_for_the_doors_gets_a_warning_and_then_an_error():
    with pytest.warns(UserWarning, match="No passage of 1.4 m joins the rest"):
        env = make("Navigate", agent={"radius": 0.6})
    with pytest.raises(SteerGymError, match=r"world\.passage_width"):
        for seed in range(5):
            env.reset(seed=seed)
