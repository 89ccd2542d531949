"""A user's `Task`: what it is shown, when it is called, and the checks on what it returns."""
