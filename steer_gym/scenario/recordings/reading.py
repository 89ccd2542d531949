"""From a file to a checked Recording."""

import math
import re
import unicodedata
import warnings
from pathlib import Path

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym._files import named_path, read_text
from steer_gym._presets import FOLDER
from steer_gym.scenario.recordings.formats import Contents, Sample, parse
from steer_gym.scenario.recordings.recording import Recording
from steer_gym.scenario.recordings.text import BrokenLine

SIMULATED = "simulated"  # the name of the recording that ships
MAX_BYTES = 200_000_000
PLAUSIBLE_SPEED = (0.2, 2.2)  # m/s; a crowd that mostly stands has a median of 0.5
KNOWN_RATES = "ETH/UCY files run at 25 frames a second, but the eth scene (biwi_eth, seq_eth) at 15"
# Someone has left when their next sample is later by both of these. Shorter gaps are a tracker's dropouts.
ABSENCE_SECONDS = 2.0
ABSENCE_INTERVALS = 5  # of their usual interval between samples
Track = list[Sample]  # one person's, in order of time


def read_recording(source: str, fps: float | None = None) -> Recording:
    """Read any supported format. `fps` is needed where the file counts frames and states no rate."""
    path = FOLDER / "simulated.csv" if source == SIMULATED else named_path(source)
    if fps is not None and not 0 < fps < np.inf:
        raise SteerGymError(f"fps must be above 0, not {fps}.")
    try:
        contents = parse(read_text(path, MAX_BYTES))
        tracks = _tracks(list(contents.samples))
    except BrokenLine as error:
        raise SteerGymError(f"{path}, {error}.") from None
    if not tracks:
        raise SteerGymError(f"{path} holds no samples.")
    rate = _ticks_per_second(path, contents, fps)
    recording = _assemble(contents.format, _split_at_absences(path, tracks, rate), rate)
    speed = recording.median_speed
    if speed is not None and not PLAUSIBLE_SPEED[0] <= speed <= PLAUSIBLE_SPEED[1]:
        advice = "that time is in seconds"
        if contents.counts_frames:
            advice = f"the frame rate (fps = {rate:g}; {KNOWN_RATES})"
        warnings.warn(
            f"{path}: a median speed of {speed:.2f} m/s is implausible for walking. "
            f"Check {advice} and that positions are in metres.",
            stacklevel=2,
        )
    return recording


def _ticks_per_second(path: Path, contents: Contents, fps: float | None) -> float:
    if not contents.counts_frames:
        if fps is not None:
            warnings.warn(f"{path} has a time column, so fps = {fps:g} is not used.", stacklevel=3)
        return 1.0
    rates = contents.stated_rates
    stated = " and ".join(f"{rate:g}" for rate in rates)
    if fps is not None:
        if rates and not any(math.isclose(fps, rate, rel_tol=0.002) for rate in rates):
            warnings.warn(f"{path} states {stated} frames a second, but fps = {fps:g} is used.", stacklevel=3)
        return fps
    if len(rates) == 1:
        return rates[0]
    problem = f"states both {stated} frames a second" if rates else "does not say how many make a second"
    raise SteerGymError(f"{path} counts frames but {problem}. Set obstacles.fps (--fps for inspect). {KNOWN_RATES}.")


def _tracks(samples: list[Sample]) -> list[Track]:
    tracks: dict[str, Track] = {}
    for sample in sorted(samples, key=_time_and_place):
        track = tracks.setdefault(_plain_id(sample.id), [])
        if not track or track[-1].tick != sample.tick:
            track.append(sample)
        elif (track[-1].x, track[-1].y) != (sample.x, sample.y):
            first, second = sorted((track[-1].line, sample.line))
            raise BrokenLine(second, f"id {sample.id} is in two places at once (see line {first})")
    return list(tracks.values())


def _time_and_place(sample: Sample) -> tuple[float, float, float]:
    """An order in which neither the order of the rows nor the spelling of ids matters."""
    return sample.tick, sample.x, sample.y


def _plain_id(text: str) -> str:
    """One spelling for ids that look alike: `7.0` is `7`, and an accent is the same however it was typed."""
    if not text.isascii():
        visible = "".join(character for character in text if unicodedata.category(character) != "Cf")
        text = unicodedata.normalize("NFC", visible)
    return re.sub(r"^(\d+)[.,]0*$", r"\1", " ".join(text.split()))


def _split_at_absences(path: Path, tracks: list[Track], rate: float) -> list[Track]:
    """Someone who leaves and returns makes two tracks, so that nobody is invented in between."""
    intervals = [np.diff([sample.tick for sample in track]) / rate for track in tracks]
    everyones = _lower_median(np.concatenate(intervals))
    visits = []
    absences = []
    for track, seconds in zip(tracks, intervals, strict=True):
        usual = _lower_median(seconds) if len(seconds) > 1 else everyones
        returns = (np.flatnonzero(seconds > max(ABSENCE_SECONDS, ABSENCE_INTERVALS * usual)) + 1).tolist()
        visits += [track[start:end] for start, end in zip([0, *returns], [*returns, len(track)], strict=True)]
        absences += [(seconds[index - 1], track[index]) for index in returns]
    if absences:
        longest, sample = max(absences)
        warnings.warn(
            f"{path}: id {sample.id} is absent for {longest:g} s before line {sample.line}. Such gaps "
            f"({len(absences):,} in all) are left empty, and whoever returns counts as another person.",
            stacklevel=3,
        )
    return sorted(visits, key=lambda visit: _time_and_place(visit[0]))


def _lower_median(values: np.ndarray) -> float:
    return float(np.sort(values)[(len(values) - 1) // 2]) if len(values) else 0.0


def _assemble(format: str, tracks: list[Track], rate: float) -> Recording:
    person = np.repeat(np.arange(len(tracks)), [len(track) for track in tracks])
    ticks, x, y = np.array([_time_and_place(sample) for track in tracks for sample in track]).T
    return Recording(format, person, (ticks - ticks.min()) / rate, x + 1j * y)
