"""What a trained policy expects to see and do, and whether a scenario offers that."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pydantic
from gymnasium import spaces

from steer_gym._errors import SteerGymError
from steer_gym._files import Format
from steer_gym._fingerprint import fingerprint, is_edited
from steer_gym.policies.run_folder import CHECKPOINT, MODEL, SCENARIO, WEIGHTS, RunFolder
from steer_gym.scenario import Scenario, load_unfitted
from steer_gym.scenario.teams import full_name
from steer_gym.sim.simulation import layout_of

VERSION = 2
INTERFACE_KEY = "steer_gym_interface"  # an attribute of our trainer's models, and of our envs' observation spaces
LONGEST_LIST = 8
OWN_BLOCKS = "the task's blocks"
OWN_CODE = "the task's code"
RANGES = "ranges"  # all that a network for any robot records; see `look_ahead.ranges`
# The limits of which each vehicle's actions are shares.
ACTION_SCALES = {
    "point-mass": ("max_acceleration",),
    "velocity": ("max_speed",),
    "unicycle": ("max_speed", "max_turn_rate"),
    "car": ("max_speed", "max_steering_angle", "wheelbase"),
}
# The types of the parts that are read, and not just compared.
Spans = dict[str, tuple[float, float]]
PARTS: dict[str, Any] = {"blocks": list, "scales": Spans, "body": Spans, RANGES: Spans, OWN_BLOCKS: dict, OWN_CODE: str}
Interface = dict[str, Any]


def interface_of(scenario: Scenario) -> Interface:
    """The settings that give observations and actions their meaning, as plain data."""
    interface = {"version": VERSION, **inputs_of(scenario), **_meaning_of(scenario)}
    if OWN_BLOCKS in interface:
        interface[OWN_CODE] = fingerprint(scenario.own_task, ("reset", "observe"))
    return interface


def inputs_of(scenario: Scenario) -> Interface:
    """The part that lays out observations and actions, which not even a stage of a curriculum may change."""
    sensor = scenario.sensor
    agent = scenario.agent
    layout = layout_of(scenario)
    own = {name: list(block.shape) for name, block in layout.blocks.items() if block.start >= layout.built_in_size}
    ranges = sensor.ray_ranges.tolist()
    mates = {"sensor.mates": sensor.mates, "sensor.mate_range": sensor.mate_range} if sensor.mates else {}
    route = {"sensor.route_look_ahead": sensor.route_look_ahead} if sensor.route else {}
    return {
        "sensor.frame": sensor.frame,
        "sensor.rays": sensor.rays,
        "sensor.angles": sensor.ray_angles.round(6).tolist(),
        "sensor.range": ranges[0] if len(set(ranges)) == 1 else ranges,
        "sensor.neighbours": sensor.neighbours,
        **mates,
        **route,
        "blocks": list(layout.blocks),
        "agent.vehicle": agent.vehicle,
        "agent.max_speed": agent.max_speed,
        "agent.actions": agent.actions,
        "agent.directions": agent.directions if agent.actions == "discrete" else 0,
    } | ({OWN_BLOCKS: own} if own else {})


def _meaning_of(scenario: Scenario) -> Interface:
    """What the policy is for, and the least and greatest value of each field that scales its actions."""
    values = {"world.step": scenario.world.step}
    values |= {f"agent.{name}": getattr(scenario.agent, name) for name in ACTION_SCALES[scenario.agent.vehicle]}
    drawn = {full_name(name, scenario.team): ends for name, ends in scenario.randomize.items()}
    scales = {name: list(drawn.get(full_name(name, scenario.team), [value] * 2)) for name, value in values.items()}
    meaning = {"team": scenario.team, "task.goal": scenario.task.goal, "scales": scales}
    return meaning | ({"body": body} if (body := _body_of(scenario)) else {})


def _body_of(scenario: Scenario) -> dict[str, list[float]]:
    """The least and greatest of whatever differs from `_plain_body`."""
    plain, ends = _plain_body(scenario), []
    for each in (scenario.drawn({}), scenario.largest):
        corners, sensor = each.agent.corners, each.sensor
        reach = [(corners / way).real.max(initial=0) for way in (1, -1, 1j, -1j)]
        ends.append([*reach, *sensor.mount, sensor.ray_ranges.max(initial=0), sensor.fov])
    spans = {name: sorted(map(float, span)) for name, *span in zip(plain, *ends, strict=True)}
    return {name: span for name, span in spans.items() if span != [plain[name]] * 2}


def _plain_body(scenario: Scenario) -> dict[str, float]:
    """A disc with its scanner at the centre, whose range and field of view are not drawn."""
    outline = [f"agent.footprint (its {side})" for side in ("front", "back", "left", "right")]
    mount = [f"sensor.mount.{part}" for part in scenario.sensor.mount._fields]
    view = {"sensor.range": float(scenario.sensor.ray_ranges.max(initial=0)), "sensor.fov": scenario.sensor.fov}
    return dict.fromkeys(outline + mount, 0.0) | view


def observation_space(scenario: Scenario) -> spaces.Space[Any]:
    """SB3 stores an env's space with the model, so a user's own zip records its interface too."""
    space = layout_of(scenario).space()
    setattr(space, INTERFACE_KEY, interface_of(scenario))
    return space


def read_interface(stored: Interface, path: Path) -> Interface:
    """The interface that the weights in `path` hold, in the newest form."""
    if not isinstance(stored, dict):
        raise SteerGymError(f"{path} has a damaged record of what it was trained for.")
    for key in PARTS.keys() & stored.keys():
        try:
            pydantic.TypeAdapter(PARTS[key]).validate_python(stored[key])
        except pydantic.ValidationError:
            raise SteerGymError(f"{path} has a damaged record of {key}.") from None
    return {"version": VERSION, **Format(partial(_with_meaning, path)).migrated(dict(stored), path)}


def _with_meaning(path: Path, stored: Interface) -> Interface:
    """Version 1 has the inputs alone. A run's scenario tells the rest; of weights on their own it stays unknown."""
    if run := run_of(path):
        with suppress(SteerGymError):
            return stored | _meaning_of(load_unfitted(run.folder / SCENARIO))
    return stored


