"""Copies of users' functions and objects that share no state with the original, be it in a closure or a global."""

import io
import pickle
import random
import sys
from typing import Any

import cloudpickle
import numpy as np

from steer_gym._importing import is_users_file

GENERATORS: dict[type, Any] = {
    np.random.Generator: np.random.default_rng,
    np.random.RandomState: np.random.RandomState,
    random.Random: random.Random,
}


class Original:
    """An object as it is now. Raises whatever pickling it raises."""

    def __init__(self, source: Any) -> None:
        module = sys.modules.get(getattr(source, "__module__", ""))
        if is_users_file(getattr(module, "__file__", None)):
            cloudpickle.register_pickle_by_value(module)  # or the copies would share its globals
        generators: dict[int, tuple[int, type]] = {}  # by identity: its number and its kind

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, value: Any) -> Any:
                is_generator = type(value) in GENERATORS
                return generators.setdefault(id(value), (len(generators), type(value))) if is_generator else None

        file = io.BytesIO()
        Pickler(file).dump(source)
        self._content = file.getvalue()

    def copy(self, seed: int) -> Any:
        """Its random generators start from `seed`, or else every copy would draw the same numbers."""
        generators: dict[int, Any] = {}

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, key: Any) -> Any:
                number, kind = key
                start = int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
                return generators.setdefault(number, GENERATORS[kind](start))

        return Unpickler(io.BytesIO(self._content)).load()
