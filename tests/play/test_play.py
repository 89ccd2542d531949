from pathlib import Path

import numpy as np
import pytest

from helpers import motion, place, python
from own_maps import MANOR, room, saved
from own_teams import PEEKING
from steer_gym import SteerGymError, load_policy, load_scenario, rollout
from steer_gym.play.app import App
from steer_gym.play.session import Session
from steer_gym.render.backend import pygame


@pytest.fixture
def app(tmp_path):
    yield App(Session(load_scenario("Wander"), "reynolds", 5, "nothing"), tmp_path)
    pygame.display.quit()


def press(app, *keys):
    for key in keys:
        pygame.event.post(pygame.Event(pygame.KEYDOWN, key=key))
        app.frame(0)


def test_keys_pause_step_change_speed_and_restart(app):
    session = app.session
    app.frame(0.35)
    assert session.now.steps == 3
    press(app, pygame.K_SPACE), app.frame(1), press(app, pygame.K_PERIOD)
    assert session.now.steps == 4
    press(app, pygame.K_SPACE, pygame.K_EQUALS), app.frame(0.5)
    assert session.now.steps == 14
    press(app, pygame.K_n, pygame.K_p, pygame.K_TAB, pygame.K_ESCAPE)
    assert (session.now.steps, session.now.seed, session.drive, app.is_open) == (0, 6, "agent", False)
    assert session.name != "reynolds"


def test_sliders_act_live_and_save_files_that_load(app, tmp_path):
    import pygame_gui

    app.frame(0.5)
    before = app.session.now
    for label, notch in (("wander radius", 100), ("ray 1 angle", 50), ("ray 3 length", 0)):
        slider = next(each for each, (tunable, _) in app.inspector.sliders.items() if tunable.label == label)
        pygame.event.post(pygame.Event(pygame_gui.UI_HORIZONTAL_SLIDER_MOVED, ui_element=slider, value=notch))
        app.frame(0)
    assert (app.session.now.agent, app.session.now.steps) == (before.agent, 5)
    press(app, pygame.K_s, pygame.K_s)
    scenario = load_scenario(tmp_path / "scenario-1.toml")
    assert (scenario.sensor.angles, scenario.sensor.range) == ((-90, 0, 30), (5, 5, 0.5))
    assert load_policy(tmp_path / "policy-2.toml", scenario).steering.behaviours[0].radius == 1.25


