"""What each randomised field does to an episode's parameters.

The parameters are built with a field at either end of its range, and whatever number differs follows the draw. So a
new field can be randomised with no code here.
"""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from steer_gym.scenario import Scenario
from steer_gym.scenario.draws import is_whole, with_value
from steer_gym.scenario.teams import full_name, short_name
from steer_gym.sim.building.features import each_team
from steer_gym.sim.building.params import EpisodeSettings, given_settings
from steer_gym.sim.data.model import Draw, Effect, Table
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.rng import FIRST_DRAW_STREAM

Place = tuple[Table, int]  # of a number, as an Effect has it


def build_draws(scenario: Scenario, replayed: int, max_steps: int | None) -> tuple[Array, Array]:
    """The Draws and their Effects."""
    draws, effects = [], []
    least = [team.drawn({}) for team in each_team(scenario)]
    bases = _numbers(given_settings(least, replayed, max_steps)) if scenario.randomize else {}
    followers: set[Place] = set()
    for number, (name, (low, high)) in enumerate(scenario.randomize.items()):
        is_count, name = is_whole(scenario, name), full_name(name, scenario.team)
        # The stream goes by the name, so that adding a draw changes no other.
        stream = FIRST_DRAW_STREAM + zlib.crc32(name.encode())
        draws.append(Draw.one(low=low, high=high, is_whole=is_count, stream=stream))
        value = int(high) if is_count else float(high)
        greatest = [with_value(team, short_name(name, team.team).split("."), value) for team in least]
        for (table, place), changed in _numbers(given_settings(greatest, replayed, max_steps)).items():
            base = bases[table, place]
            if changed != base:
                effect = Effect.one(
                    draw=number,
                    table=table,
                    place=place,
                    base=base,
                    slope=(changed - base) / (high - low),
                    is_first=(table, place) not in followers,
                    is_whole=isinstance(changed, int),
                )
                effects.append(effect)
                followers.add((table, place))
    return np.array(draws, Draw.dtype), np.array(effects, Effect.dtype)


def _numbers(settings: EpisodeSettings) -> dict[Place, float]:
    return {
        (table, offset // 8): value
        for table, records in zip(Table, settings, strict=True)
        for index, record in enumerate(records)
        for offset, value in _fields(record, index * records.itemsize)
    }


def _fields(value: Any, offset: int) -> Iterator[tuple[int, float]]:
    """Each number of a record, with its offset in bytes. Flags are left out, as none can be drawn."""
    if value.ndim:
        for index, each in enumerate(value):
            yield from _fields(each, offset + index * value.itemsize)
    elif value.dtype.fields:
        for name, (_, start) in value.dtype.fields.items():
            yield from _fields(value[name], offset + start)
    elif value.dtype.kind == "c":
        yield from ((offset, value.real.item()), (offset + 8, value.imag.item()))
    elif value.dtype.kind in "if":
        yield offset, value.item()
