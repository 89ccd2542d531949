"""`policies/look_ahead` as nodes. Vectors are in the observation's frame, unless they are `fixed` in that of the pose.

Values of moves are (batch, moves), and those of hits (batch, hits). All that is remembered starts as zeros.
"""

import math
from typing import Any

import numpy as np

from steer_gym.learning.onnx_graph.carrying import CarriedState
from steer_gym.learning.onnx_graph.graph import Tensor, Vector
from steer_gym.learning.onnx_graph.hits import gaps_to, gather_hits, passing
from steer_gym.learning.onnx_graph.vehicles import Motion, action_for, command_of, constant, follow, moved
from steer_gym.policies.look_ahead import features as given
from steer_gym.policies.look_ahead.moves import MOVES, TREND_TIME, WIDEST_TURNS, cruise_of
from steer_gym.policies.look_ahead.translating import FARTHEST_AIM, UNSEEN, LookAhead, reach_of
from steer_gym.sim.maths.formulas import split_delay
from steer_gym.sim.motion.actions import Actions
from steer_gym.steering.body import REACTION_TIME, body_of
from steer_gym.steering.manoeuvres.posts import BLIND_SPEED
from steer_gym.steering.manoeuvres.surroundings import LATELY
from steer_gym.steering.perception.rays import scanners_of
from steer_gym.steering.vectors import as_vectors


