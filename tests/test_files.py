import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from steer_gym import SteerGymError, _files, load_scenario


def test_a_file_that_is_briefly_held_open_is_still_replaced(tmp_path, monkeypatch):
    refusals, replace = [PermissionError()], Path.replace

    def as_on_windows(path, target):
        if refusals:
            raise refusals.pop()
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    _files.write_text(tmp_path / "kept.txt", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"] and not refusals


@pytest.mark.parametrize(
    "text",
    ['extends = "~nobody.toml"', f'extends = "{"x" * 5000}"', 'extends = "\\u0000"', "a." * 2000 + "b = 1", "\n"],
    ids=["tilde", "long", "nul", "deep", "empty"],
)
def test_odd_files_get_a_clear_error(tmp_path, text):
    (tmp_path / "odd.toml").write_text(text)
    with pytest.raises(SteerGymError):
        load_scenario(tmp_path / "odd.toml")


def test_an_output_is_tried_before_the_work_and_nothing_is_left_behind(tmp_path):
    kept = tmp_path / "new" / "kept.json"
    _files.check_output(kept, [".json"])
    assert not list(kept.parent.iterdir())
    kept.write_text("old")
    _files.check_output(kept)
    for path, cause in [
        (kept, "Add --force"),
        (kept / "a.json", "a file stands where its folder should be"),
        (kept.parent, "it is a folder"),
        (kept.parent / f"{'x' * 300}.json", "Cannot write"),
    ]:
        with pytest.raises(SteerGymError, match=cause):
            _files.check_output(path, may_replace=False)
    assert [file.read_text() for file in kept.parent.iterdir()] == ["old"]


def test_an_output_in_a_read_only_folder_is_refused(tmp_path):
    tmp_path.chmod(0o555)
    if os.access(tmp_path, os.W_OK):
        pytest.skip("this user can write anywhere")
    with pytest.raises(SteerGymError, match="Permission denied"):
        _files.check_output(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('extends =\N{NO-BREAK SPACE}"Arrive"', "no-break space"),
        ("extends = \u201cArrive\u201d", "left double quotation mark"),
        ("reward.time = \N{MINUS SIGN}1", "minus sign"),
        ("world.step = 0,1", "decimal point"),
        (r'obstacles.recording = "C:\data\walk.txt"', "forward slashes"),
    ],
)
def test_a_slip_that_is_hard_to_see_is_named(tmp_path, line, cause):
    (tmp_path / "typed.toml").write_text(f"# A comment\n{line}\n", "utf-8")
    with pytest.raises(SteerGymError, match=f"line 2.*{cause}"):
        load_scenario(tmp_path / "typed.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_read_as_people_save_it(tmp_path, encoding):
    text = "name = 'Caf\xe9 \u2013 5 \u20ac'\n"
    (tmp_path / "a.toml").write_text(text, encoding, newline="\r\n")
    assert _files.read_text(tmp_path / "a.toml") == text


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without a signal")
def test_sigterm_leaves_the_old_file_and_no_partial_one(tmp_path):
    (tmp_path / "kept.txt").write_text("old")
    program = (
        "import pathlib, signal; from steer_gym._files import atomic\n"
        "with atomic(pathlib.Path('kept.txt')) as scratch:\n"
        "    scratch.write_text('new'); signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -signal.SIGTERM
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
