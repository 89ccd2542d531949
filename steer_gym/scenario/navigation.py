"""Former names."""


def needs_floor(scenario):
    return scenario.needs_floor
