import math
import re
import textwrap
from pathlib import Path

import pytest
from PIL import Image

import steer_gym
from steer_gym.learning.recipe import load_recipe

COSTMAP = """
local_costmap:
  local_costmap:
    ros__parameters:
      robot_radius: 0.9
      footprint: "[ [0.45, .3], [0.45, -0.3], [-0.25, -0.3], [-0.25, 0.3] ]"
      footprint_padding: 2e-2
global_costmap:
  global_costmap:
    ros__parameters:
      robot_radius: 0.5
"""
SMOOTHER = """
velocity_smoother:
  ros__parameters:
    max_velocity: [0.8, 0.0, 1.0]
    min_velocity: [-0.3, 0.0, -1.0]
    max_accel: [1.5, 0.0, 3.0]
    max_decel: [-2.5, 0.0, -2.0]
"""
MPPI = 'plugin: "nav2_mppi_controller::MPPIController"'
DWB = 'plugin: "dwb_core::DWBLocalPlanner"'
PURSUIT = 'plugin: "nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController"'
SHIM = 'plugin: "nav2_rotation_shim_controller::RotationShimController"'


def params(controller=f"{MPPI}, vx_max: 0.6", rest=COSTMAP + SMOOTHER):
    return f"""
controller_server:
  ros__parameters:
    controller_frequency: 5.0
    goal_checker_plugins: ["near"]
    near: {{xy_goal_tolerance: 0.15}}
    controller_plugins: ["Slow", "FollowPath"]
    Slow: {{{DWB}, max_vel_x: 0.1}}
    FollowPath: {{{controller}}}
{rest}"""


@pytest.fixture
def imported(cli):
    def run(text, *words):
        Path("nav2.yaml").write_text(text, "utf-8")
        status, printed, error = cli("import", "nav2.yaml", "--out", "own/robot.toml", "--force", *words)
        assert status == 0, error
        run.printed = printed
        return steer_gym.load_scenario("own/robot.toml")

    return run


def limits(agent):
    speeds = agent.max_speed, agent.max_reverse_speed, agent.max_acceleration, agent.max_braking
    return pytest.approx((*speeds, math.radians(agent.max_turn_rate), math.radians(agent.max_turn_acceleration)), 1e-3)


@pytest.mark.parametrize(
    ("controller", "expected"),
    [
        (
            f"{MPPI}, vx_max: 0.6, vx_min: -0.5, wz_max: 0.7, ax_max: 3, ax_min: -1, az_max: 9",
            (0.6, 0.3, 1.5, 1, 0.7, 2),
        ),
        (f"{MPPI}, max_vel_x: 0.1", (0.5, 0.3, 1.5, 2.5, 1, 2)),
        (f"{DWB}, max_vel_x: 2, max_speed_xy: -0.5, acc_lim_x: 0.5, decel_lim_theta: -1", (0.8, 0, 0.5, 2.5, 1, 1)),
        (f"{DWB}, max_vel_x: 2, max_speed_xy: 0.7, min_vel_x: -0.1", (0.7, 0.1, 1.5, 2.5, 1, 2)),
        (f"{PURSUIT}, desired_linear_vel: 0.4", (0.4, 0, 1.5, 2.5, 1, 2)),
        (f"{PURSUIT}, max_linear_vel: 0.7, allow_reversing: true, max_angular_vel: 0.9", (0.7, 0.3, 1.5, 2.5, 0.9, 2)),
        (
            f"{SHIM}, primary_{PURSUIT.replace('plugin', 'controller')}, desired_linear_vel: 0.3",
            (0.3, 0, 1.5, 2.5, 1, 2),
        ),
        (f"{SHIM}, primary_controller: {{{MPPI}, vx_max: 0.2}}", (0.2, 0.3, 1.5, 2.5, 1, 2)),
        ('plugin: "own::Planner", max_vel_x: 0.35', (0.35, 0.3, 1.5, 2.5, 1, 2)),
    ],
)
def test_the_robot_gets_the_tighter_of_each_pair_of_limits(imported, controller, expected):
    assert limits(imported(params(controller)).agent) == expected


def test_the_body_and_the_task_are_taken_and_the_rest_is_named(imported):
    scenario = imported(params(), "--set", "sensor.mount=[0.2, 0, 180]")
    assert set(scenario.agent.corners) == {0.45 + 0.3j, 0.45 - 0.3j, -0.25 - 0.3j, -0.25 + 0.3j}
    assert (scenario.agent.margin, scenario.task.tolerance, scenario.world.step) == (0.02, 0.15, 0.2)
    assert (scenario.preset, scenario.sensor.mount, scenario.world.passage_width) == ("Navigate", (0.2, 0, 180), 1.3)
    taken, missing = imported.printed.split("Not in that file")
    assert re.search(r"agent.max_speed +0.6 +controller_server.FollowPath.vx_max", taken)
    assert "sensor.fov" in missing and "sensor.mount" not in missing
    file = Path("own/robot.toml")
    file.write_text(re.sub(r"# (\w+ = )", r"\1", file.read_text("utf-8")), "utf-8")
    assert steer_gym.load_scenario(file) == scenario
    other = imported(params(), "--controller", "Slow", "--set", "agent.radius=0.3").agent
    assert (other.max_speed, other.outer_radius) == (0.1, 0.3)


