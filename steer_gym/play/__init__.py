"""The interactive window: `session` is the game, `app` its window and `inspector` its panel."""

from steer_gym.render import backend  # noqa: F401 (imports pygame quietly, before pygame_gui does)
