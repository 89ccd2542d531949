"""Frozen, validated settings; their TOML files; the presets; recordings of people."""

from steer_gym.scenario.loading import ScenarioSource, load_scenario, load_unfitted
from steer_gym.scenario.saving import save_scenario
from steer_gym.scenario.scenario import Scenario

__all__ = ["Scenario", "ScenarioSource", "load_scenario", "load_unfitted", "save_scenario"]