def test_a_concave_footprint_becomes_its_hull_and_an_empty_one_leaves_the_radius(imported):
    notched = imported(params().replace("[0.45, -0.3]", "[0.2, 0], [0.45, -0.3]"))
    assert len(notched.agent.corners) == 4 and "convex hull" in imported.printed
    assert imported(re.sub(r'footprint: ".*"', 'footprint: "[]"', params())).agent.outer_radius == 0.9


@pytest.mark.parametrize(
    "controller",
    [
        f"{MPPI}, motion_model: Ackermann, AckermannConstraints: {{min_turning_r: 0.75}}",
        f'{MPPI}, motion_model: own, own: {{plugin: "mppi::AckermannMotionModel", min_turning_r: 0.75}}',
        f"{PURSUIT}, use_rotate_to_heading: false",
    ],
)
def test_a_car_keeps_its_turning_radius(imported, controller):
    planner = "planner_server: {ros__parameters: {GridBased.minimum_turning_radius: 0.75}}"
    car = imported(params(controller) + planner, "--set", "agent.wheelbase=0.33").agent
    assert car.vehicle == "car" and 0.33 / math.tan(math.radians(car.max_steering_angle)) == pytest.approx(0.75, 1e-3)
    leftover = f"{MPPI}, motion_model: Omni, AckermannConstraints: {{min_turning_r: 0.75}}"
    assert imported(params(leftover) + planner).agent.vehicle == "unicycle" and "sideways" in imported.printed


def test_namespaces_wildcards_and_aliases_change_nothing(imported):
    plain = imported(params())
    for text in (
        "robot_1:" + textwrap.indent(params(), "  "),
        re.sub(r"(?m)^(\w)", r"/**/\1", params()),
        "/**: {ros__parameters: {controller_frequency: 5}}" + params().replace("controller_frequency", "unused"),
        "top: &top 0.6" + params(f"{MPPI}, vx_max: *top"),
    ):
        assert imported(text) == plain


def test_one_command_takes_a_map_too_and_the_scenario_plays_from_any_folder(imported, cli, monkeypatch):
    Image.new("L", (160, 120), 254).save("hall.pgm")
    keys = "resolution: 0.05\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.2"
    Path("hall.yaml").write_text(f"image: hall.pgm\n{keys}", "utf-8")
    imported(re.sub(r'footprint: ".*"', "", params()).replace("0.9", "0.2"), "--map", "hall.yaml")
    monkeypatch.chdir("own")
    result = steer_gym.evaluate("robot.toml", "planner", 5)
    assert result.scenario.map.width == 8 and result.policies["planner"]["success_rate"]["value"] >= 0.8


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
REFUSED = {
    "no ros__parameters for controller_server": "image: office.pgm",
    "does not give the robot's size": params(rest=SMOOTHER),
    "does not give the robot's top speed": params("plugin: Own", COSTMAP),
    "vx_max is '$(var speed)', but it must be a number": params(f"{MPPI}, vx_max: $(var speed)"),
    "vx_max is True": params(f"{MPPI}, vx_max: yes"),
    "wz_max gives 0": params(f"{MPPI}, wz_max: 0"),
    "3 or 6 numbers": params().replace("[0.8, 0.0, 1.0]", "[0,8, 0,0, 1.0]"),
    "corners that do not lie on one line": params().replace("[0.45, .3], [0.45, -0.3], ", ""),
    "must hold [0, 0]": params().replace("-0.25", "0.25"),
    "both a/controller_server and b/controller_server": "".join(
        n + textwrap.indent(params(), " ") for n in ("a:", "b:")
    ),
    "limit of 100,000 values": BOMB,
    "limit of 1 MB, counting all that its aliases": f"a: &a {'x' * 2000}\nb: [{'*a, ' * 600}]",
    "nested more than 100 deep": "a: &a [*a]",
    "is nested more than 100": "[" * 5000,
    "limit of 1 MB": "#" * 1_000_001,
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(cli, message):
    Path("nav2.yaml").write_text(REFUSED[message], "utf-8")
    status, _, error = cli("import", "nav2.yaml", "--out", "robot.toml")
    assert status == 2 and message in error and not Path("robot.toml").exists()


@pytest.mark.parametrize(
    "use",
    [
        steer_gym.load_scenario,
        lambda file: steer_gym.load_scenario("Navigate", world={"map": file}),
        lambda file: load_recipe(file, {}),
        lambda file: steer_gym.load_scenario("Replay", obstacles={"recording": file}),
    ],
)
def test_anywhere_else_the_file_gets_a_pointer_to_the_command(tmp_path, use):
    (tmp_path / "nav2.yaml").write_text(params(), "utf-8")
    with pytest.raises(steer_gym.SteerGymError, match=r"steer-gym import .*nav2\.yaml"):
        use(str(tmp_path / "nav2.yaml"))
