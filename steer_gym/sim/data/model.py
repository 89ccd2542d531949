"""What no step changes: a scenario, in the form that kernels read.

Units are metres, seconds and radians. Fields mean what their namesakes in `scenario.sections` mean. Those under
"Derived" are worked out from the others by `episode.parameters.derive`.
"""

from enum import IntEnum
from typing import Annotated

import numpy as np

from steer_gym.scenario.outline import MAX_CORNERS
from steer_gym.sim.data.arrays import Arrays, Columns
from steer_gym.sim.data.records import Array, Float32, Record


class Motion(IntEnum):
    NONE = 0
    STILL = 1
    BOUNCE = 2
    WANDER = 3
    WAYPOINTS = 4
    EVADE = 5
    PURSUE = 6
    EXTERNAL = 7
    ORCA = 8
    REPLAY = 9
    ROUTE = 10


class Vehicle(IntEnum):
    POINT_MASS = 0
    VELOCITY = 1
    UNICYCLE = 2
    CAR = 3


class Frame(IntEnum):
    HEADING = 0
    TARGET = 1
    WORLD = 2


class Goal(IntEnum):
    CATCH = 0
    REACH = 1
    ARRIVE = 2
    SURVIVE = 3
    NONE = 4


class Placement(IntEnum):
    RANDOM = 0
    CIRCLE = 1
    GIVEN = 2  # `world.discs`
    CROWDNAV20 = 3


class Formation(IntEnum):
    RANDOM = 0
    CIRCLE = 1
    GROUP = 2


class Aim(IntEnum):
    """What a team's target is, unless it is the team with some number from 0."""

    SHARED = -1
    OWN = -2
    OPPOSITE = -3


class Grid(Record):
    origin: complex
    cell: float
    columns: int
    rows: int
    largest: float  # in a grid of bodies, the greatest of their radii


class Start(Record):
    has_position: bool
    has_heading: bool
    position: complex
    heading: float


class MoverParams(Record):
    """How the target, or each obstacle of a group, moves."""

    motion: int
    first_waypoint: int
    waypoints: int
    wander_rate: float
    avoid_distance: float
    max_turn_rate: float
    # Derived
    max_turn: complex  # the rotation allowed in one step
    wander_kept: float  # see `formulas.drift_factors`
    wander_jitter: float
    per_avoid_distance: float


class OrcaParams(Record):
    horizon: float
    padding: float
    neighbour_range: float
    max_neighbours: int
    share: float  # of the avoidance that the deciding body takes on


class GroupParams(Record):
    mover: MoverParams
    first: int  # the group owns the obstacles from this one on
    count: int
    placement: int
    sees_agent: bool
    varied: bool
    min_radius: float
    max_radius: float
    min_speed: float
    max_speed: float
    spacing: float
    circle_radius: float
    circle_jitter: float
    orca: OrcaParams


class Outline(Record):
    """A convex polygon, anticlockwise round the agent's position, with x ahead."""

    count: int  # of corners; 0 for a disc
    corners: Annotated[Array, (np.complex128, MAX_CORNERS)]
    # Derived
    normals: Annotated[Array, (np.complex128, MAX_CORNERS)]  # outwards, of the side from each corner to the next


class AgentParams(Record):
    vehicle: int
    radius: float  # with an outline it is derived, and holds all the corners
    max_speed: float
    max_acceleration: float
    max_braking: float
    max_turn_rate: float  # a car's is derived, for its top speed
    max_reverse_speed: float
    max_turn_acceleration: float
    wheelbase: float
    max_steering_angle: float
    delay: float
    lag: float
    hold_speed: float
    clearance: float
    margin: float
    mount: complex  # the scanner's place
    mount_yaw: float
    start: Start
    # Derived
    mount_axis: complex  # the way that the scanner faces
    mount_sticks_out: bool
    faces_motion: bool  # or else it has wheels, or never turns
    max_turn: float  # see `motion.vehicles`
    turning_radius: float  # a car's least, or 0
    half_width: float
    low: complex  # the corners of the box round the body: to the rear right, and to the front left
    high: complex
    outline: Outline


class TargetParams(Record):
    mover: MoverParams
    panic_radius: float
    max_look_ahead: float
    radius: float
    speed: float
    min_distance: float
    start: Start


class SensorParams(Record):
    noise: float
    dropout: float
    range: float  # the longest
    fov: float
    sight: float
    sight_angle: float
    sees_past_obstacles: bool


class TaskParams(Record):
    goal: int
    goals: int
    measures_along_route: bool
    tolerance: float
    rest_speed: float
    near_miss: float
    cells: int
    slides: bool
    timeout_first: bool
    duration: float
    cell_size: float
    # Derived
    survive_steps: int


class RewardParams(Record):
    success: float
    collision: float
    failure: float
    progress: float
    time: float
    proximity: float
    effort: float
    proximity_range: float
    discount: float
    # Derived
    step_discount: float


class TeamParams(Record):
    """All that belongs to the agents of one team in one episode. A lone agent is a team of one."""

    first: int  # the agents of all teams are numbered through, and these are the team's numbers
    count: int
    dt: float
    agent: AgentParams
    sensor: SensorParams
    task: TaskParams
    reward: RewardParams
    target: int  # an Aim, or a team's number
    plans_routes: bool
    formation: int
    spread: float
    jitter: float
    spacing: float
    stays: bool
    # Derived
    visit_grid: Grid


