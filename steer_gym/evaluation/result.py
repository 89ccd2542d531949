"""What `evaluate` and `benchmark` return."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from steer_gym._errors import SteerGymError
from steer_gym._files import write_json, write_text
from steer_gym.evaluation.aggregate import Aggregate
from steer_gym.evaluation.arguments import output_file
from steer_gym.evaluation.result_data import Replays, ResultData, Series, Summaries
from steer_gym.evaluation.writers import files, series_tables, tables, text
from steer_gym.policies import Policy

if TYPE_CHECKING:
    import pandas

TABLE_SUFFIXES = (".json", ".csv", ".md", ".tex", ".html")
SUFFIXES = (*TABLE_SUFFIXES, ".gif")
GIF_SIZE = 480  # pixels across each policy's panel
MOST_REPLAYS = 9
MOST_REPLAYS_OF_A_TASK = 3  # in a benchmark


class _Printed:
    def tables(self, every_metric: bool = False) -> list[text.TextTable]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return text.plain(self.tables())

    def _repr_html_(self) -> str:
        return text.html(self.tables())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ResultData, _Printed):
    """`print` it for the table. `result.policies[name][metric]` has `value`, `low` and `high`."""

    # What the report needs to replay episodes, and to say how. A loaded result has none of it.
    loaded_policies: dict[str, Policy] = field(default_factory=dict)
    loaded_opponents: dict[str, Policy] = field(default_factory=dict)  # by team
    policy_words: dict[str, str] = field(default_factory=dict)  # of those that a command line can name
    scenario_words: tuple[str, ...] = ()  # the scenario as it was named, then its `--set` options
    input_files: tuple[Path, ...] = ()  # the maps and recordings of every swept point

    def to_dict(self) -> dict[str, Any]:
        """What `steer-gym eval --json` prints."""
        return files.document(self)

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
        file = output_file(path, SUFFIXES, self.scenario, self.input_files)
        match file.suffix.lower():
            case ".json":
                write_json(file, files.document(self, with_episodes=True))
            case ".csv":
                write_text(file, files.csv_text(self))
            case ".md":
                write_text(file, text.markdown([*self.tables(every_metric=True), tables.origin([self])]))
            case ".tex":
                write_text(file, text.latex(self.tables(), tables.origin([self]), tables.subject(self)))
            case ".html":
                from steer_gym.evaluation.writers.report import result_page

                write_text(file, result_page(self, self.tables(every_metric=True), self.replays(MOST_REPLAYS)))
            case ".gif":
                from steer_gym.evaluation.frames import episode_frames
                from steer_gym.render import video

                if not self.loaded_policies:
                    raise SteerGymError("A saved result holds no policies to draw. Use steer-gym render.")
                pictures = episode_frames(
                    self.loaded_policies, self.seeds.start, GIF_SIZE, others=self.loaded_opponents
                )
                video.save(pictures, file, self.scenario.world.step)

    def tables(self, every_metric: bool = False) -> list[text.TextTable]:
        own = tables.tables_of(self, every_metric) + series_tables.sweep_tables(self, every_metric)
        if every_metric:
            own.append(tables.every_metric(self))
        return [table.printable() for table in own]

    def replays(self, most: int) -> Replays | None:
        from steer_gym.evaluation.replays import replay_failures

        return replay_failures(
            self, self.loaded_policies, self.loaded_opponents, self.policy_words, self.scenario_words, most
        )


@dataclass(frozen=True, eq=False, repr=False)
class Benchmark(_Printed):
    """`print` it for the tables. `policies` and `comparisons` are as a Result's, of the success over all tasks."""

    series: Series  # with a point for each task
    aggregate: Aggregate

    @property
    def tasks(self) -> dict[str, Result]:
        names = [name for (name,) in self.series.points]
        return dict(zip(names, cast(list[Result], self.series.results), strict=True))

    @property
    def policies(self) -> Summaries:
        return self.aggregate.policies

    @property
    def comparisons(self) -> list[dict[str, Any]]:
        return self.aggregate.comparisons

    @property
    def given(self) -> dict[str, tuple[str, ...]]:
        """What each policy had beyond its observation, on any task."""
        return {name: tables.given(self.series.results, name) for name in self.series.methods}

    def to_dict(self) -> dict[str, Any]:
        """What `steer-gym benchmark --json` prints."""
        return files.benchmark_document(self.series, self.aggregate)

    def to_pandas(self, rows: Literal["policies", "runs", "episodes"] = "policies") -> "pandas.DataFrame":
        """A data frame with a row for each task and policy, or else for each of their training runs or episodes."""
        from steer_gym.evaluation.writers.data_frames import benchmark_frame

        return benchmark_frame(self.series, rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON, CSV (a row per episode), Markdown, LaTeX or the HTML report, by the name's ending."""
        results = list(self.tasks.values())
        file = output_file(path, TABLE_SUFFIXES, None, [each for result in results for each in result.input_files])
        match file.suffix.lower():
            case ".json":
                write_json(file, files.benchmark_document(self.series, self.aggregate, with_episodes=True))
            case ".csv":
                write_text(file, files.benchmark_csv_text(self.series))
            case ".md":
                write_text(file, text.markdown([*self.tables(), tables.origin(results)]))
            case ".tex":
                write_text(file, text.latex(self.tables(), tables.origin(results), series_tables.BENCHMARK))
            case ".html":
                from steer_gym.evaluation.writers.report import benchmark_page

                replays = [result.replays(MOST_REPLAYS_OF_A_TASK) for result in results]
                write_text(file, benchmark_page(self.series, self.tables(), replays))

    def tables(self, every_metric: bool = False) -> list[text.TextTable]:
        own = series_tables.benchmark_tables(self.series, self.aggregate)
        if every_metric:
            own += [tables.every_metric(each, f"Every metric on {name}") for name, each in self.tasks.items()]
        return [table.printable() for table in own]
