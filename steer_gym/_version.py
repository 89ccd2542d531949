__version__ = "0.3.0"


def versions(*libraries: str) -> dict[str, str]:
    """What stored results record about the software that made them."""
    import platform
    from importlib.metadata import version

    found = {name: version(name) for name in ("gymnasium", "numba", "numpy", "scipy", *libraries)}
    return {"steer_gym": __version__, "python": platform.python_version(), **found}
