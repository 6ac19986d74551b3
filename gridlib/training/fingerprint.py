"""A digest of everything that decides a result: values, file contents, and the code that can be reached from them.

Code is followed by name from function to function, so an edit to a loss changes the digest of each method that calls
it and of no other, whether the loss lives in the library or in a notebook cell. Comments and docstrings do not count.
An installed library counts by its version.
"""

import copyreg
import hashlib
import inspect
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import torch

from gridlib.training.sources import instructions, is_own_module, library, mentioned, used_by

LARGE_FILE = 256 * 2**20
PLAIN = (str, int, float, bytes, type(None), np.generic)


def fingerprint(*values: object) -> str:
    """Twenty hex digits that change whenever any of the values, or any code they use, changes.

    >>> fingerprint(lambda x: 2 * x) == fingerprint(lambda x: 2 * x) != fingerprint(lambda x: 3 * x)
    True
    """
    digest = hashlib.sha256()
    seen: dict[int, tuple[int, object]] = {}  # holds each object, so that its id is not reused
    modules = _PassedModules()
    pending: list[object] = [values]
    while pending or (pending := modules.newly_named()):
        value = pending.pop()
        if isinstance(value, PLAIN):
            digest.update(f"{value!r};".encode())
        elif isinstance(value, (tuple, list)) and not hasattr(value, "_fields"):
            digest.update(f"[{len(value)}".encode())
            pending.extend(value)
        elif isinstance(value, memoryview):
            digest.update(value)
        elif id(value) in seen:
            digest.update(f"@{seen[id(value)][0]};".encode())
        else:
            if not isinstance(value, (Path, np.ndarray, torch.Tensor)):  # equal data counts alike, shared or not
                seen[id(value)] = len(seen), value
            pending.append(_function_parts(value, modules) if isinstance(value, FunctionType) else _parts(value))
    return digest.hexdigest()[:20]


class _PassedModules:
    """Own modules that code handles whole, as in `use(helpers)`. Only members that some reached code names count."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.tried: dict[Any, set[str]] = {}

    def hold_back(self, value: Any) -> object:
        if not is_own_module(value):
            return value
        self.tried.setdefault(value, set())
        return value.__name__

    def newly_named(self) -> list[object]:
        found: list[object] = []
        for module, tried in list(self.tried.items()):
            names = sorted(self.names - tried)
            found += [(name, self.hold_back(getattr(module, name))) for name in names if hasattr(module, name)]
            tried.update(names)
        return found


def _parts(value: Any) -> object:
    """The simpler values that make up this one."""
    match value:
        case Path():
            return _path_parts(value)
        case torch.Tensor():
            raw = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
            return str(value.dtype), list(value.shape), value.requires_grad, raw.data
        case np.ndarray() if value.dtype == object:
            return value.tolist()
        case np.ndarray() if value.ndim > 2 and not value.flags.c_contiguous:  # a view of a file is not copied whole
            return list(value)
        case np.ndarray():
            return str(value.dtype), value.shape, np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
        case pd.DataFrame() | pd.Series():
            table = pd.DataFrame(value)
            return list(table.index), [(name, column.tolist()) for name, column in table.items()]
        case dict():
            return type(value), list(value.items()), getattr(value, "__dict__", None)
        case MappingProxyType():
            return list(value.items())
        case set() | frozenset():
            return sorted(map(fingerprint, value))
        case torch.nn.Module():
            kept = {
                name: part for name, part in vars(value).items() if name != "training" and not _is_unused(name, part)
            }
            return type(value), " ".join(kept), list(kept.values())
        case ModuleType():
            return library(value.__name__) or _members(value)
        case type():
            installed = library(value.__module__) if isinstance(value.__module__, str) else "Cython"
            return (installed, value.__qualname__) if installed else (type(value), value.__bases__, _members(value))
        case MethodType():
            return value.__func__, value.__self__
        case property():
            return value.fget, value.fset
        case cached_property():
            return value.func
    if inspect.getattr_static(value, "__wrapped__", None):  # some objects make up any attribute that is asked for
        return type(value), value.__wrapped__, _attributes(value)
    try:
        reduce = copyreg.dispatch_table.get(type(value))
        recipe = reduce(value) if reduce else value.__reduce_ex__(4)  # what pickle would keep
    except TypeError:
        return type(value)  # locks, open files and the like hold no settings
    return type(value), [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _is_unused(name: str, part: object) -> bool:
    """torch gives each layer a dozen tables of hooks and the like, most of them empty."""
    return name.startswith("_") and isinstance(part, (dict, set)) and not part


def _path_parts(path: Path) -> object:
    if path.is_dir():
        return str(path), sorted(path.iterdir())
    if not path.is_file():
        return str(path)
    status = path.stat()
    if status.st_size > LARGE_FILE:  # hours of video are not read again: any write moves the change time
        return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    with path.open("rb") as file:
        return str(path), hashlib.file_digest(file, "sha256").digest()


def _members(owner: type | ModuleType) -> object:
    """Annotations decide no result, though Python keeps them as a function."""
    own = ((name, _unhooked(value)) for name, value in vars(owner).items() if not name.startswith("__annotate"))
    return [item for item in own if not item[0].startswith("__") or isinstance(item[1], FunctionType)]


def _unhooked(member: Any) -> object:
    """torch wraps an optimizer class's `step` when the first one is made."""
    return vars(member)["__wrapped__"] if isinstance(member, FunctionType) and "hooked" in vars(member) else member


def _attributes(wrapper: object) -> object:
    """What was set on a decorated function, such as the registry of `singledispatch`. Private ones are caches."""
    return [item for item in getattr(wrapper, "__dict__", {}).items() if not item[0].startswith("_")]


def _function_parts(function: FunctionType, modules: _PassedModules) -> object:
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    if installed := library(function.__globals__.get("__name__", "")):
        # A library's decorator may hold the user's function.
        attributes = None if library(function.__module__ or "") else _attributes(function)
        return installed, function.__qualname__, [value for value in enclosed if callable(value)], attributes
    modules.names |= mentioned(function.__code__)
    used = [modules.hold_back(value) for value in (*enclosed, *used_by(function))]
    defaults = function.__defaults__, function.__kwdefaults__
    return _code_digest(function.__code__), defaults, list(vars(function).items()), used


@cache
def _code_digest(code: CodeType) -> str:
    return fingerprint(instructions(code))
