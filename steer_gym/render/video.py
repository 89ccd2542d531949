"""Pictures into GIF, MP4 and PNG files."""

import itertools
import signal
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import GifImagePlugin, Image, ImageChops, ImageColor

from steer_gym._errors import SteerGymError, require
from steer_gym._files import atomic
from steer_gym.render import palette

Picture = NDArray[np.uint8]
SUFFIXES = (".gif", ".mp4", ".png")
SIZES = (160, 2000)  # the least and most pixels across an episode's picture
MP4_CODEC = ("-vcodec", "libx264", "-pix_fmt", "yuv420p", "-crf", "15")
SHORTEST_GIF_FRAME = 0.02  # seconds; browsers slow quicker frames down
UNCHANGED = 255  # the transparent colour of a GIF's later frames
LEAST_CONTRAST = 22  # of 255, between a blend and any other colour of a GIF; finer shades only make it larger


def is_still(path: Path, overlay: bool) -> bool:
    if path.suffix.lower() != ".png":
        return False
    if overlay:
        raise SteerGymError("The overlay needs a .gif or .mp4; a .png shows whole paths.")
    return True


def save(pictures: Iterable[Picture], path: Path, step: float) -> None:
    """One frame per picture, each lasting `step` seconds. A PNG holds the first picture."""
    suffix = path.suffix.lower()
    with atomic(path) as scratch:
        if suffix == ".png":
            Image.fromarray(next(iter(pictures))).save(scratch, optimize=True)
        elif suffix == ".gif":
            with scratch.open("wb") as file:
                write_gif(pictures, file, step)
        elif problem := _write_mp4(pictures, scratch, step):
            raise SteerGymError(f"Cannot write '{path}': {problem}")


def write_gif(pictures: Iterable[Picture], file: BinaryIO, step: float, last_lasts: float = 0.0) -> None:
    """Frame by frame, as Pillow's `save_all` would keep them all in memory. Each holds only what has changed."""
    if step < SHORTEST_GIF_FRAME:
        raise SteerGymError(f"A GIF cannot show steps under {SHORTEST_GIF_FRAME} s in true time; write an MP4.")
    rest = iter(pictures)
    first = next(rest)
    colours, pictures = _gif_colours(first), itertools.chain([first], rest)
    frames = (Image.fromarray(each).quantize(palette=colours, dither=Image.Dither.NONE) for each in pictures)
    previous = None
    for index, (frame, following) in enumerate(itertools.pairwise(itertools.chain(frames, [None]))):
        assert frame is not None
        # GIF counts hundredths of a second: round the running total, so that no error builds up.
        milliseconds = 10 * (round((index + 1) * step * 100) - round(index * step * 100))
        if following is None:
            milliseconds = max(milliseconds, round(last_lasts * 1000))
        if previous is None:
            file.writelines(GifImagePlugin.getheader(frame.copy(), info={"loop": 0, "optimize": False})[0])
            blocks = GifImagePlugin.getdata(frame, duration=milliseconds, disposal=1)
        else:
            patch, corner = _changes(frame, previous)
            blocks = GifImagePlugin.getdata(patch, corner, duration=milliseconds, disposal=1, transparency=UNCHANGED)
        file.writelines(blocks)
        blocks.clear()  # Pillow holds on to this list until the garbage collector runs
        previous = frame
    file.write(b";")  # the end of a GIF


def _changes(frame: Image.Image, previous: Image.Image) -> tuple[Image.Image, tuple[int, int]]:
    """The box round the pixels that differ, and its corner. A map's walls would fill most of the file otherwise."""
    box = ImageChops.subtract_modulo(frame, previous).getbbox() or (0, 0, 1, 1)
    new, old = np.asarray(frame.crop(box)), np.asarray(previous.crop(box))
    return Image.fromarray(np.where(new == old, np.uint8(UNCHANGED), new)), box[:2]


def _gif_colours(first: Picture) -> Image.Image:
    """Our colours, and the blends of them with the floor that anti-aliasing makes. For a level's art, there are also
    those that fill much of the first picture, and a coarse grid of all others. One table serves all frames."""
    names = [value for value in vars(palette).values() if isinstance(value, str) and value.startswith("#")]
    pure = np.array([ImageColor.getrgb(name) for name in dict.fromkeys(names)], float)
    blends = [colour * share + 255 * (1 - share) for share in np.linspace(1, 0, 16) for colour in pure]
    counts = Counter(map(tuple, first[::4, ::4].reshape(-1, 3).tolist()))
    common = [colour for colour, count in counts.most_common(64) if count > counts.total() / 500]
    table = [*pure, *np.array(common, float)]
    for colour in (*blends, *np.array(list(itertools.product(np.linspace(15, 240, 5), repeat=3)))):
        if np.abs(table - colour).max(axis=1).min() >= LEAST_CONTRAST:
            table.append(colour)
    image = Image.new("P", (1, 1))
    image.putpalette(np.round(table[:UNCHANGED]).astype(np.uint8).tobytes())
    return image


def _write_mp4(pictures: Iterable[Picture], path: Path, step: float) -> str | None:
    """Returns what went wrong, if anything. imageio-ffmpeg's own writer ignores ffmpeg's exit status."""
    try:
        program = require("imageio_ffmpeg", "video").get_ffmpeg_exe()
    except RuntimeError as error:
        return str(error)
    frames = iter(pictures)
    first = next(frames)
    height, width, _ = first.shape
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {1 / step} -i -".split()
    command = [program, "-y", "-xerror", "-loglevel", "error", *source, *MP4_CODEC, str(path.resolve())]
    with tempfile.TemporaryFile() as log:
        ffmpeg = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log)
        assert ffmpeg.stdin is not None
        is_whole = False
        try:
            for picture in itertools.chain([first], frames):
                try:
                    ffmpeg.stdin.write(picture.tobytes())
                except OSError:  # ffmpeg has stopped
                    break
            else:
                is_whole = True
        finally:
            ffmpeg.communicate()
        log.seek(0)
        complaints = " ".join(log.read().decode(errors="replace").split())
    if is_whole and ffmpeg.returncode == 0 and not complaints:
        return None
    if ffmpeg.returncode < 0:
        return f"ffmpeg was stopped: {signal.strsignal(-ffmpeg.returncode)}."
    return f"ffmpeg failed with status {ffmpeg.returncode}. {complaints[-400:]}".strip()
