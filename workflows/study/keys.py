"""Short names for settings, code and files, which change exactly when those do."""

import ast
import dataclasses
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from features.storage import Place

_SOURCE = Path(__file__).parents[2]


def plain(value: object) -> object:
    """What json.dumps cannot write by itself."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    raise TypeError(f"{type(value).__name__} has no plain form")


def key_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=plain).encode()).hexdigest()[:24]


@cache
def source_key() -> str:
    """Of all our code and templates. Cheap stages depend on it, so that no change leaves their results stale."""
    files = (file for package in ("features", "hlstcm", "workflows") for file in (_SOURCE / package).rglob("*.*"))
    kept = sorted(file for file in files if file.suffix in (".py", ".html", ".yaml", ".txt"))
    return key_of([hashlib.sha256(file.read_bytes()).hexdigest() for file in kept])


@cache
def code_key(*modules: str) -> str:
    """Of these modules and all that they import from `features` and `hlstcm`, comments and docstrings aside."""
    found: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in found:
            found[module], imports = _parsed(module)
            waiting += imports
    return key_of(found)


def modules_in(package: str) -> tuple[str, ...]:
    return tuple(sorted(f"{package}.{file.stem}" for file in _SOURCE.joinpath(*package.split(".")).glob("*.py")))


def _file_of(module: str) -> Path:
    path = _SOURCE.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _parsed(module: str) -> tuple[str, list[str]]:
    tree = ast.parse(_file_of(module).read_bytes())
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                line for line in node.body if not (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
            ]
    ours = [name for name in imports if name.startswith(("features.", "hlstcm.")) and _file_of(name).is_file()]
    return key_of(ast.unparse(tree)), ours


def state_key(place: Place) -> str:
    """Of the names, sizes and times of a file or of all below a folder, links followed. It reads no content."""
    if place.remote:
        files = place.files() or {"": place.info()}
        return key_of([(name, info.size, info.mtime_ns) for name, info in files.items()])
    return key_of(list(_states(place.location, frozenset())))


def _states(path: str, ancestors: frozenset[tuple[int, int]]) -> Iterator[tuple[object, ...]]:
    # os and plain strings, since this meets hundreds of thousands of files on every `dvc repro`.
    try:
        status = os.stat(path)  # noqa: PTH116
        names = os.listdir(path) if os.path.isdir(path) else None  # noqa: PTH112, PTH208
    except OSError:
        return
    identity = (status.st_dev, status.st_ino)
    if names is None:
        yield path, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    elif identity not in ancestors and (not ancestors or "dvc.yaml" not in names):  # A study may lie inside its data.
        for name in sorted(names):
            if not name.startswith("."):
                yield from _states(f"{path}/{name}", ancestors | {identity})
