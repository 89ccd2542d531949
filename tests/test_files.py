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
