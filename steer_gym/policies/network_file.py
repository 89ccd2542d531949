"""A network's `.npz` file: plain arrays and a JSON header, so that loading one runs no code."""

import itertools
import json
import tokenize
import zipfile
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from steer_gym._errors import SteerGymError
from steer_gym._files import MAX_MODEL_BYTES, Document, Format, atomic, check_size, read_document, unchanged
from steer_gym.policies.interface import read_interface, run_of
from steer_gym.policies.kernels import Matrix
from steer_gym.policies.move_scoring import DescribedMoves, MoveLayers, ScoringWeights
from steer_gym.policies.network import ACTIVATIONS, OUTPUTS, Layer, Network, RayLayers, Scorer, Wiring
from steer_gym.policies.preprocessing import Preprocessing
from steer_gym.policies.ring import Ring, RingTables, RingWeights
from steer_gym.policies.run_folder import RECIPE
from steer_gym.policies.stored_moves import PLACES, Moves

LOOK_AHEAD, TEACHER = "hand-made look-ahead", "a teacher"  # in `given`
# By the prefix of its arrays' names: a scorer, its two parts, and which of its tables hold whole numbers.
SCORERS: dict[str, Any] = {
    "described_": (MoveLayers, DescribedMoves, ScoringWeights, ()),
    "move_": (MoveLayers, Moves, ScoringWeights, PLACES),
    "ring_": (Ring, RingTables, RingWeights, ("picks", "places")),
}
LABELS = pydantic.TypeAdapter(tuple[tuple[str, ...], pydantic.NonNegativeFloat | None])
# What NumPy, zipfile and json raise for a damaged file.
DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, RuntimeError, MemoryError, SyntaxError)
DAMAGE_TO_ZIP = (zipfile.BadZipFile, zlib.error, tokenize.TokenError)


def _with_labels(path: Path, has_moves: bool, header: Document) -> Document:
    """Version 2 does not say what a network was given. Its run does, if it lies in one."""
    taught, seconds = [f"perhaps {TEACHER}"], None
    if run := run_of(path):
        with suppress(SteerGymError):
            taught = [TEACHER] * bool(read_document(run.folder / RECIPE).get("warm_start", {}).get("teacher"))
            seconds = run.record["cpu_seconds"]
    return {**header, "given": [LOOK_AHEAD] * has_moves + taught, "training_seconds": seconds}


def _format(path: Path, has_moves: bool = False) -> Format:
    return Format(unchanged, partial(_with_labels, path, has_moves))  # version 2 adds move layers


def save_network(network: Network, path: Path) -> None:
    header = {
        name: getattr(network, name) for name in ("output", "interface", "activation", "given", "training_seconds")
    }
    header |= network.preprocessing.describe()
    arrays: dict[str, Any] = {"header": json.dumps({"version": _format(path).version, **header})}
    arrays |= _named(network.layers, "")
    if network.rays:
        arrays |= _named(network.rays.layers, "ray_")
        arrays |= {f"ray_{name}": part for name, part in network.rays.wiring._asdict().items()}
    if scorer := network.scorer:
        prefix = next(prefix for prefix, (_, tables, *_) in SCORERS.items() if isinstance(scorer.tables, tables))
        arrays |= {prefix + name: part for name, part in (scorer.tables._asdict() | scorer.weights._asdict()).items()}
    with atomic(path) as scratch:
        np.savez_compressed(scratch, **arrays)


def load_network(path: Path) -> Network:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            check_size(path, sum(member.file_size for member in arrays.zip.infolist()), MAX_MODEL_BYTES)
            header = _format(path, "move_actions" in arrays).migrated(dict(json.loads(str(arrays["header"]))), path)
            layers = _layers(arrays, "")
            rays = _ray_layers(arrays) if "ray_picks" in arrays else None
            scorer = next((_scorer(arrays, prefix) for prefix in SCORERS if f"{prefix}actions" in arrays), None)
        output, activation = header["output"], header["activation"]
        has_output = output in ("argmax", "blend") if scorer else layers and output in OUTPUTS
        if not (has_output and "frames" in header and activation in ACTIVATIONS):
            raise ValueError("its header is incomplete")
        preprocessing, interface = Preprocessing.described_by(header), read_interface(header["interface"], path)
        labels = LABELS.validate_python((header["given"], header["training_seconds"]))
        return Network(layers, output, preprocessing, interface, activation, rays, scorer, *labels)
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


def _scorer(arrays: Any, prefix: str) -> Scorer:
    kind, tables, weights, whole = SCORERS[prefix]

    def read(name: str) -> Any:
        array = np.atleast_1d(arrays[prefix + name])
        return array.astype(np.int64, order="C", casting="safe") if name in whole else _matrix(array)

    return kind(tables(*map(read, tables._fields)), weights(*map(read, weights._fields)))


def _matrix(array: Any) -> Matrix:
    if array.dtype != np.float32 or not np.isfinite(array).all():
        raise ValueError("its weights are not all finite float32 numbers")
    return np.ascontiguousarray(array)
