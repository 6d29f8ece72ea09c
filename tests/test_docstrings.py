"""Every public name is in the reference, documents its parameters, and has an example that runs."""

import ast
import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

import hetprof
from hetprof.models import MODELS

PACKAGE = Path(hetprof.__file__).parent
REFERENCE = (Path(__file__).parents[1] / "docs" / "reference.rst").read_text(encoding="utf-8")
SHOWN_BY_OTHERS = ("hetprof.models.Model.", "hetprof.models.HeldOut", "hetprof.models.NeuralModel", "hetprof.nn.")
"""Where another name's example shows them in use."""
NOT_BUILT_BY_USERS = ("Dataset", "InputError", "NetworkSettings", "Metagraph")


def documented():
    names = {}
    for kind, name, members in re.findall(r"\.\. auto(\w+):: ([\w.]+).*\n(?:   :members: (.+))?", REFERENCE):
        if kind == "module":
            names |= {f"{name}.{own}": resolve_name(f"{name}:{own}") for own in import_module(name).__all__}
        else:
            names[name] = resolve_name(name)
            names |= {f"{name}.{own}": getattr(names[name], own) for own in members.split(", ") if own}
    layers = {f"{name}.forward": own.forward for name, own in names.items() if name.startswith("hetprof.nn.")}
    return {name: own for name, own in (names | layers).items() if callable(own)}


PUBLIC = documented()
EXAMPLES = {name: own.__doc__ for name, own in PUBLIC.items() if ">>>" in own.__doc__}


def run(text, name, names):
    test = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    assert not doctest.DocTestRunner().run(test, clear_globs=False).failed
    return test.globs


@pytest.fixture(scope="module")
def starting_names():
    return run(REFERENCE, "reference", {})


def test_the_reference_has_every_public_name():
    exported = [getattr(hetprof, name) for name in hetprof.__all__]
    for module in filter(inspect.ismodule, exported[:]):
        exported += [getattr(module, name) for name in module.__all__]
    assert [own for own in exported if callable(own) and own not in PUBLIC.values()] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_it_documents_its_parameters_and_shows_an_example(name):
    text = inspect.getdoc(PUBLIC[name])
    if name.endswith(NOT_BUILT_BY_USERS):
        assert text
        return
    section = text.partition("Parameters\n---")[2]
    listed = {word for line in re.findall(r"^\S[^:\n]*", section, re.MULTILINE) for word in re.findall(r"\w+", line)}
    assert set(inspect.signature(PUBLIC[name]).parameters) - {"self"} <= listed
    assert name in EXAMPLES or name.startswith(SHOWN_BY_OTHERS)


@pytest.mark.parametrize("name", EXAMPLES)
def test_its_example_runs(name, starting_names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    registered = set(MODELS)
    run(inspect.cleandoc(EXAMPLES[name]), name, dict(starting_names))
    for added in set(MODELS) - registered:
        del MODELS[added]


def test_every_class_and_function_that_other_modules_may_use_has_a_docstring():
    lacking = [
        f"{path.relative_to(PACKAGE)}: {node.name}"
        for path in PACKAGE.rglob("*.py")
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name[0] != "_" and not ast.get_docstring(node)
    ]
    assert lacking == []
