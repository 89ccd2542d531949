"""A network's `.npz` file: plain arrays and a JSON header, so that loading one runs no code."""

import itertools
import json
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym._files import Format, atomic, unchanged
from steer_gym.policies.interface import read_interface
from steer_gym.policies.move_scoring import ScoringWeights
from steer_gym.policies.moves import PLACES, Moves
from steer_gym.policies.network import ACTIVATIONS, OUTPUTS, Layer, Matrix, MoveLayers, Network, RayLayers, Wiring

FORMAT = Format(unchanged, unchanged)  # 2 adds move layers, and 3 an interface with a version of its own
MAX_BYTES = 500_000_000
MAX_FRAMES = 1024
# What NumPy, zipfile and json raise for a damaged file.
DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, RuntimeError, MemoryError, SyntaxError)
DAMAGE_TO_ZIP = (zipfile.BadZipFile, zlib.error, tokenize.TokenError)


def save_network(network: Network, path: Path) -> None:
    header = {name: getattr(network, name) for name in ("output", "frames", "interface", "activation")}
    arrays: dict[str, Any] = {"header": json.dumps({"version": FORMAT.version, **header})}
    arrays |= _named(network.layers, "")
    if network.rays:
        arrays |= _named(network.rays.layers, "ray_")
        arrays |= {f"ray_{name}": part for name, part in network.rays.wiring._asdict().items()}
    if network.moves:
        parts = network.moves.moves._asdict() | network.moves.weights._asdict()
        arrays |= {f"move_{name}": part for name, part in parts.items()}
    with atomic(path) as scratch:
        np.savez_compressed(scratch, **arrays)


def load_network(path: Path) -> Network:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            if sum(member.file_size for member in arrays.zip.infolist()) > MAX_BYTES:
                raise ValueError("it is too large")
            header = FORMAT.migrated(dict(json.loads(str(arrays["header"]))), path)
            layers = _layers(arrays, "")
            rays = _ray_layers(arrays) if "ray_picks" in arrays else None
            moves = _move_layers(arrays) if "move_actions" in arrays else None
        output = header["output"]
        frames = header["frames"]
        activation = header["activation"]
        has_frames = isinstance(frames, int) and 1 <= frames <= MAX_FRAMES
        has_output = output in ("argmax", "blend") if moves else layers and output in OUTPUTS
        if not (has_output and has_frames and activation in ACTIVATIONS):
            raise ValueError("its header is incomplete")
        return Network(layers, output, frames, read_interface(header["interface"], path), activation, rays, moves)
    except SteerGymError:
        raise
    except (*DAMAGE, *DAMAGE_TO_ZIP) as error:
        raise SteerGymError(f"{path} is not a readable network: {error}") from None


def _named(layers: list[Layer], prefix: str) -> dict[str, Matrix]:
    return {
        f"{prefix}{kind}_{index}": array
        for index, layer in enumerate(layers)
        for kind, array in zip(("weights", "biases"), layer, strict=True)
    }


def _layers(arrays: Any, prefix: str) -> list[Layer]:
    indices = itertools.takewhile(lambda index: f"{prefix}weights_{index}" in arrays, itertools.count())
    return [(_matrix(arrays[f"{prefix}weights_{i}"]), _matrix(arrays[f"{prefix}biases_{i}"])) for i in indices]


def _ray_layers(arrays: Any) -> RayLayers:
    places = {name: arrays[f"ray_{name}"].astype(np.int64, casting="safe") for name in ("distances", "picks", "rest")}
    wiring = Wiring(turns=_matrix(arrays["ray_turns"]), pooling=_matrix(arrays["ray_pooling"]), **places)
    return RayLayers(wiring, _layers(arrays, "ray_"))


def _move_layers(arrays: Any) -> MoveLayers:
    tables = {name: arrays[f"move_{name}"] for name in Moves._fields}
    for name, table in tables.items():
        tables[name] = table.astype(np.int64, order="C", casting="safe") if name in PLACES else _matrix(table)
    weights = ScoringWeights(*(_matrix(arrays[f"move_{name}"]) for name in ScoringWeights._fields))
    return MoveLayers(Moves(**tables), weights)


def _matrix(array: Any) -> Matrix:
    if array.dtype != np.float32 or not np.isfinite(array).all():
        raise ValueError("its weights are not all finite float32 numbers")
    return np.ascontiguousarray(array)
