"""Feed our readers damaged files. Each must load or give a clear error; the tests run a short, seeded share of this.

python tests/fuzz.py READER [--seconds N] [--seed S]
"""

import argparse
import base64
import contextlib
import copy
import io
import itertools
import json
import random
import re
import shutil
import tempfile
import time
import tomllib
import warnings
import zipfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import tomli_w
import yaml
from PIL import Image

import steer_gym
from helpers import FROZEN, ROOT, make
from steer_gym.cli import importing
from steer_gym.learning.recipe import load_recipe
from steer_gym.learning.storage.writer import RunWriter
from steer_gym.maps import read_map
from steer_gym.policies.loading import shipped_file
from steer_gym.policies.policy_file import BEHAVIOURS
from steer_gym.render.art import draw_art

SAMPLES = FROZEN / "version-1"
MOST_SECONDS, MOST_BYTES = 10, 3 * 2**30
NUMBERS = [0, 1, -1, 2, 7, 360, 0.5, 1e-4, 1e-300, 1e4, 10**6, 2**63, 10**30, 1e300, float("inf"), float("nan")]
WORDS = ["", "x", "random", "none", "orca", "replay", "survive", "discrete", "dqn", "~x", "\0", "é" * 300, "a.b", ":"]
ODDITIES = [*NUMBERS, *WORDS, *BEHAVIOURS, True, [], [[]], [1], [0, 0], [[0, 0], [0, 0]], ["x"], {}, [{}], {"x": 1}]
SCRAPS = [b"\0", b"\xff\xfe", b"\xef\xbb\xbf", b"\n", b"\r", b'"', b",", b";", b"#", b"-", b".", b"=", b" ", b"\t"]
SCRAPS += [b"nan", b"inf", b"1e999", b"1e308", b"1e-320", b"null", b"9" * 5000, b"[" * 2000, b"a." * 2000, b"{", b"}"]
WALKS = [(10 * step, who, 0.5 * step, 1.5 * who) for step in range(12) for who in range(3)]
RECORDINGS = {
    "eth.txt": "".join("{}\t{}\t{}\t{}\n".format(*row) for row in WALKS),
    "obsmat.txt": "".join("{} {} {} 0 {} 1 0 0\n".format(*row) for row in WALKS),
    "own.csv": "Walks\nframe,id,x,y\n" + "".join("{},p{},{},{}\n".format(*row) for row in WALKS),
    "german.csv": "time;id;x;y\n" + "".join(f"{f / 25};{who};{x};{y}\n".replace(".", ",") for f, who, x, y in WALKS),
    "trajnet.ndjson": "".join(json.dumps({"track": dict(zip("fpxy", row, strict=True))}) + "\n" for row in WALKS),
}
MAP_TEXTS = {
    "ros.yaml": "image: ros.pgm\nmode: scale\nresolution: 0.05\norigin: [-1.0, 2.0, 0.3]\nnegate: 0\n"
    "occupied_thresh: 0.65\nfree_thresh: 0.196\n",
    "grid.map": "type octile\nheight 3\nwidth 6\nmap\n@@..T.\n.G..S.\n..W.O@\n",
}
PACKED = {
    "encoding": "base64",
    "compression": "zlib",
    "data": base64.b64encode(zlib.compress(b"\1\0\0\0" + bytes(44))).decode(),
}
LEVEL_TEXTS = {
    "door.tx": '<template><tileset firstgid="1" source="set.tsx"/>'
    '<object name="walls" gid="2" width="9" height="9"/></template>',
    "set.tsx": '<tileset name="set" tilewidth="32" tileheight="32" columns="3" spacing="0">'
    '<image source="manor.png"/><tile id="1"><objectgroup><object x="2" y="3" rotation="20">'
    '<polygon points="0,0 9,1 4,20"/></object></objectgroup></tile></tileset>',
    "set.tsj": json.dumps(
        {"name": "set", "tilewidth": 16, "tileheight": 32, "image": "manor.png", "imagewidth": 96, "margin": 1}
        | {"objectalignment": "center", "tileoffset": {"x": 1, "y": 2}, "transparentcolor": "#ff00ff"}
        | {"tiles": [{"id": 0, "properties": [{"name": "walls", "type": "bool", "value": True}],
                      "objectgroup": {"type": "objectgroup", "objects": [{"x": 2, "width": 9, "height": 20}]}}]}
    ),
    "endless.tmx": '<map orientation="orthogonal" width="4" height="3" tilewidth="32" tileheight="32" infinite="1">'
    '<tileset firstgid="1" source="set.tsj"/><layer name="walls"><data encoding="base64" compression="zlib">'
    f'<chunk x="-4" y="3" width="4" height="3">{PACKED["data"]}</chunk></data></layer>'
    '<objectgroup><object gid="1" x="-60" y="150" rotation="10"/></objectgroup></map>',
    "level.tmj": json.dumps(
        {"orientation": "orthogonal", "width": 4, "height": 3, "tilewidth": 32, "tileheight": 32, "infinite": False}
        | {"tilesets": [{"firstgid": 1, "source": "set.tsx"}]}
        | {"layers": [
            {"type": "tilelayer", "name": "walls", "width": 4, "height": 3, "offsetx": 2, "opacity": 0.5, **PACKED},
            {"type": "group", "name": "walls",
             "layers": [{"type": "tilelayer", "width": 2, "height": 1, "data": [0, 2]}]},
            {"type": "imagelayer", "image": "manor.png"},
            {"type": "objectgroup", "objects": [
                {"template": "door.tx", "x": 70, "y": 70, "rotation": 45},
                {"name": "walls", "x": 9, "y": 50, "width": 20, "height": 9, "ellipse": True},
                {"name": "beat", "x": 9, "y": 9, "polyline": [{"x": 0, "y": 0}, {"x": 50, "y": 9}]},
            ]},
        ]}
    ),
}  # fmt: skip
TEAMS = """
world = { width = 12.0, height = 12.0 }
obstacles.count = 2
sensor = { rays = 8, channels = ["distance", "team"] }
target.min_distance = 3.0
randomize = { "teams.b.agent.max_speed" = [1.0, 2.0] }
teams.a = { count = 2, target = "b", policy = "seek", placement = "circle", spread = 3.0, sensor.mates = 1 }
teams.b = { count = 2, target = "a", policy = "random", when_finished = "stay", task.goal = "survive" }
"""
NAV2 = """
/**:
  ros__parameters: {use_sim_time: false}
controller_server:
  ros__parameters:
    controller_frequency: 5.0
    controller_plugins: [FollowPath]
    goal_checker: {xy_goal_tolerance: 0.2}
    FollowPath:
      plugin: nav2_mppi_controller::MPPIController
      vx_max: &top 0.6
      model_delay_vx: 0.1
      motion_model: DiffDrive
      AckermannConstraints: {min_turning_r: 0.75}
velocity_smoother:
  ros__parameters: {max_velocity: [*top, 0.0, 1.0], max_accel: [1.5, 0.0, 3.0], max_decel: [-2.5, 0.0, -2.0]}
local_costmap:
  local_costmap:
    ros__parameters:
      footprint: [[0.3, 0.2], [0.3, -0.2], [-0.1, -0.2], [-0.1, 0.2]]
      footprint_padding: 0.02
      robot_radius: 0.2
"""
NAV2_TEXTS = {"nav2.yaml": NAV2, "car.yaml": NAV2.replace("DiffDrive", "Ackermann").replace("footprint:", "unused:")}
TREES = {
    ".json": (json.loads, json.dumps),
    ".toml": (tomllib.loads, tomli_w.dumps),
    ".yaml": (yaml.safe_load, yaml.dump),
}
TREES |= dict.fromkeys((".tmj", ".tsj"), TREES[".json"])
MAP_IMAGES = {"ros.pgm": "L", "plan.png": "RGBA", "plan.jpg": "RGB", "plan.bmp": "1", "plan.gif": "P", "plan.tif": "L"}


