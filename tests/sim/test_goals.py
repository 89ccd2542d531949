import numpy as np
import pytest
from PIL import Image

import steer_gym
from helpers import STILL, make

ROOM = {"world": {"width": 10, "height": 8}, "obstacles": {"count": 0}, "task": {"goal": "reach", "tolerance": 1.0}}


@pytest.mark.parametrize(("wall_ends_at", "is_reached"), [(2.0, False), (-4.0, True)])
def test_a_goal_is_not_reached_through_a_wall(wall_ends_at, is_reached):
    places = {"agent.start": (-3, 0.45), "target.start": (-3, -0.45), "target.motion": "still"}
    env = make(**ROOM, **places, **{"world.walls": [[(-5, 0), (wall_ends_at, 0)]]})
    env.reset(seed=0)
    assert env.step(STILL)[4]["is_success"] == is_reached


@pytest.mark.parametrize("goal", ["reach", "catch"])
@pytest.mark.parametrize("distance", [0.0, 0.4])
def test_a_goal_that_is_given_at_the_start_is_reached_at_once(goal, distance):
    places = {"agent.start": (1, 1), "target.start": (1 + distance, 1), "target.motion": "still"}
    env = make(**ROOM, **places, **{"task.goal": goal})
    observation, _ = env.reset(seed=0)
    assert observation in env.observation_space and env.step(STILL)[4]["is_success"]


def test_the_pose_is_true_on_a_map_with_a_utm_origin(tmp_path):
    Image.new("L", (200, 200), 255).save(tmp_path / "site.png")
    fields = "image: site.png\nresolution: 0.1\norigin: [500000, 5400000, 0]\n"
    (tmp_path / "site.yaml").write_text(fields + "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n")
    env = make("Navigate", world={"map": tmp_path / "site.yaml"}, sensor={"pose": True})
    for seed in range(3):
        observation, _ = env.reset(seed=seed)
        assert observation in env.observation_space
        np.testing.assert_allclose(env.layout.read(observation, "position"), env.snapshot().agent.position, 0, 1e-4)


def test_the_pose_is_true_in_an_arena_of_several_kilometres():
    world = {"width": 9000, "height": 100}
    env = make(scenario=steer_gym.load_scenario(world=world, agent={"start": (4000, 7)}, sensor={"pose": True}))
    np.testing.assert_allclose(env.layout.read(env.reset(seed=0)[0], "position"), (4000, 7), atol=1e-3)
