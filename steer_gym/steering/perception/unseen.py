"""Obstacles that the latest scan does not show: those that were seen before, and what the seen ones may become."""

from steer_gym.sim.compiler import kernel
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.geometry import closest_approach, cross, dot, length, norm2
from steer_gym.steering.perception.obstacles import COVER, MAX_REBOUNDS, MAX_REMEMBERED, Obstacle, ScanArrays
from steer_gym.steering.perception.odometry import Odometry
from steer_gym.steering.perception.rays import of_row, ray_before

SHORTEST_WALL = 0.5  # metres, for a disc to rebound from
HIDDEN_WALL = 2.5  # metres by which a wall may go on behind the discs before it


@kernel
def add_remembered(
    scan: ScanArrays, row: int, seen: int, old: Array, odometry: Odometry, dt: float, seconds: float
) -> int:
    """To the `seen` obstacles, add the `old` ones of the last `seconds` that have slipped past the rays."""
    rays, found, count = of_row(scan.rays, row), scan.found, seen
    for i in range(len(old)):
        obstacle = old[i]
        if obstacle.age + dt > seconds or count >= seen + MAX_REMEMBERED - 1:
            continue
        _move(obstacle, odometry, dt)
        if obstacle.velocity != 0:
            if not _is_seen_again(obstacle, found, seen) and not _is_gone(obstacle, rays, scan.distances[row]):
                found[count] = old[i]
                count += 1
        elif not _is_in_view(rays, obstacle.position + obstacle.extent * 0.5):
            found[count] = old[i]
            count += 1
        elif len(scan.doubts) == 0:  # it is sure of what stands still
            # Seen end on, a wall hides between two rays. Its ends are kept as points.
            for end in range(2 if obstacle.extent != 0 else 1):
                point = obstacle.position + obstacle.extent * end
                if not _is_covered(point, found, count):
                    found[count] = old[i]
                    found[count].position, found[count].extent = point, 0j
                    count += 1
    return count


@kernel
def _move(obstacle: Obstacle, odometry: Odometry, dt: float) -> None:
    obstacle.velocity *= odometry.rotation
    obstacle.extent *= odometry.rotation
    obstacle.position = obstacle.position * odometry.rotation + obstacle.velocity * dt - odometry.travel
    obstacle.age += dt


@kernel
def _is_in_view(rays: Array, point: complex) -> bool:
    return rays[len(rays) - 1].gap > 0 or ray_before(rays, point)[0] < len(rays) - 1


@kernel
def _is_covered(point: complex, found: Array, count: int) -> bool:
    for i in range(count):
        other = found[i]
        offset = other.position - point
        is_near = (
            norm2(closest_approach(offset, other.extent) if other.extent != 0 else offset) < (COVER + other.radius) ** 2
        )
        if is_near & (other.velocity == 0) & (not other.is_guess):
            return True
    return False


@kernel
def _is_seen_again(old: Obstacle, found: Array, count: int) -> bool:
    """If the disc is seen again, but by one ray only, the new sighting also takes over its radius."""
    for i in range(count):
        new = found[i]
        is_near = norm2(new.position - old.position) < max(old.radius, new.radius) ** 2
        if is_near and new.velocity != 0 and (norm2(new.velocity - old.velocity) < 0.25 or new.is_measured):
            if old.is_measured and not new.is_measured and norm2(new.velocity - old.velocity) < 1e-6:
                new.position, new.radius, new.is_measured = old.position, old.radius, True
            return True
    return False


@kernel
def _is_gone(disc: Obstacle, rays: Array, distances: Array) -> bool:
    """Whether a ray passes through the middle of the disc."""
    offset = disc.position - rays[0].origin
    for ray in rays:
        along = dot(ray.direction, offset)
        if abs(cross(ray.direction, offset)) < 0.6 * disc.radius and 0 < along < distances[ray.index]:
            return True
    return False


@kernel
def add_still_twins(found: Array, known: int) -> int:
    """For each disc that may only seem to move, add one that stays, so that no path counts on its making way."""
    count = known
    for i in range(known):
        if found[i].velocity != 0 and found[i].may_be_still and found[i].age == 0 and count < len(found) - MAX_REBOUNDS:
            found[count] = found[i]
            found[count].velocity = 0j
            count += 1
    return count


@kernel
def add_rebounds(found: Array, known: int, seconds: float) -> int:
    """For each disc that will meet a wall within `seconds`, add a second that bounces off. The first carries on."""
    count = known
    for disc in found[:known]:
        for wall in found[: known if disc.velocity != 0 else 0]:
            if norm2(wall.extent) < SHORTEST_WALL**2 or wall.is_guess:
                continue
            span = length(wall.extent)
            along = wall.extent * (1 / span)
            normal = along * (1j if cross(along, wall.position) < 0 else -1j)  # towards the agent
            closing, offset = -dot(disc.velocity, normal), disc.position - wall.position
            height = dot(offset, normal)
            if closing <= 0 or height < 0 or height - disc.radius > closing * seconds:
                continue
            time = max(height - disc.radius, 0.0) / closing
            velocity = disc.velocity + normal * (2 * closing)
            is_new = count < known + MAX_REBOUNDS
            for other in found[known:count]:  # a wall may be seen in several pieces
                is_new = is_new and norm2(other.velocity - velocity) > 1e-4
            if is_new and -HIDDEN_WALL < dot(offset + disc.velocity * time, along) < span + HIDDEN_WALL:
                rebound = found[count]
                rebound.position = disc.position + (disc.velocity - velocity) * time
                rebound.velocity, rebound.extent = velocity, 0j
                rebound.radius, rebound.age = disc.radius, -time
                count += 1
    return count
