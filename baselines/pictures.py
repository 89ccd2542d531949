"""The manual's gallery, its diagram of frames and rays, and its pictures of each behaviour and of bodies at a door.

python baselines/pictures.py

pocket.png is `steer-gym render baselines/pocket.toml reynolds dwa social-force context velocity-obstacle planner
baselines/detour.toml --size 300 --out pocket.png`.
"""

import cmath
import itertools
from dataclasses import replace

import gymnasium as gym
import numpy as np
from matplotlib.patches import Circle, Polygon

import steer_gym
from pages import ROOT
from steer_gym import Disc, Scene, Snapshot
from steer_gym import steering as s
from steer_gym.render import palette
from steer_gym.render.plots import chart
from steer_gym.render.video import write_gif

IMAGES = ROOT / "docs" / "images"
GALLERY = {
    "PursuitHard": ("ppo", 1),
    "Wander": ("reynolds", 0),
    "Navigate": ("hybrid", 1),
    "CrowdNav20": ("ppo", 0),
    "Flock": ("reynolds", 1),
    "Tag": ("ppo", 0),
}
GALLERY_SECONDS, GALLERY_SIZE, GALLERY_FRAME = 12, 360, 0.05  # seconds, pixels, seconds
# The task's picture in docs/environments.md shows the paths of this policy.
STILLS = dict.fromkeys(
    ("Pursuit", "PursuitHard", "Search", "Arrive", "Evade", "Wander", "CrowdNav", "Replay", "CrowdNav20"),
    "velocity-obstacle",
)
STILLS |= dict.fromkeys(("Navigate", "Clutter", "Swap", "Tag"), "planner") | {"Flock": "reynolds"}

STILL, CROSSING, COMING = Disc((4, 2)), Disc((4, -4), (0, 1.5)), Disc((0, 0), (-1.5, -0.5))
ROCKS = [Disc((-1.0, -0.6), radius=1.0), Disc((2.0, 1.6), radius=0.7)]
MOVER = [Disc((-1.0, -3.6), (0, 1.8), 0.8)]
# Each behaviour, with its target, its obstacles and the seconds to show.
BEHAVIOURS = {
    "seek": (s.Seek(), CROSSING, [], 3.6),
    "flee": (s.Flee(), Disc((-1, 0.5)), [], 2),
    "arrive": (s.Arrive(), STILL, [], 6),
    "pursue": (s.Pursue(), CROSSING, [], 3.2),
    "evade": (s.Evade(), COMING, [], 2),
    "offset-pursuit": (s.OffsetPursuit(offset=(-1, 2)), CROSSING, [], 5),
    "interpose": (s.Interpose(point=(-2, 4)), CROSSING, [], 5),
    "hide": (s.Hide(), CROSSING, ROCKS[:1], 5),
    "match-velocity": (s.MatchVelocity(), CROSSING, [], 4),
    "stop": (s.Stop(max_force=0.2), None, [], 3),
    "wander": (s.Wander(), None, [], 4),
    "follow-path": (s.FollowPath(points=[(-3, 3), (0, -3), (4, 3)]), None, [], 6.5),
    "follow-wall": (s.FollowWall(), None, [Disc((-1, 1), radius=1.8)], 7),
    "contain": (s.Contain(low=(-5, -3), high=(2, 3)), None, [], 9),
    "avoid-obstacles": (s.Blend([s.Seek(), s.AvoidObstacles()], weights=[1, 4]), STILL, ROCKS, 4.5),
    "avoid-collisions": (s.Blend([s.Seek(), s.AvoidCollisions()], weights=[1, 3]), STILL, MOVER, 4),
    "separate": (s.Blend([s.Seek(), s.Separate()], weights=[1, 3]), STILL, ROCKS, 4.5),
    **{
        name: (kind(intent=s.Arrive()), STILL, MOVER + ROCKS[1:], 4.5)
        for name, kind in {
            "velocity-obstacle": s.VelocityObstacle,
            "planner": s.Planner,
            "dwa": s.Dwa,
            "context": s.Context,
            "social-force": s.SocialForce,
        }.items()
    },
    "detour": (s.Planner(intent=s.Detour()), STILL, [Disc((0, y), radius=0.7) for y in (-2, -1, 0, 1, 2)], 6),
}
GROUPS = {"align": s.Align(), "cohere": s.Cohere(), "follow-leader": s.FollowLeader(), "surround": s.Surround()}
OPEN = {"world": {"walled": False, "width": 12, "height": 12}, "task": {"goal": "none", "on_collision": "slide"}}


