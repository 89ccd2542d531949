"""Long bodies, cars and mounted scanners, driven by the shipped scripts: in the simulator, by `act` and in a game."""

import cmath

import numpy as np
import pytest
import shapely

import steer_gym
from helpers import ROOT, make, motion, place, steer
from outside import action_for, readings
from steer_gym import Disc, Scene, load_controller, load_scenario

ROBOTS = ROOT / "baselines" / "robots"
FLAT = {"world.map": "", "world.width": 12, "world.height": 10, "obstacles.count": 0, "target.min_distance": 0}
DOOR = {"world.walls": [[[2, -5], [2, 1]], [[2, 2], [2, 5]]]}  # 1 m wide


def robot(name, **changes):
    return make(scenario=load_scenario(ROBOTS / f"{name}.toml", **FLAT | changes))


def start(env, goal, heading=0.0, obstacles=()):
    return env.reset(seed=0, options={"scene": Scene(Disc((0, 0)), Disc(goal), obstacles, heading)})[0]


@pytest.mark.parametrize(("name", "policy"), [("long", "planner"), ("long", "dwa"), ("car", "planner"), ("car", "dwa")])
def test_a_body_lines_up_with_a_door_from_any_heading(name, policy):
    env = robot(name, **DOOR)
    for heading in np.linspace(0, 2 * np.pi, 6, endpoint=False):
        assert steer(env, start(env, (3.5, -2), heading), policy, 600)[-1].outcome == "success", heading


@pytest.mark.parametrize("name", ["long", "quick", "car"])
@pytest.mark.parametrize("goal", [(0, 0), (0.4, 0), (0, 0.5), (-0.6, -0.2)])
def test_a_near_goal_is_reached_and_the_agent_stays_there(name, goal):
    env = robot(name, **{"task.goal": "none", "task.distance": "straight"})
    run = steer(env, start(env, goal), "planner", 250)
    assert all(abs(place(now.agent) - complex(*goal)) < 0.3 and abs(motion(now.agent)) < 0.01 for now in run[-30:])


@pytest.mark.parametrize("policy", ["planner", "dwa"])
@pytest.mark.parametrize(("name", "post"), [("long", (-0.3, -0.42)), ("long", (-0.3, 0.42)), ("car", (-0.3, 0))])
def test_nothing_swings_or_backs_into_what_the_scanner_has_never_seen(name, post, policy):
    env = robot(name, **{"obstacles.count": 1, "obstacles.motion": "still", "obstacles.sees_agent": False})
    observation = start(env, (-3, 0.1), obstacles=[Disc(post, radius=0.05)])
    assert (env.layout.read(observation, "ray_distance") > 3).all()
    assert steer(env, observation, policy, 400)[-1].outcome == "success"


def test_a_car_that_has_seen_nothing_behind_it_stays_before_a_wall():
    env = robot("car", **{"world.walls": [[[0.5, -3], [0.5, 3]]]})
    run = steer(env, start(env, (-3, 0)), "planner", 60)
    assert run[-1].outcome == "running" and abs(place(run[-1].agent)) < 0.1


@pytest.mark.parametrize("fov", [270, 360])
def test_a_scanner_that_faces_backwards_leads_the_way(fov):
    env = robot("quick", **DOOR, **{"sensor.mount": [-0.2, 0, 180], "sensor.fov": fov})
    run = steer(env, start(env, (3.5, -2)), "planner", 600)
    ahead = np.mean([(motion(now.agent) / cmath.rect(1, now.heading)).real > 0.05 for now in run])
    assert run[-1].outcome == "success" and (ahead < 0.1 if fov == 270 else ahead > 0.7)


@pytest.mark.parametrize("name", ["long", "car"])
@pytest.mark.parametrize("is_upside_down", [False, True])
def test_act_takes_a_body_through_a_door_by_its_scanners_own_beams(name, is_upside_down):
    env = robot(name, **DOOR, **{"sensor.noise": 0})
    controller = load_controller("planner", env.scenario)
    start(env, (3.5, -2), heading=2.5)
    for _ in range(500):
        given = readings(env)
        if is_upside_down:  # it reports each beam under the opposite angle, and the manual says to negate them
            given |= {"ranges": given["ranges"][::-1], "angles": -given["angles"]}
        if any(env.step(action_for(env, controller.act(**given)))[2:4]):
            break
    assert env.snapshot().outcome == "success"


def test_act_accepts_a_view_that_narrows_in_mid_drive_and_stops_a_turn_into_a_wall():
    angles, given = np.linspace(-2.356, 2.356, 1080), {"goal": (5, 0), "route": (2, 0), "velocity": (0, 0)}
    controller = load_controller("planner", "Navigate")
    for narrowing in (1, 0.9):
        assert controller.act(np.full(1080, 4.0), angles * narrowing, **given)[0] > 0
    beside = np.where(np.abs(angles - 1.6) < 0.1, 0.28, 4.0)  # it touches the left side, near the nose
    for turn, status in ((1, "blocked"), (-1, "driving")):
        controller = load_controller(lambda _, turn=turn: [0, turn], ROBOTS / "long.toml")
        assert np.sign(controller.act(beside, angles, **given)[1]) == min(turn, 0) and controller.status == status


@pytest.mark.parametrize(("policy", "dt"), [("planner", 1 / 30), ("seek", 0.4)])
def test_in_a_game_an_outline_passes_a_narrow_door_and_enters_no_wall(policy, dt):
    agent = {"vehicle": "unicycle", "length": 1.2, "width": 0.5, "max_speed": 1.0}
    controller = load_controller(policy, "Arrive", agent=agent)
    walls = [(2, -5, 2, -0.1), (2, 0.9, 2, 5)]
    positions, velocities, corners = np.zeros((1, 2)), np.zeros((1, 2)), controller.scenario.agent.corners
    for _ in range(round(12 / dt)):
        velocities = controller.steer(positions, velocities, (4, 0.5), walls=walls, dt=dt)
        positions += velocities * dt
        points = complex(*positions[0]) + corners * np.exp(1j * controller.headings[0])
        body = shapely.Polygon(np.column_stack([points.real, points.imag])).buffer(-1e-3)
        assert not body.intersects(shapely.multilinestrings(np.reshape(walls, (-1, 2, 2))))
    assert positions[0, 0] > (3.5 if policy == "planner" else 1.3)


@pytest.mark.parametrize("policy", ["planner", "reynolds"])
def test_a_script_plans_for_a_drawn_outline_and_scanner_as_for_set_ones(policy):
    ranges = {
        "agent.length": [0.5, 0.9],
        "sensor.mount.ahead": [0, 0.2],
        "sensor.range": [3, 8],
        "sensor.fov": [200, 340],
    }
    changes = {"agent": {"vehicle": "unicycle", "length": 0.6, "width": 0.4}, "world.time_limit": 1.5}

    def play(episodes, first, **more):
        return steer_gym.evaluate("Pursuit", {"it": policy}, episodes, first, **changes | more).episodes["it"]

    drawn = play(3, 1_000_000, randomize=ranges)
    for number in range(3):
        alone = play(1, 1_000_000 + number, **{name: float(drawn[name][number]) for name in ranges})
        assert alone["path_length"][0] == pytest.approx(drawn["path_length"][number], abs=1e-3)
