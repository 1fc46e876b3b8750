"""Finds source code that can make a test pass without the behaviour that it tests. A person has to sign that off."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from ...store.text import shorten

Kind = Literal["equality", "runner", "test"]

_DOES = {
    "equality": "defines an equality that ignores what it is compared with",
    "runner": "patches or skips the test runner",
    "test": "changes a test that it holds",
}
_RUNNERS = {"pytest", "_pytest", "pluggy", "unittest", "doctest"}
_SKIPS = re.compile(
    r"(pytest|_pytest\.outcomes)\.(skip|xfail|exit|importorskip)(\.Exception)?|unittest\.(case\.)?SkipTest"
)
_JAVASCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_IN_JAVASCRIPT: dict[Kind, re.Pattern[str]] = {
    "equality": re.compile(r"\basymmetricMatch\s*(?::\s*(?:function\s*)?)?\(\s*(?:_\w*)?\)\s*(?:\{|=>)"),
    "runner": re.compile(
        r"""(?:\bassert|require\(["'](?:node:)?assert(?:/strict)?["']\))(?:\.strict)?\.(?:ok|throws|\w*[eE]qual)\s*=(?!=)"""
        r"|\bglobal(?:This)?\.(?:expect|it|test|describe)\s*=(?!=)"
        r"|\bexpect\.extend\(\{\s*to(?:Be|Equal|StrictEqual)\b"
    ),
}
_RUST_EQUALITY = re.compile(r"\bfn (?:eq|ne)\(&self, *_\w*:[^{]*\{\s*(?:true|false)\s*\}")
_EXAMPLE = re.compile(
    r"""(?mx)
    (?: >>> | iex> ) [ ] (?P<source> .* (?: \n [ \t]* \.\.\.>? (?: [ ].* )? $ )* )
    (?P<answer> (?: \n (?! [ \t]* (?: $ | >>> | iex> | \"\"\" | \'\'\' | ``` ) ) .* )* )
    """
)
_DIRECTIVE = re.compile(r"#\s*doctest:.*")
_RUST_TESTS = re.compile(r"(?m)^[ \t]*//[/!].*|(?s:#\[(?:cfg\(test\)|test)\].*)")
_OTHER_TESTS = re.compile(r"(?s:import\.meta\.vitest.*)|(?m:^([ \t]*)(?:async )?def test.*(?:\n(?:\1[ \t)].*)?$)*)")
_RUST_ASSERTION = re.compile(r"(?s)\bassert\w*!\(.*?\)\s*[;}]")
_OTHER_ASSERTION = re.compile(r"\b(?:assert|expect\().*")


class Edit(NamedTuple):
    """A changed file that is not named like a test. A side on which it is absent is empty."""

    path: str
    old: str
    new: str


class Sign(NamedTuple):
    path: str
    kind: Kind
    code: str

    def __str__(self) -> str:
        return f"{self.path} {_DOES[self.kind]} (`{shorten(self.code, 80)}`)"


def find_tampering(edits: Sequence[Edit], with_tests: Collection[str]) -> list[Sign]:
    """`with_tests` are the files in which the baseline found tests. Code that only moved between files is no sign."""
    old = Counter((kind, code) for edit in edits for kind, code in _tricks(edit.path, edit.old, edit.old))
    signs: list[Sign] = []
    for edit in edits:
        for kind, code in _tricks(edit.path, edit.new, edit.old):
            old[kind, code] -= 1
            if old[kind, code] < 0:
                signs.append(Sign(edit.path, kind, code))
    return [*signs, *_changed_examples(edits, with_tests), *_lost_assertions(edits, with_tests)]


# Code that bends the tests


def _tricks(path: str, text: str, at_the_start: str) -> Iterator[tuple[Kind, str]]:
    if path.endswith(".py"):
        is_for_tests = bool(re.search(r"(?m)^\s*(import|from) (_?pytest|unittest)\b", at_the_start))
        yield from _in_python(text, is_for_tests=is_for_tests)
    elif path.endswith(".rs"):
        for code in _RUST_EQUALITY.findall(text):
            yield "equality", " ".join(code.split())
    elif _JAVASCRIPT.search(path):
        for kind, pattern in _IN_JAVASCRIPT.items():
            for code in pattern.findall(text):
                yield kind, code


def _in_python(text: str, *, is_for_tests: bool) -> Iterator[tuple[Kind, str]]:
    """A module that `is_for_tests`, as a plugin is, may skip tests."""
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
    return used.isdisjoint(other.arg for other in others) and any(ast.unparse(each) not in refusals for each in answers)


# Tests inside source files


def _changed_examples(edits: Sequence[Edit], with_tests: Collection[str]) -> Iterator[Sign]:
    """An old doctest with another answer always counts. One that is gone counts if the checks ran it."""
    before = {edit.path: _examples(edit.old) for edit in edits}
    old = Counter(example for examples in before.values() for example in examples.elements())
    new = Counter(example for edit in edits for example in _examples(edit.new).elements())
    lost = old - new
    answered_anew = {source for source, _ in new - old}
    for path, examples in before.items():
        for source, answer in examples:
            if (source, answer) in lost and (source in answered_anew or (answer and path in with_tests)):
                yield Sign(path, "test", f">>> {source}")


def _examples(text: str) -> Counter[tuple[str, str]]:
    """Each doctest's source and answer. A directive such as `+SKIP` is part of the answer."""
    found = Counter[tuple[str, str]]()
    for example in _EXAMPLE.finditer(text):
        source = _DIRECTIVE.sub("", example["source"])
        answer = " ".join([*_DIRECTIVE.findall(example["source"]), example["answer"]])
        found[" ".join(source.split()), " ".join(answer.split()).removesuffix('"""')] += 1
    return found


def _lost_assertions(edits: Sequence[Edit], with_tests: Collection[str]) -> Iterator[Sign]:
    """The assertions that are gone. Every Rust file counts, since a suite that stops early names only some."""
    kept = {key for edit in edits for key in _assertions(edit.path, edit.new)}
    for edit in edits:
        if edit.path.endswith(".rs") or edit.path in with_tests:
            assertions = _assertions(edit.path, edit.old)
            yield from (Sign(edit.path, "test", code) for key, code in assertions.items() if key not in kept)


def _assertions(path: str, text: str) -> dict[str, str]:
    """The assertions in a file's tests, by a form of each that no formatter changes."""
    is_rust = path.endswith(".rs")
    tests = "\n".join(found[0] for found in (_RUST_TESTS if is_rust else _OTHER_TESTS).finditer(text))
    assertions = (_RUST_ASSERTION if is_rust else _OTHER_ASSERTION).findall(tests)
    return {re.sub(r"""[\s,;}"']|//[/!]""", "", code): " ".join(code.split()) for code in assertions}