def between(before: Snapshot, after: Snapshot, share: float) -> Snapshot:
    """The bodies so far through a step. The rays keep their last readings, and move with the agent."""

    def moved(old: Disc, new: Disc) -> Disc:
        way = np.subtract(new.position, old.position)
        has_jumped = np.hypot(*way) > 1  # as a newcomer does, who takes the place of someone who has left
        return old if has_jumped else replace(old, position=tuple(old.position + share * way))

    agent = moved(before.agent, after.agent)
    return replace(
        before,
        agent=agent,
        heading=before.heading + share * cmath.phase(cmath.rect(1, after.heading - before.heading)),
        target=before.target and moved(before.target, after.target),
        obstacles=list(map(moved, before.obstacles, after.obstacles)),
        members=[replace(a, body=moved(a.body, b.body)) for a, b in zip(before.members, after.members, strict=True)],
        ray_ends=before.ray_ends + np.subtract(agent.position, before.agent.position),
    )


def gif(task: str) -> None:
    """A saved episode has a frame for each step. These have more, so that they are smooth at any step."""
    policy, number = GALLERY[task]
    episode = steer_gym.rollout(task, policy, steer_gym.load_scenario(task).seeds.test + number)
    world, viewer = episode.scenario.world, episode._viewer(GALLERY_SIZE)
    states, parts = episode.states[: world.steps_in(GALLERY_SECONDS) + 1], round(world.step / GALLERY_FRAME)
    moments = [between(*pair, part / parts) for pair in itertools.pairwise(states) for part in range(parts)]
    with (IMAGES / f"{task}.gif").open("wb") as file:
        write_gif(map(viewer.picture, [*moments, states[-1]]), file, world.step / parts, last_lasts=1.5)


def gallery() -> None:
    for task in GALLERY:
        gif(task)
    for task, policy in STILLS.items():
        steer_gym.rollout(task, policy).save(IMAGES / f"{task}.png", size=320)


def draw_paths(axes, name: str, agents: list, target: list, obstacles: list) -> None:
    """Each path is a list of discs. It is dotted at even times, so that speed shows, and ends in its body."""
    paths = [(path, palette.OBSTACLE_EDGE) for path in obstacles] + [(target, palette.TARGET)] * bool(target)
    for path, colour in paths + [(path, palette.AGENT) for path in agents]:
        axes.plot(*np.transpose([disc.position for disc in path]), ".-", color=colour, markevery=4, lw=1, ms=3)
        axes.add_patch(Circle(path[-1].position, path[-1].radius, color=colour, alpha=0.7, lw=0))
    axes.set(xticks=[], yticks=[], title=name)
    axes.set_aspect("equal", adjustable="datalim")
    axes.spines[:].set(visible=True, color=palette.OBSTACLE)


def behaviours() -> None:
    figure, panels = chart(7, 4, width=13, height=7.8)
    for axes, (name, (behaviour, target, obstacles, seconds)) in zip(panels, BEHAVIOURS.items(), strict=False):
        speed = float(np.hypot(*target.velocity)) if target else 0
        mover = {"motion": "external", "speed": speed} if target else {"motion": "none"}
        world = OPEN["world"] | {"width": 40, "height": 40}
        settings = OPEN | {"world": world, "target": mover, "sensor": {"pose": True, "neighbours": 2}}
        env = gym.make("SteerGym/Pursuit-v0", obstacles={"count": len(obstacles)}, **settings).unwrapped
        observation, _ = env.reset(seed=0, options={"scene": Scene(Disc((-5, -2), (2, 0.6)), target, obstacles)})
        policy, states = steer_gym.load_policy(behaviour, env), [env.snapshot()]
        for _ in range(round(seconds / 0.1)):
            if target:
                env.drive_target(target.velocity)
            observation = env.step(policy.predict(observation)[0])[0]
            states.append(env.snapshot())
        others = list(zip(*(state.obstacles for state in states), strict=True))
        draw_paths(axes, name, [[each.agent for each in states]], [each.target for each in states if target], others)
    for axes, (name, behaviour) in zip(panels[len(BEHAVIOURS) :], GROUPS.items(), strict=False):
        start = s.Blend([behaviour, s.Wander(pace=0.5)], weights=[3, 1]) if name == "align" else behaviour
        sensor = {"mates": 3, "mate_range": 30}
        settings = OPEN | {"obstacles": {"count": 0}, "sensor": sensor, "teams": {"team": {"count": 4}}}
        episode = steer_gym.rollout("Pursuit", start, 3, target={"speed": 1, "min_distance": 5}, **settings)
        states = episode.states[:35]
        agents = [[member.body for member in path] for path in zip(*(state.members for state in states), strict=True)]
        has_target = name in ("follow-leader", "surround")
        draw_paths(axes, name, agents, [state.target for state in states if has_target], [])
    for axes in panels[len(BEHAVIOURS) + len(GROUPS) :]:
        axes.set_visible(False)
    figure.savefig(IMAGES / "behaviours.png", dpi=90)