def damage_bytes(data, chance):
    for _ in range(chance.randint(1, 3)):
        at, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        scrap = chance.choice([*SCRAPS, b"", chance.randbytes(1), data[other : other + 40]])
        data = data[:at] + scrap + data[at + chance.choice([0, 1, len(scrap), 20, len(data)]) :]
    return data


def damage_tree(tree, chance):
    """Replace, drop or add one value somewhere in nested tables and lists."""
    key = chance.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
    if tree[key] and isinstance(tree[key], dict | list) and chance.random() < 0.85:
        damage_tree(tree[key], chance)
    elif len(tree) > 1 and chance.random() < 0.15:
        del tree[key]
    else:
        is_plausible = isinstance(tree[key], int | float) and chance.random() < 0.6
        tree[key] = copy.deepcopy(chance.choice(NUMBERS if is_plausible else ODDITIES))


def other_forms(array):
    old = np.atleast_1d(array)
    return [old.T, old[1:], old[:0], old[None], old.sum(), old.astype(str), old * -1, old * 10**9, old * np.nan]


def damage_arrays(path, chance):
    with np.load(path) as file:
        arrays = dict(file)
    name = chance.choice(list(arrays))
    if name == "header":
        damage_tree(header := json.loads(str(arrays[name])), chance)
        arrays[name] = json.dumps(header)
    else:
        forms = other_forms(arrays.pop(name))
        arrays |= {name: chance.choice(forms)} if chance.random() < 0.9 else {}
    np.savez(path, **arrays)


