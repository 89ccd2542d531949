from collections import defaultdict

import numpy as np
import pygame

import chase_game
from chase_game import RADIUS, Game

STILL, RIGHT = np.zeros(2), np.array([1.0, 0.0])


def test_a_guard_that_sees_the_player_catches_it():
    game = Game("guard")
    game.player = np.array([270.0, 150.0])  # on the gallery's patrol
    for _ in range(300):
        game.update(STILL, 1 / 30)
    assert game.news.startswith("Caught")


def test_the_gate_stops_the_player():
    game = Game("guard")
    game.player = np.array([280.0, 448.0])
    game.work_gate()
    for _ in range(20):
        game.update(RIGHT, 1 / 30)
    assert game.player.round(6).tolist() == [320 - RADIUS, 448]


def test_a_key_moves_the_player_on_the_screen_and_escape_leaves(monkeypatch):
    places = []

    def flip():
        places.append(
            np.array(pygame.mask.from_threshold(pygame.display.get_surface(), "purple", (1, 1, 1)).centroid())
        )
        if len(places) == 5:
            pygame.event.post(pygame.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE))

    monkeypatch.setattr("sys.argv", ["chase_game.py"])
    monkeypatch.setattr(pygame.key, "get_pressed", lambda: defaultdict(bool, {pygame.K_UP: True}))
    monkeypatch.setattr(pygame.display, "flip", flip)
    chase_game.main()
    pygame.display.quit()
    across, down = places[-1] - places[0]
    assert len(places) == 5 and across == 0 and down < -5
