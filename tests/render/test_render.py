import io
import os
import runpy
import subprocess
import sys
import tracemalloc

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageColor, ImageSequence

import steer_gym
from helpers import STILL, make, python, random_episode
from steer_gym import Disc, Scene
from steer_gym.evaluation.frames import episode_frames
from steer_gym.evaluation.rollout import watch_episode
from steer_gym.render import backend, palette, video
from steer_gym.render.backend import pygame
from steer_gym.render.viewer import Viewer


def test_with_no_display_a_real_picture_comes_and_nothing_is_printed():
    code = """
import sys, gymnasium as gym, numpy as np
env = gym.make("steer_gym:SteerGym/Pursuit-v0", render_mode="rgb_array")
env.reset()
assert "pygame" not in sys.modules
assert len(np.unique(env.render().reshape(-1, 3), axis=0)) > 50
"""
    done = python("-c", code, DISPLAY=None, SDL_VIDEODRIVER=None, PYGAME_HIDE_SUPPORT_PROMPT=None)
    assert done.stdout == done.stderr == ""


@pytest.mark.parametrize("mode", ["human", "rgb_array"])
def test_a_renderer_outlives_closing(mode):
    first, second = (make(render_mode=mode, world={"step": 0.02}) for _ in range(2))
    first.reset(seed=0), second.reset(seed=0), first.render(), second.render()
    first.close(), first.close()
    second.step(STILL)
    first.reset(seed=0), first.step(STILL)
    assert np.array_equal(first.render(), second.render())
    first.close(), second.close()


def test_hit_points_lie_on_the_drawn_outlines():
    shapes = {"walls": [[[-3, -3], [-3, 3]]], "polygons": [[[2, 2], [4, 1], [3, 4]]], "discs": [[0, -3, 1]]}
    env = make(world=shapes, obstacles={"count": 1}, sensor={"rays": 64})
    env.reset(seed=0, options={"scene": Scene(Disc((0, 0)), Disc((8, 8)), [Disc((3, -1), radius=0.7)])})
    state, viewer = env.snapshot(), Viewer(env.scenario, 1000)
    picture = viewer.picture(state, whole=True).astype(int)  # drawn without the rays
    outlines = [ImageColor.getrgb(colour) for colour in (palette.WALL, palette.OBSTACLE_EDGE)]
    hits = state.ray_ends[state.ray_normals.any(axis=1)]
    assert len(hits) > 25
    for hit in hits:
        x, y = map(round, viewer.painter.to_screen(complex(*hit)))
        assert np.abs(picture[y - 2 : y + 3, x - 2 : x + 3, None] - outlines).max(axis=-1).min() < 30


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_videos_have_a_frame_per_state_in_simulated_time(cli, tmp_path):
    names, change = ["seek", "orca"], ["--set", "world.step=0.125", "--seed", 3, "--size", 200]
    result = steer_gym.evaluate(steer_gym.load_scenario(world={"step": 0.125}), names, 1, seed=3)
    frames = 1 + max(int(each["steps"][0]) for each in result.episodes.values())
    for name in ("a.gif", "a.mp4", "a.png"):
        assert cli("render", "Pursuit", *names, *change, *["--overlay"] * (name != "a.png"), "--out", name)[0] == 0
    with Image.open(tmp_path / "a.gif") as gif, Image.open(tmp_path / "a.png") as still:
        durations = [gif.seek(i) or gif.info["duration"] for i in range(gif.n_frames)]
        assert len(durations) == frames and sum(durations) == pytest.approx(125 * frames, abs=10)
        films = list(
            episode_frames({name: steer_gym.load_policy(name, result.scenario) for name in names}, 3, 200, True)
        )
        for index in (0, frames - 1):  # a GIF has fewer colours, so look for the nearest picture
            gif.seek(index)
            errors = [np.abs(np.asarray(gif.convert("RGB"), int) - picture).sum() for picture in films]
            assert np.argmin(errors) == index
        states = [moment.snapshot for moment in watch_episode(steer_gym.load_policy("seek", result.scenario), 3)]
        assert (states[0].steps, states[-1].outcome) == (0, result.episodes["seek"]["outcome"][0])
        assert gif.size == still.size == (400, 230)
    count, seconds = imageio_ffmpeg.count_frames_and_secs(tmp_path / "a.mp4")
    assert count == frames and seconds == pytest.approx(0.125 * frames, abs=0.13)


