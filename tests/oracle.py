"""Slow, plain float64 geometry that shares no method with the core: it samples and bisects."""

import numpy as np


def wall_pairs(scenario):
    world = scenario.world
    x, y = world.width / 2, world.height / 2
    rings = [*world.polygons, *([((-x, -y), (x, -y), (x, y), (-x, y))] if world.walled else [])]
    lines = [*world.walls, *(ring + ring[:1] for ring in rings)]
    return [(complex(*line[i]), complex(*line[i + 1])) for line in lines for i in range(len(line) - 1)]


def segment_distance(points, start, end):
    share = np.clip(((points - start) / (end - start)).real, 0, 1)
    return np.abs(points - start - share * (end - start))


def cast(origin, direction, reach, discs, walls):
    """(distance, normal, velocity) of the first thing on a ray. `discs` are (centre, radius, velocity)."""
    hits = [(reach, 0j, 0j)]
    for centre, radius, velocity in discs:
        offset = (origin - centre) / direction
        roots = np.roots([1, 2 * offset.real, abs(offset) ** 2 - radius**2])
        if np.isreal(roots).all() and roots.real.min() > 0:
            distance = roots.real.min()
            hits.append((distance, (origin + distance * direction - centre) / radius, velocity))
    for start, end in walls:
        matrix = np.array([[direction.real, (start - end).real], [direction.imag, (start - end).imag]])
        if abs(np.linalg.det(matrix)) > 1e-12:
            distance, share = np.linalg.solve(matrix, [(start - origin).real, (start - origin).imag])
            normal = 1j * (end - start) / abs(end - start)
            if distance > 0 and 0 <= share <= 1:
                hits.append((distance, normal if (normal / direction).real < 0 else -normal, 0j))
    return min(hits, key=lambda hit: hit[0])


def gaps_along(start, end, radius, discs, walls, samples=4001):
    """The agent's gap to the nearest thing at many moments of a step. `discs` are (from, to, radius)."""
    moments = np.linspace(0, 1, samples)
    path = start + (end - start) * moments
    gaps = [np.abs(path - a - (b - a) * moments) - size for a, b, size in discs]
    gaps += [segment_distance(path, a, b) for a, b in walls]
    return np.min([*gaps, np.full(samples, np.inf)], axis=0) - radius
