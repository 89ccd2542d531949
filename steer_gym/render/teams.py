"""The agents of a world with teams, each team in its own colour."""

import cmath
import math
from collections import Counter

from steer_gym._files import printable
from steer_gym.render import palette
from steer_gym.render.backend import pygame
from steer_gym.render.canvas import Canvas
from steer_gym.render.marks import Legend
from steer_gym.render.trail import Trail
from steer_gym.render.view import MARGIN
from steer_gym.scenario import Scenario
from steer_gym.sim.data.scene import Disc, Member, Snapshot

COLOURS = (palette.BLUE, palette.ORANGE, palette.PURPLE, palette.SKY, palette.GREEN, palette.INK)
TRAIL_SECONDS = 2.0
MOST_TRAILS = 100  # agents; more trails would hide the agents, and take long to draw
MOST_THICK_TRAILS = 12
LEGEND_ROW, TEAMS_IN_A_ROW = 22, 2  # pixels, teams


def subject_of(snapshot: Snapshot) -> Member:
    """The member whose rays and target the snapshot holds."""
    return next(member for member in snapshot.members if member.body == snapshot.agent)


def leader_of(snapshot: Snapshot) -> Disc:
    """The body that a moving view follows: the snapshot's own or, once it has finished, a team-mate's."""
    team = subject_of(snapshot).team if snapshot.members else None
    mates = [member for member in snapshot.members if member.team == team]
    playing = [member for member in mates if member.outcome == "running"] or [each for each in mates if each.is_present]
    return playing[0].body if playing else snapshot.agent


def legend_height(scenario: Scenario) -> int:
    return LEGEND_ROW * math.ceil(len(scenario.teams) / TEAMS_IN_A_ROW)


class TeamLayer:
    def __init__(self, canvas: Canvas, scenario: Scenario) -> None:
        self.canvas = canvas
        self.scenario = scenario
        self.teams = scenario.teams
        self.colours = {name: COLOURS[index % len(COLOURS)] for index, name in enumerate(self.teams)}

    def draw(self, snapshot: Snapshot, trail: Trail, is_whole: bool, has_player: bool) -> None:
        if is_whole or len(snapshot.members) <= MOST_TRAILS:
            steps = None if is_whole else self.scenario.world.steps_in(TRAIL_SECONDS)
            is_thick = len(trail.members) <= MOST_THICK_TRAILS
            for member in snapshot.members:
                self.canvas.draw_trail(trail.members[member.name], self._tint(member, 0.55), steps, is_thick)
        self._draw_targets(snapshot)
        for member in sorted(snapshot.members, key=lambda member: member.is_present):
            self._draw_member(member)
        if has_player:
            radius = (snapshot.agent.radius or 0.0) + 8 / self.canvas.scale
            self.canvas.circle(palette.INK, complex(*snapshot.agent.position), radius, 2)

    def draw_legend(self, snapshot: Snapshot, legend: Legend, top: int) -> None:
        """Each team's colour and who drives it. A lone team has room for its agents' outcomes."""
        surface, font = self.canvas.surface, self.canvas.font
        surface.fill(palette.PAGE, (0, top, surface.get_width(), legend_height(self.scenario)))
        left = MARGIN
        for index, name in enumerate(self.teams):
            row, column = divmod(index, TEAMS_IN_A_ROW)
            left, middle = left if column else MARGIN, top + row * LEGEND_ROW + 7
            driver = printable(f": {legend.drivers[name]}") if name in legend.drivers else ""
            parts = [(name + driver, palette.INK)]
            if len(self.teams) == 1:
                counts = Counter(member.outcome for member in snapshot.members)
                parts += [(f"{counts[each]} {each}", ink) for each, ink in palette.OUTCOMES.items() if counts[each]]
            pygame.draw.aacircle(surface, self.colours[name], (left + 5, middle), 5)
            left += 15
            for words, ink in parts:
                text = font.render(words, True, ink)
                surface.blit(text, text.get_rect(midleft=(left, middle)))
                left += text.get_width() + 12

    def _draw_targets(self, snapshot: Snapshot) -> None:
        canvas, has_drawn_shared = self.canvas, False
        for member in snapshot.members:
            team = self.teams[member.team]
            if member.target is None or team.target in self.teams:
                continue
            if team.target != "shared":
                is_touched = team.task.goal not in ("reach", "arrive")
                reach = member.target.radius or 0.0 if is_touched else team.task.tolerance
                centre = complex(*member.target.position)
                canvas.circle(self._tint(member, 0.3), centre, max(reach, 4 / canvas.scale), 1)
                canvas.circle(self._tint(member, 0.3), centre, 1 / canvas.scale)
            elif not has_drawn_shared:
                canvas.draw_target(member.target, team.task)
                has_drawn_shared = True

    def _draw_member(self, member: Member) -> None:
        canvas = self.canvas
        centre, heading = complex(*member.body.position), cmath.rect(1, member.heading)
        radius = max(member.body.radius or 0.0, 3 / canvas.scale)
        colour = self._tint(member, 0.0 if member.is_present else 0.65)
        if radius * canvas.scale >= 5:
            canvas.draw_agent(colour, member.body, member.heading, member.outline)
        else:
            canvas.circle(colour, centre, radius)
            if member.is_present:
                canvas.line(colour, centre, centre + heading * radius * 2.2, 2)
        if member.outcome in ("collision", "failure") or (member.outcome == "success" and member.is_present):
            canvas.circle(palette.OUTCOMES[member.outcome], centre, radius + 4 / canvas.scale, 2)

    def _tint(self, member: Member, share: float) -> str:
        """The team's colour, this share of the way to the floor's."""
        colour = pygame.Color(self.colours[member.team]).lerp(palette.FLOOR, share)
        return f"#{colour.r:02X}{colour.g:02X}{colour.b:02X}"
