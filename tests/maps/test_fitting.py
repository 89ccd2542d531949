"""A scenario with a map needs no other setting, keeps those that it is given, and explains what cannot work."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from helpers import PRESETS, make, needs_shared, random_episode
from own_maps import ROS_MAPS, room, saved
from steer_gym import SteerGymError, evaluate, load_scenario
from steer_gym.maps import generate
from steer_gym.scenario import load_unfitted, save_scenario
from steer_gym.scenario.loading import parse_assignments
from steer_gym.scenario.saving import command_words

MAPS = {
    "small": room(4, 3),
    "long": room(150, 3),
    "split": room(14, 6, (9, 0, 9.2, 6), (2, 2, 4, 4)),
    "plain": room(9, 6, (2, 2, 4, 4)),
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
@pytest.mark.parametrize("name", SINGLE)
def test_every_preset_finds_room_on_the_real_maps(name):
    for file in ROS_MAPS:
        env = make(name, world={"map": file}, agent={"radius": 0.22})
        assert all(env.reset(seed=seed)[0] in env.observation_space for seed in range(60))


@pytest.mark.parametrize("name", SINGLE)
def test_every_preset_runs_on_an_ordinary_map_with_no_other_setting(name, tmp_path):
    for choice in (saved(generate("floor-plan", 0, 24, 18), tmp_path), "plain.yaml", "floor-plan", "maze"):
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


def test_navigates_own_layouts_get_more_time_too():
    def limit(**changes):
        return load_scenario("Navigate", **changes).world.time_limit

    assert (limit(task={"goals": 5}), limit(agent={"max_speed": 0.2}), limit(agent={"max_speed": 2})) == (300, 300, 60)
    assert limit(world={"width": 60}) > 120 and limit(world={"width": 10, "height": 8}) == 60


@pytest.mark.parametrize("world", [{}, {"map": "maze"}, {"map": "long.yaml"}])
@pytest.mark.parametrize(("field", "value"), [("agent.max_speed", 0.2), ("agent.radius", 0.35)])
def test_set_swept_and_drawn_values_get_the_same_fit(world, field, value):
    base = load_scenario("Navigate", world=world)
    at_once = load_scenario("Navigate", world=world, **{field: value})
    swept = load_scenario(base, **{field: value})
    drawn = load_scenario("Navigate", world=world, randomize={field: [value, value]})
    drawn_later = load_scenario(base, randomize={field: [value, value]})
    assert at_once.model_dump() == swept.model_dump() == drawn.largest.model_dump() == drawn_later.largest.model_dump()


def test_a_wanderer_is_asked_for_no_more_cells_than_a_map_has():
    assert load_scenario("Wander", world={"map": "small.yaml"}).task.cells == 2  # of 2 x 2
    assert load_scenario("Wander", world={"map": "long.yaml"}).task.cells == 20
    with pytest.raises(SteerGymError, match=r"task\.cells is 5, but .* only 4 cells of 2 m"):
        make("Wander", world={"map": "small.yaml"}, task={"cells": 5})


def test_a_map_is_read_only_when_it_is_used(tmp_path):
    save_scenario(load_scenario("Navigate", world={"map": "long.yaml"}), tmp_path / "stored.toml")
    (tmp_path / "robot.toml").write_text('extends = "Navigate"\nworld.map = "long.yaml"')
    (tmp_path / "long.yaml").unlink()
    for scenario in (load_scenario("stored.toml"), load_unfitted("robot.toml", agent={"max_speed": 0.5})):
        with pytest.raises(SteerGymError, match=r"long\.yaml: there is no such file"):
            make(scenario=load_scenario(scenario, sensor={"rays": 8}))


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
        ("Navigate", {"task.goals": 3, "world.time_limit": 60}),
        ("Wander", {"world.map": "small.yaml", "task.cells": 20}),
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


def starts(env, episodes=20):
    return np.array([env.reset(seed=seed) and env.snapshot().agent.position for seed in range(episodes)])


def test_an_agent_that_would_be_shut_into_a_part_is_refused_unless_the_part_is_named(tmp_path):
    walls = [block for x in (4, 8) for block in ((x, 0, x + 0.2, 2), (x, 2.7, x + 0.2, 5))]
    # Between these shelves the agent fits nowhere, so all the places where it does fit are connected.
    shelves = [(x, 0, x + 0.2, 4.4) for x in np.arange(3, 12, 0.8)]
    for blocks in (walls, shelves):
        world = {"map": saved(room(12, 5, *blocks), tmp_path)}
        with pytest.raises(SteerGymError, match=r"shut into [12]\d\.\d of .*passage of 0\.8 m.*agent\.start"):
            make("Pursuit", world=world)
        make("Pursuit", world=world, agent={"radius": 0.15})
        assert starts(make("Pursuit", world=world | {"region": [2, 2]}))[:, 0].max() < 4
    for changes in (
        {"agent.radius": 0.6},
        {"randomize": {"agent.radius": [0.2, 0.6]}},
        {"agent.radius": 0.6, "world.room_size": 8},
    ):
        with pytest.raises(SteerGymError, match=r"no passage of 1\.4 m.*world\.passage_width"):
            make("Navigate", **changes)


@pytest.mark.parametrize("page", [300, 900])
def test_an_outline_of_a_track_does_not_say_which_side_is_meant(page):
    image, middle = Image.new("L", (page, page), 255), page / 2
    for radius in (145, 120):
        ImageDraw.Draw(image).circle((middle, middle), radius, outline=0, width=2)
    image.save("track.png")
    world = {"map": "track.png", "resolution": 0.1}
    with pytest.raises(SteerGymError, match=r"separate free regions.*agent\.start"):
        make("Navigate", world=world)
    on_track = starts(make("Navigate", world=world | {"region": [13.2, 0]}))
    assert np.abs(np.hypot(*on_track.T) - 13.2).max() < 1.2 and np.ptp(on_track, axis=0).min() > 15


def test_a_room_on_a_page_is_meant_rather_than_the_narrower_margin():
    image = Image.new("L", (140, 140), 255)
    ImageDraw.Draw(image).rectangle((12, 12, 128, 128), outline=0, width=2)
    image.save("room.png")
    assert np.abs(starts(make("Navigate", world={"map": "room.png", "resolution": 0.1}))).max() < 5.7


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
        ({"world.map": "plain.yaml", "target.min_distance": 40}, "target.min_distance"),
        ({"world.map": "small.yaml", "obstacles.count": 200}, "obstacles.count"),
        ({"world.map": "small.yaml", "obstacles.radius": 2}, "obstacles.radius"),
        ({"world.map": "split.yaml", "world.density": 0.5}, "density needs a generated map"),
        ({"world.map": "maze", "world.room_size": 3}, "no setting room_size"),
        ({"world.map": "split.yaml"}, r"separate free regions \(of 50\.0, 28\.8 m²\)"),
        ({"world.map": "split.yaml", "world.region": [12, 3], "agent.start": [1, 1]}, "reached from world.region"),
        ({"world.resolution": 0.1}, "resolution needs"),
        ({"world.width": 500}, "width of a floor-plan map"),
        ({"randomize": {"world.width": [10, 20]}}, "cannot be drawn"),
        ({"target.motion": "wander", "task.goals": 2}, "task.goals needs"),
        ({"sensor.sectors": True, "sensor.angles": [0, 5]}, "evenly spaced"),
    ],
)
def test_what_cannot_work_gets_a_clear_error(changes, message):
    with pytest.raises(SteerGymError, match=message):
        env = make("Navigate", **changes)
        for seed in range(5):
            env.reset(seed=seed)
