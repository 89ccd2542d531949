import numpy as np
import pytest
import torch

from helpers import make, staged
from steer_gym import Disc, Scene
from steer_gym.learning.rays import RayEncoder, wiring_of


def sectors_of(env, observation):
    torch.manual_seed(0)
    wiring = wiring_of(env.layout, 1)
    encoder = RayEncoder(env.observation_space, [part.tolist() for part in wiring], [16, 8])
    before, features = observation.copy(), encoder(torch.as_tensor(observation[None])).detach().numpy()[0]
    assert np.array_equal(observation, before)
    return features[len(wiring.rest) :].reshape(-1, 8)


def test_turning_the_world_by_a_sector_moves_each_sectors_features_to_the_next():
    def sectors(turn):
        def disc(position, velocity):
            return Disc(*((z.real, z.imag) for z in (position * turn, velocity * turn)), radius=None)

        scene = Scene(disc(0j, 1 + 2j), disc(6 - 3j, 1j), [disc(2 + 1j, -1 + 0j), disc(-1 - 3j, 0.5j)])
        return sectors_of(*staged(scene, **{"sensor.frame": "world", "obstacles.radius": 0.7}))

    straight, turned = sectors(1), sectors(np.exp(1j * np.pi / 4))
    np.testing.assert_allclose(np.roll(straight, 1, axis=0), turned, atol=1e-5)
    assert np.abs(straight - turned).max() > 0.01


@pytest.mark.parametrize("sensor", [{"rays": 1}, {"rays": 21, "fov": 90}, {"angles": [30, -180, 180, 0, 0]}])
def test_every_ray_counts_toward_a_sector(sensor):
    pooling = wiring_of(make(sensor=sensor).layout, 2).pooling
    assert (pooling.sum(axis=0) > 0).all() and np.ptp(pooling.sum(axis=1)) < 1e-6