def test_a_scenario_that_is_saved_in_another_folder_finds_its_map(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(room(8, 6), tmp_path, "room.yaml")
    scenario = load_scenario(world={"map": "room.yaml"})
    file, *_ = Session(scenario, "seek", 0, "nothing").save(Path("kept"))
    assert load_scenario(file).map.digest == scenario.map.digest


@pytest.mark.parametrize(("drive", "speed"), [("target", 2), ("agent", 3)])
def test_the_user_drives_in_the_worlds_frame(drive, speed):
    scenario = load_scenario(obstacles={"count": 0}, agent={"start": [-9, -5]}, target={"start": [9, -5]})
    session = Session(scenario, "reynolds", 0, drive)
    for _ in range(20):
        session.advance(1j)
    assert motion(getattr(session.now, drive)) == pytest.approx(speed * 1j, abs=0.01)


def test_the_command_opens_on_a_map_in_a_new_process():
    code = """
import sys
from steer_gym.cli import main
from steer_gym.play.app import App
App.run = lambda app: (app.frame(0.35), print(app.session.name, app.session.now.steps))
sys.argv = ["steer-gym", "play", "Navigate"]
main()
"""
    assert python("-c", code).stdout == "reynolds 3\n"


def members(session):
    return {member.name: member for member in session.now.members}


@pytest.mark.parametrize(
    ("drive", "own", "speed", "drivers"),
    [
        ("agent", "chasers_0", 3, {"chasers": "you and seek", "runners": f"{PEEKING} (privileged)"}),
        ("target", "runners_0", 3.9, {"chasers": "seek", "runners": "you"}),
    ],
)
def test_among_teams_the_user_drives_one_agent_and_the_policy_the_team_in_play(drive, own, speed, drivers):
    scenario = load_scenario("Tag", obstacles={"count": 0}, world={"walled": False}, teams={"runners.policy": PEEKING})
    session = Session(scenario, "seek", 0, drive)
    start = members(session)
    session.advance(1j)
    way = place(start["runners_0"].body) - place(start["chasers_1"].body)
    assert np.angle(motion(members(session)["chasers_1"].body) / way) == pytest.approx(0, abs=1e-3)
    for _ in range(14):
        session.advance(1j)
    now = members(session)
    assert motion(now[own].body) == pytest.approx(speed * 1j, abs=0.02) and now[own].body == session.now.agent
    assert session.legend[:2] == (drivers, True)


def test_a_team_is_watched_to_its_end_and_moves_smoothly():
    scenario = load_scenario("Swap", teams={"robots": {"count": 5}})
    episodes = (rollout(scenario, "orca", seed).states for seed in range(9))
    states = next(each for each in episodes if each[-2].members[0].outcome != "running")  # others play on after it
    session = Session(scenario, "orca", states[0].seed, "nothing")
    for step in range(1, len(states) + 3):
        session.advance(0j)
        if step == 20:
            halfway = [place(member.body) for member in session.between_steps(0.5).members]
            pairs = zip(states[19].members, states[20].members, strict=True)
            assert halfway == pytest.approx([(place(old.body) + place(new.body)) / 2 for old, new in pairs])
    assert session.now == states[-1]
    with pytest.raises(SteerGymError, match="no one target that all robots share"):
        Session(scenario, "orca", 1, "target")


def test_the_window_works_with_teams(tmp_path):
    app = App(Session(load_scenario("Tag", teams={"runners.policy": "reynolds"}), "reynolds", 5, "agent"), tmp_path)
    try:
        for drive in ("agent", "nothing", "target"):
            app.frame(0.35)
            before = app.session.now
            app.session.set_value(app.session.tunables()[-1], 3.0)
            app.session.set_value(app.session.tunables()[0], 1.0)
            assert (app.session.drive, app.session.now.members) == (drive, before.members) and before.steps > 2
            press(app, pygame.K_TAB)
        press(app, pygame.K_s)
    finally:
        pygame.display.quit()
    saved = load_scenario(tmp_path / "scenario-1.toml")
    assert (saved.teams["chasers"].sensor.range, saved.teams["runners"].sensor.range) == (3, 5)


def test_on_a_level_the_view_follows_the_player_and_shows_cones_and_modes(tmp_path):
    world = {"map": MANOR, "resolution": 1 / 32, "solid": ["walls"]}
    starts = {"agent": {"start": [22.5, -13], "heading": 0, "radius": 0.2}, "target.start": [13, -17]}
    scenario = load_scenario(world=world, sensor={"sight": 9, "sight_angle": 90}, obstacles={"count": 0}, **starts)
    app = App(Session(scenario, "guard", 0, "target"), tmp_path)
    try:
        app.has_overlay = False
        app.frame(0)
        painter = app.viewer.painter
        assert painter.view.centre.real == 13 and app.session.legend.modes == {"": ["patrol"]}
        app.session.next_drive(), app.session.next_drive(), app.frame(0)
        ahead, behind = (app.screen.get_at(painter.to_screen(each)) for each in (25.5 - 13.3j, 21.5 - 13.3j))
        assert ahead.g > ahead.r and behind.g < behind.r  # the floor is tan, and a patrol's cone green
    finally:
        pygame.display.quit()


def test_speed_sliders_act_live_and_reach_a_games_speeds():
    scenario = load_scenario(obstacles={"count": 0}, world={"walled": False, "width": 900, "height": 900})
    for drive, labels in ("agent", {"top speed": 40, "acceleration": 400}), ("target", {"target's speed": 40}):
        session = Session(scenario, "seek", 0, drive)
        session.advance(0j)
        for label, value in labels.items():
            tunable = next(each for each in session.tunables() if each.label == label)
            assert tunable.high >= value
            session.set_value(tunable, value)
        for _ in range(15):
            session.advance(1j)
        assert session.now.steps == 16 and motion(getattr(session.now, drive)) == pytest.approx(40j, abs=0.1)
