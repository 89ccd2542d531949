"""From a file to a checked Recording."""

import math
import re
import unicodedata
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym._files import named_path, read_text, refuse_nav2_file
from steer_gym._presets import FOLDER
from steer_gym.scenario.recordings.lines import BrokenLine
from steer_gym.scenario.recordings.recording import Recording

if TYPE_CHECKING:
    import pandas as pd

    from steer_gym.scenario.recordings.samples import Samples

SIMULATED = "simulated"  # the name of the recording that ships
MAX_BYTES = 200_000_000
# Median speeds in m/s. A crowd that mostly stands has 0.5. Beyond the second span, a unit or a column must be wrong.
WALKING_SPEED, POSSIBLE_SPEED = (0.2, 2.2), (0.005, 15.0)
KNOWN_RATES = "ETH/UCY files run at 25 frames a second, but the eth scene (biwi_eth, seq_eth) at 15"
# Someone has left when their next sample is later by both of these. Shorter gaps are a tracker's dropouts.
ABSENCE_SECONDS = 2.0
ABSENCE_INTERVALS = 5  # of their usual interval between samples


def read_recording(source: str, fps: float | None = None) -> Recording:
    """Read any supported format. `fps` is needed where the file counts frames and states no rate."""
    from steer_gym.scenario.recordings.samples import read_samples

    path = FOLDER / "simulated.csv" if source == SIMULATED else named_path(source)
    refuse_nav2_file(path)
    if fps is not None and not 0 < fps < np.inf:
        raise SteerGymError(f"fps must be above 0, not {fps}.")
    try:
        samples = read_samples(read_text(path, MAX_BYTES))
        table = _in_order(samples.table)
    except BrokenLine as error:
        raise SteerGymError(f"{path}, {error}.") from None
    rate = _ticks_per_second(path, samples, fps)
    table = table.assign(person=_people(path, table, rate)).sort_values("person", kind="stable")
    person, ticks, x, y = (table[name].to_numpy(copy=True) for name in ("person", "tick", "x", "y"))
    recording = Recording(samples.format, person, (ticks - ticks.min()) / rate, x + 1j * y)
    speed = recording.median_speed
    if speed is not None and not WALKING_SPEED[0] <= speed <= WALKING_SPEED[1]:
        clock = (
            f"the frame rate (fps = {rate:g}; {KNOWN_RATES})" if samples.counts_frames else "that time is in seconds"
        )
        message = (
            f"{path}: a median speed of {speed:.3g} m/s is implausible for walking. Check {clock}, that positions are "
            f"in metres, and that the file is rightly read as {samples.format}."
        )
        if speed and not POSSIBLE_SPEED[0] <= speed <= POSSIBLE_SPEED[1]:
            raise SteerGymError(message)
        warnings.warn(message, stacklevel=2)
    return recording


def _ticks_per_second(path: Path, samples: "Samples", fps: float | None) -> float:
    if not samples.counts_frames:
        if fps is not None:
            raise SteerGymError(
                f"{path} has a time column, so it takes no fps. Leave that out or, if the column counts frames, "
                "name it frame."
            )
        return 1.0
    rates = samples.stated_rates
    stated = " and ".join(f"{rate:g}" for rate in rates)
    if fps is not None:
        if rates and not any(math.isclose(fps, rate, rel_tol=0.002) for rate in rates):
            raise SteerGymError(
                f"{path} states {stated} frames a second, but fps is {fps:g}. Leave fps out, or correct the file."
            )
        return fps
    if len(rates) == 1:
        return rates[0]
    problem = f"states both {stated} frames a second" if rates else "does not say how many make a second"
    raise SteerGymError(f"{path} counts frames but {problem}. Set obstacles.fps (--fps for inspect). {KNOWN_RATES}.")


def _in_order(table: "pd.DataFrame") -> "pd.DataFrame":
    """By time and place, so that neither the order of the rows nor the spelling of ids matters, and with no repeats."""
    table = table.assign(id=table["id"].map({text: _plain_id(text) for text in set(table["id"])})).drop_duplicates()
    if len(twice := table[table.duplicated(["id", "tick"])]):
        who, tick = twice["id"].iloc[0], twice["tick"].iloc[0]
        first = ((table["id"] == who) & (table["tick"] == tick)).idxmax()
        raise BrokenLine(twice.index[0], f"id {who} is in two places at once (see line {first})")
    return table.sort_values(["tick", "x", "y"])


def _plain_id(text: str) -> str:
    """One spelling for ids that look alike: `7.0` is `7`, and an accent is the same however it was typed."""
    visible = "".join(character for character in text if unicodedata.category(character) != "Cf")
    return re.sub(r"^(\d+)[.,]0*$", r"\1", " ".join(unicodedata.normalize("NFC", visible).split()))


def _people(path: Path, table: "pd.DataFrame", rate: float) -> "pd.Series":
    """Numbers in order of appearance. Someone who leaves and returns gets two, so that nobody is invented between."""
    ids = table["id"]
    gaps = table["tick"].groupby(ids).diff() / rate
    own, everyones = gaps.groupby(ids), gaps.quantile(interpolation="lower")
    usual = own.transform("quantile", interpolation="lower").where(own.transform("count") > 1, everyones)
    returns = (gaps > ABSENCE_SECONDS) & (gaps > ABSENCE_INTERVALS * usual)
    if returns.any():
        line = gaps[returns].idxmax()
        warnings.warn(
            f"{path}: id {ids[line]} is absent for {gaps[line]:g} s before line {line}. Such gaps "
            f"({returns.sum():,} in all) are left empty, and whoever returns counts as another person.",
            stacklevel=3,
        )
    return table.groupby([ids, returns.groupby(ids).cumsum()], sort=False).ngroup()
