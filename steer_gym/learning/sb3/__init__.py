"""Learning with Stable-Baselines3. Most of these import torch, so others import them only when they train."""
