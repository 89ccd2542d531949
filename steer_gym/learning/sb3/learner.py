"""Training one run with Stable-Baselines3: the curriculum, validation and checkpoints."""

import math
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv

from steer_gym._errors import SteerGymError
from steer_gym._files import write_bytes
from steer_gym.envs.sb3 import SteerVecEnv
from steer_gym.evaluation.workers import PROCESS_LOCK
from steer_gym.learning.recipe import Recipe
from steer_gym.learning.sb3.hardware import Hardware
from steer_gym.learning.sb3.imitation import imitate
from steer_gym.learning.sb3.models import learning_rate_of, network_of, new_model
from steer_gym.learning.sb3.samples import ChooseSamples
from steer_gym.learning.sb3.self_play import draw_opponents
from steer_gym.learning.sb3.tensorboard_log import TensorBoardLog
from steer_gym.learning.sb3.wrappers import wrapped
from steer_gym.learning.scoring.objective import objective_of, validation_seeds
from steer_gym.learning.storage.checkpoint import (
    RunProgress,
    has_stored_moves,
    load_model,
    read_progress,
    save_checkpoint,
)
from steer_gym.learning.storage.writer import RunWriter
from steer_gym.policies import Policy
from steer_gym.policies.adapters import ModelPolicy
from steer_gym.policies.interface import interface_of
from steer_gym.policies.look_ahead.policy import network_policy
from steer_gym.policies.network import Network
from steer_gym.policies.network_file import save_network
from steer_gym.policies.run_folder import CHECKPOINT, MODEL, POOL, WEIGHTS, Check
from steer_gym.scenario import Scenario
from steer_gym.sim.maths.formulas import episode_seed

PRIVILEGED_TEACHER = "a teacher that read the true state"
LAST_ENTROPY = 0.1  # of the `ent_coef` of a ring or of moves, to which it falls linearly
OnProgress = Callable[[int, list[dict[str, Any]]], None]  # takes the steps done, and the validations


@contextmanager
def isolated(threads: int = 1) -> Iterator[None]:
    """Lend the process's random generators to SB3, which seeds them, and put them back afterwards."""
    with PROCESS_LOCK, torch.random.fork_rng(devices=[]):
        python_state = random.getstate()
        numpy_state = np.random.get_state()  # noqa: NPY002
        usual_threads = torch.get_num_threads()
        torch.set_num_threads(threads)  # results depend on it
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
            torch.set_num_threads(usual_threads)


class _Pause(Exception):
    """Leaves SB3's loop between two updates."""


class _OnRolloutStart(BaseCallback):
    def __init__(self, function: Callable[[], None]) -> None:
        super().__init__()
        self._function = function

    def _on_rollout_start(self) -> None:
        self._function()

    def _on_step(self) -> bool:
        return True


