"""The batches of all teams, stepped together."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.sim.batch import MAX_BYTES, Batch
from steer_gym.sim.compiler import specialise
from steer_gym.sim.data.arrays import ArraysList, Columns
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.roster import Meeting, Member, Roster
from steer_gym.sim.data.state import Agent, Body, EpisodeStats
from steer_gym.sim.episode.navigation import navigate
from steer_gym.sim.teams import stepping
from steer_gym.sim.threads import ThreadPool

NOTICE = "steer_gym: compiling the simulator for teams; this happens once and takes about 25 s."


class TeamBatch:
    """Only a `TeamSimulation` uses one. `indices` are those of worlds."""

    def __init__(self, batches: Mapping[str, Batch]) -> None:
        self.batches = dict(batches)
        # Whatever is connected for the largest agents is so for all.
        self.host = max(
            batches.values(), key=lambda batch: batch.scenario.largest.agent.radius + batch.scenario.agent.margin
        )
        worlds, counts = len(self.host.worlds.agents), [batch.scenario.agents for batch in batches.values()]
        everyone = sum(counts)
        if 4 * worlds * everyone**2 > MAX_BYTES:
            raise SteerGymError(f"num_envs = {worlds:,} would need over {MAX_BYTES >> 30} GB for {everyone:,} agents.")
        self.arenas = self.host.worlds.replaced(
            agents=Agent.zeros(worlds, everyone),
            targets=Columns(Body, worlds, 1 + everyone),
            stats=EpisodeStats.zeros(worlds, 1),
        )
        members = Member.zeros(worlds, everyone)
        members["team"] = np.repeat(np.arange(len(counts)), counts)
        members["number"] = np.concatenate([np.arange(count) for count in counts])
        self.rosters = Roster(members=members, last_touch=np.zeros((worlds, everyone, everyone), np.int32))
        self._teams = ArraysList([batch.worlds for batch in batches.values()])
        self._make_transients()

    def reset(self, indices: Array) -> None:
        """Start the episodes whose seeds are set."""
        for batch in self.batches.values():
            if batch.scenario.world.is_generated:
                batch.choose_layouts(indices)
            if batch.scenario.randomize:
                batch.call(stepping.draw, indices)
        self._pass_on_target_start(indices)
        unplaced = max(self._in_shares(self._reset_share, indices))
        if unplaced >= 0:
            raise SteerGymError(self._no_room(unplaced))

    def move(self, indices: Array) -> None:
        self._in_shares(self._move_share, indices)

    def judge(self, indices: Array) -> None:
        self._call(stepping.judge, 0, indices)

    def copy_from(self, other: "TeamBatch") -> None:
        for batch, theirs in zip(self.batches.values(), other.batches.values(), strict=True):
            batch.copy_from(theirs)
        for ours, others in ((self.arenas, other.arenas), (self.rosters, other.rosters)):
            for array, their_array in zip(ours.arrays(), others.arrays(), strict=True):
                array[...] = their_array

    def close(self) -> None:
        self._pool = ThreadPool(self.host.threads)

    def _in_shares(self, function: Callable[[int, Array], Any], indices: Array) -> list[Any]:
        threads = self.host.threads
        if threads == 1 or len(indices) < threads:
            return [function(0, indices)]
        return list(self._pool.map(function, list(enumerate(np.array_split(indices, threads)))))

    def _reset_share(self, thread: int, indices: Array) -> int:
        unplaced = self._call(stepping.reset, thread, indices, notice=NOTICE)
        if unplaced < 0:
            self._navigate(thread, indices)
        return unplaced

    def _move_share(self, thread: int, indices: Array) -> None:
        self._call(stepping.move, thread, indices, self._meetings[thread])
        self._navigate(thread, indices)

    def _navigate(self, thread: int, indices: Array) -> None:
        for batch in self.batches.values():
            if batch.navigates:
                batch.call(navigate, indices, scratch=batch.scratches[thread])

    def _call(self, entry: Any, thread: int, *arguments: Any, notice: str = "") -> Any:
        state = self.host.models, self.arenas, self.host.scratches[thread], self._teams, len(self.batches), self.rosters
        if entry not in self._entries:
            self._entries[entry] = specialise(entry, *state, *arguments, notice=notice)
        return self._entries[entry](*state, *arguments)

    def _pass_on_target_start(self, indices: Array) -> None:
        """The shared target starts where the first team that has it says: by its task, or by its list of goals."""
        for batch in self.batches.values():
            if batch.scenario.target_kind == "shared":
                given = batch.worlds.agents["given_target_start"][indices, 0]
                usual = batch.worlds.params["target"]["start"]
                usual = usual[indices] if len(usual) > 1 else usual
                self.arenas.agents["given_target_start"][indices, 0] = np.where(given["has_position"], given, usual)
                return

    def _no_room(self, index: int) -> str:
        episode = self.arenas.episode[index]
        if episode["unplaced"] >= 0:
            return self.host.no_room(index)
        start = f"in the episode with seed {episode['seed']}"
        if episode["unplaced"] == -1:
            return f"Found no room for the target {start}. Lower agent.clearance, or move target.start clear of walls."
        name = list(self.batches)[-2 - episode["unplaced"]]
        on_map = f" Is teams.{name}.agent.radius too large for the passages?" if self.host.scenario.world.map else ""
        return (
            f"Found no room for the team {name} and its targets {start}. Lower teams.{name}.count, "
            f"teams.{name}.spacing or target.min_distance, or move its starts apart and clear of walls and discs."
            f"{on_map}"
        )

    def _make_transients(self) -> None:
        everyone = self.rosters.members.shape[1]
        self._entries: dict[Any, Callable[..., Any]] = {}
        self._pool = ThreadPool(self.host.threads)
        self._meetings = [np.zeros(everyone * (everyone - 1) // 2, Meeting.dtype) for _ in range(self.host.threads)]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(("_entries", "_pool", "_meetings"))

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._make_transients()
