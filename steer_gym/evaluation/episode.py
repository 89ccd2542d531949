"""One episode, step by step."""

import base64
import html
import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from steer_gym._files import write_text
from steer_gym.evaluation import arguments
from steer_gym.evaluation.columns import all_names
from steer_gym.evaluation.frames import short_gif, whole_paths
from steer_gym.evaluation.opponents import Opponents, labels_of, load_opponents, name_opponents
from steer_gym.evaluation.rollout import TimeStep, watch_episode
from steer_gym.evaluation.writers.titles import match_title
from steer_gym.policies import make_policy
from steer_gym.policies.base import marked
from steer_gym.policies.sb3_files import trusting
from steer_gym.render import video
from steer_gym.render.viewer import Viewer
from steer_gym.scenario import Scenario, ScenarioSource, load_scenario
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scene import Disc, Member, Snapshot

if TYPE_CHECKING:
    import pandas

INLINE_SIZE = 400  # pixels


def rollout(
    scenario: ScenarioSource, policy: Any, seed: int | None = None, *, trust: bool = False, **sections: Any
) -> "Episode":
    """Play the very episode that `evaluate` scores for this seed, which defaults to the first test seed.

    `policy` is anything that `load_policy` takes, and so is `trust`. Other keywords change the scenario, as in
    `load_scenario`: `team` names the team that it drives.
    """
    loaded = load_scenario(scenario, **sections)
    seed = arguments.first_seed(seed, loaded)
    (name,) = arguments.name_policies([policy])
    with trusting(trust):
        loaded_policy = make_policy(policy, loaded)
        others = load_opponents(loaded)
    time_steps = list(watch_episode(loaded_policy, seed, name, others))
    return Episode(loaded, seed, marked(name, loaded_policy.privileged), name_opponents(loaded, others), time_steps)


@dataclass(frozen=True, eq=False, repr=False)
class Episode:
    """What `rollout` returns. Action i was chosen from observation i, earned reward i and led to state i + 1.

    With teams, observations, actions and rewards have a second axis, over the agents of the team in play.
    """

    scenario: Scenario
    seed: int
    _title: str
    _opponents: Opponents
    _time_steps: list[TimeStep]

    @property
    def steps(self) -> int:
        return len(self._time_steps) - 1

    @property
    def outcome(self) -> str:
        return self.states[-1].outcome

    @cached_property
    def states(self) -> list[Snapshot]:
        """The true state at the start and after each step."""
        return [time_step.snapshot for time_step in self._time_steps]

    @cached_property
    def observations(self) -> Array:
        """(steps + 1, observation size)."""
        return np.array([time_step.observation for time_step in self._time_steps])

    @cached_property
    def actions(self) -> Array:
        """(steps, 2), or (steps,) if discrete, as `env.step` takes them."""
        return np.array([time_step.action for time_step in self._time_steps[:-1]])

    @cached_property
    def rewards(self) -> Array:
        """(steps,)."""
        return np.array([time_step.reward for time_step in self._time_steps[1:]])

    @cached_property
    def reward_terms(self) -> dict[str, Array]:
        """(steps,) for each `reward_<name>` of `info`. They sum to `rewards`."""
        steps = [time_step.reward_terms for time_step in self._time_steps[1:]]
        return {name: np.array([terms.get(name, 0.0) for terms in steps]) for name in all_names(steps)}

    def save(self, path: str | os.PathLike[str], *, size: int = 480, overlay: bool = False) -> None:
        """Write a GIF, an MP4, a PNG of the whole paths or a CSV of `to_pandas`'s rows, by the name's ending.

        `size` is in pixels across. `overlay` draws the forces and aims behind each decision in a video.
        """
        file = arguments.output_file(path, (*video.SUFFIXES, ".csv"), self.scenario)
        if file.suffix.lower() == ".csv":
            write_text(file, self.to_pandas().to_csv(index=False, lineterminator="\r\n"))
            return
        viewer = self._viewer(arguments.whole_number("size", size, *video.SIZES))
        if video.is_still(file, overlay):
            video.save([whole_paths(viewer, self._time_steps)], file, self.scenario.world.step)
        else:
            pictures = (viewer.picture(each.snapshot, each.marks if overlay else None) for each in self._time_steps)
            video.save(pictures, file, self.scenario.world.step)

    def __repr__(self) -> str:
        return (
            f"{self._title} on {match_title(self.scenario, self._opponents)}, seed {self.seed}: "
            f"{self.outcome} after {self.steps:,} steps "
            f"({self.states[-1].time:g} s), with a reward of {self.rewards.sum() / self.scenario.agents:.3f}"
            + " for each agent, on average"
            * (self.scenario.agents > 1)
        )

    def _repr_html_(self) -> str:
        gif = base64.b64encode(short_gif(self._viewer(INLINE_SIZE), self.states)).decode()
        return f'<img src="data:image/gif;base64,{gif}" alt="The episode"><p>{html.escape(repr(self))}</p>'

    def _viewer(self, size: int) -> Viewer:
        return Viewer(self.scenario, size, self._title, labels_of(self._opponents))

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for the start and one for each step, with the action and the reward that led to its state.

        With teams, each of those has a row for every agent, which the columns `agent` and `team` name. Only the team
        in play has actions and rewards.
        """
        import pandas

        scenario = self.scenario
        rows = [(state, member) for state in self.states for member in state.members or [_lone_member(state)]]
        is_own = np.array([member.team == scenario.team for _, member in rows])

        def own(values: Array, at_start: float) -> Array:
            column = np.full(len(rows), np.nan)
            column[is_own] = np.append(np.full(scenario.agents, at_start), values)
            return column

        is_running = np.array([member.outcome == "running" for _, member in rows])
        has_acted = is_running[is_own].reshape(self.steps + 1, -1)[:-1]
        parts = np.moveaxis(self.actions.reshape(*has_acted.shape, -1), -1, 0)
        actions = dict(zip(["action"] if len(parts) == 1 else ["action_0", "action_1"], parts, strict=True))
        nowhere = Disc((np.nan, np.nan), (np.nan, np.nan))
        targets = _motion_columns("target_", [member.target or nowhere for _, member in rows])
        columns = {
            "step": np.array([state.steps for state, _ in rows]),
            "time": np.round([state.time for state, _ in rows], 9),
            "agent": np.array([member.name for _, member in rows], object),
            "team": np.array([member.team for _, member in rows], object),
            **_motion_columns("", [member.body for _, member in rows]),
            "heading": np.array([member.heading for _, member in rows]),
            **(targets if scenario.has_target or scenario.teams else {}),
            **{name: own(np.where(has_acted, values, np.nan), np.nan) for name, values in actions.items()},
            **{name: own(values, 0.0) for name, values in {"reward": self.rewards, **self.reward_terms}.items()},
            "collisions": np.array([state.collisions for state, _ in rows]),
            "outcome": np.array([member.outcome for _, member in rows], object),
            "is_present": np.array([member.is_present for _, member in rows]),
        }
        left_out = ["collisions"] if scenario.teams else ["agent", "team", "is_present"]
        return pandas.DataFrame(columns).drop(columns=left_out)


def _lone_member(state: Snapshot) -> Member:
    return Member("", "", state.agent, state.heading, state.target, state.outcome, is_present=True)


def _motion_columns(prefix: str, bodies: list[Disc]) -> dict[str, Array]:
    values = np.array([(*body.position, *body.velocity) for body in bodies])
    return {prefix + name: values[:, index] for index, name in enumerate(("x", "y", "vx", "vy"))}
