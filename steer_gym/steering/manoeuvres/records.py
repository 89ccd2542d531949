"""What one row keeps of its manoeuvre from step to step."""

from typing import Annotated, Any

import numpy as np

from steer_gym.sim.data.records import Array, Record
from steer_gym.steering.manoeuvres.search import MAX_STEPS, Step
from steer_gym.steering.manoeuvres.surroundings import Surroundings

MAX_POSTS = 16


class Leg(Record):
    """The way up to its next stop, as a post in the middle of each step and one beyond the last."""

    count: int  # of posts; 0 for a body that needs no manoeuvres
    places: Annotated[Array, (np.complex128, MAX_POSTS)]
    headings: Annotated[Array, (np.complex128, MAX_POSTS)]
    speeds: Annotated[Array, (np.float64, MAX_POSTS)]  # negative in reverse
    curvatures: Annotated[Array, (np.float64, MAX_POSTS)]
    pull: float  # radians by which the course turns back for each metre to the left of the way
    pace: float  # the speed against which departures from the posts' are measured


class Manoeuvre(Record):
    """In the latest observation's frame."""

    known: Surroundings
    way: Annotated[Any, (Step.dtype, MAX_STEPS)]
    steps: int
    step: int  # the one that is being taken
    ends_at_rest: bool
    age: float  # seconds since the search
    step_age: float  # seconds since this step began
    stalled_for: float  # seconds since the body was last somewhere else
    stalled_at: complex
    stalled_heading: complex
    held_for: float  # seconds since it was last a good way off
    held_at: complex
    retreat: complex  # the point that it makes way to
    retreat_left: float  # seconds
    retreats: int
    leg: Leg
