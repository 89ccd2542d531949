"""What a user's task is shown: the true state of a batch, as read-only arrays in SI units."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from steer_gym._errors import suggest
from steer_gym.scenario import Scenario
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scene import TaskMark
from steer_gym.sim.data.state import World
from steer_gym.sim.maths.formulas import combine, unit_interval
from steer_gym.sim.maths.rng import FIRST_TASK_STREAM
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.sim.space.search import UNREACHED

if TYPE_CHECKING:
    from steer_gym.sim.tasks.hooks import Hooks


def _frozen(values: Array) -> Array:
    """A read-only copy. Complex numbers become (x, y)."""
    array = np.array(values, order="C")
    if array.dtype.kind == "c":
        array = array[..., None].view(np.float64)
    array.flags.writeable = False
    return array


def _array(function: Callable[["TaskState"], Array]) -> Any:
    """An attribute that is copied out when first read, so that a task can keep it."""

    def copied(state: "TaskState") -> Array:
        return _frozen(function(state))

    copied.__doc__ = function.__doc__
    return cached_property(copied)


class _Draws(dict[str, Array]):
    """A sweep or `--set` fixes a field that was drawn, and the task that reads it must go on working."""

    def __init__(self, state: "TaskState", drawn: Iterable[tuple[str, Array]]) -> None:
        super().__init__(drawn)
        self._scenario, self._batch = state.scenario, state.batch

    def __missing__(self, name: str) -> Array:
        value: Any = self._scenario
        for part in name.split("."):
            value = value.get(part) if isinstance(value, dict) else getattr(value, part, None)
        if isinstance(value, tuple) and len(set(value)) == 1:  # a span of one value
            value = value[0]
        if not isinstance(value, int | float):
            raise KeyError(f"{name} is not randomised, and the scenario has no one number for it")
        return np.full(self._batch, float(value))


class TaskState:
    """One moment of a batch. Arrays have a row for each agent, and vectors are in the world's frame.

    Keep its arrays if you like, but not the state itself: an attribute shows the moment at which it is first read.
    """

    scenario: Scenario
    layout: ObservationLayout
    batch: int
    _hooks: "Hooks"
    _worlds: World
    _stream: int  # of the next random numbers
    _marks: list[tuple[Array, Array | None, Array | None, Array]]

    def __init__(self, hooks: "Hooks", observations: Callable[[], Array]) -> None:
        vars(self).update(scenario=hooks.scenario, layout=hooks.layout, batch=hooks.batch)
        vars(self).update(_hooks=hooks, _worlds=hooks.worlds, _observe=observations, _stream=0, _marks=[])

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"state is read-only, so '{name}' cannot be set. Keep values in state.memory")
        vars(self)[name] = value

    def __getattr__(self, name: str) -> Any:
        names = [each for each in dir(self) if not each.startswith("_")] if not name.startswith("_") else []
        raise AttributeError(f"state has no '{name}'. {suggest(name, names)}")

    def _of_agents(self, field: str) -> Array:
        return self._worlds.agents[field][self._hooks.own].reshape(-1)

    def _of_stats(self, field: str) -> Array:
        return self._hooks._of_stats(field)

    def _of_worlds(self, values: Array) -> Array:
        return values if len(values) == self.batch else values.repeat(self.batch // len(values), axis=0)

    def _of_target(self, values: Array) -> Array:
        if not self.scenario.has_target:
            raise ValueError('this scenario has no target, as target.motion is "none"')
        return values

    def _of_targets(self, column: Array) -> Array:
        return self._of_target(
            np.take_along_axis(column, self._worlds.agents["target"][self._hooks.own], 1).reshape(-1)
        )

    def _of_obstacles(self, column: Array) -> Array:
        """An empty place holds whatever an earlier episode left there, which the task must not see."""
        count = self._hooks.obstacles
        is_present = self._worlds.bodies.present[:, :count]
        return self._of_worlds(np.where(is_present, column[:, :count], column.dtype.type(0)))

    def _of_everyone(self, field: str) -> Array:
        """A row's own agent counts as absent, as does one that has left. Their places hold zeros."""
        if not self.scenario.teams:
            raise ValueError("this scenario has no teams, so there are no other agents")
        agents, own = self._worlds.agents, self._hooks.first + self.number
        is_other = self._of_worlds(agents["is_solid"]) & (np.arange(agents.shape[1]) != own[:, None])
        return np.where(is_other, self._of_worlds(agents[field]), agents[field].dtype.type(0))

    @cached_property
    def dt(self) -> Any:
        """The step, in seconds: a number or, if it is randomised, (batch,)."""
        return self.draws["world.step"] if "world.step" in self.scenario.randomize else self.scenario.world.step

    @cached_property
    def draws(self) -> dict[str, Array]:
        """(batch,) for each randomised field, and on request for any other that is a number."""
        return _Draws(self, ((name, _frozen(self._hooks.drawn(name))) for name in self.scenario.randomize))

    # (batch,)
    time = _array(lambda state: state._of_stats("time"))
    steps = _array(lambda state: state._of_stats("steps"))
    speed = _array(lambda state: np.abs(state._of_agents("velocity")))
    heading = _array(lambda state: np.angle(state._of_agents("heading")))
    radius = _array(lambda state: state._of_agents("radius"))
    collided = _array(lambda state: state._of_stats("collided"))
    clearance = _array(lambda state: state._hooks.clearances())
    target_distance = _array(lambda state: state._of_target(state._of_stats("target_distance")))
    route_distance = _array(lambda state: state._read_route_distance())
    # (batch, 2)
    position = _array(lambda state: state._of_agents("position"))
    velocity = _array(lambda state: state._of_agents("velocity"))
    acceleration = _array(lambda state: state._of_agents("acceleration"))
    action = _array(lambda state: state._of_agents("action"))
    last_action = _array(lambda state: state._of_agents("old_action"))
    target_position = _array(lambda state: state._of_targets(state._worlds.targets.position))
    target_velocity = _array(lambda state: state._of_targets(state._worlds.targets.velocity))
    target_offset = _array(lambda state: state.target_position - state.position)
    route_point = _array(lambda state: state._read_route_point())
    # (batch, obstacles, ...)
    obstacle_position = _array(lambda state: state._of_obstacles(state._worlds.bodies.position))
    obstacle_velocity = _array(lambda state: state._of_obstacles(state._worlds.bodies.velocity))
    obstacle_radius = _array(lambda state: state._of_obstacles(state._worlds.bodies.radius))
    obstacle_present = _array(lambda state: state._of_obstacles(state._worlds.bodies.present))
    # With teams: (batch,), then (batch, agents, ...) for the agents of all teams
    number = _array(lambda state: np.arange(state.batch) % state.scenario.agents)
    agent_position = _array(lambda state: state._of_everyone("position"))
    agent_velocity = _array(lambda state: state._of_everyone("velocity"))
    agent_present = _array(lambda state: state._of_everyone("is_solid"))
    agent_is_mate = _array(lambda state: state.agent_present & (state._worlds.agents["team"][0] == state._hooks.team))
    # (batch, rays)
    ray_distance = _array(lambda state: state._read_rays())

    def _read_rays(self) -> Array:
        if "ray_distance" not in self.layout:
            raise ValueError("this scenario has no rays, as sensor.rays is 0")
        return self._read_block("ray_distance")

    def _read_route_distance(self) -> Array:
        """The straight distance where there is no route."""
        if not self.scenario.plans_routes:
            raise ValueError("this scenario plans no route; set sensor.route = true")
        left = self._of_agents("route_left")
        return np.where(left < UNREACHED / 2, left, self.target_distance)

    def _read_route_point(self) -> Array:
        if "route_point" not in self.layout:
            raise ValueError("this scenario has no route point; set sensor.route = true")
        offset = self._read_block("route_point") @ [1, 1j]
        return self._of_agents("position") + offset * self._of_agents("frame")

    def _read_block(self, name: str) -> Array:
        block, observations = self.layout.blocks[name], self._observe()
        return observations[:, block.start : block.stop] * block.scale

    def to_frame(self, vectors: ArrayLike) -> Array:
        """(batch, ..., 2) vectors, turned from the world's frame into the observation's."""
        given = np.ascontiguousarray(vectors, np.float64).view(complex)
        turn = self._of_agents("frame").conjugate().reshape(-1, *[1] * (given.ndim - 1))
        return (given * turn).view(np.float64)

    def random(self, *shape: int) -> Array:
        """(batch, *shape) new numbers in [0, 1), each from its own episode's seed."""
        count = math.prod(shape)
        streams = np.arange(count, dtype=np.uint64) + np.uint64(FIRST_TASK_STREAM + self._stream)
        self._stream += count
        moments = (self.steps * self._worlds.agents.shape[1] + self._hooks.first + self.number).astype(np.uint64)
        seeds = self._of_stats("seed").astype(np.uint64)
        return unit_interval(combine(combine(seeds[:, None], streams), moments[:, None])).reshape(self.batch, *shape)

    def memory(self, name: str, initial: ArrayLike = 0.0) -> Array:
        """An array to change in place. In each new episode, a row starts as `initial`: a number or (batch, ...)."""
        return self._hooks.recall(name, initial)

    def mark(
        self, position: ArrayLike, radius: ArrayLike | None = None, to: ArrayLike | None = None, where: ArrayLike = True
    ) -> None:
        """In `Task.draw`: a cross at a position, a circle of a radius round it, or a line from it to another."""

        def points(values: ArrayLike) -> Array:
            return np.broadcast_to(np.asarray(values, np.float64), (self.batch, 2)) @ [1, 1j]

        radii = None if radius is None else np.broadcast_to(np.asarray(radius, np.float64), self.batch)
        ends = None if to is None else points(to)
        self._marks.append((points(position), radii, ends, np.broadcast_to(where, self.batch)))

    def _marks_of(self, row: int) -> list[TaskMark]:
        marks = []
        for *parts, is_shown in self._marks:
            values: list[Any] = [None if part is None else part[row].item() for part in parts]
            if is_shown[row] and np.isfinite([value for value in values if value is not None]).all():
                marks.append(TaskMark(*values))
        return marks
