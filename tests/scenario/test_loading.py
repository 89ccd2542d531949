import copy
import shutil

import pydantic
import pytest

import steer_gym
from helpers import PRESETS, ROOT, make, python, random_episode
from steer_gym import SteerGymError, load_scenario
from steer_gym.scenario import Scenario, save_scenario
from steer_gym.scenario.loading import parse_assignments
from steer_gym.scenario.saving import command_words
from steer_gym.scenario.settings import flatten, merge

TEXT = 'extends = "Arrive"\ndescription = "Café"\n\n[obstacles]\ncount = 3\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_extends_a_preset_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "mine.toml"
    path.write_text(TEXT, encoding, newline="\r\n")
    scenario = make(scenario=path).scenario
    assert (scenario.name, scenario.preset, scenario.description) == ("mine", "Arrive", "Café")
    assert scenario.obstacles.count == 3 and scenario.groups["pillars"].count == 10


def test_files_extend_files_and_find_recordings_beside_themselves(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "walk.csv").write_text("t,id,x,y\n0,1,0,0\n9,1,9,0\n")
    (tmp_path / "inner" / "base.toml").write_text('extends = "Replay"\nobstacles.recording = "walk.csv"')
    (tmp_path / "top.toml").write_text('extends = "inner/base.toml"\nsensor.rays = 5')
    scenario = load_scenario(tmp_path / "top.toml")
    assert (scenario.recording.people, scenario.sensor.rays) == (1, 5)


@pytest.mark.parametrize("name", PRESETS)
def test_a_scenario_survives_a_file_and_a_command_line(name, tmp_path):
    groups = {} if name == "CrowdNav20" else {"a b": {"count": 1}}
    scenario = load_scenario(f"SteerGym/{name}-v0", sensor={"angles": [1, 2], "range": [3, 4]}, groups=groups)
    save_scenario(scenario, tmp_path / "saved.toml")
    assert load_scenario(tmp_path / "saved.toml").model_dump() == scenario.model_dump()
    preset, *words = command_words(scenario)
    assert load_scenario(preset, **parse_assignments(words[1::2])).model_dump() == scenario.model_dump()


def test_assignments_need_no_quotes():
    changes = parse_assignments(
        ["agent.vehicle=unicycle", "sensor.channels=[distance, normal]", "obstacles.radius=0.5"]
    )
    scenario = load_scenario(**changes)
    assert (scenario.agent.vehicle, scenario.sensor.channels) == ("unicycle", ("distance", "normal"))
    assert scenario.obstacles.radius == (0.5, 0.5)
    assert load_scenario(load_scenario(sensor={"angles": [0, 9]}), sensor={"rays": 4}).sensor.ray_angles[1] == 90


