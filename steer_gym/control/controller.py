"""The public face: `load_controller` and what it returns."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steer_gym._errors import SteerGymError
from steer_gym.control import inputs, level
from steer_gym.control.game import Frame, Game
from steer_gym.control.robot import Robot
from steer_gym.control.runner import Row
from steer_gym.control.stopping import Status
from steer_gym.control.units import Units
from steer_gym.policies import Policy, make_policy
from steer_gym.policies.loading import own_scenario
from steer_gym.policies.sb3_files import trusting
from steer_gym.scenario import Scenario, ScenarioSource, load_scenario, load_unfitted
from steer_gym.steering.guarding import MODES
from steer_gym.steering.routing import walls_of
from steer_gym.steering.vectors import Floats, as_complex, as_vectors


def load_controller(
    policy: Any,
    scenario: ScenarioSource | None = None,
    *,
    seed: int = 0,
    last_check: bool = True,
    trust: bool = False,
    units: str = "metres",
    **sections: Any,
) -> "Controller":
    """Any policy that is not privileged, ready for a robot or a game.

    The scenario gives the vehicle, the sensor and the step. It defaults to a run's own, or else to Pursuit, and
    keywords change its sections. `seed` starts the policy's own randomness. `trust` lets its files run code.
    With `last_check`, `act` slows any command from which the body could not brake before a point of the scan.
    With `units="pixels"`, all that `steer` takes and gives is in the level's pixels, with y down.
    """
    if not isinstance(seed, int | np.integer):
        raise SteerGymError(f"seed must be a whole number, not {seed!r}.")
    with trusting(trust):
        source = own_scenario(policy) if scenario is None else scenario
        settings = load_unfitted(source, **sections)
        if settings.sensor.clock:  # the time limit is observed, and may depend on the map
            settings = load_scenario(source, **sections)
        loaded = make_policy(policy, settings)
    if loaded.privileged:
        raise SteerGymError("This policy is privileged: it reads the simulator's true state, so it cannot leave it.")
    return Controller(loaded, int(seed), Units.named(units, loaded.scenario), last_check)


class Controller:
    """What `load_controller` returns. All is in metres or pixels, seconds and radians, and angles run from x to y."""

    def __init__(self, policy: Policy, seed: int, units: Units, last_check: bool) -> None:
        self.scenario: Scenario = policy.scenario
        self._policy = policy
        self._seed = seed
        self._units = units
        self._last_check = last_check
        self._trips = 0
        self._robot: Robot | None = None
        self._game: Game | None = None

    def reset(self) -> None:
        """Forget everything, as between two trips."""
        if self._robot or self._game:
            self._trips += 1
        self._robot = self._game = None

    def act(
        self,
        ranges: ArrayLike | None = None,
        angles: ArrayLike | None = None,
        goal: ArrayLike | None = None,
        velocity: ArrayLike | None = None,
        *,
        dt: float | None = None,
        range_min: float = 0.0,
        range_max: float | None = None,
        age: float = 0.0,
        route: ArrayLike | None = None,
        target_velocity: ArrayLike = (0.0, 0.0),
        pose: ArrayLike | None = None,
        blocks: Mapping[str, ArrayLike] | None = None,
    ) -> tuple[float, float]:
        """One robot's command, from a scan that is `age` seconds old. Vectors are (ahead, left) in the robot's frame.

        A unicycle's or a car's `velocity` and command are (speed, turn rate). Another vehicle's command is its velocity
        after `dt`, the time between calls. `ranges` and `angles` are the scanner's own, and `sensor.mount` says where
        that sits. In `ranges`, inf and anything from `range_max` up mean no return, -inf means too
        close, and NaN, 0 and anything below `range_min` are invalid. `route`, `pose` (x, y, heading) and a task's own
        `blocks` are for the policies that observe them. `status` then says whether the robot drives, or why not.
        """
        if self._units.is_y_down:
            raise SteerGymError("act() works in metres. Load the controller without units='pixels'.")
        robot = self._robot = self._robot or Robot(self._policy, self._seed, self._trips, self._last_check)
        robot.status = "blind"  # if the call is refused
        dt = inputs.seconds(dt, robot.runner.step, robot.runner.last_dt)
        scan = robot.read_scan(ranges, angles, range_min, range_max)
        readings = robot.read(goal, velocity, target_velocity, route, pose, blocks)
        command = robot.act(scan, inputs.amount(age, "age", "seconds"), readings, dt)
        return command.real, command.imag

    @property
    def status(self) -> Status:
        """After the last `act`: "driving", "arrived", "blocked" or "blind". Before the first scan, it is "blind"."""
        return self._robot.status if self._robot else "blind"

    def steer(
        self,
        positions: ArrayLike,
        velocities: ArrayLike,
        targets: ArrayLike | None = None,
        discs: ArrayLike | None = None,
        walls: ArrayLike | None = None,
        *,
        dt: float | None = None,
        ids: Iterable[Hashable] | None = None,
        target_velocities: ArrayLike | None = None,
        routes: ArrayLike | None = None,
        headings: ArrayLike | None = None,
        rivals: ArrayLike | None = None,
        see_each_other: bool = True,
        blocks: Mapping[str, ArrayLike] | None = None,
        patrols: Sequence[ArrayLike | None] | None = None,
        max_speeds: ArrayLike | None = None,
    ) -> Floats:
        """(n, 2) velocities after `dt`, for agents at (n, 2) `positions` in the world's frame.

        `targets`, `target_velocities` and the points in `routes` are one (x, y) or a row for each agent. A disc is a
        row (x, y, vx, vy, radius), and a wall a row (x1, y1, x2, y2) or a pygame.Rect; both default to the
        scenario's own. `ids` names the agents, so that each keeps its memory as others come and go. By default,
        targets' velocities and agents' headings follow from earlier calls. The agents are each other's team-mates,
        and `rivals` are discs that they sense as another team's agents. `patrols` has a line of points, or None, for
        each guard, and `max_speeds` each agent's top speed. No move of velocity * dt enters a wall or a team-mate.
        """
        self._game = self._game or Game(self._policy, self._seed, self._trips, self._units)
        frame = Frame(
            positions, velocities, targets, discs, walls, dt, ids, target_velocities, routes, headings, rivals,
            see_each_other, blocks, patrols, max_speeds,
        )  # fmt: skip
        return self._game.steer(frame)

    @cached_property
    def walls(self) -> Floats:
        """(walls, 4) rows for `steer`: the scenario's walls, polygons and map. A generated map has the seed 0."""
        ends = as_complex(walls_of(self.scenario, 0).reshape(-1, 2))
        return as_vectors(self._units.points_out(ends)).reshape(-1, 4)

    @property
    def places(self) -> dict[str, Floats]:
        """For each name or class of a Tiled level's objects, their (n, 2) centres."""
        return level.Named.of(self.scenario.map.level.places if self.scenario.map else {}, self._units)

    @property
    def patrols(self) -> dict[str, Floats]:
        """The (n, 2) points of each of a Tiled level's polylines, by its name."""
        return level.Named.of(self.scenario.map.level.patrols if self.scenario.map else {}, self._units)

    @property
    def headings(self) -> Floats:
        """(n,) radians: where each agent faces after the last `steer`."""
        return np.angle(self._units.mirrored(self._rows["heading"]))

    @property
    def sees_target(self) -> NDArray[np.bool_]:
        """(n,) whether each agent saw its target when it last decided."""
        return self._rows["sees_target"].copy()

    @property
    def modes(self) -> NDArray[np.str_]:
        """(n,) "patrol", "chase", "search" or "return" for each guard. Under another policy, each is ""."""
        return np.array(MODES if self._policy.knows_level else [""])[self._rows["mode"]]

    @property
    def _rows(self) -> NDArray[Any]:
        return self._game.runner.rows if self._game else Row.zeros(0)