def test_memory_stays_flat_over_many_drawn_episodes():
    env, held = make(render_mode="rgb_array"), []
    env.reset(), env.render()
    tracemalloc.start()
    for seed in range(60):
        random_episode(env, seed), env.render()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] - held[20] < 200_000


@pytest.mark.parametrize("mode", ["human", "rgb_array"])
def test_drawing_outlives_another_librarys_quit(mode):
    env = make(render_mode=mode, world={"step": 0.02})
    env.reset(seed=0)
    before = env.render()
    for reopens in (False, True):
        pygame.display.quit(), pygame.quit()
        if reopens:
            pygame.display.set_mode((50, 50))
        assert np.array_equal(env.render(), before)
    env.close()
    assert pygame.display.get_surface().get_size() == (50, 50)  # the other library's window is left alone
    pygame.display.quit()


def test_classic_pygame_is_named(monkeypatch):
    monkeypatch.delattr(pygame, "IS_CE")
    with pytest.raises(steer_gym.SteerGymError, match="pip install pygame-ce"):
        runpy.run_path(backend.__file__)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM to ignore")
def test_sigterm_ends_a_process_that_has_a_window():
    code = "from steer_gym.render.window import Window; import os; w = Window('', (9, 9)); os.kill(os.getpid(), 15)"
    variables = {name: value for name, value in os.environ.items() if name != "SDL_NO_SIGNAL_HANDLERS"}
    assert subprocess.run([sys.executable, "-c", code], env=variables).returncode == -15


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for ffmpeg is a shell script")
@pytest.mark.parametrize("script", ["exit 1", "cat > /dev/null; echo No space left >&2", "kill -XFSZ $$"])
def test_a_failing_ffmpeg_leaves_the_old_video(cli, tmp_path, monkeypatch, script):
    (tmp_path / "ffmpeg").write_text(f"#!/bin/sh\nulimit -c 0\n{script}\n")
    (tmp_path / "ffmpeg").chmod(0o755)
    (tmp_path / "good.mp4").write_text("old")
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", str(tmp_path / "ffmpeg"))
    status, _, error = cli("render", "Pursuit", "seek", "--size", 160, "--out", "good.mp4")
    assert status == 2 and "ffmpeg" in error and "Wrote" not in error
    assert (tmp_path / "good.mp4").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_a_gif_keeps_the_colours_of_a_levels_art():
    picture, file = np.full((40, 60, 3), (201, 183, 150), np.uint8), io.BytesIO()
    picture[:20] = 96, 140, 48
    video.write_gif([picture], file, 0.1)
    with Image.open(file) as gif:
        assert np.array_equal(gif.convert("RGB"), picture)


def test_rays_leave_the_floor_round_the_agent_clear():
    env = make(sensor={"rays": 360})
    env.reset(seed=0, options={"scene": Scene(Disc((0.5, 0.5)), Disc((8, 8)))})
    viewer = Viewer(env.scenario, 480)
    picture = viewer.picture(env.snapshot())
    x, y = map(round, viewer.painter.to_screen(0.5 + 0.5j))
    body, gap, rays = (f"#{bytes(picture[y - up, x]).hex().upper()}" for up in (4, 10, 20))
    assert (body, gap) == (palette.AGENT, palette.FLOOR) and rays != palette.FLOOR


def test_a_gif_is_written_as_its_frames_come_and_holds_each_of_them():
    file, sizes = io.BytesIO(), []
    pictures = np.full((30, 40, 60, 3), 255, np.uint8)
    for index, picture in enumerate(pictures):
        picture[index // 2 : 20, index // 2] = ImageColor.getrgb(palette.BLUE)  # every second one repeats

    def source():
        for picture in pictures:
            sizes.append(file.tell())
            yield picture

    video.write_gif(source(), file, 0.1)
    assert (np.diff(sizes[1:]) > 0).all()
    with Image.open(file) as gif:
        frames = [np.asarray(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(gif)]
        assert gif.info["loop"] == 0
    assert np.abs(np.array(frames) - pictures).max() < 16  # Pillow looks colours up coarsely
