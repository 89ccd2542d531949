"""What `evaluate` returns."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from steer_gym._errors import SteerGymError
from steer_gym._files import check_output, write_json, write_text
from steer_gym.evaluation.result_data import ResultData, Summaries
from steer_gym.evaluation.writers import files, tables, text
from steer_gym.policies import Policy
from steer_gym.policies.loading import check_not_an_input

if TYPE_CHECKING:
    import pandas

SUFFIXES = (".json", ".csv", ".md", ".tex", ".html", ".gif")
GIF_SIZE = 480  # pixels across each policy's panel


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ResultData):
    """`print` it for the table. `result.policies[name][metric]` has `value`, `low` and `high`."""

    # What the report needs to replay episodes, and to say how. A loaded result has none of it.
    loaded_policies: dict[str, Policy] = field(default_factory=dict)
    loaded_opponents: dict[str, Policy] = field(default_factory=dict)  # by team
    policy_words: dict[str, str] = field(default_factory=dict)  # of those that a command line can name
    scenario_words: tuple[str, ...] = ()  # the scenario as it was named, then its `--set` options
    input_files: tuple[Path, ...] = ()  # the maps and recordings of every swept point

    @property
    def policies(self) -> Summaries:
        return self.figures.policies

    @property
    def comparisons(self) -> list[dict[str, Any]]:
        """Each other policy, and each group, against the first policy."""
        return self.figures.comparisons

    def to_dict(self) -> dict[str, Any]:
        """What `steer-gym eval --json` prints."""
        return files.summary_document(self)

    def to_pandas(
        self, rows: Literal["policies", "groups", "sweep", "episodes", "cross-play"] = "policies"
    ) -> "pandas.DataFrame":
        """A data frame with a row for each policy, or else for each group, swept point and policy, or episode.

        A metric's interval is in the columns `<metric>_low` and `<metric>_high`. "cross-play" gives the success
        rates of an evaluation with `against`, in a column for each opponent.
        """
        from steer_gym.evaluation.writers.data_frames import data_frame

        return data_frame(self, rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON, CSV (a row per episode), Markdown, LaTeX, the HTML report or a GIF, by the name's ending.

        The GIF shows the first episode, with the policies side by side.
        """
        file = Path(path)
        check_output(file, SUFFIXES)
        check_not_an_input(file, self.scenario, self.input_files)
        match file.suffix.lower():
            case ".json":
                write_json(file, files.whole_document(self))
            case ".csv":
                write_text(file, files.csv_text(self))
            case ".md":
                write_text(file, text.markdown([*tables.tables_of(self, every_metric=True), tables.origin(self)]))
            case ".tex":
                write_text(file, text.latex(tables.tables_of(self), tables.origin(self), tables.subject(self)))
            case ".html":
                from steer_gym.evaluation.replays import replay_failures
                from steer_gym.evaluation.writers.report import report_page

                replays = replay_failures(
                    self, self.loaded_policies, self.loaded_opponents, self.policy_words, self.scenario_words
                )
                write_text(file, report_page(self, replays))
            case ".gif":
                from steer_gym.evaluation.frames import episode_frames
                from steer_gym.render import video

                if not self.loaded_policies:
                    raise SteerGymError("A saved result holds no policies to draw. Use steer-gym render.")
                pictures = episode_frames(
                    self.loaded_policies, self.seeds.start, GIF_SIZE, others=self.loaded_opponents
                )
                video.save(pictures, file, self.scenario.world.step)

    def __repr__(self) -> str:
        return text.plain(tables.tables_of(self))

    def _repr_html_(self) -> str:
        return text.html(tables.tables_of(self))
