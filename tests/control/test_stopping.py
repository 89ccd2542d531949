"""What `act` does when its scans are bad, late or at odds with its policy, in a room that the test simulates itself."""

import cmath

import numpy as np
import pytest

from outside import LIDAR, UNICYCLE, pair
from steer_gym import SteerGymError, load_controller, steering

ROUND = np.linspace(-np.pi, np.pi, 360, endpoint=False)
FAN = np.radians(np.linspace(-135, 135, 1081))
PILLAR, PILLAR_RADIUS = 0.1j, 0.4


def scan_of_room(place, heading, angles=ROUND):
    """True ranges in a room of 10 x 8 m with one pillar."""
    beams = np.exp(1j * (angles + heading + 1e-9))
    to_walls = (np.sign(beams.real) * 5 - place.real) / beams.real, (np.sign(beams.imag) * 4 - place.imag) / beams.imag
    seen = (PILLAR - place) / beams
    depth = PILLAR_RADIUS**2 - seen.imag**2
    return np.where((depth > 0) & (seen.real > 0), seen.real - np.abs(depth) ** 0.5, np.minimum(*to_walls))


def cross_room(policy, deliver, steps=130, **options):
    """Navigate's robot, on arcs. `deliver` picks from all scans so far. Returns the last status and the places."""
    controller = load_controller(policy, "Navigate")
    places, heading, speed, turn, scans = [-3.5 + 0j], 0.0, 0.0, 0.0, []
    for _ in range(steps):
        scans.append(scan_of_room(places[-1], heading))
        goal = pair((3.5 - places[-1]) * cmath.exp(-1j * heading))
        command = controller.act(deliver(scans), ROUND, goal, (speed, turn), route=goal, **options)
        for _ in range(4):
            speed += np.clip(command[0] - speed, -0.05, 0.05)
            turn += np.clip(command[1] - turn, -0.1575, 0.1575)
            heading += turn * 0.025
            places.append(places[-1] + speed * 0.025 * cmath.exp(1j * heading))
    assert np.abs(np.array(places) - PILLAR).min() > PILLAR_RADIUS + 0.22
    return controller.status, np.array(places)


def always(action, changes=UNICYCLE, scenario="Pursuit"):
    return load_controller(lambda observation: action, scenario, **changes)


@pytest.mark.parametrize("policy", ["planner", "dwa", "hybrid"])
@pytest.mark.parametrize(
    ("reading", "status"), [(np.nan, "blind"), (0, "blind"), (0.007, "blind"), (-np.inf, "blocked")]
)
def test_a_robot_whose_lidar_fails_stops(policy, reading, status):
    found, places = cross_room(policy, lambda scans: scans[-1] if len(scans) < 15 else np.full(360, reading), 30)
    assert found == status
    assert abs(places[-1] - places[0]) > 0.5 and places[-1] == pytest.approx(places[-30])


@pytest.mark.parametrize("policy", ["planner", "hybrid"])
def test_it_drives_on_after_an_outage_and_stays_at_the_goal(policy):
    status, places = cross_room(policy, lambda scans: np.zeros(360) if 15 < len(scans) < 35 else scans[-1], 160)
    assert status == "arrived"
    assert np.abs(places[-60:] - 3.5).max() < 0.3 and places[-1] == pytest.approx(places[-30])


@pytest.mark.parametrize(("code", "options"), [(0.007, {}), (0.1, {"range_min": 0.12}), (np.nan, {})])
def test_a_few_invalid_readings_leave_the_course_alone(code, options):
    def commands(ranges):
        controller = load_controller("hybrid", "Navigate")
        return [controller.act(ranges, FAN, (6, 0), (0.5, 0), route=(2, 0), **options) for _ in range(5)]

    clear = np.full(1081, np.inf)
    assert commands(np.where(np.arange(1081) % 90 == 0, code, clear)) == commands(clear)
    assert commands(clear)[-1][0] > 0.5


def test_late_scans_are_moved_to_where_the_robot_is_now():
    seen, speed, turn, age = [], 1.0, 1.5, 0.3
    controller = load_controller(lambda observation: seen.append(observation) or [0, 0], "Navigate")
    start = -2.0 - 0.5j
    now = start + speed / (1j * turn) * (cmath.exp(1j * turn * age) - 1)
    angles = np.linspace(-np.pi, np.pi, 3600, endpoint=False)
    for ranges, stated in ((scan_of_room(now, turn * age, angles), 0), (scan_of_room(start, 0, angles), age)):
        controller.reset()
        controller.act(ranges, angles, (6, 0), (speed, turn), route=(2, 0), age=stated)
    fresh, late = (observation[-64:] * 5 for observation in seen)
    assert np.sort(np.abs(late - fresh))[-3] < 0.02  # two rays may look behind the pillar's edges


@pytest.mark.parametrize("lateness", [2, 4])
def test_the_planner_passes_a_pillar_on_late_scans_of_a_stated_age(lateness):
    status, _ = cross_room("planner", lambda scans: scans[max(len(scans) - 1 - lateness, 0)], age=lateness / 10)
    assert status == "arrived"


def test_the_planner_keeps_off_a_pillar_on_late_scans_of_an_unstated_age():
    assert cross_room("planner", lambda scans: scans[max(len(scans) - 3, 0)])[0] == "arrived"
    _, places = cross_room("planner", lambda scans: scans[max(len(scans) - 4, 0)])
    assert places.real.max() > -1


