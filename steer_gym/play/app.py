"""The window of `steer-gym play`: input, pacing and drawing."""

from collections.abc import Callable
from pathlib import Path

from steer_gym._errors import SteerGymError
from steer_gym._files import printable
from steer_gym.play.inspector import Inspector
from steer_gym.play.session import Session
from steer_gym.render import palette
from steer_gym.render.backend import font, pygame
from steer_gym.render.viewer import Viewer

FPS, ARENA, PANEL, FOOTER = 60, 640, 320, 74
SPEEDS = (0.125, 0.25, 0.5, 1, 2, 4, 8)
MOST_STEPS_A_FRAME = 20
ARROWS = {pygame.K_RIGHT: 1, pygame.K_LEFT: -1, pygame.K_UP: 1j, pygame.K_DOWN: -1j}
KEYS = (
    "Space pause    . step    - + speed    R restart    N next seed    P next policy    O overlay    S save",
    "Tab choose what you drive    Arrow keys, or the mouse button held in the arena, steer it    Esc quit",
)


class App:
    def __init__(self, session: Session, folder: Path) -> None:
        self.session, self.folder = session, folder
        self.is_open, self.is_paused, self.has_overlay, self.speed = True, False, True, 1.0
        self.progress = 0.0  # through the step that is on show
        self.message = ""
        self.viewer = Viewer(session.scenario, ARENA, is_live=True)
        self.arena = pygame.Rect((0, 0), self.viewer.painter.size)
        size = max(self.arena.width, ARENA) + PANEL, max(self.arena.height, 500) + FOOTER
        try:
            pygame.display.init()
            self.screen = pygame.display.set_mode(size)
        except pygame.error as error:
            raise SteerGymError(f"Cannot open a window ({error}). With no display, use steer-gym render.") from None
        pygame.display.set_caption(f"steer_gym: {session.scenario.name}")
        self.clock = pygame.time.Clock()
        self.inspector = Inspector(size, pygame.Rect(size[0] - PANEL + 6, 8, PANEL - 10, size[1] - FOOTER - 14))
        self.inspector.fill(session.tunables())
        self.commands: dict[int, Callable[[], object]] = {
            pygame.K_SPACE: lambda: setattr(self, "is_paused", not self.is_paused),
            pygame.K_o: lambda: setattr(self, "has_overlay", not self.has_overlay),
            pygame.K_ESCAPE: lambda: setattr(self, "is_open", False),
            pygame.K_PERIOD: self._single_step,
            pygame.K_r: session.restart,
            pygame.K_n: session.next_seed,
            pygame.K_p: self._next_policy,
            pygame.K_TAB: session.next_drive,
            pygame.K_s: self._save,
            **dict.fromkeys((pygame.K_MINUS, pygame.K_KP_MINUS), lambda: self._shift_speed(-1)),
            **dict.fromkeys((pygame.K_EQUALS, pygame.K_PLUS, pygame.K_KP_PLUS), lambda: self._shift_speed(1)),
        }

    def run(self) -> None:
        try:
            if pygame.display.get_driver() == "offscreen":
                raise SteerGymError("There is no display to open a window on. Use steer-gym render.")
            while self.is_open:
                self.frame(self.clock.tick(FPS) / 1000)
        finally:
            pygame.display.quit()

    def frame(self, seconds: float) -> None:
        for event in pygame.event.get():
            try:
                self._handle(event)
            except (SteerGymError, OSError) as error:
                self.message = str(error)
        if not self.is_paused:
            self.progress = min(
                self.progress + seconds * self.speed / self.session.scenario.world.step, MOST_STEPS_A_FRAME
            )
            while self.progress >= 1:
                self.progress -= 1
                self._advance()
        self.inspector.manager.update(seconds)
        self._draw()

    def _handle(self, event: pygame.Event) -> None:
        self.inspector.manager.process_events(event)
        if event.type == pygame.QUIT:
            self.is_open = False
        elif event.type == pygame.KEYDOWN and event.key in self.commands:
            self.message = ""
            self.commands[event.key]()
        elif moved := self.inspector.moved(event):
            self.session.set_value(*moved)
        elif self.inspector.asks_to_save(event):
            self._save()

    def _advance(self) -> None:
        self.viewer.trail.extend(self.session.now)
        self.session.advance(self._desired_velocity())

    def _desired_velocity(self) -> complex:
        """Where the user steers, as a share of top speed."""
        pressed, now = pygame.key.get_pressed(), self.session.now
        desired = complex(sum(direction for key, direction in ARROWS.items() if pressed[key]))
        body = now.agent if self.session.steers_agent else now.target
        if body and pygame.mouse.get_pressed()[0] and self.arena.collidepoint(pygame.mouse.get_pos()):
            desired = self.viewer.painter.to_world(pygame.mouse.get_pos()) - complex(*body.position)
        return desired / max(abs(desired), 1)

    def _single_step(self) -> None:
        self.is_paused = True
        self._advance()

    def _shift_speed(self, notches: int) -> None:
        self.speed = SPEEDS[min(max(SPEEDS.index(self.speed) + notches, 0), len(SPEEDS) - 1)]

    def _next_policy(self) -> None:
        self.session.next_policy()
        self.inspector.fill(self.session.tunables())

    def _save(self) -> None:
        self.message = f"Saved {' and '.join(map(str, self.session.save(self.folder)))}"

    def _draw(self) -> None:
        session = self.session
        if self.is_paused:
            session.before = session.now
        self.viewer.painter.scenario = session.scenario  # a slider may have changed it
        self.viewer.title, self.viewer.legend = session.title, session.legend
        marks = session.rollout.policy.marks if self.has_overlay else None
        self.screen.fill(palette.PAGE)
        self.screen.blit(self.viewer.draw(session.between_steps(self.progress), marks), self.arena)
        pace = "Paused" if self.is_paused else f"Speed x{self.speed:g}"
        state = f"{pace}    You drive: {session.drive}    {self.clock.get_fps():.0f} frames/s    {self.message}"
        for row, line in enumerate((state, *KEYS)):
            text = font(14).render(printable(line), True, palette.MUTED if row else palette.INK)
            self.screen.blit(text, (10, self.screen.get_height() - FOOTER + 4 + 22 * row))
        self.inspector.manager.draw_ui(self.screen)
        pygame.display.flip()
