"""The simulator's vehicle, applied to the rows that a controller keeps. `body` is a (1,) OwnBody."""

from steer_gym.sim.compiler import entry
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.formulas import split_delay
from steer_gym.sim.maths.geometry import clip, cross, length, limit
from steer_gym.sim.motion.vehicles import enqueue, face_motion, has_wheels, in_effect, take_action


@entry
def set_velocities(body: Array, rows: Array, velocities: Array) -> None:
    for number, row in enumerate(rows):
        row.velocity = velocities[number]
        face_motion(body[0], row)


@entry
def enqueue_each(body: Array, queues: Array, chosen: Array, actions: Array, frames: Array) -> None:
    """Give the `chosen` rows their new actions, each meant in its own frame."""
    for place, row in enumerate(chosen):
        enqueue(body[0], queues[row], actions[place], frames[place])


@entry
def drive_frame(body: Array, rows: Array, queues: Array, dt: float) -> None:
    """Advance each row's velocity by a game's frame. What a knock-back has added fades, and is not cut off.

    `body` is given each row's top speed in turn.
    """
    own, fading = body[0], body[0].max_acceleration * dt
    steps, share = split_delay(own.delay, own.dt)
    for number, row in enumerate(rows):
        velocity, heading, own.max_speed = row.velocity, row.heading, row.max_speed
        take_action(own, dt, row, in_effect(queues[number], steps, share))
        if has_wheels(own):
            slip = cross(heading, velocity)
            row.velocity += 1j * heading * (slip - clip(slip, -fading, fading))
        elif length(velocity) > own.max_speed * 1.001:
            row.velocity = velocity + limit(row.velocity - velocity, fading)
        face_motion(own, row)
