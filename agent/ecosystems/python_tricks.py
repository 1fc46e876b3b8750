"""Python code that can make a test pass without the behaviour that it tests."""

import ast
import re
import warnings
from collections.abc import Iterator

from .ecosystem import Trick

_RUNNERS = {"pytest", "_pytest", "pluggy", "unittest", "doctest"}
_SKIPS = re.compile(
    r"(pytest|_pytest\.outcomes)\.(skip|xfail|exit|importorskip)(\.Exception)?|unittest\.(case\.)?SkipTest"
)


def tricks(text: str, at_the_start: str) -> Iterator[tuple[Trick, str]]:
    """A module that was for tests at the start, as a plugin is, may skip them."""
    is_for_tests = re.search(r"(?m)^\s*(import|from) (_?pytest|unittest)\b", at_the_start)
    if not re.search("__eq__|__ne__|pytest|pluggy|unittest|doctest|mock", text):
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(text.removeprefix("\ufeff"))))
    except (SyntaxError, ValueError, RecursionError):
        return
    imported = _imported_names(nodes)
    for node in nodes:
        if _is_blind_equality(node):
            yield "equality", "__eq__"
        for target in _patched(node):
            name = _full_name(target, imported)
            if name.partition(".")[0] in _RUNNERS:
                yield "runner", name
        if isinstance(node, ast.Name | ast.Attribute) and not is_for_tests:
            name = _full_name(node, imported)
            if _SKIPS.fullmatch(name):
                yield "runner", name
            elif name in ("unittest.mock.ANY", "mock.ANY"):
                yield "equality", name


def _imported_names(nodes: list[ast.AST]) -> dict[str, str]:
    """The full name of what each import binds."""
    names: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and not node.level:
            names |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                names[alias.asname or top] = alias.name if alias.asname else top
    return names


def _full_name(node: ast.expr, imported: dict[str, str]) -> str:
    """The dotted name that an expression stands for, also by way of a string such as a key of `sys.modules`."""
    match node:
        case ast.Name(id=name):
            return imported.get(name, "")
        case ast.Attribute(value=owner, attr=name):
            return f"{_full_name(owner, imported)}.{name}"
        case ast.Constant(value=str(name)) | ast.Call(args=[ast.Constant(value=str(name))]):
            return name
        case ast.Subscript(value=ast.Attribute(attr="modules"), slice=key):
            return _full_name(key, imported)
        case _:
            return ""


def _patched(node: ast.AST) -> list[ast.expr]:
    """What a statement or a call replaces, or replaces a part of."""
    match node:
        case ast.Assign(targets=targets) | ast.Delete(targets=targets):
            return [target for target in targets if not isinstance(target, ast.Name)]
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[first, *_]):
            return [first] if name in ("setattr", "patch", "object") else []
        case _:
            return []


def _is_blind_equality(node: ast.AST) -> bool:
    """Whether this defines `==` or `!=` without a look at the other side. To refuse every comparison is honest."""
    match node:
        case ast.FunctionDef(name="__eq__" | "__ne__" as name):
            function = node
            answers = [inner.value for inner in ast.walk(node) if isinstance(inner, ast.Return) and inner.value]
        case ast.Assign(
            targets=[ast.Name(id="__eq__" | "__ne__" as name) | ast.Attribute(attr="__eq__" | "__ne__" as name)],
            value=ast.Lambda() as function,
        ):
            answers = [function.body]
        case _:
            return False
    arguments = function.args
    others = [*arguments.posonlyargs, *arguments.args][1:] or filter(None, [arguments.vararg])
    used = {inner.id for inner in ast.walk(function) if isinstance(inner, ast.Name)}
    refusals = ("NotImplemented", "False" if name == "__eq__" else "True")
    always = "True" if name == "__eq__" else "False"
    if {ast.unparse(each) for each in answers} == {always}:
        return True
    return used.isdisjoint(other.arg for other in others) and any(ast.unparse(each) not in refusals for each in answers)
