"""What must hold in any valid scenario."""

import gymnasium as gym
import numpy as np
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import steer_gym
from helpers import make, place
from steer_gym.scenario.outline import MAX_CORNERS

STEPS = 40


def number(low, high):
    return st.floats(low, high, allow_subnormal=False)


def table(**fields):
    """A section with these fields; a list offers its members."""
    return st.fixed_dictionaries(
        {key: st.sampled_from(each) if isinstance(each, list) else each for key, each in fields.items()}
    )


# Whole numbers give walls that touch, cross and overlap exactly.
coordinate = st.integers(-5, 5) | number(-5, 5)
point = st.tuples(coordinate, coordinate)


def line(least):
    return st.lists(point, min_size=least, max_size=4, unique=True)


def movers(motions, **fields):
    return st.one_of(table(motion=motions, **fields), table(motion=["waypoints"], waypoints=line(2), **fields))


crowd = {"count": st.integers(0, 6), "radius": number(0.05, 0.9), "speed": number(0, 8)}
groups = movers(["still", "bounce", "wander", "orca"], **crowd) | table(motion=["orca"], sees_agent=[True], **crowd)
rings = [[(np.cos(turn), np.sin(turn)) for turn in np.arange(n) * 2 * np.pi / n] for n in (3, 4, MAX_CORNERS)]
outline = {"footprint": rings, "length": number(0.05, 1.5), "width": number(0.05, 1), "wheelbase": number(0.05, 1)}
sections = table(
    world=table(
        width=number(11, 30),
        height=number(11, 30),
        walled=[True, False],
        step=[0.1, 0.02, 0.25, 1.0],
        time_limit=number(3, 20),
        walls=st.lists(line(2), max_size=3),
        polygons=st.lists(line(3), max_size=1),
        discs=st.lists(st.tuples(coordinate, coordinate, number(0.05, 1)), max_size=2),
    ),
    agent=st.one_of(
        table(
            **body,
            vehicle=["point-mass", "velocity", "unicycle", "car"],
            actions=["continuous", "discrete"],
            max_speed=number(0.2, 30),
            max_acceleration=number(1, 200),
            clearance=number(0, 1),
        )
        for body in ({"radius": number(0.02, 0.6)}, outline)
    ),
    target=movers(["still", "straight", "wander", "evade", "pursue", "external"], speed=number(0, 8), min_distance=[2]),
    obstacles=groups,
    groups=st.dictionaries(st.just("more"), groups),
    sensor=st.one_of(
        table(
            **view,
            rays=st.integers(0, 40),
            fov=st.just(360) | number(1, 360),
            range=number(0.1, 30),
            channels=[["distance"], ["distance", "velocity"], ["distance", "normal", "velocity"]],
            noise=[0, 0.5],
            dropout=[0, 0.3],
            neighbours=st.integers(0, 4),
            pose=[False, True],
        )
        for view in ({"frame": ["target"]}, {"frame": ["heading", "world"], "sight": ["always", 4.0]})
    ),
    task=table(goal=["catch", "reach", "arrive", "survive"], duration=[3], on_collision=["slide", "end"]),
)
seeds = st.integers(0, 2**31)


def started(changes, seed):
    try:
        env = make(**changes)
        return env, env.reset(seed=seed)[0]
    except steer_gym.SteerGymError:  # the walls leave no room
        reject()


def actions_for(env, seed):
    """Each held for some steps, so that the agent gets somewhere."""
    env.action_space.seed(seed)
    return [action for _ in range(STEPS // 8) for action in [env.action_space.sample()] * 8]


def crosses(start, end, a, b):
    """Whether each of two segments has the other's ends clearly on opposite sides."""

    def splits(origin, tip, one, other):
        sides = [((each - origin) * (tip - origin).conjugate()).imag for each in (one, other)]
        return min(sides) < -1e-9 and max(sides) > 1e-9

    return splits(start, end, a, b) and splits(a, b, start, end)


@given(sections, seeds)
@settings(max_examples=100)
def test_observations_stay_in_their_space_and_nothing_is_nan(changes, seed):
    env, observation = started(changes, seed)
    assert observation in env.observation_space
    for action in actions_for(env, seed):
        observation, reward, terminated, truncated, info = env.step(action)
        now = env.snapshot()
        bodies = [(*body.position, *body.velocity) for body in (now.agent, now.target, *now.obstacles)]
        assert observation in env.observation_space
        assert np.isfinite([reward, *info.values()]).all() and np.isfinite(bodies).all()
        assert info["path_length"] <= env.scenario.agent.max_speed * info["time"] + 1e-6
        if terminated or truncated:
            break


@given(sections, seeds)
@settings(max_examples=100)
def test_nothing_passes_through_a_wall(changes, seed):
    # Within a step a path may bend round a wall's end, so the walls here run right across the arena.
    world, tilt = changes["world"], seed % 7 - 3
    fences = [((-20, tilt), (20, -tilt)), ((tilt + 1, -20), (1 - tilt, 20))]
    env, _ = started(changes | {"world": world | {"walled": True, "walls": [*world["walls"], *fences]}}, seed)

    def places():
        now = env.snapshot()
        return [place(body) for body in (now.agent, now.target, *now.obstacles)]

    before = places()
    for action in actions_for(env, seed):
        *_, terminated, truncated, _ = env.step(action)
        for start, end in zip(before, before := places(), strict=True):
            assert abs(end.real) <= world["width"] / 2 and abs(end.imag) <= world["height"] / 2
            assert not any(crosses(start, end, complex(*a), complex(*b)) for a, b in fences)
        if terminated or truncated:
            break


@given(sections, seeds)
def test_the_three_faces_agree(changes, seed):
    for row in range(2):
        env, observation = started(changes, seed + row)
    vector, sb3 = (
        gym.make_vec("SteerGym/Pursuit-v0", 2, **changes),
        steer_gym.make_sb3_env("Pursuit", 2, seed=seed, **changes),
    )
    np.testing.assert_array_equal([vector.reset(seed=seed)[0][1], sb3.reset()[1]], [observation] * 2)
    for action in actions_for(env, seed):
        *alone, info = env.step(action)
        *batched, infos = vector.step(np.array([action] * 2))
        observations, rewards, dones, ends = sb3.step(np.array([action] * 2))
        np.testing.assert_equal([each[1] for each in batched], alone)
        assert {key: infos[key][1] for key in info} == info
        np.testing.assert_array_equal(ends[1].get("terminal_observation", observations[1]), alone[0])
        assert (rewards[1], dones[1]) == (np.float32(alone[1]), any(alone[2:]))
        if dones[1]:
            assert info.items() <= ends[1].items()
            break