def run_of(weights: Path) -> RunFolder | None:
    """The run that trained these weights, if they lie in its folder."""
    run = RunFolder(weights.parent)
    return run if run.exists and weights.name in (WEIGHTS, MODEL, CHECKPOINT) else None


def check_interface(expected: Interface, scenario: Scenario, name: str) -> None:
    """Refuse a scenario that differs in anything that `expected` records."""
    offered = interface_of(scenario)
    misfit = f"{name} does not fit {f'the team {scenario.team} in ' * bool(scenario.teams)}{scenario.name}"
    if missing := [block for block in expected.get(OWN_BLOCKS, ()) if block not in offered["blocks"]]:
        raise SteerGymError(
            f"{misfit}: it was trained with a task that observes {', '.join(missing)}. "
            "Use the scenario that holds that task."
        )
    if (team := expected.get("team")) in list(scenario.teams) and _aims(scenario.of_team(team)) != _aims(scenario):
        raise SteerGymError(f"{misfit}: it was trained for the team {team}. Put that team in play, with --team {team}.")

    def refusal(key: str, trained: str, found: str) -> SteerGymError:
        field = full_name("sensor.fov" if key == "sensor.angles" and not scenario.sensor.angles else key, scenario.team)
        is_setting = "." in key and key != "task.goal"
        change = f"Change {field.partition(' ')[0]} to match" if is_setting else "Use the scenario of its training"
        return SteerGymError(
            f"{misfit}: it was trained with {key} = {trained}, but the scenario has {found}. "
            f"{change}, or train a network for this scenario."
        )

    for key, value in offered.items():  # one that only either side has shows in the list of blocks
        if key in expected.keys() - {"version", "team", "scales", "body", OWN_CODE} and expected[key] != value:
            raise refusal(key, _brief(expected[key]), _brief(value))
    if OWN_CODE in expected.keys() & offered.keys() and is_edited(expected[OWN_CODE], offered[OWN_CODE]):
        raise SteerGymError(
            f"{misfit}: the code behind the task's blocks has been edited since it was trained. "
            f"Use the {SCENARIO} in its run's folder, which has the task as it was, or train it again."
        )
    for key in sorted(offered["scales"].keys() & expected.get("scales", {}).keys()):
        (least, most), (low, high) = expected["scales"][key], offered["scales"][key]
        # Draws round the trained value test how robust the policy is. Draws beside it are another scale.
        if high < least * (1 - 1e-6) or low > most * (1 + 1e-6):
            raise refusal(key, _span(least, most), _span(low, high))
    for key, plain in _plain_body(scenario).items():
        (least, most), (low, high) = (each.get("body", {}).get(key, (plain, plain)) for each in (expected, offered))
        if low < least - 1e-6 or high > most + 1e-6:
            raise refusal(key, _span(least, most), _span(low, high))


def _aims(scenario: Scenario) -> tuple[Any, ...]:
    """Teams that are alike in these, such as two sides of a match, can share a policy."""
    return scenario.task, scenario.reward


def _span(low: float, high: float) -> str:
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


def _brief(value: Any) -> str:
    """A long list of numbers, such as the rays' angles, by its ends."""
    is_long = isinstance(value, list) and len(value) > LONGEST_LIST and isinstance(value[0], float)
    return f"[{value[0]:g}, {value[1]:g}, ..., {value[-1]:g}]" if is_long else str(value)
