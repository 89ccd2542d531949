"""Pictures of an episode, with several policies side by side."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from steer_gym.evaluation.opponents import labels_of, load_opponents, name_opponents
from steer_gym.evaluation.rollout import Others, TimeStep, watch_episode
from steer_gym.policies.base import Policy, marked
from steer_gym.render.video import Picture, write_gif
from steer_gym.render.viewer import Viewer
from steer_gym.sim.data.scene import Snapshot

MOST_IN_A_ROW = 3
PAGE_FRAME_RATE = 20  # at most, per second
MOST_PAGE_FRAMES = 300


def episode_frames(
    policies: Mapping[str, Policy], seed: int, size: int, overlay: bool = False, others: Others = None
) -> Iterator[Picture]:
    """A picture for the start and for each step, until the last policy's episode has ended."""
    sequences = [_panel_frames(name, policy, seed, size, overlay, others) for name, policy in policies.items()]
    panels = [next(sequence) for sequence in sequences]
    while True:
        yield _tile(panels)
        fresh = [next(sequence, None) for sequence in sequences]
        if all(panel is None for panel in fresh):
            return
        panels = [old if new is None else new for old, new in zip(panels, fresh, strict=True)]


def trajectories(policies: Mapping[str, Policy], seed: int, size: int) -> Picture:
    """Each episode's end, with the whole paths of the agent and the target."""
    panels = []
    for name, policy in policies.items():
        viewer = viewer_for(name, policy, size)
        panels.append(whole_paths(viewer, watch_episode(policy, seed, name)))
    return _tile(panels)


def whole_paths(viewer: Viewer, time_steps: Iterable[TimeStep]) -> Picture:
    for time_step in time_steps:
        viewer.trail.extend(time_step.snapshot)
    return viewer.picture(time_step.snapshot, whole=True)


def short_gif(viewer: Viewer, snapshots: Sequence[Snapshot]) -> bytes:
    """A GIF for a web page, which leaves out frames to stay small, and pauses on the outcome."""
    world = viewer.scenario.world
    stride = max(world.steps_in(1 / PAGE_FRAME_RATE), math.ceil(len(snapshots) / MOST_PAGE_FRAMES))

    def pictures() -> Iterator[Picture]:
        for index, snapshot in enumerate(snapshots):
            viewer.trail.extend(snapshot)
            if (len(snapshots) - 1 - index) % stride == 0:
                yield viewer.picture(snapshot)

    file = io.BytesIO()
    write_gif(pictures(), file, world.step * stride, last_lasts=1.5)
    return file.getvalue()


def viewer_for(name: str, policy: Policy, size: int, others: Others = None) -> Viewer:
    opponents = name_opponents(policy.scenario, others or load_opponents(policy.scenario))
    return Viewer(policy.scenario, size, marked(name, policy.privileged), labels_of(opponents))


def _panel_frames(name: str, policy: Policy, seed: int, size: int, overlay: bool, others: Others) -> Iterator[Picture]:
    viewer = viewer_for(name, policy, size, others)
    for time_step in watch_episode(policy, seed, name, others):
        yield viewer.picture(time_step.snapshot, time_step.marks if overlay else None)


def _tile(panels: list[Picture]) -> Picture:
    rows = math.ceil(len(panels) / MOST_IN_A_ROW)
    columns = math.ceil(len(panels) / rows)
    panels = panels + [np.full_like(panels[0], 255)] * (rows * columns - len(panels))
    return np.vstack([np.hstack(panels[row * columns : (row + 1) * columns]) for row in range(rows)])
