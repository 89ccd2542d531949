"""Finding users' own code from a `module:object` name."""

import ast
import functools
import importlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cloudpickle

from steer_gym._errors import SteerGymError

_INSTALLED = (
    str(Path(__file__).parent),
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)
_OURS: set[str] = set()  # the users' modules that were imported here, and not by users themselves
_TEXTS: dict[Path, bytes] = {}  # of their files, when last imported


def import_object(name: str, folder: Path | None = None) -> Any:
    """The module lies in `folder`, or else in the working folder, or else is installed."""
    module_name, _, attribute = name.partition(":")
    module_name = module_name.removesuffix(".py")
    folders = search_folders(folder)
    try:
        sources = own_sources(module_name, folders)
        with _importing_from(folders, sources):
            module = importlib.import_module(module_name)
            _send(sources)
        return functools.reduce(getattr, attribute.split("."), module)
    except Exception as error:
        raise SteerGymError(f"Cannot load {name}: {type(error).__name__}: {error}") from error


def send_with_jobs(cls: type) -> None:
    """Have the code of a class that users have imported themselves travel to workers, which cannot import it."""
    for each in cls.__mro__:
        _send(own_sources(each.__module__, [Path.cwd(), Path(sys.path[0]).resolve()]))


def search_folders(folder: Path | None) -> list[Path]:
    return [path.resolve() for path in (folder, Path()) if path is not None]


def is_users_file(file: str | os.PathLike[str] | None) -> bool:
    """Not Python's, a library's or ours."""
    return file is not None and not any(map(Path(file).is_relative_to, _INSTALLED))


def own_sources(module: str, folders: Sequence[Path]) -> dict[str, Path]:
    """The files in `folders` of a module and of all that it imports, under their paths from there. None is run."""
    sources: dict[str, Path] = {}
    waiting = [module]
    while waiting:
        for name, file in _files_of(waiting.pop(), folders).items():
            if name not in sources:
                sources[name] = file
                waiting += _imports(file, package=Path(name).parent.parts)
    return sources


def _files_of(module: str, folders: Sequence[Path]) -> dict[str, Path]:
    """Those that importing `a.b` runs: `a/__init__.py`, then `a/b.py` or `a/b/__init__.py`."""
    parts = module.split(".")
    if parts[0] in sys.stdlib_module_names:
        return {}
    stems = ["/".join(parts[: depth + 1]) for depth in range(len(parts))]
    names = [name for stem in stems for name in (f"{stem}/__init__.py", f"{stem}.py")]
    for folder in folders:
        files = {name: folder / name for name in names if is_users_file(folder / name) and (folder / name).is_file()}
        if files:
            return files
    return {}


def _imports(file: Path, package: tuple[str, ...]) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:  # importing it reports that, if it is ever imported
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            yield from (".".join(filter(None, [*base, node.module, alias.name])) for alias in node.names)


def _module_name(source: str) -> str:
    return source.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _is_loaded(source: str, file: Path) -> bool:
    loaded = getattr(sys.modules.get(_module_name(source)), "__file__", None)
    return loaded is not None and Path(loaded).resolve() == file.resolve()


def _send(sources: dict[str, Path]) -> None:
    for source, file in sources.items():
        if _is_loaded(source, file):
            cloudpickle.register_pickle_by_value(sys.modules[_module_name(source)])


@contextmanager
def _importing_from(folders: Sequence[Path], sources: dict[str, Path]) -> Iterator[None]:
    """Modules of the same names from other or since edited files make way. Those that users imported come back."""

    def loaded_under(tops: set[str]) -> list[str]:
        return [name for name in list(sys.modules) if name.partition(".")[0] in tops]

    names = {source: _module_name(source) for source in sources}
    tops = {name.partition(".")[0] for name in names.values()}
    is_clash = any(name in sys.modules and not _is_loaded(source, sources[source]) for source, name in names.items())
    texts = {file: file.read_bytes() for file in sources.values()}
    is_clash |= any(_TEXTS.get(file, text) != text for file, text in texts.items())
    theirs = (tops & sys.modules.keys()) - _OURS
    displaced = {name: sys.modules.pop(name) for name in loaded_under(tops) if is_clash}
    _OURS.update(tops - theirs)
    sys.path[:0] = map(str, folders)
    importlib.invalidate_caches()
    try:
        yield
        if not theirs:  # or their own, older version is about to come back
            _TEXTS.update(texts)
    finally:
        del sys.path[: len(folders)]
        for name in loaded_under(theirs) if is_clash else ():
            del sys.modules[name]
        sys.modules.update({name: module for name, module in displaced.items() if name.partition(".")[0] in theirs})
