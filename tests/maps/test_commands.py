"""A map goes through every command, and travels with runs and jobs."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageColor

import steer_gym
from helpers import needs_shared
from own_maps import ROS_MAPS, clearances, exact_env, follow_route, room, saved, speckled
from steer_gym import SteerGymError, evaluate, load_scenario
from steer_gym.evaluation import rollout
from steer_gym.evaluation.writers import charts
from steer_gym.learning.recipe import load_recipe
from steer_gym.learning.storage.writer import RunWriter
from steer_gym.maps import generate
from steer_gym.play.app import App
from steer_gym.play.session import Session
from steer_gym.policies import loading
from steer_gym.render import palette
from steer_gym.render.backend import pygame
from steer_gym.render.viewer import Viewer

OFFICE = room(12, 8, (6, 0, 6.2, 6), (2, 3, 3, 4))
SHORT = {"world.time_limit": 3}


def shows(picture, viewer, point, *colours, within=2):
    x, y = map(round, viewer.painter.to_screen(point))
    patch = picture[max(y - within, 0) : y + within + 1, max(x - within, 0) : x + within + 1, None].astype(int)
    return np.abs(patch - [ImageColor.getrgb(colour) for colour in colours]).max(axis=-1).min() < 40


def remove(folder, pattern):
    for path in folder.glob(pattern):
        path.unlink()


@needs_shared
def test_one_command_takes_the_depot_map_to_a_comparison_and_a_gif(cli, tmp_path):
    words = ["--set", f"world.map={ROS_MAPS[0]}", "--episodes", 4, "--out", "depot.gif", "--out", "depot.json"]
    status, table, _ = cli("eval", "Navigate", "planner", "dwa", *words)
    steps = [int(each["steps"][0]) for each in steer_gym.load_result(tmp_path / "depot.json").episodes.values()]
    assert status == 0 and "dwa" in table
    with Image.open(tmp_path / "depot.gif") as gif:
        assert gif.n_frames == max(steps) + 1 and gif.width == 960


@pytest.mark.parametrize("size", [200, 900])
def test_hits_lie_on_the_drawn_walls_of_a_turned_map(tmp_path, size):
    env = exact_env(saved(speckled(), tmp_path), sensor={"sectors": False})
    env.reset(seed=1)
    state, viewer = env.snapshot(), Viewer(env.scenario, size)
    picture, hits = viewer.picture(state, whole=True), state.ray_ends[state.ray_normals.any(axis=1)] @ [1, 1j]
    apart = [hit for hit in hits if np.abs(np.array(state.route) - hit).min() * viewer.painter.scale > 12]
    assert len(apart) > 20 and all(shows(picture, viewer, hit, palette.WALL) for hit in apart)


def test_each_episode_is_drawn_on_its_own_layout_with_its_route():
    env = exact_env(sensor={"rays": 0})
    viewer = Viewer(env.scenario, 600)
    for seed in (5, 6):
        env.reset(seed=seed)
        state, grid = env.snapshot(), generate("floor-plan", seed, env.scenario.world.width, env.scenario.world.height)
        picture = viewer.picture(state)
        assert all(shows(picture, viewer, wall.mean(), palette.WALL) for wall in grid.segments)
        assert all(shows(picture, viewer, point, palette.ROUTE, within=6) for point in state.route[10:-10])
        assert clearances(grid, state.route).min() > 0.2


def test_on_a_large_map_a_video_follows_the_agent_and_a_still_holds_its_whole_path():
    changes = {"world": {"width": 90, "height": 60, "time_limit": 400}, "agent.max_speed": 3, "target.min_distance": 60}
    env = exact_env(**changes)
    viewer, centres = Viewer(env.scenario, 400), set()
    for _, state in follow_route(env, 0):
        picture, (x, y) = viewer.picture(state), viewer.painter.to_screen(complex(*state.agent.position))
        centres.add(viewer.painter.to_world((0, 0)))
        assert 0 < x < 400 and 0 < y < 400 and viewer.painter.scale * state.agent.radius > 2.5
        assert shows(picture, viewer, complex(*state.agent.position), palette.AGENT, within=3)
    assert state.outcome == "success" and 3 < len(centres) < 30
    assert viewer.picture(state, whole=True).shape == picture.shape
    pixels = np.array([viewer.painter.to_screen(point) for point in viewer.trail.agent])
    assert (pixels > 0).all() and (pixels < 400).all()


def test_play_keeps_the_layout_when_a_slider_moves_and_saves_the_map(tmp_path):
    for name in ("floor-plan", saved(OFFICE, tmp_path)):
        app = App(Session(load_scenario("Navigate", world={"map": name}), "planner", 5, "nothing"), tmp_path)
        app.frame(0.5)
        session, before = app.session, app.session.now
        session.set_value(next(each for each in session.tunables() if each.label == "rays' length"), 9.0)
        app.frame(0)
        assert (session.now.agent, session.now.steps) == (before.agent, 5)
        assert np.array_equal(session.now.route, before.route)
        assert load_scenario(session.save(tmp_path)[0]).map == session.scenario.map
        pygame.display.quit()


def test_a_result_records_its_map_and_opens_without_it(tmp_path):
    result = evaluate("Navigate", "seek", 20, world={"map": saved(OFFICE, tmp_path)})
    result.save(tmp_path / "result.json")
    assert json.loads((tmp_path / "result.json").read_text())["map_sha256"] == OFFICE.digest
    assert charts.collision_maps(steer_gym.load_result(tmp_path / "result.json")).axes[0].images
    for change in (lambda: saved(room(5, 5), tmp_path), lambda: remove(tmp_path, "map*")):
        change()
        loaded = steer_gym.load_result(tmp_path / "result.json")
        assert loaded.policies == result.policies and not charts.collision_maps(loaded).axes[0].images
        for suffix in ("html", "csv", "md"):
            loaded.save(tmp_path / f"again.{suffix}")
        assert OFFICE.digest in (tmp_path / "again.html").read_text()
    with pytest.raises(SteerGymError, match="no policies to draw"):
        loaded.save(tmp_path / "again.gif")
    assert evaluate("Pursuit", "seek", 2).to_dict()["map_sha256"] is None


def test_jobs_need_no_map_file(tmp_path):
    draws = {"agent.radius": [0.2, 0.25]}
    scenario = load_scenario("Navigate", world={"map": saved(OFFICE, tmp_path)}, randomize=draws, **SHORT)
    remove(tmp_path, "map*")
    sweep = {"agent.delay": [0, 0.3]}
    there, here = (evaluate(scenario, "random", 6, sweep=sweep, jobs=jobs) for jobs in (2, 1))
    np.testing.assert_equal([there.episodes, there.sweep.episodes], [here.episodes, here.sweep.episodes])


def test_fewer_worlds_play_at_once_on_a_large_floor(monkeypatch):
    sizes, usual = [], evaluate("Navigate", "random", 7, **SHORT).episodes
    monkeypatch.setattr(rollout, "MOST_NODES", 60_000)
    monkeypatch.setattr(rollout.Rollout, "decide", _noting(rollout.Rollout.decide, sizes))
    np.testing.assert_equal(evaluate("Navigate", "random", 7, **SHORT).episodes, usual)
    assert sizes[0] == 3


def _noting(decide, sizes):
    return lambda self: sizes.append(self.simulation.size) or decide(self)


def test_a_run_keeps_its_map_and_resumes_after_the_original_has_gone(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("steer_gym.learning.scoring.baselines.BASELINES", ("seek",))
    Image.fromarray(OFFICE.free[::-1]).save(tmp_path / "level.png")
    small = {"num_envs": 32, "validation": {"checks": 1, "episodes": 4}, "seeds": {"test_episodes": 4}}
    world = {"map": "level.png", "resolution": 0.1}
    run = steer_gym.train("Navigate", "run", steps=2048, world=world, progress=False, **small)
    (tmp_path / "level.png").unlink()
    stored = RunWriter(tmp_path / "run").scenario()
    assert stored.map == run.scenario.map and stored.obstacles == run.scenario.obstacles
    for source, steps in (("Navigate", 4096), ("run/recipe.toml", 6144)):
        assert cli("train", source, "--out", "run", "--resume", "--steps", steps)[0] == 0
        assert RunWriter(tmp_path / "run").record["steps"] >= steps
    assert cli("export", "run", "--units", "si", "--out", "policy.onnx")[0] == 0
    Image.fromarray(OFFICE.free).save(tmp_path / "level.png")  # upside down
    on_level = ["--set", "world.map=level.png", "--set", "world.resolution=0.1"]
    status, _, error = cli("train", "Navigate", "--out", "run", "--resume", *on_level)
    assert status == 2 and "was started with" in error


def test_a_recipe_finds_its_map_beside_it(tmp_path):
    saved(OFFICE, tmp_path)
    (tmp_path / "maze").mkdir()
    for name, expected in (("map.yaml", OFFICE), ("maze", None)):
        (tmp_path / "recipe.toml").write_text(f'scenario = "Navigate"\nset.world.map = "{name}"')
        assert load_recipe(str(tmp_path / "recipe.toml"), {})[1].map == expected


def test_inspect_describes_a_scenarios_map(cli, tmp_path):
    facts = json.loads(cli("inspect", "Navigate", "--set", "world.map=maze", "--seed", 3, "--json")[1])
    assert facts["digest"] == generate("maze", 3, facts["width"], facts["height"]).digest
    saved(room(10, 6), tmp_path)
    (tmp_path / "own.toml").write_text('extends = "Pursuit"\nworld.map = "map.yaml"\nworld.time_limit = 7')
    facts = json.loads(cli("inspect", "own.toml", "--json", "--out", "own.png")[1])
    assert facts["time_limit"] == 7 and facts["reachable_area"] == pytest.approx(9.2 * 5.2, rel=0.03)
    assert (tmp_path / "own.png").stat().st_size
    for words, message in ((["Pursuit"], "has no map"), (["map.yaml", "--seed", 1], "for a scenario")):
        status, _, error = cli("inspect", *words)
        assert status == 2 and message in error


def test_a_missing_network_is_named(tmp_path, monkeypatch):
    shipped = shutil.copytree(loading.SHIPPED, tmp_path / "shipped")
    (shipped / "CrowdNav20" / "ppo.npz").unlink()
    monkeypatch.setattr(loading, "SHIPPED", shipped)
    with pytest.raises(SteerGymError, match=r"No trained 'ppo' comes with CrowdNav20.*orca"):
        steer_gym.load_policy("ppo", "CrowdNav20")


@pytest.mark.parametrize("use", [lambda name: evaluate("Clutter", name), lambda name: steer_gym.tune("Clutter", name)])
def test_a_policy_that_only_other_tasks_have_is_named(use):
    with pytest.raises(SteerGymError, match=r"No 'context' has been tuned for Clutter.*planner.*context\.toml"):
        use("context")
