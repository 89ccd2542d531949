"""The behaviours of teams against their formulas, and what each brings about."""

import numpy as np
import pytest

import steer_gym
from helpers import place, staged, steer
from own_teams import move, observations, places, staged_teams, team
from steer_gym import Disc, Scene, SteerGymError
from steer_gym import steering as s
from steer_gym.steering.memory import Memory

TOP = 10  # m/s, the top speed in `staged_teams`
AWARE = {"frame": "world", "mates": 6, "mate_range": 12, "channels": ["distance", "normal", "velocity", "team"]}


def forces(behaviour, simulation, name="us"):
    agents, seen = simulation.teams[name], observations(simulation, name)
    obs = s.Situation(seen, agents.layout, agents.scenario, Memory(len(seen)), None, None)
    return obs.steer(behaviour) @ [1, 1j]


def hunt(hunters, **changes):
    """The prey stands at the origin."""
    teams = {"us": team(hunters, target="prey", task={"goal": "catch"}), "prey": team([0j], target="us")}
    return staged_teams(teams, **{"sensor": AWARE} | changes)


def ring(*degrees, radius=5):
    return list(radius * np.exp(1j * np.radians(degrees)))


@pytest.mark.parametrize("frame", ["world", "heading"])
@pytest.mark.parametrize("distance", [None, 4.5])
def test_align_cohere_and_separate_follow_their_formulas(frame, distance):
    starts, velocities = np.array([0, 2, 1 + 3j, -4 - 1j, 40]), np.array([1, 2j, -1 + 1j, 3, -2j])
    teams = {"us": team(starts), "others": team([-2j], target="shared")}
    simulation = staged_teams(teams, sensor=AWARE | {"frame": frame})
    move(simulation, us=velocities)  # in the agents' own frames
    now = places(simulation, "us")
    velocities = (now - starts) / 0.1
    to_world = velocities / abs(velocities) if frame == "heading" else 1
    align, cohere, separate = (
        forces(each, simulation) * to_world for each in (s.Align(distance), s.Cohere(distance, 2), s.Separate(3))
    )
    for me in range(4):
        seen = [you for you in range(4) if you != me]
        near = [you for you in seen if abs(now[you] - now[me]) < (distance or np.inf)]
        pull = (now[near].mean() - now[me]) / 2 if near else 0
        away = now[me] - now[seen]
        assert align[me] == pytest.approx(velocities[near].mean() - velocities[me] if near else 0, abs=1e-4)
        assert cohere[me] == pytest.approx(TOP * pull / max(abs(pull), 1), abs=1e-4)
        assert separate[me] == pytest.approx(
            TOP * (away / abs(away)) @ np.clip(1 - (abs(away) - 1) / 3, 0, 1), abs=1e-4
        )
    assert align[4] == cohere[4] == separate[4] == 0


def test_aligning_agents_settle_on_their_mean_velocity():
    velocities = np.array([3, 2j, -1 + 1j, 1 - 1j])
    simulation, mean = staged_teams({"us": team([0, 4, 4j, 4 + 4j])}, sensor=AWARE), velocities.mean()
    for _ in range(12):
        move(simulation, us=velocities)
        velocities = velocities + 0.5 * forces(s.Align(), simulation)
    assert velocities == pytest.approx([mean] * 4, abs=1e-4)


def test_a_behaviour_that_needs_team_mates_names_the_setting():
    with pytest.raises(SteerGymError, match=r"align cannot run here.*sensor\.mates"):
        steer_gym.evaluate("Swap", s.Align(), 1)


@pytest.mark.parametrize("channels", [["distance", "normal", "team"], ["distance", "normal"]])
def test_avoidance_can_leave_team_mates_out(channels):
    teams = {"us": team([0, 2 + 0.1j, 20j]), "others": team([2 + 20.1j], target="shared")}
    simulation = staged_teams(teams, sensor=AWARE | {"channels": channels}, agent={"heading": 0})
    usual, flocking = (forces(s.AvoidObstacles(ignores_mates=flag), simulation) for flag in (False, True))
    assert flocking[0] == 0 and flocking[2] == usual[2] == pytest.approx(usual[0]) and usual[0].imag < 0


@pytest.mark.parametrize("side", [1, -1])
def test_a_follower_steps_out_of_the_leaders_way_and_falls_in_behind(side):
    scene = Scene(Disc((4, 0.1 * side)), Disc((0, 0), (1.5, 0)))
    states = steer(*staged(scene), s.FollowLeader(distance=2), 150)
    offsets = np.array([place(state.agent) - place(state.target) for state in states])
    assert len(states) == 150 and abs(offsets).min() > 0.8 and (offsets.imag * side > 0).all()
    assert offsets[-1] == pytest.approx(-2, abs=0.01)
    assert steer(*staged(scene), s.OffsetPursuit((-2, 0)), 150)[-1].outcome == "success"  # it runs into the leader


@pytest.mark.parametrize(("radius", "fading"), [(5, 1), (3, 0.5), (1.9, 0)])
def test_surround_turns_by_the_difference_between_the_gaps(radius, fading):
    hunters = ring(0, 40, 160, radius=radius)
    gaps = np.array([40, 120, 200]) / 360  # anticlockwise from each
    turns = -np.radians(50) * (gaps - np.roll(gaps, 1)) * fading
    expected = -TOP * np.array(hunters) / radius * np.exp(1j * turns)
    assert forces(s.Surround(50, strike_distance=2), hunt(hunters)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("hunters", [ring(30), ring(10, 130, 250)])
def test_surround_is_pursue_when_alone_or_evenly_spread(hunters):
    simulation = hunt(hunters)
    move(simulation, us=-np.array(hunters))
    assert forces(s.Surround(), simulation) == pytest.approx(forces(s.Pursue(max_look_ahead=1), simulation), abs=1e-3)


def test_hunters_in_a_queue_spread_round_the_prey():
    def widest_gap(behaviour):
        simulation, velocities = hunt([20, 22, 24], sensor=AWARE | {"mate_range": 60}), 0
        while abs(places(simulation, "us")).min() > 3:
            velocities = velocities + forces(behaviour, simulation)
            move(simulation, us=velocities)
        angles = np.sort(np.angle(places(simulation, "us"), deg=True))
        return np.diff(angles, append=angles[0] + 360).max()

    assert widest_gap(s.Pursue()) == pytest.approx(360) and widest_gap(s.Surround()) < 270


def test_a_hunter_avoids_its_team_mates_but_not_its_prey():
    changes = {"agent": {"heading": 0}, "sensor": AWARE | {"neighbours": 2}}
    simulation = hunt([-2 + 0.1j, 20j, 2 + 20.1j], **changes)
    assert simulation.teams["us"].layout.read(observations(simulation, "us"), "ray_distance")[0].min() < 1.6
    for behaviour in (s.AvoidObstacles(), s.Separate()):
        near_prey, behind_mate, _ = forces(behaviour, simulation)
        assert near_prey == 0 and behind_mate != 0


@pytest.mark.parametrize(("task", "team"), [("Swap", "robots"), ("Tag", "runners"), ("Flock", "boids")])
def test_a_built_in_policy_that_a_team_lacks_is_refused_with_those_it_has(task, team):
    scenario = steer_gym.load_scenario(task, team=team)
    for name in ("context", "dwa", "social-force"):
        with pytest.raises(SteerGymError, match=rf"No '{name}' has been tuned for the team {team} in {task}.*planner"):
            steer_gym.load_policy(name, scenario)
