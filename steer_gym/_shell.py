"""Commands for the user to paste."""

import os
import re
import shlex
from collections.abc import Iterable

IS_WINDOWS = os.name == "nt"


def shell_line(words: Iterable[str]) -> str:
    """Quoted for this system's shell."""
    return " ".join(map(_for_cmd if IS_WINDOWS else shlex.quote, words))


def _for_cmd(word: str) -> str:
    """cmd.exe knows only double quotes, and expands %NAME% even inside them."""
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # A program takes backslashes before a quote in pairs, and a doubled quote as a plain one.
    parts = (re.sub(r'(\\+)(?="|$)', r"\1\1", part).replace('"', '""') for part in word.split("%"))
    return "^%".join(f'"{part}"' for part in parts)