def test_a_pose_that_jitters_moves_no_wall_but_a_walker_is_still_seen():
    class Watch(steering.Steering):
        def get_steering(self, obs):
            ends = obs.ray_distance[0] * (obs.layout.ray_directions @ [1, 1j])
            moving.append(ends[obs.ray_velocity[0].any(axis=1)])
            return obs.velocity * 0

    moving, here = [], -1.2 - 0.5j
    controller = load_controller(Watch(), "Navigate", sensor={"noise": 0})
    walks = 1.2 + 2j - 0.08 * np.arange(30)
    for walker in walks:
        seen = walker * np.exp(-1j * FAN)
        depth = 0.25**2 - seen.imag**2
        ranges = np.where((depth > 0) & (seen.real > 0), seen.real - np.abs(depth) ** 0.5, scan_of_room(here, 0, FAN))
        pose = (*pair(here + 0.035 * cmath.exp(2j * len(moving))), 0.015 * (-1) ** (len(moving) // 2))
        controller.act(ranges, FAN, pair(5 - complex(*pose[:2])), (0, 0), route=(2, 0), pose=pose)
    assert all((np.abs(hits - walker) < 0.9).all() for hits, walker in zip(moving, walks, strict=True))
    assert all(len(hits) for hits in moving[8:])


def test_an_old_scan_stops_the_robot():
    controller = always([1, 1])
    assert controller.status == "blind"
    for age, status in ((0.5, "driving"), (0.6, "blind"), (0, "driving")):
        command = controller.act(np.full(1081, 4.0), FAN, (6, 0), (0, 0), age=age)
        assert (controller.status, any(command)) == (status, status == "driving")


@pytest.mark.parametrize(
    ("lost", "status"),
    [((-10, 10), "blind"), ((15, 60), "blind"), ((-4, 4), "driving"), ((40, 135), "driving"), ((-135, 80), "blind")],
)
def test_no_command_leads_into_a_sector_without_valid_beams(lost, status):
    controller, (right, left) = always([1, 0]), np.radians(lost)
    command = controller.act(np.where((right <= FAN) & (left >= FAN), np.nan, 4.0), FAN, (6, 0), (0, 0))
    assert (controller.status, command) == (status, (3 * (status == "driving"), 0))


def test_a_robot_backs_up_only_if_it_sees_behind_and_otherwise_turns_to_look():
    assert always([-1, 0]).act(np.full(360, 4.0), ROUND, (6, 0), (0, 0)) == (-3, 0)
    for turn, expected in ((0, 0.5), (-0.1, -0.5), (1, 1)):
        assert always([-1, turn]).act(np.full(1081, 4.0), FAN, (6, 0), (0, 0)) == pytest.approx((0, expected * np.pi))


def test_a_robot_that_moves_sideways_keeps_within_its_view():
    changes = LIDAR | {"agent.vehicle": "velocity", "sensor.fov": 270}
    for action, expected in (([0, 1], (0, 3)), ([-0.8, 0.6], (0, 0))):
        assert always(action, changes).act(np.full(1081, 4.0), FAN, (6, 0), (0, 0)) == pytest.approx(expected)


def test_a_robot_is_blocked_by_what_it_touches_or_stands_before():
    def outcome(action, distance, angle=0.0):
        controller = always(action)
        command = controller.act(np.where(np.abs(FAN - angle) < 0.1, distance, 4.0), FAN, (6, 0), (0, 0))
        return command[0], command[1] != 0, controller.status

    assert outcome([1, 1], 0.25) == outcome([1, 1], -np.inf) == outcome([0, 1], 0.4) == (0, True, "blocked")
    assert outcome([1, 1], 0.25, angle=2) == (3, True, "driving")
    assert outcome([0, 1], 2.0) == (0, True, "driving")


@pytest.mark.parametrize(
    ("scenario", "distance", "status"),
    [("Arrive", 0.29, "arrived"), ("Arrive", 0.31, "driving"), ("Pursuit", 0.5, "arrived"), ("Evade", 0, "driving")],
)
def test_at_the_goal_the_command_is_zero(scenario, distance, status):
    controller = always([1, 0], LIDAR, scenario)
    command = controller.act(np.full(360, 4.0), ROUND, (distance, 0), (1, 0))
    assert (controller.status, any(command)) == (status, status == "driving")


@pytest.mark.parametrize("per_metre", [100, 1000])
@pytest.mark.parametrize("options", [{}, {"range_max": 12}])
def test_ranges_in_other_units_are_refused(per_metre, options):
    controller, ranges = always([1, 0]), scan_of_room(-3 + 0j, 0) * per_metre
    ranges[::7] = 7  # Hokuyo's error codes
    with pytest.raises(SteerGymError, match="millimetres"):
        controller.act(ranges, ROUND, (6, 0), (0, 0), **options)
    assert controller.status == "blind"


@pytest.mark.parametrize(("miss", "options"), [(65.535, {}), (1e9, {}), (999, {"range_max": 30})])
def test_a_large_number_may_stand_for_a_miss(miss, options):
    assert always([1, 0]).act(np.full(360, miss), ROUND, (6, 0), (0, 0), **options) == (3, 0)