class Params(Record):
    """What all teams have in common in one episode."""

    dt: float
    time_limit: float  # or 0, if `max_steps` was given in its place
    max_steps: int
    target: TargetParams
    low: complex  # corners of the area where bodies are placed
    high: complex
    widest_team: int  # starts and goals leave room for its agents, and so for all
    target_owner: int  # the agent whose task may say where the shared target starts
    first_player: int  # the world ends once these agents have finished
    players: int
    is_crowded: bool  # with so many agents, each finds the bodies near it through a grid


class Offsets(Record):
    """Where each block starts in the observation, or -1 where it is absent."""

    velocity: int
    heading: int
    position: int
    orientation: int
    target_direction: int
    target_distance: int
    target_velocity: int
    target_visible: int
    time_left: int
    route_point: int
    waiting_actions: int
    own_body: int
    ray_distance: int
    ray_normal: int
    ray_velocity: int
    ray_team: int
    neighbour_offset: int
    neighbour_velocity: int
    neighbour_radius: int
    mate_offset: int
    mate_velocity: int
    mate_visible: int


class Sensor(Record):
    """The shape and the scales of the observation, which are the same in every episode."""

    frame: int
    rays: int
    neighbours: int
    mates: int
    waiting: int  # how many actions are observed
    mate_range: float
    max_range: float
    per_speed: float  # velocities are multiplied by this
    max_own_speed: float  # the bound of the agent's own, once multiplied
    route_look_ahead: float
    origin: complex  # from which the agent's position is measured
    max_position: float  # its bound, once scaled
    at: Offsets
    draws_range: bool
    draws_fov: bool
    has_sectors: bool
    is_round: bool  # whether the rays go evenly all round
    first_angle: float
    spacing: float  # between rays, or 0 if it is uneven


class Ray(Record):
    """One ray's direction and its length."""

    x: Float32
    y: Float32
    range: Float32


class Wall(Record):
    start: complex
    direction: complex
    length: float
    is_polygon_edge: bool  # such edges run anticlockwise round their polygon


class WallSpan(Record):
    """A wall's middle and half, from the start of its block's first wall: enough to tell which rays may hit it."""

    x: Float32
    y: Float32
    half_x: Float32
    half_y: Float32
    half_length: Float32
    back: Float32  # below 0 if the wall can be seen from its right too; a map's walls have free space on the left


class Box(Record):
    low: complex
    high: complex


class WallTree(Record):
    """The shape of the tree of boxes through which walls are found; see `space.walls`."""

    first_leaf: int
    margin_reach: float  # metres within which a mover looks for walls when it renews its margin
    has_polygons: bool
    has_map: bool
    arena: Annotated[Array, (np.int64, 4)]  # which walls are the arena's, if each episode draws its size; else -1


class Sample(Record):
    """One recorded position. Each obstacle replays a run of samples, one person after another."""

    time: float
    position: complex
    person: int
    continues: bool  # the next sample is the same person's


class GivenDisc(Record):
    position: complex
    radius: float


class Draw(Record):
    """The range of one randomised field."""

    low: float
    high: float
    is_whole: bool
    stream: int


class Table(IntEnum):
    """The arrays of a World that hold an episode's settings."""

    PARAMS = 0
    TEAMS = 1
    GROUPS = 2


class Effect(Record):
    """A number among an episode's settings that follows a draw: `base + slope * (draw - low)`.

    A number that follows several draws has one effect for each, and only the first of them starts from `base`.
    """

    draw: int
    table: int
    place: int  # in the table, counted in numbers of 8 bytes
    base: float
    slope: float
    is_first: bool
    is_whole: bool


class Lattice(Record):
    """Where the nodes of a floor lie. Node n is in row n // columns; see `maps.clearance`."""

    origin: complex
    axis: complex  # from a node to the next in its row
    per_axis: complex
    spacing: float
    columns: int
    rows: int  # 0 if the scenario needs no floor


class Floor(Arrays):
    """The free space, for placing bodies and for `space.routes`."""

    lattice: Lattice
    clearance: Array  # (nodes,) float32 metres to the nearest wall
    weights: Array  # (nodes,) uint8: the cost of a route's step through each
    goal: (
        Array  # (0 or 1,) `routes.GivenGoal`: one that the scenario gives, whose route is planned once for each layout
    )
    goal_lengths: Array
    goal_directions: Array
    people: "Floor"  # a coarser one, which has the next two in place of those four
    places: Array  # (places,) complex: where people walk to
    directions: Array  # (places, nodes) uint8: their ways there


class Model(Arrays):
    """A team's sensor, and the place as it suits that team. Each agent says which of the batch's models is its own."""

    sensor: Sensor
    ray_ranges: Array  # float32: the scale of each ray's distance, which is its length unless that is drawn
    casts: Columns  # of Ray, in the scanner's frame: what a scan casts, which is the rays or the edges of their sectors
    walls: Columns  # of Wall
    wall_spans: Columns  # of WallSpan
    floor: Floor
    goals: Array  # complex: `task.goals`, if they are listed
    wall_boxes: Columns  # of Box
    wall_tree: WallTree
    draws: Array  # Draw
    effects: Array  # Effect
    given_discs: Array  # GivenDisc
    waypoints: Array  # complex
    samples: Array  # Sample
    runs: Array  # obstacle i replays samples[runs[i] : runs[i + 1]]
