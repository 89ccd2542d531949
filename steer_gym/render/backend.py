"""pygame, imported without its greeting, and the font that all pictures use."""

import importlib.util
import os
from pathlib import Path

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import pygame

__all__ = ["font", "pygame"]


def font(size: int) -> pygame.font.Font:
    """DejaVu Sans from Matplotlib's files, the same on every machine; or else pygame's own."""
    pygame.font.init()
    spec = importlib.util.find_spec("matplotlib")
    path = Path((spec and spec.origin) or "").parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
    return pygame.font.Font(path, size) if path.is_file() else pygame.font.Font(None, round(size * 1.5))
