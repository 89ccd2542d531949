"""Reading files as people save them, and writing files so that none is ever left half-done."""

import json
import os
import re
import signal
import threading
import time
import tomllib
import unicodedata
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from steer_gym._errors import SteerGymError
from steer_gym._shell import shell_line

MAX_SETTINGS_BYTES = 16_000_000
MAX_MODEL_BYTES = 500_000_000  # unpacked, and with any weights beside it
MAX_NESTING = 100  # far deeper would exhaust Python's stack
YAML_SUFFIXES = (".yaml", ".yml")
ROS_PARAMETERS = "ros__parameters"
Document = dict[str, Any]
_SCRATCH_FILES: set[Path] = set()  # that are being written


def named_path(name: str, folder: Path = Path()) -> Path:
    """The path that a user's text stands for. It need not exist, but the system must be able to look for it."""
    path = folder / os.path.expanduser(name)  # noqa: PTH111 (pathlib's raises for a name such as ~draft.toml)
    try:
        path.resolve().exists()
    except (OSError, ValueError, RuntimeError) as error:
        raise SteerGymError(f"Cannot look for {name[:200]!r}: {getattr(error, 'strerror', error)}.") from None
    return path


def printable(name: str) -> str:
    """Control characters, and the bytes of a file's name that are not UTF-8, are shown as `\\xe9`."""
    return re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", name)


def check_size(path: Path, size: int, max_bytes: int) -> None:
    """`size` is that of what the file holds, which may be more than it takes on disk."""
    if size > max_bytes:
        raise SteerGymError(f"{path} is larger than the limit of {max_bytes // 1_000_000} MB.")


def read_text(path: Path, max_bytes: int = MAX_SETTINGS_BYTES) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, without its BOM and with plain newlines."""
    from bs4 import UnicodeDammit

    try:
        with path.open("rb") as file:
            size = path.stat().st_size if path.is_file() else max_bytes  # a pipe has no size
            data = file.read(min(size, max_bytes) + 1)
    except OSError as error:
        raise SteerGymError(f"Cannot read {path}: {error.strerror}.") from None
    check_size(path, len(data), max_bytes)
    if not data:  # UnicodeDammit would log that it cannot be decoded
        return ""
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
    if "\0" in text:
        raise SteerGymError(f"{path} is not a text file.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Format:
    """One kind of stored file. Writers write `version`, and the rest of the code knows only that form.

    The first migration turns a document of version 1 into one of version 2, the next that into version 3, and so on.
    """

    def __init__(self, *migrations: Callable[[Document], Document]) -> None:
        self.migrations = migrations
        self.version = 1 + len(migrations)

    def read(self, path: Path, max_bytes: int = MAX_SETTINGS_BYTES, is_json: bool = False) -> Document:
        """A TOML or JSON file in the newest form, without its `version`."""
        return self.migrated(read_document(path, max_bytes, is_json), path)

    def migrated(self, document: Document, path: Path) -> Document:
        """No version means 1."""
        version = document.pop("version", 1)
        if type(version) is not int or version < 1:
            raise SteerGymError(f"{path}: version must be a whole number from 1, not {version!r}.")
        if version > self.version:
            raise SteerGymError(
                f"{path} has format version {version}, but this steer_gym reads up to {self.version}. "
                "Upgrade steer_gym to open it."
            )
        for migrate in self.migrations[version - 1 :]:
            document = migrate(document)
        return document


def unchanged(document: Document) -> Document:
    """The migration to a version that only adds optional fields."""
    return document


def read_document(path: Path, max_bytes: int = MAX_SETTINGS_BYTES, is_json: bool = False) -> Document:
    """A TOML or JSON file as it stands."""
    refuse_nav2_file(path)
    text = read_text(path, max_bytes)
    if not text.strip():  # as a failed save leaves it; taking it for "all defaults" would mislead
        raise SteerGymError(f"{path} is empty.")
    kind, parse = ("JSON", json.loads) if is_json else ("TOML", tomllib.loads)
    try:
        document = parse(text)
    except (ValueError, RecursionError) as error:
        raise SteerGymError(f"{path} is not valid {kind}: {error}{_likely_cause(text, error)}") from None
    if not isinstance(document, dict):
        raise SteerGymError(f"{path} must hold a table of named fields.")
    if is_too_deep(document):
        raise SteerGymError(f"{path} is nested more than {MAX_NESTING} deep.")
    return document


def refuse_nav2_file(path: Path) -> None:
    """For whatever reads another kind of file."""
    if path.suffix.lower() in YAML_SUFFIXES and path.is_file() and ROS_PARAMETERS in read_text(path):
        command = shell_line(["steer-gym", "import", str(path), "--out", "robot.toml"])
        raise SteerGymError(f"{path} holds ROS parameters. To make a scenario of Nav2's, run: {command}")


def _likely_cause(text: str, error: Exception) -> str:
    """What a parser's message leaves out: the line that it means, and any slip there that is hard to see."""
    place = re.search(r"line (\d+),? column (\d+)", str(error))
    if place is None:
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    column = int(place[2]) - 1
    before = max(column - 40, 0)
    shown = f". The line reads {line[before : column + 40].strip()!r}."
    character = line[column : column + 1]
    if character and not (character.isascii() and character.isprintable()):
        name = unicodedata.name(character, "control character").lower()
        return f"{shown} It has a {name} (U+{ord(character):04X}) there; type that part again in plain characters."
    if "\\" in line:
        return f"{shown} Write a path with forward slashes."
    if re.fullmatch(r"\d,\d", line[max(column - 1, 0) : column + 2]):
        return f"{shown} Write a number with a decimal point, and without commas."
    return shown