def damage_sb3_zip(path, chance):
    """One member, one of the attributes or one of their pickles, so that it stays a zip."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    data, draw = json.loads(members["data"]), chance.random()
    if draw < 0.4:
        damage_tree(data, chance)
    elif draw < 0.8:
        entry = chance.choice([each for each in data.values() if isinstance(each, dict) and ":serialized:" in each])
        entry[":serialized:"] = base64.b64encode(damage_bytes(base64.b64decode(entry[":serialized:"]), chance)).decode()
    members["data"] = json.dumps(data).encode()
    if draw >= 0.8:
        name = chance.choice(list(members))
        members[name] = damage_bytes(members[name], chance)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def damage_onnx(path, chance):
    """Its metadata, a node or an array, so that it stays a model."""
    model, draw = onnx.load(path), chance.random()
    if draw < 0.6:
        metadata = {each.key: json.loads(each.value) for each in model.metadata_props}
        damage_tree(chance.choice([metadata, metadata["interface"]]), chance)
        onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    elif draw < 0.8:
        chance.choice(model.graph.node).op_type = chance.choice(["Log", "Shape", "IsNaN", "Transpose", "Add", "x"])
    else:
        array = chance.choice(model.graph.initializer)
        old = onnx.numpy_helper.to_array(array)
        array.CopyFrom(onnx.numpy_helper.from_array(np.array(chance.choice(other_forms(old))), array.name))
    onnx.save(model, path)


def damage(path, chance):
    packed = {".npz": damage_arrays, ".zip": damage_sb3_zip, ".onnx": damage_onnx}
    if path.suffix in (".tmx", ".tsx", ".tx") and chance.random() < 0.7:  # one attribute, so that it stays XML
        text = path.read_text("utf-8")
        start, end = chance.choice([found.span(1) for found in re.finditer('="(.*?)"', text)])
        path.write_text(f"{text[:start]}{chance.choice([*NUMBERS, *WORDS])}{text[end:]}", "utf-8")
    elif path.suffix not in TREES | packed or chance.random() < 0.3:
        path.write_bytes(damage_bytes(path.read_bytes(), chance))
    elif path.suffix in packed:
        packed[path.suffix](path, chance)
    else:
        loads, dumps = TREES[path.suffix]
        tree = loads(path.read_text("utf-8"))
        for _ in range(chance.randint(1, 2)):
            damage_tree(tree, chance)
        path.write_text(dumps(tree), "utf-8")


def play(scenario, source="random"):
    """What has loaded must also work."""
    env = make(scenario=scenario)
    policy, observation = steer_gym.load_policy(source, env), env.reset(seed=0)[0]
    for _ in range(3):
        observation, reward, *ended, _ = env.step(policy.predict(observation)[0])
        assert observation in env.observation_space and np.isfinite(reward)
        if any(ended):
            break


def use_run(path):
    play(RunWriter(path.parent).scenario(), path.parent)


def use_recording(path):
    play(steer_gym.load_scenario("Replay", obstacles={"recording": path, "fps": 25}))


def use_map(path):
    grid = read_map(path.with_suffix(".yaml")) if path.stem == "ros" else read_map(path, 0.1)
    assert len(grid.segments) >= 4 and np.isfinite(grid.segments).all() and np.isfinite(grid.bounds).all()


def use_nav2(path):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        importing.command(str(path), path.with_name("robot.toml"), force=True)
    play(path.with_name("robot.toml"))


def use_level(path):
    level = {".tmx": path.name, ".tsj": "endless.tmx"}.get(path.suffix, "level.tmj")
    grid = read_map(path.with_name(level), 1 / 32, ["walls"])
    assert np.isfinite(
        np.concatenate([grid.segments.ravel(), *grid.level.places.values(), *grid.level.patrols.values()])
    ).all()
    draw_art(grid)


# The files to damage, and what to do with one.
READERS = {
    "scenario": (["scenario.toml", "run/scenario.toml"], play),
    "teams": (["teams.toml"], play),
    "network": (["moves.npz", "ppo.npz"], lambda path: play("Pursuit", path)),
    "sb3": (["run/model.zip"], lambda path: play(SAMPLES / "scenario.toml", path)),
    "onnx": (["policy.onnx"], lambda path: play(SAMPLES / "scenario.toml", path)),
    "nav2": (list(NAV2_TEXTS), use_nav2),
    "policy": (["policy.toml"], lambda path: play(SAMPLES / "scenario.toml", path)),
    "recording": (list(RECORDINGS), use_recording),
    "map": (["ros.yaml", *MAP_TEXTS, *MAP_IMAGES], use_map),
    "level": (["manor.tmx", "level.tmj", *LEVEL_TEXTS], use_level),
    "recipe": (["recipe.toml"], lambda path: load_recipe(str(path), {})),
    "run": (["run/run.json", "run/policy.npz", "run/policy.npz", "run/recipe.toml"], use_run),
    "result": (["results.json"], lambda path: str(steer_gym.load_result(path))),
}


def trials(reader, folder, first_seed=0):
    """For each seed: damage a file, use it, and yield whether it loaded. Any error but ours escapes."""
    shutil.copytree(SAMPLES, folder, dirs_exist_ok=True)
    for name, text in (RECORDINGS | MAP_TEXTS | LEVEL_TEXTS | NAV2_TEXTS | {"teams.toml": TEAMS}).items():
        (folder / name).write_text(text, "utf-8")
    shutil.copy(FROZEN / "version-2" / "moves" / "policy.npz", folder / "moves.npz")
    shutil.copy(shipped_file("ppo", steer_gym.load_scenario("Pursuit")), folder)
    if reader == "onnx":
        steer_gym.export(SAMPLES / "run", folder / "policy.onnx")
    for name in "manor.tmx", "manor.png":
        shutil.copy(ROOT / "baselines" / name, folder)
    for name, mode in MAP_IMAGES.items():
        Image.linear_gradient("L").resize((12, 8)).convert(mode).save(folder / name)
    files, use = READERS[reader]
    for seed in itertools.count(first_seed):
        chance = random.Random(seed)
        path = folder / chance.choice(files)
        whole, has_loaded = path.read_bytes(), False
        damage(path, chance)
        try:
            with warnings.catch_warnings(action="ignore"), contextlib.suppress(steer_gym.SteerGymError):
                use(path)
                has_loaded = True
        except Exception as error:
            error.add_note(f"Repeat it with: python tests/fuzz.py {reader} --seed {seed}")
            raise
        path.write_bytes(whole)
        yield has_loaded


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=READERS)
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    play(SAMPLES / "scenario.toml", SAMPLES / "run")  # compiles, outside the caps
    with contextlib.suppress(ImportError, ValueError):  # Windows and macOS go without the cap on memory
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    loaded, times = [], [time.process_time()]
    with tempfile.TemporaryDirectory() as folder:
        for seed, has_loaded in enumerate(trials(arguments.reader, Path(folder), arguments.seed), arguments.seed):
            loaded.append(has_loaded)
            times.append(time.process_time())
            assert times[-1] - times[-2] < MOST_SECONDS, f"seed {seed} took {times[-1] - times[-2]:.0f} s"
            if times[-1] - times[0] > arguments.seconds:
                break
    print(f"{arguments.reader}: {len(loaded):,} files, {sum(loaded):,} loaded, slowest {np.diff(times).max():.2f} s")


if __name__ == "__main__":
    main()
