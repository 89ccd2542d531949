"""A team of agents."""

import os
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainSerializer

from steer_gym.scenario.sections.agent import AgentSettings, SensorSettings
from steer_gym.scenario.sections.fields import MAX_AGENTS, Amount, Size, setting
from steer_gym.scenario.sections.rules import RewardSettings, TaskSettings
from steer_gym.scenario.settings import Settings
from steer_gym.scenario.task import ONLY_IN_PYTHON

TARGET_WORDS = ("shared", "own", "opposite")


def _checked_policy(source: Any) -> Any:
    if source == "" or isinstance(source, int | float | list | tuple | dict | None):
        raise ValueError(f"give a policy's name, its file or, in Python, the policy itself, not {source!r}")
    return os.fspath(source) if isinstance(source, os.PathLike) else source


def _name_of_policy(source: Any) -> str:
    return source if isinstance(source, str) else getattr(source, "__name__", type(source).__name__) + ONLY_IN_PYTHON


PolicySource = Annotated[Any, AfterValidator(_checked_policy), PlainSerializer(_name_of_policy, when_used="json")]


class TeamSettings(Settings):
    count: Annotated[int, Field(ge=1, le=MAX_AGENTS)] = setting(1, "", "The number of agents.", is_fixed=True)
    policy: PolicySource = setting("reynolds", "", "The policy that drives the agents when nobody else does.")
    target: str = setting(
        "shared",
        "",
        'What each agent\'s target is: the one that `[target]` describes ("shared"), a still one of its "own", the '
        'point "opposite" its start across the centre, or, given a team\'s name, the nearest member of that team.',
    )
    placement: Literal["random", "circle", "group"] = setting(
        "random",
        "",
        "Whether the agents start anywhere, or evenly round a circle and facing its centre, or together. A circle or "
        "a group is centred on `agent.start`, if that is given.",
    )
    spread: Size = setting(4.0, "m", "The radius of that circle or group.")
    jitter: Amount = setting(0.0, "m", "Each start on the circle is moved within a square of this side.")
    spacing: Amount = setting(0.1, "m", "The least gap between an agent and any other at the start.")
    when_finished: Literal["leave", "stay"] = setting(
        "leave", "", "Whether an agent whose episode has ended leaves the world, or stands in the others' way."
    )
    group_range: Size = setting(
        2.0, "m", "For the metrics, team-mates whose centres are this near belong to one group.", is_fixed=True
    )
    agent: AgentSettings = Field(default_factory=AgentSettings)
    sensor: SensorSettings = Field(default_factory=SensorSettings)
    task: TaskSettings = Field(default_factory=TaskSettings)
    reward: RewardSettings = Field(default_factory=RewardSettings)

    @classmethod
    def _known_keys(cls) -> list[str]:
        of_sections = [f"agent.{name}" for name in AgentSettings.model_fields] + ["task.goal"]
        return [*cls.model_fields, *of_sections]