def bodies() -> None:
    """Each robot of baselines/robots/ drives along a corridor, and turns into a door of 1 m."""
    figure, panels = chart(3, 1, width=12, height=3.4)
    walls = [[(-4, -0.8), (2.5, -0.8)], [(-4, 0.8), (-0.5, 0.8)], [(0.5, 0.8), (2.5, 0.8)]]
    world = {"map": "", "width": 8, "height": 8, "walls": walls}
    places = {
        "agent": {"start": (-3, 0), "heading": 0, "clearance": 0.1},
        "target": {"start": (-0.6, 2.8), "min_distance": 0},
    }
    for axes, name in zip(panels, ("long", "quick", "car"), strict=True):
        robot = ROOT / "baselines" / "robots" / f"{name}.toml"
        episode = steer_gym.rollout(robot, "planner", 0, world=world, obstacles={"count": 0}, **places)
        for state in episode.states[::4]:
            corners = complex(*state.agent.position) + episode.scenario.agent.corners * np.exp(1j * state.heading)
            axes.add_patch(Polygon(np.c_[corners.real, corners.imag], fill=False, color=palette.AGENT, lw=0.7))
        for wall in walls:
            axes.plot(*np.transpose(wall), color=palette.INK, lw=2)
        axes.set(aspect="equal", xlim=(-3.7, 1.7), ylim=(-1, 3.2), title=f"{name}.toml, every 0.4 s")
        axes.axis("off")
    figure.savefig(IMAGES / "bodies.png", dpi=90)


def frames_and_rays() -> None:
    figure, (axes,) = chart(width=7.2, height=5)
    env = gym.make("SteerGym/Pursuit-v0", obstacles={"count": 1}, sensor={"rays": 12, "range": 4}).unwrapped
    rock, target = Disc((2.9, 0.3), (0.3, -1.0), 0.9), Disc((-3.6, 2.6))
    seen = env.layout.unpack(env.reset(seed=0, options={"scene": Scene(Disc((0, 0), (1.7, 1)), target, [rock])})[0])
    ahead = np.exp(1j * env.snapshot().frame)

    def arrow(start: complex, vector: complex, label: str, colour: str) -> None:
        end, beyond = start + vector, start + vector * (1 + 0.28 / abs(vector))
        axes.annotate(
            "", (end.real, end.imag), (start.real, start.imag), arrowprops={"color": colour, "arrowstyle": "->"}
        )
        side = "left" if vector.real > 0 else "right"
        axes.text(beyond.real, beyond.imag, label, color=colour, ha=side, va="center", backgroundcolor="#FFFFFFC0")

    for number, (angle, distance) in enumerate(zip(env.layout.ray_angles, seen["ray_distance"], strict=True)):
        end = distance * ahead * np.exp(1j * angle)
        axes.plot([0, end.real], [0, end.imag], color=palette.RAY_HIT if distance < 4 else palette.RAY_MISS, zorder=0)
        if number < 3:
            axes.text(1.03 * end.real, 1.03 * end.imag, f"ray {number}", color=palette.MUTED)
        if distance < 4:
            arrow(end, ahead * complex(*seen["ray_normal"][number]) * 0.7, "", palette.VERMILLION)
            axes.text(end.real - 0.3, end.imag - 0.45, "ray_normal", color=palette.VERMILLION, ha="right")
            arrow(end, ahead * complex(*seen["ray_velocity"][number]) * 1.4, "ray_velocity", palette.PURPLE)
    arrow(0, 1.2 * ahead, "x, ahead", palette.AGENT)
    arrow(0, 1.2j * ahead, "y, left", palette.AGENT)
    arrow(0, 1.6 * ahead * complex(*seen["target_direction"]), "target_direction", palette.INK)
    arrow(-5.5 - 3.5j, 1, "world x", palette.MUTED)
    arrow(-5.5 - 3.5j, 1j + 1e-9, "world y", palette.MUTED)
    bodies = (
        ((0, 0), 0.3, palette.AGENT),
        (rock.position, 0.9, palette.OBSTACLE),
        (target.position, 0.3, palette.TARGET),
    )
    for position, radius, colour in bodies:
        axes.add_patch(Circle(position, radius, color=colour))
    axes.set(aspect="equal", xlim=(-6, 5.5), ylim=(-4.2, 4.5))
    axes.axis("off")
    figure.savefig(IMAGES / "frames.png", dpi=100)


if __name__ == "__main__":
    frames_and_rays()
    behaviours()
    bodies()
    gallery()
