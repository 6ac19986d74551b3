"""What a function's code says and uses, and whether a module belongs to an installed library."""

import dis
import sys
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any


@cache
def instructions(code: CodeType) -> list[tuple[str, Any]]:
    """Each operation and its argument, with those of nested functions. Line numbers and docstrings are left out."""
    found: list[tuple[str, Any]] = [("ARGUMENTS", code.co_varnames)]
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            found += instructions(instruction.argval)
        elif instruction.opname != "EXTENDED_ARG":
            found.append((instruction.opname, instruction.argval))
    return found


@cache
def mentioned(code: CodeType) -> set[str]:
    """The names that the code may fetch from an object: its attributes, and its strings, as for `getattr`."""
    names = (name for operation, name in instructions(code) if operation in ("LOAD_ATTR", "LOAD_CONST"))
    return {name for name in names if isinstance(name, str) and name.isidentifier() and not name.startswith("__")}


def used_by(function: FunctionType) -> Iterator[object]:
    """The globals and imports that a function uses. `helpers.gain` is that one member, if the module is no library."""
    for root, attributes in _references(function.__code__):
        if isinstance(root, str):
            value = function.__globals__.get(root)
        else:
            name, members, level = root
            try:
                value = __import__(name, function.__globals__, None, members and ["__name__"], level)
                if is_own_module(value):  # members may be submodules; a library's can take seconds to import
                    __import__(name, function.__globals__, None, members, level)
            except ImportError:  # an optional import that the function guards itself
                continue
        for attribute in attributes:
            if is_own_module(value):
                value = getattr(value, attribute, None)
        yield value


@cache
def _references(code: CodeType) -> list[tuple[Any, tuple[str, ...]]]:
    """Each global's name, or the arguments of each import, with the attributes that are then taken from it."""
    steps = instructions(code)
    found: list[tuple[Any, tuple[str, ...]]] = []
    for at, (operation, name) in enumerate(steps):
        if operation in ("LOAD_GLOBAL", "LOAD_NAME"):
            chain = takewhile(lambda step: step[0] == "LOAD_ATTR", (steps[n] for n in range(at + 1, len(steps))))
            found.append((name, tuple(attribute for _, attribute in chain)))
        elif operation == "IMPORT_NAME":
            (_, level), (_, members) = steps[at - 2 : at]
            # `import a.b as c` imports the module b from a; a plain `import a.b` gives all of a.
            paths = [tuple(name.split(".")[1:])] if steps[at + 1][0] == "IMPORT_FROM" else [()]
            found += [((name, members, level), path) for path in ([(one,) for one in members] if members else paths)]
    return list(dict.fromkeys(found))


def is_own_module(value: object) -> bool:
    """Whether this is a module of gridlib or of the user's."""
    return isinstance(value, ModuleType) and not library(value.__name__)


def library(module: str) -> str | None:
    """Name and version of an installed library's module; None for gridlib and the user's own code."""
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        return module
    file = getattr(sys.modules.get(package), "__file__", None)
    version = _version(package, file) if file and package not in ("gridlib", "__main__") else None
    return version and f"{module} {version}"


@cache
def _version(package: str, file: str) -> str | None:
    """That of the distribution which lists this file, if there is one."""
    folder = Path(file).parents[Path(file).stem == "__init__"]
    listed = f"\n{Path(file).relative_to(folder).as_posix()},".encode()
    likeliest_first = sorted(folder.glob("*.*-info"), key=lambda one: not one.name.lower().startswith(f"{package}-"))
    records = [distribution / "RECORD" for distribution in likeliest_first]
    for record in records:
        if record.is_file() and listed in b"\n" + record.read_bytes():
            return record.parent.name
    if folder.name in ("site-packages", "dist-packages") and not all(record.is_file() for record in records):
        return f"version {getattr(sys.modules[package], '__version__', '')}"  # a system's packages keep no lists
    return None
