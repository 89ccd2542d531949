"""A small game on a Tiled level. Fetch the gold from the far room, and keep out of the guards' sight.

Move with the arrow keys or WASD, shut and open the gate with Space, and leave with Escape. The game owns the world;
steer_gym only chooses velocities, in the level's own pixels.

python baselines/chase_game.py [POLICY]
"""

import argparse
from pathlib import Path

import numpy as np
import pygame

import steer_gym

LEVEL = {"map": Path(__file__).with_name("manor.tmx"), "resolution": 1 / 32, "solid": ["walls"]}
SIZE, RADIUS, SIGHT, CONE = (960, 640), 0.3 * 32, 6 * 32, 100  # pixels, but for the cone's degrees
PLAYER_SPEED = 125
COLOURS = {"patrol": "seagreen", "chase": "red3", "search": "orange2", "return": "steelblue", "": "red3"}


class Game:
    def __init__(self, policy: str) -> None:
        sensor = {"sight": SIGHT / 32, "sight_angle": CONE}
        self.guards = steer_gym.load_controller(policy, "Pursuit", units="pixels", world=LEVEL, sensor=sensor)
        self.gate = pygame.Rect(0, 0, 32, 64).move_to(center=self.guards.places["gate"][0])
        corners = np.array([self.gate.topleft, self.gate.topright, self.gate.bottomright, self.gate.bottomleft])
        self.walls_with_gate = np.vstack([self.guards.walls, np.hstack([corners, np.roll(corners, 1, axis=0)])])
        self.gold = self.guards.places["gold"][0]
        self.restart("Fetch the gold. The arrow keys move you, and Space works the gate.")

    def restart(self, news: str) -> None:
        self.guards.reset()
        self.player, self.positions = self.guards.places["player"][0], self.guards.places["guard"]
        self.velocities = np.zeros_like(self.positions)
        self.news, self.is_shut = news, False

    @property
    def walls(self) -> np.ndarray:
        return self.walls_with_gate if self.is_shut else self.guards.walls

    def work_gate(self) -> None:
        doorway = self.gate.inflate(2 * RADIUS, 2 * RADIUS)
        self.is_shut = not self.is_shut and not any(map(doorway.collidepoint, [self.player, *self.positions]))

    def update(self, direction: np.ndarray, dt: float) -> None:
        if np.linalg.norm(self.positions - self.player, axis=1).min() < 2 * RADIUS:
            self.restart("Caught! Try again.")
        elif np.linalg.norm(self.gold - self.player) < 2 * RADIUS:
            self.restart("You have the gold!")
        self.player = kept_clear(self.player + direction * PLAYER_SPEED * dt, self.walls)
        self.velocities = self.guards.steer(self.positions, self.velocities, self.player, walls=self.walls, dt=dt)
        self.positions += self.velocities * dt

    def draw(self, screen: pygame.Surface, font: pygame.font.Font) -> None:
        screen.fill("antiquewhite")
        for position, heading, mode in zip(self.positions, self.guards.headings, self.guards.modes, strict=True):
            for angle in heading + np.radians([-CONE / 2, CONE / 2]):
                pygame.draw.aaline(
                    screen, COLOURS[mode], position, position + 40 * np.array([np.cos(angle), np.sin(angle)])
                )
            pygame.draw.aacircle(screen, COLOURS[mode], position, RADIUS)
            screen.blit(font.render(mode, True, COLOURS[mode]), np.add(position, (12, -24)))
        for x1, y1, x2, y2 in self.walls:
            pygame.draw.line(screen, "gray25", (x1, y1), (x2, y2), 3)
        pygame.draw.rect(screen, "saddlebrown", self.gate, 0 if self.is_shut else 1)
        pygame.draw.aacircle(screen, "gold", self.gold, RADIUS)
        pygame.draw.aacircle(screen, "purple", self.player, RADIUS)
        screen.blit(font.render(self.news, True, "black"), (36, 8))


def kept_clear(position: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """The game's own physics: the player is pushed out of the nearest wall, and in a corner out of the next."""
    starts, sides = walls[:, :2], walls[:, 2:] - walls[:, :2]
    for _ in range(2):
        shares = np.clip(((position - starts) * sides).sum(axis=1) / (sides**2).sum(axis=1), 0, 1)
        offsets = position - starts - shares[:, None] * sides
        nearest = offsets[np.linalg.norm(offsets, axis=1).argmin()]
        position = position + nearest * max(RADIUS / np.linalg.norm(nearest) - 1, 0)
    return position


def wanted_direction() -> np.ndarray:
    keys = pygame.key.get_pressed()
    x = (keys[pygame.K_RIGHT] or keys[pygame.K_d]) - (keys[pygame.K_LEFT] or keys[pygame.K_a])
    y = (keys[pygame.K_DOWN] or keys[pygame.K_s]) - (keys[pygame.K_UP] or keys[pygame.K_w])
    return np.array([x, y]) / max(np.hypot(x, y), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("policy", nargs="?", default="guard", help="the guards': a built-in name or a policy file")
    game = Game(parser.parse_args().policy)
    game.update(np.zeros(2), 0.001)  # the first call may compile, so it comes before the window
    pygame.font.init()
    pygame.display.set_caption("Chase")
    screen = pygame.display.set_mode(SIZE)
    font, clock = pygame.font.Font(None, 24), pygame.time.Clock()
    while True:
        for event in pygame.event.get():
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key == pygame.K_ESCAPE:
                return
            if key == pygame.K_SPACE:
                game.work_gate()
        game.update(wanted_direction(), min(clock.tick(60) / 1000, 0.05))
        game.draw(screen, font)
        pygame.display.flip()


if __name__ == "__main__":
    try:
        main()
    except steer_gym.SteerGymError as error:
        raise SystemExit(str(error)) from None
