import numpy as np
import pytest

import barn
import barn_mujoco
import steer_gym

POSTS = barn.World(np.array([(-2.25 + 0.15 * number, 6.0) for number in range(-3, 3)]), np.zeros((0, 2)))


def test_the_robot_weighs_17_kg_and_its_rays_start_at_the_mount():
    model = barn_mujoco.model_of(POSTS)
    data = barn_mujoco.mujoco.MjData(model)
    barn_mujoco.mujoco.mj_forward(model, data)
    assert model.body_mass.sum() == pytest.approx(17)
    assert barn_mujoco.scan(model, data, 0.2).min() == pytest.approx(3 - 0.2 - barn.CYLINDER_RADIUS, abs=0.003)


def test_a_straight_run_hits_the_posts_and_the_planner_goes_round():
    model = barn_mujoco.model_of(POSTS)
    assert barn_mujoco.drive(steer_gym.load_controller("seek", "Clutter", last_check=False), model)[0] == "collision"
    assert barn_mujoco.drive(barn_mujoco.controller_for("planner"), model)[0] == "success"
