"""A window of one env's own, so that closing it leaves the others open."""

from steer_gym.render.backend import pygame


class Window:
    def __init__(self, title: str, size: tuple[int, int]) -> None:
        pygame.display.init()
        self._window: pygame.Window | None = pygame.Window(title, size)
        self._clock = pygame.time.Clock()

    def show(self, picture: pygame.Surface, fps: float) -> None:
        """Once the user has closed the window, this does nothing and the episode runs on."""
        for event in pygame.event.get(pygame.WINDOWCLOSE):
            if event.window is self._window:
                self.close()
            elif event.window is not None:
                pygame.event.post(event)
        if self._window is not None:
            self._window.get_surface().blit(picture, (0, 0))
            self._window.flip()
            self._clock.tick(fps)

    def close(self) -> None:
        if self._window is not None:
            self._window.destroy()
            self._window = None
