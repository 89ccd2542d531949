"""Pictures into GIF, MP4 and PNG files."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from steer_gym._errors import SteerGymError, require
from steer_gym._files import atomic
from steer_gym.render import palette

Picture = NDArray[np.uint8]
SUFFIXES = (".gif", ".mp4", ".png")
SHORTEST_GIF_FRAME = 0.02  # seconds; browsers slow quicker frames down


def save(pictures: Iterable[Picture], path: Path, step: float) -> None:
    """One frame per picture, each lasting `step` seconds. A PNG holds the first picture."""
    suffix = path.suffix.lower()
    with atomic(path) as scratch:
        if suffix == ".png":
            Image.fromarray(next(iter(pictures))).save(scratch, optimize=True)
        elif suffix == ".gif":
            write_gif(pictures, scratch, step)
        else:
            _write_mp4(pictures, scratch, step)


def write_gif(pictures: Iterable[Picture], file: Path | BinaryIO, step: float, last_lasts: float = 0.0) -> None:
    if step < SHORTEST_GIF_FRAME:
        raise SteerGymError(f"A GIF cannot show steps under {SHORTEST_GIF_FRAME} s in true time; write an MP4.")
    colours = _gif_colours()
    first, *rest = (Image.fromarray(p).quantize(palette=colours, dither=Image.Dither.NONE) for p in pictures)
    # GIF counts hundredths of a second: round the running total, so that no error builds up.
    durations = np.diff(np.round(np.arange(len(rest) + 2) * step * 100)) * 10
    durations[-1] = max(durations[-1], last_lasts * 1000)
    first.save(file, "GIF", save_all=True, append_images=rest, duration=durations.tolist(), loop=0, optimize=False)


def _gif_colours() -> Image.Image:
    """Our colours, and the blends of them with the floor that anti-aliasing makes. One table serves all frames."""
    names = [value for value in vars(palette).values() if isinstance(value, str) and value.startswith("#")]
    pure = np.array([ImageColor.getrgb(name) for name in dict.fromkeys(names)], float)
    shares = np.linspace(1, 0, 256 // len(pure), endpoint=False)[:, None, None]
    image = Image.new("P", (1, 1))
    image.putpalette((pure * shares + 255 * (1 - shares)).round().astype(np.uint8).tobytes())
    return image


def _write_mp4(pictures: Iterable[Picture], path: Path, step: float) -> None:
    ffmpeg, frames = require("imageio_ffmpeg", "video"), iter(pictures)
    first = next(frames)
    writer = ffmpeg.write_frames(str(path.resolve()), first.shape[1::-1], fps=1 / step, macro_block_size=2, quality=7)
    writer.send(None)
    try:
        for picture in itertools.chain([first], frames):
            writer.send(np.ascontiguousarray(picture))
    finally:
        writer.close()