class Learner:
    """The recipe has exactly one seed, the run has been created, and the caller holds its lock and is `isolated`."""

    def __init__(
        self, run: RunWriter, recipe: Recipe, scenario: Scenario, teacher: Policy | None, start: Network | None,
        hardware: Hardware,
    ) -> None:  # fmt: skip
        self.run = run
        self.hardware = hardware
        self.recipe = recipe
        self.scenario = scenario = run.against_copies(scenario)
        self.teacher = teacher
        self.seed = recipe.seeds[0]
        self.checkpoint = run.folder / CHECKPOINT
        self.objective = objective_of(scenario)
        self.stage: Scenario | None = None  # what the model's env now plays
        self.refill_until = 0
        self.interval = math.ceil(recipe.steps / recipe.validation.checks)  # steps between checkpoints
        self.interface = interface_of(recipe.as_seen(scenario))
        progress = read_progress(self.checkpoint) if self.checkpoint.is_file() else RunProgress()
        self._has_stored_moves = self.checkpoint.is_file() and has_stored_moves(self.checkpoint)
        self.history = progress.checks
        self.cpu_seconds = progress.cpu_seconds
        if self.checkpoint.is_file():
            self.model = load_model(self.checkpoint, self._env(scenario, 0), learning_rate_of(recipe), hardware.device)
            self.model.set_random_seed((self.seed + self.model.num_timesteps) % 2**32)
            if hasattr(self.model, "replay_buffer"):  # too large to save: the policy refills it before it learns
                self.refill_until = self.model.num_timesteps + self.model.learning_starts
        else:
            self.model = new_model(recipe, scenario, self._env(scenario, 0), self.seed, hardware.device)
            self._take_over(start)
        self.given = tuple(dict.fromkeys((*recipe.given, *getattr(self.model, "given", ()))))
        self.first_length = progress.first_length if self.steps else recipe.steps
        self.stages = recipe.stages(scenario, self.first_length)

    def _take_over(self, start: Network | None) -> None:
        """What others had or cost counts for this network too. SB3 stores these attributes in every checkpoint."""
        self.model.given = [PRIVILEGED_TEACHER] * bool(self.teacher and self.teacher.privileged)
        if start and start.scorer:
            self.model.policy.start_from(start.scorer.weights)
            self.model.given += start.given
            self.model.earlier_seconds = start.training_seconds or 0.0

    @property
    def training_seconds(self) -> float:
        return round(self.cpu_seconds + getattr(self.model, "earlier_seconds", 0.0), 1)

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    @contextmanager
    def started(self) -> Iterator[None]:
        """Open the log, and see that the run has its first checkpoint."""
        with closing(TensorBoardLog(self.run.folder / "tensorboard", self.model, self.recipe.imitation_steps)) as board:
            self.model.set_logger(board)
            self._start_clock()
            if self.history:
                self._publish()  # a kill may have come between the checkpoint and the files made from it
            else:
                if self.teacher is not None:
                    imitate(self.model, self.teacher.for_scenario(self.scenario), self.recipe)
                self._save_checkpoint()
            yield

    def take_turn(self, on_progress: OnProgress, rivals: Mapping[str, RunWriter]) -> None:
        """Train up to the next validation or the end of the stage. `rivals` are the other sides of self-play."""
        self._start_clock()
        self._train_to_checkpoint(on_progress, rivals)
        self._save_checkpoint()
        on_progress(self.steps, self.history)

    def _start_clock(self) -> None:
        self.began = self.hardware.cpu_seconds() - self.cpu_seconds

    def _train_to_checkpoint(self, on_progress: OnProgress, rivals: Mapping[str, RunWriter]) -> None:
        model = self.model
        recipe = self.recipe
        done = model.num_timesteps
        stage_end, stage = next((end, stage) for end, stage in self.stages if end > done)
        stop = min(stage_end, (done // self.interval + 1) * self.interval)
        if stage != self.stage:
            self.stage = stage
            model.set_env(self._env(stage, done))
        generator = np.random.default_rng([self.seed, done])
        for name, rival in rivals.items():
            lineup = draw_opponents(
                stage.of_team(name), rival.pool(), recipe.scripted_share, recipe.num_envs, generator
            )
            model.get_env().unwrapped._set_policy(name, lineup)
        gradient_steps = getattr(model, "gradient_steps", None)  # only off-policy algorithms have it

        def on_rollout_start() -> None:
            on_progress(model.num_timesteps, self.history)
            if gradient_steps is not None:
                model.gradient_steps = gradient_steps if model.num_timesteps >= self.refill_until else 0
            if recipe.network.ring or (recipe.network.moves and not self._has_stored_moves):
                share = 1 - (1 - LAST_ENTROPY) * min(model.num_timesteps / recipe.steps, 1)
                model.ent_coef = share * float(recipe.hyperparameters.get("ent_coef", 0))
            if model.num_timesteps >= stop:
                raise _Pause

        callbacks: list[BaseCallback] = [_OnRolloutStart(on_rollout_start)]
        if stage.agents > 1 or recipe.kept_share < 1:
            callbacks.append(ChooseSamples(recipe, stage.agents > 1))
        log_interval = 1 if gradient_steps is None else 200  # rollouts, or else episodes
        with suppress(_Pause), self._explained():
            # Asking for all the remaining steps keeps SB3's schedules on the whole run's clock.
            model.learn(recipe.steps - done, callbacks, log_interval=log_interval, reset_num_timesteps=False)
        if gradient_steps is not None:
            model.gradient_steps = gradient_steps

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Settings that pass every check can still make the weights overflow, which torch reports as these."""
        try:
            yield
        except SteerGymError:
            raise
        except (ValueError, RuntimeError, ArithmeticError) as error:
            cause = str(error).partition("\n")[0]
            raise SteerGymError(
                f"Training failed at step {self.model.num_timesteps:,}; check the learning rate, the hyperparameters "
                f"and the size of the rewards. {type(error).__name__}: {cause}"
            ) from error

    def _env(self, scenario: Scenario, steps_done: int) -> VecEnv:
        env = SteerVecEnv(scenario, self.recipe.num_envs, threads=self.hardware.threads)
        origin = np.array([self.seed], np.uint64)
        drawn = int(episode_seed(origin, np.uint64(0), np.uint64(steps_done))[0])
        # World i starts at this seed plus i, which is far from every validation and test seed.
        env.seed(drawn - drawn % 2**32 + 2**31)
        success_rate = self.history[-1]["success_rate"] if self.history else 0.0
        return wrapped(env, self.recipe, success_rate, self._has_stored_moves)

    def _network(self) -> Network | None:
        network = network_of(self.model.policy, self.recipe.network.preprocessing, self.interface)
        return network and replace(network, given=self.given, training_seconds=self.training_seconds)

    def _policy(self) -> Policy:
        if network := self._network():
            return network_policy(self.scenario, network, "The network")
        return ModelPolicy(self.scenario, self.model, self.recipe.network.preprocessing, self.interface)

    def _save_checkpoint(self) -> None:
        model = self.model
        seeds = validation_seeds(self.scenario, self.recipe.validation.episodes)
        score = self.objective.score(self._policy(), seeds, "The network")
        model.logger.record("validation/success_rate", score.success_rate)
        model.logger.record("validation/mean_reward", score.mean_reward)
        if score.value is not None:
            model.logger.record(f"validation/{self.objective.metric}", score.value)
        model.logger.dump(model.num_timesteps)
        self.cpu_seconds = self.hardware.cpu_seconds() - self.began
        check = {"steps": model.num_timesteps, "cpu_seconds": round(self.cpu_seconds, 1)}
        self.history.append(check | self.objective.recorded(score))
        history = tuple(Check(**each) for each in self.history)
        progress = RunProgress(first_length=self.first_length, history=history, cpu_seconds=self.cpu_seconds)
        save_checkpoint(model, self.interface, self.given, self.training_seconds, progress, self.checkpoint)
        self._publish()

    def _publish(self) -> None:
        """Bring the best weights and the record up to the checkpoint, which alone decides where training resumes."""
        history = self.history
        last = history[-1]
        # Validation meets only the scripted opponent, so in self-play its best may lose to every learned one.
        best = last if self.recipe.self_play else max(history, key=self.objective.rank_check)
        if best is last:
            weights = self.run.folder / MODEL
            write_bytes(weights, self.checkpoint.read_bytes())
            if network := self._network():
                weights = self.run.folder / WEIGHTS
                save_network(network, weights)
            if self.recipe.self_play:
                write_bytes(self.run.folder / POOL / f"{last['steps']:013}{weights.suffix}", weights.read_bytes())
        changes = {
            "steps": last["steps"],
            "cpu_seconds": last["cpu_seconds"],
            "finished": last["steps"] >= self.recipe.steps,
            "best": best,
            "history": history,
        }
        self.run.write_record(self.run.record | changes)
