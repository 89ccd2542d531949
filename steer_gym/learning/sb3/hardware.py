"""Where a run's network is trained. That is no part of its recipe, so a run may resume elsewhere."""

import time
from typing import NamedTuple

from steer_gym._errors import SteerGymError, require

MOST_THREADS = 256


class Hardware(NamedTuple):
    threads: int = 1  # of torch, and of the simulator
    device: str = "cpu"  # torch's name for it

    def check(self) -> None:
        if type(self.threads) is not int or not 1 <= self.threads <= MOST_THREADS:
            raise SteerGymError(f"threads must be a whole number from 1 to {MOST_THREADS}, not {self.threads!r}.")
        torch = require("torch", "train")
        try:
            torch.zeros(1, device=self.device).cpu()  # SB3 would fall back on the CPU without a word
        except (RuntimeError, AssertionError, TypeError, ImportError) as error:
            cause = str(error).partition("\n")[0][:200]
            raise SteerGymError(f"torch cannot use the device {self.device!r} here: {cause}") from None

    def cpu_seconds(self) -> float:
        # The process's clock also counts threads that have nothing to do with training.
        return time.thread_time() if self.threads == 1 else time.process_time()
