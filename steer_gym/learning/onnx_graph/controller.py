"""`Controller.act` as nodes: from a scan in metres to a command in SI units."""

from typing import NamedTuple

import numpy as np

from steer_gym.control.inputs import LARGEST
from steer_gym.control.rim import Rim
from steer_gym.learning.onnx_graph import braking, layers, observing, stopping
from steer_gym.learning.onnx_graph.carrying import CarriedState
from steer_gym.learning.onnx_graph.graph import Graph, Tensor, Vector
from steer_gym.learning.onnx_graph.look_ahead import LookAheadNodes
from steer_gym.learning.onnx_graph.scans import ScanNodes
from steer_gym.learning.onnx_graph.vehicles import command_of
from steer_gym.policies.look_ahead.translating import LookAhead
from steer_gym.policies.network import Layer, Network
from steer_gym.policies.preprocessing import Preprocessing
from steer_gym.scenario import Scenario
from steer_gym.sim.building.params import own_params
from steer_gym.sim.motion.actions import Actions
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.sim.sensing.own_body import body_numbers
from steer_gym.sim.simulation import layout_of
from steer_gym.steering.body import body_of
from steer_gym.steering.vectors import as_vectors


class Inputs(NamedTuple):
    """What the model makes of its inputs. Vectors are in the robot's frame."""

    observation: Tensor
    frame: Vector  # the observation's x axis
    place: Vector  # the robot's, in the fixed frame
    facing: Vector  # likewise
    scan: ScanNodes | None
    goal_distance: Tensor | None  # far while the target is hidden
    way: Vector  # to the route's point or else to the goal, or zero


