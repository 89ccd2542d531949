"""From a file to a checked Recording."""

import re
import warnings
from pathlib import Path

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym._files import named_path, read_text
from steer_gym.scenario.recording import Recording
from steer_gym.scenario.recording_formats import BrokenLine, Sample, parse

SIMULATED = "simulated"  # the name of the recording that ships
MAX_BYTES = 200_000_000
PLAUSIBLE_SPEED = (0.2, 2.2)  # m/s; a crowd that mostly stands has a median of 0.5
KNOWN_RATES = "ETH/UCY files run at 25 frames a second, but the eth scene (biwi_eth, seq_eth) at 15"


def read_recording(source: str, fps: float | None = None) -> Recording:
    """Read any supported format. `fps` is needed where the file counts frames rather than seconds."""
    path = Path(__file__).parent / "presets" / "simulated.csv" if source == SIMULATED else named_path(source)
    if fps is not None and not 0 < fps < np.inf:
        raise SteerGymError(f"fps must be above 0, not {fps}.")
    try:
        table = parse(read_text(path, MAX_BYTES))
        samples = list(table.samples)
        if not samples:
            raise SteerGymError(f"{path} holds no samples.")
        if table.counts_frames and fps is None:
            raise SteerGymError(
                f"{path} counts frames but does not say how many make a second. "
                f"Set obstacles.fps (--fps for inspect). {KNOWN_RATES}."
            )
        if fps is not None and not table.counts_frames:
            warnings.warn(f"{path} has a time column, so fps = {fps:g} is not used.", stacklevel=2)
        recording = _assemble(table.format, samples, fps if fps and table.counts_frames else 1.0)
    except BrokenLine as error:
        raise SteerGymError(f"{path}, {error}.") from None
    speed = recording.median_speed
    if speed is not None and not PLAUSIBLE_SPEED[0] <= speed <= PLAUSIBLE_SPEED[1]:
        advice = f"the frame rate (fps = {fps:g}; {KNOWN_RATES})" if table.counts_frames else "that time is in seconds"
        warnings.warn(
            f"{path}: a median speed of {speed:.2f} m/s is implausible for walking. "
            f"Check {advice} and that positions are in metres.",
            stacklevel=2,
        )
    return recording


def _assemble(format: str, samples: list[Sample], ticks_per_second: float) -> Recording:
    # In order of time and place, so that neither the order of rows nor the spelling of ids matters.
    samples.sort(key=lambda sample: (sample[1], sample[3], sample[4]))
    tracks: dict[str, list[Sample]] = {}
    for sample in samples:
        line, tick, who, *place = sample
        track = tracks.setdefault(re.sub(r"^(\d+)[.,]0*$", r"\1", who), [])
        if not track or track[-1][1] != tick:
            track.append(sample)
        elif list(track[-1][3:]) != place:
            first, second = sorted((track[-1][0], line))
            raise BrokenLine(second, f"id {who} is in two places at once (see line {first})")
    person = np.repeat(np.arange(len(tracks)), [len(track) for track in tracks.values()])
    ticks, x, y = np.array([(s[1], s[3], s[4]) for track in tracks.values() for s in track]).T
    return Recording(format, person, (ticks - ticks.min()) / ticks_per_second, x + 1j * y)
