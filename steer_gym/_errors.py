"""The error that stands for a user's mistake, and helpers that word it."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class SteerGymError(ValueError):
    """Bad input. The message names the cause; the command line shows it without a traceback."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or lists them when none is near."""
    names = list(choices)
    nearest = difflib.get_close_matches(word.lower(), [name.lower() for name in names], n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean '{next(name for name in names if name.lower() == nearest[0])}'?"
    return f"Choose from: {', '.join(names)}." if names else "It takes none."


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise SteerGymError(
            f"This needs {error.name}, which is not installed. "
            f'In your steer_gym checkout, run: pip install ".[{extra}]"'
        ) from None
