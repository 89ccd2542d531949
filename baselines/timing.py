"""Timing pieces of work in turns, in this process or in others. It needs only the standard library."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROUNDS, SECONDS = 20, 0.1  # many short rounds, since a shared machine is quiet only in spells
Work = Callable[[], int]  # does some steps, and returns how many
Timer = Callable[[], float]  # times one round, and returns the steps per second


def timer(work: Work, clock: Callable[[], float] = time.process_time) -> Timer:
    def one_round() -> float:
        began, steps = clock(), 0
        while (elapsed := clock() - began) < SECONDS:
            steps += work()
        return steps / elapsed

    work()  # compilation and caches are not timed
    return one_round


def best_rates(timers: dict[str, Timer]) -> dict[str, float]:
    """Timers take turns, so that a slow spell hits them alike. Other load only ever slows one, so the best counts."""
    rounds = [{name: each() for name, each in timers.items()} for _ in range(ROUNDS)]
    return {name: max(rates[name] for rates in rounds) for name in timers}


def serve(name: str, work: Work) -> None:
    """The other end of `Program`: print the name, and then time a round for each line of input."""
    one_round = timer(work)
    print(f"ready {name}", flush=True)
    for _ in sys.stdin:
        print(one_round(), flush=True)


class Program:
    """A timer in a process of its own, which may have other packages. Its name is None if it could not start."""

    def __init__(self, *command: object, **environment: str) -> None:
        self.process = subprocess.Popen(
            [*map(str, command)],
            cwd=Path(__file__).parent,
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        greetings = (line.split(maxsplit=1)[1].strip() for line in self.process.stdout if line.startswith("ready "))
        self.name = next(greetings, None)

    def __call__(self) -> float:
        print(file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())

    def __del__(self) -> None:
        self.process.communicate()


def run(*command: object, **environment: str) -> tuple[str, float]:
    """What a command prints, and the seconds that it takes."""
    began = time.perf_counter()
    done = subprocess.run(
        [*map(str, command)],
        cwd=Path(__file__).parent,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout, time.perf_counter() - began


def peak_megabytes(code: str, **environment: str) -> float:
    report = "; import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    # Through a shell that forks, or the child would start with this process's own peak.
    return int(run("sh", "-c", '"$0" -c "$1"; true', sys.executable, code + report, **environment)[0]) / 1024
