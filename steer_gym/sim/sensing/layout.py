"""What each number of an observation means."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from steer_gym._errors import SteerGymError, suggest

if TYPE_CHECKING:
    from steer_gym.scenario import Scenario

# Scales depend on the sensor and the vehicle alone, so that a policy can move between arenas.
LENGTH_SCALE = 10.0  # metres
MAX_LENGTH = 100.0  # in units of LENGTH_SCALE
MAX_SPEED = 10.0  # in units of the agent's top speed
TIME_SCALE = 10.0  # seconds
MAX_TIME = 100.0  # in units of TIME_SCALE
MAX_OWN = 1e9  # the bound of a user's blocks; Gymnasium warns of infinite ones
MAX_BODY = 100.0  # in the units of OWN_BODY
# The numbers of the block own_body, each with its scale in metres, seconds and radians.
OWN_BODY = {
    **dict.fromkeys(("front", "back", "left", "right", "radius"), 1.0),
    **dict.fromkeys(("max_speed", "max_reverse_speed"), 2.0),
    **dict.fromkeys(("max_acceleration", "max_braking"), 5.0),
    "max_turn_rate": math.pi,
    **dict.fromkeys(("turn_time", "turning_radius", "delay", "lag", "mount_ahead", "mount_left"), 1.0),
    "mount_yaw": math.pi,
    "range": LENGTH_SCALE,
    "fov": 2 * math.pi,
}

HOW_TO_GET = {
    "heading": 'a sensor.frame other than "heading"',
    "position": "sensor.pose = true",
    "orientation": "sensor.pose = true",
    "target_direction": "a target",
    "target_distance": "a target",
    "target_velocity": "a target",
    "target_visible": "a target, and a distance for sensor.sight",
    "time_left": "sensor.clock = true",
    "route_point": "sensor.route = true",
    "waiting_actions": "sensor.waiting_actions = true, and an agent.delay above 0",
    "own_body": "sensor.body = true",
    "ray_distance": "sensor.rays above 0",
    "ray_normal": '"normal" in sensor.channels, and sensor.rays above 0',
    "ray_velocity": '"velocity" in sensor.channels, and sensor.rays above 0',
    "ray_team": '"team" in sensor.channels, and sensor.rays above 0',
    "neighbour_offset": "sensor.neighbours above 0",
    "neighbour_velocity": "sensor.neighbours above 0",
    "neighbour_radius": "sensor.neighbours above 0",
    "mate_offset": "teams, and sensor.mates above 0",
    "mate_velocity": "teams, and sensor.mates above 0",
    "mate_visible": "teams, and sensor.mates above 0",
}


class MissingBlock(SteerGymError):
    """Something asked for a part of the observation that the scenario does not give."""


class Block(NamedTuple):
    """`observation[start:stop] * scale + offset` is in real units. A list of vectors has all its x, then all its y."""

    start: int
    shape: tuple[int, ...]
    scale: float | NDArray[np.float64]
    low: float
    high: float
    offset: float | NDArray[np.float64] = 0.0

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)


def _fitted_to_world(position: Block, low: complex, high: complex) -> Block:
    """A world that reaches past the usual bound is measured from its middle, since float32 would blur a far place."""
    if max(map(abs, (low.real, low.imag, high.real, high.imag))) <= MAX_LENGTH * LENGTH_SCALE:
        return position
    middle, half = (low + high) / 2, (high - low) / 2
    bound = max(MAX_LENGTH, math.ceil(max(half.real, half.imag) / LENGTH_SCALE))
    return position._replace(low=-bound, high=bound, offset=np.array([middle.real, middle.imag]))


class ObservationLayout:
    """Named parts of the flat observation. docs/environments.md lists them."""

    def __init__(self, scenario: "Scenario", own_shapes: Mapping[str, tuple[int, ...]]) -> None:
        """`own_shapes` has those of the blocks that a user's task adds; `simulation.layout_of` finds them."""
        sensor, speed = scenario.sensor, scenario.agent.max_speed
        rays, neighbours, has_target = sensor.rays, sensor.neighbours, scenario.has_target
        direction, velocity = (1.0, -1.0, 1.0), (speed, -MAX_SPEED, MAX_SPEED)
        fastest = max(scenario.largest.agent.max_speed / speed, 1.0)
        place = (LENGTH_SCALE, -MAX_LENGTH, MAX_LENGTH)
        self.frame: str = sensor.frame
        # These are as the scenario sets them. Where it draws them, each episode's are in own_body.
        scanner, largest = scenario.settled.sensor, scenario.largest
        self.mount = (*scanner.mount[:2], math.radians(scanner.mount.yaw))  # metres ahead and to the left, and radians
        self.ray_angles = np.radians(scanner.ray_angles)  # (rays,) anticlockwise from the scanner's x axis
        self.ray_ranges = scanner.ray_ranges  # (rays,) metres
        in_frame = self.ray_angles + self.mount[2]
        self.ray_directions = np.stack([np.cos(in_frame), np.sin(in_frame)], axis=-1)  # in the observation's frame
        farthest = (largest.sensor.ray_ranges / sensor.ray_ranges).max(initial=1.0)
        waiting = sensor.waiting_actions and math.ceil(largest.agent.delay / largest.world.step - 1e-9)
        for array in (self.ray_angles, self.ray_ranges, self.ray_directions):
            array.flags.writeable = False
        self.blocks: dict[str, Block] = {}
        self.size = 0
        for name, is_present, shape, (scale, low, high) in (
            ("velocity", True, (2,), (speed, -fastest, fastest)),
            ("heading", sensor.frame != "heading", (2,), direction),
            ("position", sensor.pose, (2,), place),
            ("orientation", sensor.pose, (2,), direction),
            ("target_direction", has_target, (2,), direction),
            ("target_distance", has_target, (), (LENGTH_SCALE, 0.0, MAX_LENGTH)),
            ("target_velocity", has_target, (2,), velocity),
            ("target_visible", has_target and sensor.sight != "always", (), (1.0, 0.0, 1.0)),
            ("time_left", sensor.clock, (), (TIME_SCALE, 0.0, MAX_TIME)),
            ("route_point", sensor.route, (2,), (sensor.route_look_ahead, -1.0, 1.0)),
            ("waiting_actions", waiting, (waiting, 2), direction),
            ("own_body", sensor.body, (len(OWN_BODY),), (np.array([*OWN_BODY.values()]), -MAX_BODY, MAX_BODY)),
            ("ray_distance", rays, (rays,), (sensor.ray_ranges, 0.0, farthest)),
            ("ray_normal", rays and "normal" in sensor.channels, (rays, 2), direction),
            ("ray_velocity", rays and "velocity" in sensor.channels, (rays, 2), velocity),
            ("ray_team", rays and "team" in sensor.channels, (rays,), direction),
            ("neighbour_offset", neighbours, (neighbours, 2), place),
            ("neighbour_velocity", neighbours, (neighbours, 2), velocity),
            ("neighbour_radius", neighbours, (neighbours,), (1.0, 0.0, MAX_LENGTH)),
            ("mate_offset", sensor.mates, (sensor.mates, 2), (sensor.mate_range, -1.0, 1.0)),
            ("mate_velocity", sensor.mates, (sensor.mates, 2), velocity),
            ("mate_visible", sensor.mates, (sensor.mates,), (1.0, 0.0, 1.0)),
        ):
            if is_present:
                self.blocks[name] = Block(self.size, shape, scale, low, high)
                self.size = self.blocks[name].stop
        if sensor.pose:
            self.blocks["position"] = _fitted_to_world(self.blocks["position"], *scenario.largest.bounds)
        self.built_in_size = self.size
        for name, own_shape in own_shapes.items():
            self.blocks[name] = Block(self.size, own_shape, 1.0, -MAX_OWN, MAX_OWN)
            self.size = self.blocks[name].stop

    def __contains__(self, name: str) -> bool:
        return name in self.blocks

    def read(self, observation: ArrayLike, name: str) -> NDArray[np.float64]:
        """One block of (..., size) observations, in metres and seconds, with the shape (..., *block)."""
        if name not in self.blocks:
            if name in HOW_TO_GET:
                raise MissingBlock(f"the observation has no {name}; that needs {HOW_TO_GET[name]}")
            raise SteerGymError(f"No observation has a block '{name}'. {suggest(name, self.blocks)}")
        flat, block = np.asarray(observation), self.blocks[name]
        if flat.shape[-1:] != (self.size,):
            raise SteerGymError(f"Expected observations of {self.size} numbers, but got the shape {flat.shape}.")
        values = flat[..., block.start : block.stop].astype(np.float64) * block.scale + block.offset
        if len(block.shape) > 1:
            return values.reshape(flat.shape[:-1] + block.shape, order="F").copy()
        return values.reshape(flat.shape[:-1] + block.shape)

    def unpack(self, observation: ArrayLike) -> dict[str, NDArray[np.float64]]:
        """Every block, by name."""
        return {name: self.read(observation, name) for name in self.blocks}

    def space(self) -> spaces.Space[Any]:
        sizes = [block.stop - block.start for block in self.blocks.values()]
        low = np.repeat([block.low for block in self.blocks.values()], sizes)
        high = np.repeat([block.high for block in self.blocks.values()], sizes)
        return spaces.Box(low.astype(np.float32), high.astype(np.float32))

    def describe(self) -> dict[str, Any]:
        """Plain data for JSON: enough to build this observation in another program."""
        blocks = {
            name: {"start": block.start, "shape": list(block.shape), "scale": np.asarray(block.scale).tolist()}
            for name, block in self.blocks.items()
        }
        if "position" in self:
            blocks["position"]["offset"] = np.broadcast_to(self.blocks["position"].offset, 2).tolist()
        angles = np.degrees(self.ray_angles).round(6).tolist()
        mount = [*self.mount[:2], round(math.degrees(self.mount[2]), 6)]
        return {"size": self.size, "frame": self.frame, "mount": mount, "ray_angles_degrees": angles, "blocks": blocks}