def test_settings_are_frozen():
    with pytest.raises(pydantic.ValidationError):
        load_scenario().obstacles.count = 3
    for scenario in (load_scenario(), copy.deepcopy(load_scenario("Arrive"))):
        with pytest.raises(TypeError, match="frozen"):
            scenario.groups["more"] = scenario.obstacles


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[obstacle]\ncount = 1", "unknown key 'obstacle'. Did you mean 'obstacles'"),
        ("[obstacles]\ncuont = 1", "obstacles: unknown key 'cuont'. Did you mean 'count'"),
        ("[groups.cars]\nsped = 1", "groups.cars: unknown key 'sped'. Did you mean 'speed'"),
        ("agent.vehicle = 'unicyle'", "agent.vehicle: unknown value 'unicyle'. Did you mean 'unicycle'"),
        ("obstacles.count = -1", "obstacles.count: .* 0, but got -1"),
        ("world.walls = [[-10, 3], [4, 3]]", "world.walls: give a list of lists of"),
        ("steering.type = 'seek'", "is a policy file, not a scenario"),
        ("obstacles.count = true", "count cannot be true"),
        ("obstacles.count = 1_000_000_000", "obstacles.count: .* 10000"),
        ("obstacles.radius = [2, 1]", "obstacles.radius: give"),
        ("sensor.rays = 1_000_000", "sensor.rays: .* 2048"),
        ("sensor.range = -1", "sensor.range: .*greater"),
        ("agent.start = [1]", "agent.start"),
        ("obstacles = {placement = 'circle', circle_radius = 15}", "obstacles.circle_radius reaches outside"),
        ("target = {motion = 'waypoints', waypoints = [[0, 0], [30, 0]]}", "target.waypoints reaches outside"),
        ("obstacles.fps = 25", "fps needs a recording"),
        ("world.step = nan", "world.step"),
        ("world.time_limit = 1e8", "limit of 10,000,000 steps"),
        ("target.motion = 'waypoints'", "needs at least two"),
        ("target.motion = 'none'", "needs a target"),
        ("obstacles.recording = 'x.csv'", "replay"),
        ("extends = 'Persuit'", "Did you mean 'Pursuit'"),
        ("extends = 'bad.toml'", "circle"),
        ("version = 99", "Upgrade steer_gym"),
        ("count = ", "not valid TOML.*"),
    ],
)
def test_a_mistake_names_the_file_the_field_and_the_nearest_key(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(SteerGymError, match=f"bad.toml.*{message}"):
        load_scenario(tmp_path / "bad.toml")


LOOP, ORCA, CIRCLE = (
    [[-5, -5], [5, -5], [0, 5]],
    {"obstacles.motion": "orca"},
    {"obstacles.placement": "circle", "obstacles.count": 4},
)
SURVIVE = {"task.goal": "survive", "task.duration": 2, "task.cells": 2}
# Each field: a changed value, and the other settings under which it has a say.
NAVIGATE = {"scenario": "Navigate", "world.time_limit": 5}
EFFECTS = {
    "world": {
        "map": "floor-plan",
        "passage_width": (1.5, NAVIGATE),
        "room_size": (6, NAVIGATE),
        "density": (1, NAVIGATE),
        "width": 25,
        "height": 25,
        "walled": False,
        "step": 0.2,
        "time_limit": 1,
        "walls": [LOOP],
        "polygons": [LOOP],
        "discs": [[0, 0, 2]],
    },
    "agent": {
        "delay": 0.2,
        "max_reverse_speed": (0.1, {"agent.vehicle": "unicycle"}),
        "max_turn_acceleration": (90, {"agent.vehicle": "unicycle"}),
        "margin": (0.2, NAVIGATE),
        "vehicle": "velocity",
        "radius": 0.5,
        "max_speed": 2,
        "max_acceleration": 3,
        "hold_speed": 2,
        "actions": "discrete",
        "start": [0, 0],
        "heading": 10,
        "clearance": 3,
        "max_turn_rate": (20, {"agent.vehicle": "unicycle"}),
        "directions": (5, {"agent.actions": "discrete"}),
    },
    "target": {
        "motion": "pursue",
        "radius": 1,
        "speed": 1,
        "start": [0, 0],
        "heading": 10,
        "min_distance": 18,
        "wander_rate": 5,
        "max_turn_rate": 20,
        "avoid_distance": 3,
        "panic_radius": (15, {"target.motion": "evade"}),
        "max_look_ahead": (0, {"target.motion": "pursue"}),
        "waypoints": (LOOP[::-1], {"target.motion": "waypoints", "target.waypoints": LOOP}),
    },
    "obstacles": {
        "motion": "still",
        "count": 3,
        "radius": 0.2,
        "speed": 3,
        "spacing": 1,
        "placement": ("circle", {"obstacles.count": 4}),
        "varied": (True, {"scenario": "CrowdNav20"}),
        "circle_radius": (6, CIRCLE),
        "circle_jitter": (0, CIRCLE),
        "sees_agent": (True, ORCA),
        "horizon": (1, ORCA),
        "padding": (0.3, ORCA),
        "neighbour_range": (2, ORCA),
        "max_neighbours": (1, ORCA),
        "wander_rate": (5, {"obstacles.motion": "wander"}),
        "max_turn_rate": (5, {"obstacles.motion": "wander"}),
        "avoid_distance": (4, {"obstacles.motion": "wander"}),
        "waypoints": (LOOP[::-1], {"obstacles.motion": "waypoints", "obstacles.waypoints": LOOP, "obstacles.count": 3}),
    },
    "sensor": {
        "frame": "world",
        "rays": 8,
        "fov": 90,
        "angles": [0],
        "range": 3,
        "channels": ["distance"],
        "noise": 0.1,
        "dropout": 0.5,
        "sight": 4,
        "sight_angle": (10, {"sensor.sight": 30}),
        "sees_past_obstacles": (True, {"sensor.sight": 30}),
        "neighbours": 1,
        "pose": True,
        "clock": True,
        "sectors": True,
        "route": True,
        "route_look_ahead": (1, NAVIGATE),
    },
    "task": {
        "goal": "survive",
        "on_collision": "slide",
        "near_miss": 2,
        "contact_test": ("previous-velocity", ORCA),
        "timeout_first": (True, {**SURVIVE, "world.time_limit": 2}),
        "tolerance": (12, {"task.goal": "reach"}),
        "rest_speed": (9, {"task.goal": "arrive", "task.tolerance": 30}),
        "duration": (1, SURVIVE),
        "cells": (50, SURVIVE),
        "cell_size": (0.3, SURVIVE),
        "goals": (2, NAVIGATE),
        "distance": ("straight", NAVIGATE),
    },
    "reward": {
        "success": (2, SURVIVE),
        "collision": -2,
        "progress": 1,
        "time": -1,
        "proximity": -1,
        "effort": -1,
        "proximity_range": 2,
    },
}
TESTED_ELSEWHERE = {"obstacles.recording", "obstacles.fps", "reward.discount", "name", "preset", "description"}
TESTED_ELSEWHERE |= {"task.type", "task.objective", "reward.failure"}  # in tests/tasks
TESTED_ELSEWHERE |= {"world.resolution", "world.solid", "world.layouts", "world.region"}  # in tests/maps
TESTED_ELSEWHERE |= {f"agent.{name}" for name in ("footprint", "length", "width", "wheelbase", "max_steering_angle")}
TESTED_ELSEWHERE |= {"agent.max_braking", "agent.lag", "sensor.mount", "sensor.body", "sensor.waiting_actions"}
TESTED_ELSEWHERE |= {"team", "sensor.mates", "sensor.mate_range"}  # in the tests of teams and of groups


@pytest.mark.parametrize(("field", "value"), dict(flatten(EFFECTS)).items())
def test_each_field_has_a_visible_effect(field, value):
    value, context = value if isinstance(value, tuple) else (value, {})

    def episodes(changes):
        env = make(**changes)
        return [(step[0].tolist(), step[1:]) for seed in range(4) for step in random_episode(env, seed)]

    assert episodes(merge(context, {field: value})) != episodes(context)


def test_the_effects_above_cover_every_field():
    fields = {name for name, _ in flatten(Scenario().model_dump(exclude={"seeds"}))}
    assert fields - TESTED_ELSEWHERE == dict(flatten(EFFECTS)).keys()


def test_the_seeds_section_sets_the_default_episodes():
    assert steer_gym.evaluate(load_scenario(seeds={"test": 7, "test_episodes": 3}), "seek").seeds == range(7, 10)


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_run_among_typed_walls_keeps_its_straight_progress(tmp_path, version):
    own = f"version = {version}\nworld = {{walls = [[[0, 0], [5, 0]]], polygons = [], discs = []}}\n"
    own += 'target.motion = "still"\ntask.goal = "reach"\n'
    (tmp_path / "own.toml").write_text(own)
    (tmp_path / "stored.toml").write_text(f'preset = "Arrive"\n{own}')
    assert load_scenario(tmp_path / "own.toml").measures_along_route
    save_scenario(load_scenario(tmp_path / "stored.toml"), tmp_path / "again.toml")
    assert (tmp_path / "again.toml").read_text().startswith("version = 3")
    assert not load_scenario(tmp_path / "again.toml").measures_along_route


def test_a_recording_is_read_only_when_it_is_used(tmp_path):
    (tmp_path / "own.toml").write_text('extends = "Replay"\nobstacles.recording = "gone.csv"')
    scenario = load_scenario(tmp_path / "own.toml", sensor={"rays": 8})
    for use in (lambda: make(scenario=scenario), lambda: load_scenario("Replay", obstacles={"recording": "gone.csv"})):
        with pytest.raises(SteerGymError, match=r"Cannot read .*gone\.csv"):
            use()


def test_a_new_preset_is_a_file_and_a_folder_of_policies(tmp_path):
    package = shutil.copytree(ROOT / "steer_gym", tmp_path / "steer_gym", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "scenario" / "presets" / "Tiny-v0.toml").write_text("version = 2\n[obstacles]\ncount = 1\n")
    (package / "policies" / "shipped" / "Tiny").mkdir()
    (package / "policies" / "shipped" / "Tiny" / "mine.toml").write_text('[steering]\ntype = "pursue"\n')
    code = (
        "import gymnasium, steer_gym; from steer_gym.policies.loading import built_in_names;"
        "print(gymnasium.make('SteerGym/Tiny-v0').spec.id, *built_in_names(steer_gym.load_scenario('Tiny')))"
    )
    printed = python("-c", code, cwd=tmp_path, PYTHONPATH=None).stdout
    assert printed.split() == ["SteerGym/Tiny-v0", "random", "hybrid", "seek", "mine", "guard"]
