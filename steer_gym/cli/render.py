from pathlib import Path
from typing import Annotated

import typer

from steer_gym.cli import common


def command(
    scenario: common.ScenarioName,
    policies: common.PolicyNames,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .gif or .mp4, or a .png of the whole paths.")],
    seed: common.FirstSeed = None,
    changes: common.Changes = None,
    overlay: Annotated[bool, typer.Option("--overlay", help="Draw forces, aims and hit normals in a video.")] = False,
    size: Annotated[int, typer.Option(min=160, max=2000, help="Pixels across each policy's panel.")] = 480,
    team: common.Team = None,
    trust: common.Trust = False,
) -> None:
    """Draw one episode, with policies side by side."""
    from steer_gym.evaluation.arguments import first_seed, name_policies
    from steer_gym.evaluation.frames import episode_frames, trajectories
    from steer_gym.policies import make_policy
    from steer_gym.policies.loading import check_not_an_input
    from steer_gym.policies.sb3_files import trusting
    from steer_gym.render import video

    common.check_output(out, video.SUFFIXES)
    is_still = video.is_still(out, overlay)
    loaded = common.scenario_from(scenario, changes, team)
    check_not_an_input(out, loaded)
    seed = first_seed(seed, loaded)
    with trusting(trust):
        named = {name: make_policy(source, loaded) for name, source in name_policies(policies).items()}
        pictures = [trajectories(named, seed, size)] if is_still else episode_frames(named, seed, size, overlay)
        video.save(pictures, out, loaded.world.step)
    common.note(f"Wrote {out}")
