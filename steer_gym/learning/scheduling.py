"""Training the runs of a plan, here or on workers. The sides of self-play take turns."""

import math
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from steer_gym.evaluation.workers import InlineExecutor, submit
from steer_gym.learning.planning import Job, Plan, check_folder
from steer_gym.learning.sb3.hardware import Hardware
from steer_gym.learning.storage.writer import RunWriter

CHUNKS = 4  # how often a worker returns its run, and so the most that a lost worker can cost
OnRunProgress = Callable[[RunWriter, int, list[dict[str, Any]]], None]  # takes the run, its steps and its validations
Match = Sequence[Job]  # the sides of one seed


def train_runs(
    plan: Plan, flags: list[str], hardware: Hardware, executor: Executor, on_progress: OnRunProgress
) -> None:
    """`flags` names the fields that flags gave, for each run's record."""
    matches = list(zip(*plan.values(), strict=True))
    with ExitStack() as locks:
        for job in (job for match in matches for job in match):
            locks.enter_context(job.run.locked())
            check_folder(job)  # again, as another process may have trained here since
        for match in matches:
            _store(match, flags)
        if isinstance(executor, InlineExecutor):
            for match in matches:
                _take_turns(match, hardware, on_progress)
        else:
            _train_on_workers(matches, hardware, executor, on_progress)


def _store(match: Match, flags: list[str]) -> None:
    for job in match:
        if job.is_new:
            job.run.create(job.recipe, job.scenario, flags)
        else:
            job.run.extend(job.recipe.steps, flags)
        if job is match[0] and job.recipe.self_play:
            job.run.write_parent_scenario(job.scenario)


def _take_turns(match: Match, hardware: Hardware, on_progress: OnRunProgress, share: float = 1.0) -> None:
    """Train each side for this share of its steps, or to its end. Whichever is furthest behind has the next turn."""
    from steer_gym.learning.sb3.learner import Learner, isolated

    with isolated(hardware.threads), ExitStack() as logs:
        learners = [Learner(job.run, job.recipe, job.scenario, job.teacher, job.start, hardware) for job in match]
        ends = [min(each.steps + math.ceil(share * each.recipe.steps), each.recipe.steps) for each in learners]
        for learner in learners:
            logs.enter_context(learner.started())
            on_progress(learner.run, learner.steps, learner.history)
        while waiting := [each for each, end in zip(learners, ends, strict=True) if each.steps < end]:
            learner = min(waiting, key=lambda each: each.steps // each.interval)
            rivals = {each.scenario.team: each.run for each in learners if each is not learner}
            learner.take_turn(partial(on_progress, learner.run), rivals)


def _train_on_workers(
    matches: Sequence[Match], hardware: Hardware, executor: Executor, on_progress: OnRunProgress
) -> None:
    def submit_chunk(match: Match) -> Any:
        return submit(executor, _train_chunk, match, hardware, [job.run.pack() for job in match])

    pending = {submit_chunk(match): match for match in matches}
    while pending:
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            match = pending.pop(future)
            for job, files in zip(match, future.result(), strict=True):
                job.run.unpack(files)
                record = job.run.record
                on_progress(job.run, record["steps"], record["history"])
            if not all(job.run.record["finished"] for job in match):
                pending[submit_chunk(match)] = match


def _train_chunk(match: Match, hardware: Hardware, packs: Sequence[dict[str, bytes]]) -> list[dict[str, bytes]]:
    """Train part of each side's run in a folder of the worker's own, and return their files."""
    with tempfile.TemporaryDirectory() as folder:
        here = [job._replace(run=RunWriter(Path(folder, str(number)))) for number, job in enumerate(match)]
        for job, files in zip(here, packs, strict=True):
            job.run.unpack(files)
        _take_turns(here, hardware, lambda *progress: None, 1 / CHUNKS)
        return [job.run.pack() for job in here]
