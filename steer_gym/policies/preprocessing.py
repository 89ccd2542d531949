"""What stood between the env and a network in training: stacked frames and VecNormalize."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError
from steer_gym.policies.sb3_files import load_statistics
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.steering.memory import Memory

Inputs = NDArray[np.float32]
Padding = Literal["zero", "first"]  # what a stack holds for the steps before the episode
DIRECTIONS = ("heading", "orientation", "target_direction")  # blocks that hold a unit vector, or zero
COMMON_NAMES = ("vecnormalize.pkl", "vec_normalize.pkl")
MAX_FRAMES = 1024


@dataclass(frozen=True, eq=False)
class Normaliser:
    """A copy of VecNormalize's statistics, of one observation or of a whole stack."""

    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]
    clip: float

    def __call__(self, inputs: Inputs) -> Inputs:
        return np.clip((inputs - self.mean) / self.deviation, -self.clip, self.clip).astype(np.float32)


@dataclass(frozen=True)
class Preprocessing:
    """Frames lie side by side, oldest first. In a step, each moves 1 / its span of the way to the frame after it.

    So with spans of 1 they are the last observations, and a long span gives a slowly fading trace of the past.
    """

    frames: int = 1
    padding: Padding = "zero"
    normaliser: Normaliser | None = None
    spans: tuple[int, ...] = ()  # in steps, of all frames but the latest; by default 1

    @classmethod
    def described_by(cls, fields: Mapping[str, Any]) -> Self:
        """The reverse of `describe`, for a file's fields. ValueError if they are damaged."""
        frames, padding, spans = fields.get("frames", 1), fields.get("padding", "zero"), tuple(fields.get("spans", ()))
        has_frames = isinstance(frames, int) and 1 <= frames <= MAX_FRAMES and len(spans) in (0, frames - 1)
        if not (has_frames and padding in ("zero", "first") and all(type(span) is int and span > 0 for span in spans)):
            raise ValueError("its record of stacked frames is damaged")
        return cls(frames, padding, None, spans)

    def describe(self) -> dict[str, Any]:
        return {"frames": self.frames, "padding": self.padding, "spans": list(self.spans or [1] * (self.frames - 1))}

    def __call__(self, observations: Inputs, memory: Memory) -> Inputs:
        """The model's (batch, frames * size) inputs, from (batch, size) observations."""
        normaliser = self.normaliser
        if normaliser and len(normaliser.mean) == observations.shape[1]:
            return self._stacked(normaliser(observations), memory)
        stack = self._stacked(observations, memory)
        return normaliser(stack) if normaliser else stack

    def _stacked(self, observations: Inputs, memory: Memory) -> Inputs:
        if self.frames == 1:
            return observations
        stack, is_new = (
            memory.storage("frames", observations.dtype, self.frames, observations.shape[1]),
            memory.steps == 0,
        )
        stack[is_new] = observations[is_new, None] if self.padding == "first" else 0
        return self.push(stack, observations)

    def push(self, stack: Inputs, observations: Inputs) -> Inputs:
        """Move a (batch, frames, size) stack on by a step, and return a flat copy of it."""
        for frame, span in enumerate(self.spans or [1] * (self.frames - 1)):
            old, new = stack[:, frame], stack[:, frame + 1]
            old[:] = new if span == 1 else old + (new - old) / span
        stack[:, -1] = observations
        return stack.reshape(len(stack), self.frames * stack.shape[2]).astype(np.float32)


