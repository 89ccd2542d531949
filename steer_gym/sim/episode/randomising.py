"""Drawing an episode's own parameters from its seed."""

import math
from typing import Any

import numpy as np
from numba import types

from steer_gym.sim.compiler import inline, intrinsic
from steer_gym.sim.data.model import Effect, Model, Params, Table
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import World
from steer_gym.sim.episode.parameters import derive
from steer_gym.sim.maths.formulas import combine, unit_interval
from steer_gym.sim.phases import world_phase


@world_phase
def draw_params(model: Model, scratch: Scratch, world: World) -> None:
    for number in range(len(model.draws)):
        draw = model.draws[number]
        share = unit_interval(combine(np.uint64(world.episode.seed), np.uint64(draw.stream)))
        if draw.is_whole:
            world.drawn[number] = draw.low + math.floor((draw.high - draw.low + 1) * share)
        else:
            world.drawn[number] = draw.low + (draw.high - draw.low) * share
    for effect in model.effects:
        change = effect.slope * (world.drawn[effect.draw] - model.draws[effect.draw].low)
        if effect.table == Table.GROUPS:
            _apply(effect, change, world.groups[0])
        elif effect.table == Table.TEAMS:
            _apply(effect, change, world.teams[0])
        else:
            _apply(effect, change, world.params)
    derive(world.params, world.teams, world.groups)
    if model.wall_tree.arena[0] >= 0:
        _fit_arena(model, world.params)


@inline
def _apply(effect: Effect, change: float, record: Any) -> None:
    if effect.is_whole:
        numbers = _numbers_from(record, 0)
        numbers[effect.place] = (int(effect.base) if effect.is_first else numbers[effect.place]) + int(change)
    else:
        reals = _numbers_from(record, 0.0)
        reals[effect.place] = (effect.base if effect.is_first else reals[effect.place]) + change


@intrinsic
def _numbers_from(typing_context: Any, record: Any, example: Any) -> Any:
    """The memory from the record's start on, as numbers of the example's type."""
    pointer = types.CPointer(types.unliteral(example))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(pointer))

    return pointer(record, example), generate


@inline
def _fit_arena(model: Model, params: Params) -> None:
    """Move the arena's four walls, which run anticlockwise from its low corner. The model is this world's own."""
    corner, size = params.low, params.high - params.low
    for side in range(4):
        wall = model.walls[model.wall_tree.arena[side]]
        wall.start = corner
        wall.length = size.imag if side % 2 else size.real
        corner += wall.direction * wall.length
