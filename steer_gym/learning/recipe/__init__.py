"""The settings of training: what the user asked for, and what is chosen for the rest."""

from steer_gym.learning.recipe.choosing import load_recipe
from steer_gym.learning.recipe.fields import FORMAT, Recipe
from steer_gym.learning.recipe.request import Request

__all__ = ["FORMAT", "Recipe", "Request", "load_recipe"]
