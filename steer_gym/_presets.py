"""The presets' names, apart from `scenario` so that registering the envs imports nothing heavy."""

PRESETS = ("Pursuit", "PursuitHard", "Search", "Arrive", "Evade", "Wander", "CrowdNav", "Replay")