def find_preprocessing(
    model: Any, layout: ObservationLayout, frames: int, path: Path | None = None, statistics: Path | None = None
) -> Preprocessing:
    """Work out how `model` was fed, or refuse it.

    `path` is the zip that it came from, and `statistics` a saved VecNormalize that the user gave with it.
    """
    if (spans := getattr(getattr(model, "policy", model), "spans", None)) is not None:  # a ring
        return Preprocessing(frames, "first", None, spans)
    name = str(path or "The model")
    padding = _padding(model, frames, name) if frames > 1 else "zero"
    if not hasattr(model, "get_vec_normalize_env"):  # not an SB3 algorithm, so it keeps no trace of its training
        return Preprocessing(frames, padding)
    wrapper = load_statistics(statistics) if statistics else model.get_vec_normalize_env()
    was_rescaled = _was_rescaled(model, layout, wrapper)
    if wrapper is None and path and was_rescaled:
        wrapper = _statistics_beside(path)
    if wrapper is not None and wrapper.norm_obs:
        shape = getattr(wrapper.obs_rms, "mean", np.zeros(0)).shape
        if shape not in ((layout.size,), (frames * layout.size,)):
            raise SteerGymError(f"{name} takes {frames * layout.size} numbers, but its VecNormalize is for {shape}.")
        deviation = np.sqrt(wrapper.obs_rms.var + wrapper.epsilon)
        normaliser = Normaliser(wrapper.obs_rms.mean.copy(), deviation, float(wrapper.clip_obs))
        return Preprocessing(frames, padding, normaliser)
    if was_rescaled:
        raise SteerGymError(
            f"{name} was trained on other observations than the env's own, as under VecNormalize or another wrapper. "
            "Save VecNormalize's statistics beside the zip as vecnormalize.pkl, or name both as "
            "MODEL.zip+STATISTICS.pkl. For another wrapper, apply it in a predict() of your own."
        )
    return Preprocessing(frames, padding)


def _padding(model: Any, frames: int, name: str) -> Padding:
    """SB3 pads a stack with zeros. Gymnasium repeats the first observation, unless told otherwise."""
    low = np.asarray(getattr(model.observation_space, "low", np.zeros(frames)))
    by_frame = low.reshape(-1, frames)
    if np.any(low != low[0]) and np.all(by_frame == by_frame[:, :1]):  # only VecFrameStack orders the bounds so
        return "zero"
    with suppress(AttributeError):
        kind = model.get_env().get_attr("padding_type")[0]
        if kind in ("zero", "reset"):
            return "zero" if kind == "zero" else "first"
    raise SteerGymError(
        f"{name} takes {frames} stacked frames, but does not record what stood in for those before an episode. "
        "Load it with its env, as in PPO.load(path, env), and give that model; or stack the frames in a predict() "
        "of your own."
    )


def _was_rescaled(model: Any, layout: ObservationLayout, wrapper: Any) -> bool:
    """SB3 records no wrappers. Their only trace is in the last inputs, which it stores with every model."""
    inputs = model._last_obs
    if inputs is None:  # loaded with an env; an on-policy algorithm still has this, but only from under VecNormalize
        return wrapper is None and model._last_original_obs is not None and not hasattr(model, "replay_buffer")
    return not are_raw(inputs[:, -layout.size :], layout)


def are_raw(observations: Inputs, layout: ObservationLayout) -> bool:
    """Whether the env can give these (batch, size) observations, at whatever top speed."""
    space: Any = layout.space()
    is_outside = (observations < space.low) | (observations > space.high)
    if is_outside[:, layout.blocks["velocity"].stop :].any():
        return False
    directions = [layout.read(observations, name) for name in DIRECTIONS if name in layout]
    lengths = np.linalg.norm(np.reshape(directions, (-1, 2)), axis=1)
    return bool((np.isclose(lengths, 1, atol=1e-3) | (lengths == 0)).all())


def _statistics_beside(path: Path) -> Any:
    """The saved VecNormalize, under the names that SB3's CheckpointCallback, its manual and RL Zoo give it."""
    names = [f"{path.stem}/vecnormalize.pkl", *(f"{path.stem}_{name}" for name in COMMON_NAMES)]
    if checkpoint := re.fullmatch(r"(.+)_(\d+_steps)", path.stem):  # it needs the statistics of its own step
        names.append(f"{checkpoint[1]}_vecnormalize_{checkpoint[2]}.pkl")
    else:
        names += [f"{path.stem}.pkl", *COMMON_NAMES]
    return next((load_statistics(file) for name in names if (file := path.parent / name).is_file()), None)