class LookAheadNodes:
    def __init__(
        self, original: LookAhead, observation: Tensor, place: Vector, frame: Vector, turn_rate: Tensor,
        memory: CarriedState,
    ) -> None:  # fmt: skip
        """`place` and `frame` are the observation's origin and x axis, fixed. `turn_rate` is the measured one."""
        self._original, self._observation, self._frame, self._memory = original, observation, frame, memory
        scenario, layout = original.scenario, original.layout
        self._agent, self._body = scenario.settled.agent, body_of(scenario).view(np.recarray)[0]
        self._cruise, self._horizon = cruise_of(self._body), given.horizon_of(self._body)
        self._scanner = scanners_of(layout)
        self._zero = zero = turn_rate * 0.0
        heading = self._vector("heading") if "heading" in layout else Vector(zero + 1.0, zero)
        normals, motions = (self._vector(name) if name in layout else None for name in ("ray_normal", "ray_velocity"))
        pose, distances = (place, frame, heading), self._block("ray_distance")
        self._hits = gather_hits(self._agent, self._body, self._scanner, pose, distances, normals, motions, memory)
        self._start = self._after_delay(heading, turn_rate)
        self._find_goals(heading)
        self._keep_up(heading)

    def features(self) -> Tensor:
        """(batch, features * moves)."""
        agent, start, axis, cruise, zero = self._agent, self._start, self._axis, self._cruise, self._zero
        moves = Vector(zero + MOVES.real, zero + MOVES.imag)
        parts: list[Tensor] = []
        held = self._stretch(start, self._command_for(moves), None, range(given.HELD), parts)
        aim = self._aim + self._aim_velocity * (self._horizon / 2)
        way, speed = (aim - held.position).direction(axis), cruise * np.maximum(abs(MOVES.real), given.LEAST_PACE)
        onward = Vector(
            zero + np.where(MOVES.real, MOVES.real, given.LEAST_PACE), moves.y * float(agent.vehicle != "unicycle")
        )
        to_aim = Vector(zero + speed, moves.y * 0.0) if agent.has_wheels else way * speed
        for command, course in ((moves * 0.0, None), (to_aim, way), (self._command_for(onward), None)):
            self._stretch(held, command, course, range(given.HELD, given.SAMPLES), parts)

        velocity, ahead = self._velocity_of(start), start.heading if agent.has_wheels else axis
        swerve = start.velocity.y / self._body.max_turn if agent.has_wheels else velocity.into(axis).y / cruise
        parts += [moves.x, moves.y, moves.y.apply("Abs"), (moves - self._last).length()]
        parts += [moves.y * each for each in (self._trend.y, swerve, axis.into(ahead).y)]
        parts += [velocity.dot(ahead) / cruise, ahead.dot(axis)]
        parts += [_nearness((self._aim - start.position).length(), given.DISTANCE_SCALE)]
        parts += [_nearness((self._target - start.position).length(), 2 * given.DISTANCE_SCALE)]
        parts += [(self._target_velocity.length() / cruise).apply("Min", 2.0)]
        parts += [
            (self._reverse / BLIND_SPEED).apply("Min", 1.0) * float(agent.has_wheels),
            self._trend.x,
            self._liveliness,
        ]
        scenario, scanner = self._original.scenario, self._scanner
        senses = scanner.rays[0, 0]["spacing"], scanner.blind[0]["cosine"]
        flags = scenario.task.goal == "arrive", "ray_velocity" in self._original.layout
        parts += [zero + float(trait) for trait in given.traits_of(self._body, *senses, *flags)]
        parts += [self._observation.columns(place, place + 1) for place in self._original.other_places]
        return zero.graph.join(*(part + np.zeros(len(MOVES)) for part in parts))

    def action_for(self, chosen: Tensor) -> Tensor:
        """From the (batch, 2) move. What depends on it is remembered only now."""
        agent, body, move = self._agent, self._body, Vector.of_pairs(chosen)
        action = action_for(agent, body, self._start.velocity, self._command_for(move), max(body.dt, REACTION_TIME))
        if agent.actions == "discrete":
            table = Actions(agent).table
            nearest = (action - constant(table)).length().apply("ArgMin", axis=1, keepdims=0)
            action = Vector.of_pairs(chosen.graph.add("Gather", as_vectors(table), nearest))
        newest = action if agent.has_wheels else action.out_of(self._frame)
        self._memory.keep(self._queue, chosen.graph.join(newest.joined(), self._queue).columns(0, self._queue_size))
        self._memory.keep(self._stored_move, chosen)
        return action.joined()

    def _block(self, name: str) -> Tensor:
        block = self._original.layout.blocks[name]
        return self._observation.columns(block.start, block.stop) * np.asarray(block.scale, float)

    def _vector(self, name: str) -> Vector:
        values, count = self._block(name), math.prod(self._original.layout.blocks[name].shape) // 2
        return Vector(values.columns(0, count), values.columns(count, 2 * count))

    def _velocity_of(self, motion: Motion) -> Vector:
        return motion.heading * motion.velocity.x if self._agent.has_wheels else motion.velocity

    def _after_delay(self, heading: Vector, turn_rate: Tensor) -> Motion:
        """Where the actions that are still on their way will take the body, as `Odometry.start` has it."""
        agent, body, zero, velocity = self._agent, self._body, self._zero, self._vector("velocity")
        steps, share = split_delay(body.delay, body.dt)
        self._queue_size = 2 * (steps + 2)
        self._queue = self._memory.read(self._queue_size)
        queue = [Vector.of_pairs(self._queue.columns(at, at + 2)) for at in range(0, self._queue_size, 2)]
        queue = queue if agent.has_wheels else [each.into(self._frame) for each in queue]

        def after(old: Motion, action: Vector, seconds: float) -> Motion:
            new = follow(
                agent, body, old.velocity, command_of(agent, body, old.velocity, action, seconds), zero + seconds
            )
            return moved(agent, old, new, new, seconds)

        mixed = [queue[age] * (1 - share) + queue[age + 1] * share for age in range(steps + 1)]
        if agent.vehicle == "car":  # whose steering does not show while it stands
            stored = self._memory.read(1)
            turn_rate = after(Motion(velocity, heading, Vector(zero, stored)), mixed[steps], body.dt).velocity.y
            self._memory.keep(stored, turn_rate)
        motion = Motion(
            Vector(zero, zero), heading, Vector(velocity.dot(heading), turn_rate) if agent.has_wheels else velocity
        )
        for action in reversed(mixed[:steps]):
            motion = after(motion, action, body.dt)
        return after(motion, queue[0], share * body.dt) if share > 0 else motion

    def _find_goals(self, heading: Vector) -> None:
        layout, target, velocity = self._original.layout, heading * UNSEEN, heading * 0.0
        if "target_direction" in layout:
            is_seen = self._block("target_visible") if "target_visible" in layout else self._zero + 1.0
            target += (self._vector("target_direction") * self._block("target_distance") - target) * is_seen
            velocity = self._vector("target_velocity")
        self._aim, self._aim_velocity = self._target, self._target_velocity = target, velocity
        if "route_point" in layout:
            self._aim, self._aim_velocity = self._vector("route_point").limit(FARTHEST_AIM), velocity * 0.0
        self._axis = (self._aim - self._start.position).direction(self._start.heading)

    def _keep_up(self, heading: Vector) -> None:
        body, start, memory, blind = self._body, self._start, self._memory, self._scanner.blind[0]
        self._stored_move, stored = memory.read(2), memory.read(4)
        retreat, dullness, trend = stored.columns(0, 1), stored.columns(1, 2), Vector.of_pairs(stored.columns(2, 4))
        velocity, self._last = self._velocity_of(start), Vector.of_pairs(self._stored_move)
        retreat = retreat * math.exp(-body.dt / LATELY) + velocity.dot(start.heading) * body.dt
        retreat, top = retreat.clip(0, given.RETREAT * body.radius), min(body.max_reverse_speed, self._cruise)
        is_blind = heading.dot(constant(-blind["middle"])) > blind["cosine"]
        self._reverse = is_blind.choose(retreat.apply("Min", min(top, BLIND_SPEED)), top)
        dullness += (velocity.length() / -self._cruise + 1.0 - dullness) * min(body.dt / given.LIVELY_TIME, 1.0)
        self._liveliness = dullness * -1.0 + 1.0
        self._trend = trend + (self._last - trend) * min(body.dt / TREND_TIME, 1.0)
        memory.keep(stored, memory.graph.join(retreat, dullness, self._trend.joined()))

    def _command_for(self, move: Vector) -> Vector:
        if self._agent.has_wheels:
            return Vector(move.x * (move.x > 0.0).choose(self._cruise, self._reverse), move.y * self._body.max_turn)
        turn = Vector.at_angle(move.y * (move.x < 0.0).choose(*WIDEST_TURNS[::-1]))
        return turn.out_of(self._axis) * (move.x * self._cruise)

    def _stretch(
        self, motion: Motion, command: Vector, course: Vector | None, samples: range, parts: list[Tensor]
    ) -> Motion:
        """Add its features to `parts`."""
        agent, body, start, axis = self._agent, self._body, self._start, self._axis
        goals: Any = (self._aim, self._aim_velocity, []), (self._target, self._target_velocity, [])
        for sample in samples:
            seconds = self._horizon * (given.TIMES[sample + 1] - given.TIMES[sample])
            time, before = self._horizon * given.TIMES[sample + 1] + body.delay, motion
            motion = self._driven(motion, command, course, seconds)
            step = motion.position - before.position
            for hits, scale in zip(self._hits, (given.STILL_SCALE, given.MOVER_SCALE), strict=True):
                parts.append(_nearness(gaps_to(agent, hits, motion, step, time, seconds), scale))
            for point, velocity, distances in goals:
                distances.append(passing(motion.position - point - velocity * time, step - velocity * seconds))
        to_aim, to_target = (axis.x.graph.add("Min", *distances) for *_, distances in goals)
        travel, distance = (
            self._cruise * self._horizon * given.TIMES[samples.stop],
            (self._aim - start.position).length(),
        )
        reach = float(reach_of(self._original.scenario, np.array([body.half_width]))[0])
        parts += [(motion.position - start.position).dot(axis) / travel]
        parts += [(distance - to_aim) / (distance + given.STILL_SCALE).apply("Min", travel)]
        parts += [_nearness(to_target - reach, given.GOAL_SCALE), motion.heading.dot(axis) * float(agent.has_wheels)]
        turned = _off_course(start.heading.into(axis)) - _off_course(motion.heading.into(axis))
        per_turn = agent.has_wheels / given.turn_within(body, self._horizon * given.TIMES[samples.stop])
        parts += [self._velocity_of(motion).dot(axis) / self._cruise, turned * per_turn]
        return motion

    def _driven(self, old: Motion, command: Vector, course: Vector | None, seconds: float) -> Motion:
        """`rollouts.paths.drive`."""
        agent, body = self._agent, self._body
        if course and agent.has_wheels:
            way = course.into(old.heading)
            error = (way.x < 0.0).choose((way.y < 0.0).choose(-2.0, 2.0), way.y)
            if agent.vehicle == "car":
                speed, reach = command.x, command.x * (2 * max(seconds, body.dt) + body.lag)
                turn = error / reach.apply("Max", 0.3 * body.turning_radius)
            else:
                speed = command.x * way.x.apply("Relu") * way.x
                turn = error / (max(seconds, body.max_turn_rate / body.max_turn_acceleration) + body.lag)
            command = Vector(speed, turn.clip(-body.max_turn, body.max_turn))
        new = follow(agent, body, old.velocity, command, self._zero + seconds)
        old_share = max(0.5 - 0.5 * max(body.dt, REACTION_TIME) / seconds, 0.0) * (agent.vehicle != "velocity")
        mean = new + (old.velocity - new) * old_share
        return moved(agent, old, Vector(mean.x, new.y) if agent.has_wheels else mean, new, seconds)


def _off_course(heading: Vector) -> Tensor:
    return heading.x * -1.0 / (heading.x.apply("Abs") + heading.y.apply("Abs"))


def _nearness(gap: Tensor, scale: float) -> Tensor:
    return gap / (gap.apply("Abs") + scale) * -1.0 + 1.0
