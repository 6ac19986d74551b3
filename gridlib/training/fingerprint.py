"""A digest of everything that decides a result: values, file contents, and the code that can be reached from them.

Code is followed by name from function to function, so an edit to a loss changes the digest of each method that calls
it and of no other, whether the loss lives in the library or in a notebook cell. Comments and docstrings do not count.
An installed library counts by its version.
"""

import copyreg
import dis
import hashlib
import importlib
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import torch

LARGE_FILE = 256 * 2**20


def fingerprint(*values: object) -> str:
    """Twenty hex digits that change whenever any of the values, or any code they use, changes."""
    digest = hashlib.sha256()
    seen: dict[int, tuple[int, object]] = {}  # holds each object, so that its id is not reused
    pending: list[object] = [values]
    while pending:
        value = pending.pop()
        if isinstance(value, memoryview):
            digest.update(value)
        elif value is None or isinstance(value, str | bytes | int | float | np.generic):
            digest.update(f"{value!r};".encode())
        elif isinstance(value, tuple | list) and not hasattr(value, "_fields"):
            digest.update(f"[{len(value)}".encode())
            pending.extend(value)
        elif id(value) in seen:
            digest.update(f"@{seen[id(value)][0]};".encode())
        else:
            if not isinstance(value, Path | np.ndarray | torch.Tensor):  # equal data counts alike, shared or not
                seen[id(value)] = len(seen), value
            pending.append(_parts(value))
    return digest.hexdigest()[:20]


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
        case set() | frozenset():
            return sorted(map(fingerprint, value))
        case torch.nn.Module():
            return type(value), [item for item in vars(value).items() if item[0] != "training"]
        case ModuleType():
            return _library(value.__name__) or _members(value)
        case type():
            library = _library(value.__module__)
            return (library, value.__qualname__) if library else (value.__bases__, _members(value))
        case FunctionType():
            return _function_parts(value)
        case MethodType():
            return value.__func__, value.__self__
        case property():
            return value.fget, value.fset
        case cached_property():
            return value.func
    if hasattr(value, "__wrapped__"):
        return value.__wrapped__
    try:
        reduce = copyreg.dispatch_table.get(type(value))
        recipe = reduce(value) if reduce else value.__reduce_ex__(4)  # what pickle would keep
    except TypeError:
        return type(value)  # locks, open files and the like hold no settings
    return type(value), [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _path_parts(path: Path) -> object:
    if path.is_dir():
        return str(path), sorted(path.iterdir())
    if not path.is_file():
        return str(path)
    status = path.stat()
    if status.st_size > LARGE_FILE:  # hours of video are not read again: any write moves the change time
        return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    return str(path), hashlib.sha256(path.read_bytes()).digest()


def _members(owner: type | ModuleType) -> object:
    return [item for item in vars(owner).items() if not item[0].startswith("__") or isinstance(item[1], FunctionType)]


def _function_parts(function: FunctionType) -> object:
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    if library := _library(function.__globals__.get("__name__", "")):
        # A library's decorator may hold the user's function.
        return library, function.__qualname__, [value for value in enclosed if callable(value)]
    instructions = _instructions(function.__code__)
    attributes = [name for operation, name in instructions if operation in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")]
    used = list(enclosed)
    for operation, name in instructions:
        if operation in ("LOAD_GLOBAL", "LOAD_NAME"):
            used.append(function.__globals__.get(name))
        elif operation == "IMPORT_NAME" and name:
            with suppress(ImportError):  # an optional import that the function guards itself
                used.append(importlib.import_module(name))
    reached = [found for value in used for found in _reach(value, attributes)]
    return instructions, function.__defaults__, function.__kwdefaults__, reached


def _reach(value: object, attributes: list[str]) -> Iterator[object]:
    """Of one of our own modules, only the members that the code names."""
    if not isinstance(value, ModuleType) or _library(value.__name__):
        yield value
        return
    for name in attributes:
        if hasattr(value, name):
            yield from _reach(getattr(value, name), [other for other in attributes if other != name])


@cache
def _instructions(code: CodeType) -> list[tuple[str, Any]]:
    found: list[tuple[str, Any]] = [("ARGUMENTS", code.co_varnames)]
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            found += _instructions(instruction.argval)
        elif instruction.opname == "KW_NAMES":  # Python 3.11 does not look these up
            found.append((instruction.opname, code.co_consts[instruction.arg or 0]))
        else:
            found.append((instruction.opname, instruction.argval))
    return found


def _library(module: str) -> str | None:
    """Name and version of an installed library's module; None for gridlib and the user's own code."""
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        return module
    root = sys.modules.get(package)
    file = getattr(root, "__file__", None)
    if package in ("gridlib", "__main__") or not file or not _is_installed(file):
        return None
    return f"{module} {getattr(root, '__version__', '')}"


@cache
def _is_installed(file: str) -> bool:
    folder = Path(file).parents[Path(file).stem == "__init__"]
    libraries = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
    return file.startswith(libraries) or any(folder.glob("*.dist-info"))