def add_controller(
    graph: Graph,
    scenario: Scenario,
    network: Network,
    preprocessing: Preprocessing,
    lstm: list[Layer],
    last_check: bool,
    look_ahead: LookAhead | None,
) -> None:
    layout, memory = layout_of(scenario), CarriedState(graph)
    meaning = "m/s and rad/s, (speed, turn rate)" if scenario.agent.has_wheels else "m/s, (ahead, left)"
    velocity = measured = observing.pair(graph, "velocity", meaning)
    if scenario.agent.has_wheels:
        velocity = Vector(velocity.x, velocity.y * 0.0)
    waiting = memory.read(2 * layout.blocks["waiting_actions"].shape[0]) if "waiting_actions" in layout else None
    inputs = _observe(scenario, layout, velocity, waiting, memory, needs_pose=look_ahead is not None)
    seen, size, moves = inputs.observation, layout.size, None
    if look_ahead:
        moves = LookAheadNodes(look_ahead, seen, inputs.place, inputs.frame.out_of(inputs.facing), measured.y, memory)
        seen, size = moves.features(), look_ahead.observation_space.shape[0]
    values = layers.encode(network, preprocessing, _stack(seen, size, preprocessing, memory), size * network.frames)
    for layer in lstm:
        hidden, cell = (memory.read(len(layer[1]) // 4) for _ in range(2))
        values, new_cell = layers.lstm_cell(layer, values, hidden, cell)
        memory.keep(hidden, values)
        memory.keep(cell, new_cell)
    chosen = layers.choose_action(network, values)
    if moves:
        chosen = moves.action_for(chosen)
    if network.output == "argmax":
        chosen = graph.add("Gather", as_vectors(Actions(scenario.agent).table), chosen)

    action = Vector.of_pairs(chosen)
    if not scenario.agent.has_wheels:
        action = action.limit(1.0).out_of(inputs.frame)
    body = body_of(scenario)[0]
    command = command_of(scenario.settled.agent, body, velocity, action, body["dt"])
    if scenario.agent.vehicle == "car":  # from the curvature
        command = Vector(command.x, command.x * command.y)
    is_refused = _is_out_of_bounds(graph, command)
    status = stopping.before_deciding(scenario, inputs.scan, inputs.goal_distance, is_refused)
    has_decided = ~(status > stopping.DRIVING)
    memory.keep_if(has_decided)
    if waiting:  # kept as (x, y) pairs in the fixed frame, newest first. A halt clears them
        newest = action if scenario.agent.has_wheels else action.out_of(inputs.facing)
        queue = graph.join(newest.joined(), waiting).columns(0, 2 * layout.blocks["waiting_actions"].shape[0])
        memory.keep(waiting, has_decided.choose(queue, 0.0))
    delay = braking.waiting_commands(scenario) if inputs.scan and last_check else 0
    stored = [memory.read(2) for _ in range(delay)]
    earlier = list(map(Vector.of_pairs, stored))
    if inputs.scan:
        command, checked = stopping.check(scenario, layout, command, inputs.scan, inputs.way, moves is not None)
        if last_check:
            command, is_stopped = braking.checked(scenario, command, inputs.scan.points(), measured, earlier)
            checked = (is_stopped & ~(checked > stopping.DRIVING)).choose(stopping.BLOCKED, checked)
        status = has_decided.choose(checked, status)
    sent = has_decided.apply("Where", command.joined(), 0.0, result="command")
    graph.output(sent, ("batch", 2), meaning)
    for part, newer in zip(stored, [sent, *stored], strict=False):
        memory.keep(part, newer)
    memory.keep_if(status < stopping.REFUSED)  # as `act` changes nothing when it raises
    memory.declare()
    legend = ", ".join(f"{code} {name}" for code, name in enumerate(stopping.STATUSES))
    graph.output(status.reshape(-1, result="status"), ("batch",), legend, "INT64")


def _is_out_of_bounds(graph: Graph, command: Vector) -> Tensor:
    """Whether NaN or infinity is in the command, or in an input other than the beams', of which few are used."""
    names = [name for name, shape in graph.input_shapes.items() if "beams" not in shape]
    numbers = graph.join(command.joined(), *(Tensor(graph, name).reshape(0, -1) for name in names))
    return (~(numbers.apply("Abs") < LARGEST)).any()


def _observe(
    scenario: Scenario,
    layout: ObservationLayout,
    velocity: Vector,
    waiting: Tensor | None,
    memory: CarriedState,
    needs_pose: bool,
) -> Inputs:
    graph, agent = memory.graph, scenario.settled.agent
    zero = velocity.x * 0.0
    ahead = heading = facing = Vector(zero + 1.0, zero)
    blocks: observing.Blocks = {"velocity": velocity}
    place = Vector(zero, zero)
    if needs_pose or layout.frame == "world" or "position" in layout:
        pose = graph.input("pose", ("batch", 3), "m and radians, (x, y, heading) in the world's frame")
        blocks["position"] = pose.columns(0, 2)
        place, facing = Vector.of_pairs(pose), Vector.at_angle(pose.columns(2, 3))
    if body_of(scenario)["faces_motion"][0]:
        stored = memory.read(2)
        last = Vector.of_pairs(stored).into(facing).direction(ahead)
        heading = velocity.direction(last, max(agent.hold_speed, 1e-12))
        memory.keep(stored, heading.out_of(facing).joined())

    frame = ahead.into(facing) if layout.frame == "world" else heading
    scan, distance, way = None, None, Vector(zero, zero)
    if "target_direction" in layout:
        goal = observing.pair(graph, "goal", "m, (ahead, left)")
        if layout.frame == "target":
            frame = goal.direction(heading)
        blocks |= observing.target_blocks(graph, scenario, layout, goal, frame)
        is_seen = blocks.get("target_visible", zero + 1.0)
        assert isinstance(is_seen, Tensor)
        distance, way = (is_seen > 0.0).choose(goal.length(), LARGEST), goal * is_seen
    if "route_point" in layout:
        route = observing.pair(graph, "route", "m, (ahead, left), a point on the way to the goal")
        blocks["route_point"] = route.limit(scenario.sensor.route_look_ahead)
        way = route.direction(way)
    if "ray_distance" in layout:
        scan = ScanNodes(graph, layout, Rim(agent, layout))
        blocks |= observing.ray_blocks(graph, layout, scan, frame)
    blocks["heading"] = heading
    if waiting:
        actions = Vector.of_pairs(waiting.reshape(0, -1, 2))
        steps = agent.delay / scenario.settled.world.step  # the block has more places if the delay is drawn
        actions *= 1.0 * (np.arange(layout.blocks["waiting_actions"].shape[0]) < steps - 1e-9)
        blocks["waiting_actions"] = actions.joined() if agent.has_wheels else actions.into(facing)
    if "own_body" in layout:
        blocks["own_body"] = zero + np.array(body_numbers(own_params(scenario).view(np.recarray)[0]))
    if "orientation" in layout:
        blocks["orientation"] = frame.out_of(facing).joined()
    return Inputs(observing.pack(graph, layout, blocks, frame), frame, place, facing, scan, distance, way)


def _stack(observation: Tensor, size: int, preprocessing: Preprocessing, memory: CarriedState) -> Tensor:
    """The last observations side by side, oldest first."""
    graph, frames = memory.graph, preprocessing.frames
    if frames == 1:
        return observation
    earlier = stored = memory.read(size * (frames - 1))
    if preprocessing.padding == "first":  # no observation is all zeros, but a new memory is
        has_begun = earlier.apply("Abs").most() > 0.0
        earlier = has_begun.choose(earlier, graph.join(*[observation] * (frames - 1)))
    stack = graph.join(earlier, observation)
    kept = stack.columns(size, size * frames)
    if max(preprocessing.spans, default=1) > 1:
        kept = earlier + (kept - earlier) / np.repeat(preprocessing.spans, size).astype(float)
    memory.keep(stored, kept)
    return stack
