"""PPO on Pursuit in plain Stable-Baselines3. `steer-gym train` adds checkpoints, validation and resuming.

python train/ppo.py [--steps N] [--out FILE.zip]
"""

import argparse
from pathlib import Path

import torch
from stable_baselines3 import PPO

import steer_gym

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=3_000_000)
parser.add_argument("--out", type=Path, default=Path("runs/ppo.zip"))
arguments = parser.parse_args()
if arguments.out.exists():
    parser.error(f"{arguments.out} exists; choose another --out")

torch.set_num_threads(1)  # a network this small gains nothing from more
model = PPO(
    "MlpPolicy",
    steer_gym.make_sb3_env("Pursuit", num_envs=256),
    n_steps=64,
    batch_size=2048,
    n_epochs=3,
    learning_rate=lambda remaining: 1e-3 * max(remaining, 0),
    gamma=0.99,
    gae_lambda=0.9,
    policy_kwargs={"net_arch": [128, 64], "activation_fn": torch.nn.ReLU, "log_std_init": -0.5},
    seed=0,
    device="cpu",
    verbose=1,
)
model.learn(arguments.steps, log_interval=10)
arguments.out.parent.mkdir(parents=True, exist_ok=True)
model.save(arguments.out)
print(steer_gym.evaluate("Pursuit", {"reynolds": "reynolds", "ppo": model}))
