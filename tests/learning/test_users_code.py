"""Which of a user's modules is imported, which travel with a run, and which edits are noticed."""

import subprocess
import sys

import cloudpickle
import pytest

from steer_gym._fingerprint import fingerprint, is_edited
from steer_gym._importing import import_object, own_sources

CELL = """
import functools
import numpy as np
SCALE, BONUS, LIMITS, OFFSET = 10.0, 1.0, {"far": 5, "pay": 2}, np.array([1.0, 2.0])

@functools.cache
def squash(value):
    return value / (1 + value)

class Base:
    def observe(self, state):
        return {"speed": state.speed * 3}

class Mine(Base):
    GAIN = 4

    def __init__(self):
        self.shift = 7

    def observe(self, state):
        gap = [squash(each) / SCALE for each in state.gaps]
        return super().observe(state) | {"gap": gap * self.GAIN + self.shift - LIMITS["far"] + OFFSET}

    def reward(self, state):
        return {"bonus": BONUS * LIMITS["pay"] * 6}
"""


def observing(source):
    notebook = {}
    exec(source, notebook)
    return fingerprint(notebook["Mine"](), ["observe"])


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("= 10.0", "= 0.1", True),
        (") / SCALE", ") * SCALE", True),
        ("1 + value", "2 + value", True),
        ("speed * 3", "speed * 2", True),
        ("GAIN = 4", "GAIN = 5", True),
        ("shift = 7", "shift = 8", True),
        ('"far": 5', '"far": 6', True),
        ("[1.0, 2.0]", "[1.0, 3.0]", True),
        ("* 6", "* 7", False),
        ("10.0, 1.0,", "10.0, 2.0,", False),
        ('"pay": 2', '"pay": 3', False),
        ("        gap = [", '        """Words."""\n\n        # More.\n        gap = [', False),
        ("class Base", "speed = gap = 9\nclass Base", False),
    ],
)
def test_only_an_edit_that_a_method_can_reach_changes_its_fingerprint(old, new, matters):
    assert old in CELL
    assert is_edited(observing(CELL), observing(CELL.replace(old, new))) == matters


def project(folder, edition):
    (folder / "tools").mkdir(parents=True)
    (folder / "edited.py").write_text("import json, numpy\nfrom tools import sizes\ndef read(): return sizes.EDITION")
    (folder / "tools" / "__init__.py").write_text("")
    (folder / "tools" / "sizes.py").write_text("from .deep import EDITION")
    (folder / "tools" / "deep.py").write_text(f"EDITION = {edition}")
    (folder / "tools" / "unused.py").write_text("")
    return folder


@pytest.fixture(autouse=True)
def forget():
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in ("edited", "tools")]:
        del sys.modules[name]


def test_a_modules_sources_are_those_that_it_imports(tmp_path):
    found = own_sources("edited", [project(tmp_path, 1)])
    assert set(found) == {"edited.py", "tools/__init__.py", "tools/sizes.py", "tools/deep.py"}


def test_a_folders_modules_win_over_imported_ones_and_leave_them_in_place(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(project(tmp_path / "notebook", 2))
    theirs = __import__("edited")
    copy = import_object("edited:read", project(tmp_path / "run", 1))
    assert (copy(), theirs.read(), sys.modules["edited"], sys.modules["tools.deep"].EDITION) == (1, 2, theirs, 2)
    assert import_object("edited:read", tmp_path / "notebook") is theirs.read


def test_an_edited_helper_is_imported_again(tmp_path):
    first = import_object("edited:read", project(tmp_path, 1))
    assert import_object("edited:read", tmp_path) is first
    (tmp_path / "tools" / "deep.py").write_text("EDITION = 22")
    assert (first(), import_object("edited:read", tmp_path)()) == (1, 22)


def test_helpers_travel_to_a_worker_that_lacks_them(tmp_path):
    job = cloudpickle.dumps(import_object("edited:read", project(tmp_path / "run", 3)))
    code = "import pickle, sys; sys.exit(pickle.load(sys.stdin.buffer)())"
    assert subprocess.run([sys.executable, "-c", code], input=job, cwd=tmp_path, check=False).returncode == 3
