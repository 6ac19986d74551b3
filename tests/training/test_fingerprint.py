import functools
import importlib
import os
import subprocess
import sys
import types

import lxml.builder
import numpy as np
import pandas as pd
import pytest
import torch

from gridlib import fewshot
from gridlib.fewshot.twoscl import losses
from gridlib.training import fingerprint, stored
from gridlib.training.sources import library

CELL = """
import functools, torch
WEIGHT = 2
def helper(x, power=2):
    "A docstring."
    return sum(WEIGHT * value**power for value in x)  # a comment
@functools.cache
def cached():
    return 5
@torch.no_grad()
def decorated():
    return torch.ones(1).clamp(min=7)
def unused():
    return 11
class Base:
    scale = 13
    @property
    def size(self):
        return 17
    @staticmethod
    def shift():
        return 19
class Method(Base):
    def forward(self, x):
        return helper(x) + cached() + decorated()
"""


def method_from(source):
    cell = {"__name__": "__main__"}
    exec(source, cell)
    return cell["Method"]()


@pytest.mark.parametrize(
    ("old", "new"),
    [("WEIGHT = 2", "WEIGHT = 3"), ("power=2", "power=3"), ("WEIGHT *", "WEIGHT +"), ("sum(", "max("), ("min=", "max=")]
    + [(str(number), "0") for number in (5, 7, 13, 17, 19)],
)
def test_code_in_use_counts(old, new):
    assert fingerprint(method_from(CELL)) != fingerprint(method_from(CELL.replace(old, new)))


@pytest.mark.parametrize(
    ("old", "new"), [("11", "0"), ("A docstring", "Words"), ("a comment", ""), ("\ndef", "\n\n\ndef")]
)
def test_other_edits_do_not(old, new):
    assert fingerprint(method_from(CELL)) == fingerprint(method_from(CELL.replace(old, new)))


def test_an_edited_loss_touches_only_the_methods_that_use_it(monkeypatch):
    methods = [method(fewshot.profile_settings()) for method in (fewshot.TwoSCL, fewshot.ProtoNet)]
    before = [fingerprint(method) for method in methods]
    monkeypatch.setattr(losses, "attention", lambda source, target: source)
    assert [fingerprint(method) == old for method, old in zip(methods, before)] == [False, True]


def test_code_imported_inside_a_function_counts(monkeypatch):
    module = types.ModuleType("my_losses")
    monkeypatch.setitem(sys.modules, "my_losses", module)

    def method():
        from my_losses import loss

        return loss()

    found = set()
    for module.loss in (lambda: 1, lambda: 2):
        found.add(fingerprint(method))
    assert len(found) == 2


def test_an_object_that_answers_any_attribute_counts_by_its_own():
    class Maker:
        def __init__(self, size):
            self.size = size

        def __getattr__(self, name):
            return print

    assert fingerprint(Maker(1)) == fingerprint(Maker(1)) != fingerprint(Maker(2))


def test_unlike_values_differ():
    values = [1, 1.0, True, "1", None, [1], [[1]], [1, 1], {1: 1}, {1}, np.zeros((2, 3)), np.zeros((3, 2))]
    values += [np.zeros((2, 3), int), torch.zeros(2), torch.zeros(2, dtype=torch.bfloat16), torch.ones(2)]
    values += [pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]}), pd.DataFrame({"a": [2]}), np.mean, np.median]
    values += [functools.partial(max, 1), functools.partial(max, 2), torch.relu, torch.tanh, np.sin, np.cos]
    values += [torch.nn.functional.max_pool2d, torch.nn.functional.max_pool1d, range(1), range(2)]
    values += [np.random.default_rng, np.random.seed, lxml.builder.E]
    assert len({fingerprint(value) for value in values}) == len(values)


def test_an_optimizers_class_is_the_same_once_it_has_been_used():
    class Timid(torch.optim.SGD):
        def step(self):
            return super().step()

    before = fingerprint(Timid)
    Timid([torch.zeros(1)])
    assert hasattr(Timid.step, "hooked") and fingerprint(Timid) == before


@pytest.mark.slow
def test_is_the_same_in_another_process():
    code = "from gridlib import change as c, training as t\nwith t.seeded(0): print(t.fingerprint(c.CAGNet(2, c.profile_settings()), {'a', 'b', 'c'}))"  # noqa: E501
    found = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": s}) for s in "12"
    }
    assert len(found) == 1


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes the user's files, and gives `main.f` as a new process would import it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in [name for name in sys.modules if name.partition(".")[0] in ("main", "helpers", "pack")]:
            del sys.modules[name]

    def load(files, **values):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text.format(**values))
        forget()
        importlib.invalidate_caches()
        return importlib.import_module("main").f

    yield load
    forget()


GAIN = "def gain(): return {used}\ndef other(): return {unused}"
USE = "\ndef use(m): return m.gain()"
MODULES = {"helpers.py": GAIN, "pack/__init__.py": "", "pack/sub.py": GAIN}
PROJECTS = {
    "a module as a value": "import helpers\ndef f(): return use(helpers)" + USE,
    "a submodule as a value": "import pack.sub\ndef f(): return use(pack.sub)" + USE,
    "a module imported and passed": "def f():\n import helpers\n return use(helpers)" + USE,
    "a module in a closure": "import helpers\nf = (lambda m: lambda: use(m))(helpers)" + USE,
    "getattr": "import helpers\ndef f(): return getattr(helpers, 'gain')()",
    "a relative import": "from pack.outer import f",
    "a submodule not yet imported": "def f():\n from pack import sub\n return sub.gain()",
    "a dotted import": "def f():\n import pack.sub\n return pack.sub.gain()",
    "an import with as": "def f():\n import pack.sub as s\n return s.gain()",
    "a function's attribute": "def f(): return f.factor\nf.factor = {used}",
    "a cached function's attribute": "import functools\n@functools.cache\ndef f(): return f.factor\nf.factor = {used}",
    "a decorated function's attribute": "import torch\n@torch.no_grad()\ndef f(): return f.factor\nf.factor = {used}",
    "singledispatch": "import functools\ng = functools.singledispatch(lambda x: 0)\n"
    "g.register(int, lambda x: {used})\ndef f(): return g(1)",
    "beside an installed library": "import helpers\ndef f(): return helpers.gain()",
}


@pytest.mark.parametrize("case", PROJECTS)
def test_an_edit_gives_the_new_answer_and_an_unrelated_one_changes_nothing(case, project):
    files = MODULES | {"main.py": PROJECTS[case], "pack/outer.py": "def f():\n from .sub import gain\n return gain()"}
    if "library" in case:
        files["six-1.0.dist-info/RECORD"] = "six.py,,\nsix/helpers.py,,\n"
    assert [stored(project(files, used=used, unused=0)) for used in (3, 5)] == [3, 5]
    before = fingerprint(f := project(files, used=5, unused=0))
    assert f() == 5 and fingerprint(f) == before
    assert fingerprint(project(files, used=5, unused=1)) == before


def test_a_file_that_a_distribution_lists_counts_by_its_version(project):
    files = {"main.py": "def f(): return {used}", "main-1.0.dist-info/RECORD": "main.py,,\n"}
    assert fingerprint(project(files, used=3)) == fingerprint(project(files, used=5))
    assert library("main") == "main main-1.0.dist-info"
    assert library("PIL.Image").startswith("PIL.Image pillow-") and library("gridlib.training") is None
