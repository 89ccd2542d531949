"""People's recorded tracks, whatever file they came from."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Recording:
    """Samples sorted by person, then time. People are numbered in order of appearance."""

    format: str  # in words, for `steer-gym inspect`
    person: NDArray[np.int64]
    time: NDArray[np.float64]  # seconds since the first sample
    position: NDArray[np.complex128]  # metres, x + yj

    @property
    def continues(self) -> NDArray[np.bool_]:
        """(samples,) whether the next sample is the same person's."""
        return np.append(self.person[1:] == self.person[:-1], False)

    @property
    def spans(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """(people,) times of each person's first and last sample."""
        last = ~self.continues
        return self.time[np.roll(last, 1)], self.time[last]

    @property
    def bounds(self) -> tuple[complex, complex]:
        x, y = self.position.real, self.position.imag
        return complex(x.min(), y.min()), complex(x.max(), y.max())

    @property
    def people(self) -> int:
        return int(self.person[-1]) + 1

    @property
    def seconds(self) -> float:
        return float(self.time.max())

    @property
    def median_speed(self) -> float | None:
        """Metres per second, over the steps between each person's consecutive samples."""
        steps = self.continues[:-1]
        speeds = np.abs(np.diff(self.position)[steps]) / np.diff(self.time)[steps]
        return float(np.median(speeds)) if len(speeds) else None

    @property
    def most_at_once(self) -> int:
        first, last = map(np.sort, self.spans)
        return int((np.searchsorted(first, first, "right") - np.searchsorted(last, first, "left")).max())

    @property
    def digest(self) -> str:
        """Identifies the content, so that saved results can say which data they were measured on."""
        return hashlib.sha256(self.person.tobytes() + self.time.tobytes() + self.position.tobytes()).hexdigest()

    def to_csv(self) -> str:
        rows = zip(self.time.tolist(), self.person.tolist(), self.position.tolist(), strict=True)
        return "time,id,x,y\n" + "".join(f"{t!r},{who},{at.real!r},{at.imag!r}\n" for t, who, at in rows)
