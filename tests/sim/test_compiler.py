import shutil

import pytest

from helpers import ROOT, python

PROBE = """
from steer_gym.sim.compiler import entry
from steer_gym.sim.maths.geometry import norm2

@entry
def probe(x):
    return norm2(x)

print(probe(3 + 4j), sum(probe.stats.cache_hits.values()))
"""


def copy_package(folder):
    shutil.copytree(ROOT / "steer_gym", folder / "steer_gym", ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "probe.py").write_text(PROBE)


def test_the_cache_is_used_until_any_kernel_file_is_edited(tmp_path):
    copy_package(tmp_path)
    assert [python("probe.py", cwd=tmp_path).stdout.split() for _ in range(2)] == [["25.0", "0"], ["25.0", "1"]]
    geometry = tmp_path / "steer_gym" / "sim" / "maths" / "geometry.py"
    geometry.write_text(geometry.read_text().replace("return dot(vector, vector)", "return -dot(vector, vector)"))
    assert python("probe.py", cwd=tmp_path).stdout.split() == ["-25.0", "0"]


def test_kernels_run_where_no_folder_is_writable(tmp_path):
    copy_package(tmp_path)
    # A file where each cache folder would go stops even the root user.
    for blocked in (tmp_path / "__pycache__", tmp_path / "home"):
        blocked.touch()
    home = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"), tmp_path / "home")
    for _ in range(2):
        assert python("probe.py", cwd=tmp_path, NUMBA_CACHE_DIR=None, **home).stdout.split() == ["25.0", "0"]


def test_every_phase_stays_within_its_arrays():
    """The checked kernels are cached apart from the usual ones. The slow test below runs many more cases on them."""
    assert python(ROOT / "tests" / "bounds.py", NUMBA_BOUNDSCHECK=1).stdout.split()[-1] == "checked"


@pytest.mark.slow
def test_the_core_stays_within_its_arrays(tmp_path):
    files = [f"tests/sim/test_{name}.py" for name in ("rays", "contacts", "motion", "crowds", "teams", "bodies")]
    files += ["tests/steering/test_manoeuvres.py", "tests/control/test_braking.py"]
    files += ["tests/hardening/test_random_scenarios.py", "tests/steering/test_planning.py"]
    files += ["tests/steering/test_routes.py", "tests/maps/test_scanning.py", "tests/learning/test_moves.py"]
    python(
        "-m",
        "pytest",
        "-q",
        "-s",
        "-p",
        "no:cacheprovider",
        *files,
        cwd=ROOT,
        NUMBA_BOUNDSCHECK=1,
        NUMBA_CACHE_DIR=tmp_path,
    )
    assert list(tmp_path.rglob("*.nbi")), "the kernels were compiled anew, with the checks"