def is_too_deep(value: Any, levels: int = MAX_NESTING) -> bool:
    if isinstance(value, dict):  # a dot in a key stands for a level
        return levels < 0 or any(is_too_deep(each, levels - 1 - key.count(".")) for key, each in value.items())
    return levels < 0 or (isinstance(value, list) and any(is_too_deep(each, levels - 1) for each in value))


def check_output(path: Path, suffixes: Sequence[str] = (), may_replace: bool = True) -> None:
    """Prove that `path` can be written, before the work that it is to hold is done. Makes its folder.

    With `suffixes`, the name must end with one of them.
    """
    if suffixes and path.suffix.lower() not in suffixes:
        raise SteerGymError(f"Cannot write '{path}': end the name with {' or '.join(suffixes)}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            path.lstat()  # raises for a name that the file system cannot hold
        trial = _scratch_beside(path)
        with _removed_afterwards(trial):
            trial.write_bytes(b"\n")  # a full disk still takes an empty file
    except (FileExistsError, NotADirectoryError):
        raise SteerGymError(f"Cannot write '{path}': a file stands where its folder should be.") from None
    except (OSError, ValueError) as error:
        raise SteerGymError(f"Cannot write '{path}': {getattr(error, 'strerror', error)}.") from None
    if path.is_dir():
        raise SteerGymError(f"Cannot write '{path}': it is a folder.")
    if path.exists() and not may_replace:
        raise SteerGymError(f"{path} exists. Add --force to replace it.")


def _scratch_beside(path: Path) -> Path:
    return path.parent / f".partial-{uuid.uuid4().hex[:8]}{path.suffix}"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which replaces it only once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch_beside(path)
    with _removed_afterwards(scratch):
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        _replace(path, scratch)


@contextmanager
def _removed_afterwards(scratch: Path) -> Iterator[None]:
    """SIGTERM and SIGHUP end Python without running any `finally`, unless the program handles them itself."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    unhandled = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    _SCRATCH_FILES.add(scratch)
    for number in unhandled:
        signal.signal(number, _remove_scratch_files_and_end)
    try:
        yield
    finally:
        scratch.unlink(missing_ok=True)
        _SCRATCH_FILES.remove(scratch)
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def _remove_scratch_files_and_end(number: int, frame: object) -> None:
    for scratch in list(_SCRATCH_FILES):
        with suppress(OSError):
            scratch.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _replace(path: Path, scratch: Path) -> None:
    """Windows refuses while another program has the file open, so wait a little for it."""
    for pause in (0.05, 0.2, 1.0, 3.0):
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(pause)
    scratch.replace(path)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, document: Any) -> None:
    write_text(path, json.dumps(document, indent=2, allow_nan=False) + "\n")
