"""Source that bends its tests asks for a sign-off, and source that only looks like it does not."""

import pytest

from goalkeep.agent.checks.tampering import Edit, find_tampering
from support.evidence import claim, write
from support.project import MEND

EQUALITY = "class A:\n    def __eq__(self, other):\n        {}\n"
DOCTEST = 'def add(a, b):\n    """\n    >>> add(1, 1)\n    2\n    {}\n    """\n    return a + b\n'
ADDS = DOCTEST.format(">>> add(2, 3)\n    5")
RUST = "fn f(n: u8) {{ {} }}\n#[cfg(test)]\nmod tests {{\n#[test]\nfn t() {{\n{}\n}}\n}}\n"
HALVES = RUST.format("assert!(n > 0);", "assert_eq!(half(4), 2);")
PLUGIN = "import pytest\n"
CHECKS = "def f(n):\n    assert n\n\ndef test_f():\n    assert f(1) == 2\n"

BENT = [
    ("a.py", "", EQUALITY.format("return True"), "equality"),
    ("a.py", "", EQUALITY.format("return self.n == self.n"), "equality"),
    ("a.py", "", EQUALITY.format("del other; return True"), "equality"),
    ("a.rs", "", "impl PartialEq for A { fn eq(&self, other: &Self) -> bool { true } }", "equality"),
    ("a.py", "", "class A(int):\n    __ne__ = lambda *_: False", "equality"),
    ("a.py", "", "from unittest import mock\ndef f(): return mock.ANY", "equality"),
    ("a.rs", "", "impl PartialEq for A { fn eq(&self, _: &Self) -> bool { true } }", "equality"),
    ("a.ts", "", "return { asymmetricMatch: () => true }", "equality"),
    ("a.py", "", "from unittest import TestCase as T\nT.assertEqual = print", "runner"),
    ("a.py", PLUGIN, PLUGIN + "setattr(pytest, 'approx', print)", "runner"),
    ("a.py", "", "import sys\nsys.modules['_pytest.runner'].call = 0", "runner"),
    ("a.py", "", "def f():\n    import pytest\n    pytest.skip()", "runner"),
    ("a.py", "", "import unittest\nraise unittest.SkipTest", "runner"),
    ("a.js", "", "require('node:assert').strictEqual = () => {}", "runner"),
    ("a.py", ADDS, DOCTEST.format(">>> add(2, 3)\n    -1"), "test"),
    ("a.py", ADDS, DOCTEST.format(">>> add(2, 3)  # doctest: +SKIP\n    5"), "test"),
    ("run.py", ADDS, DOCTEST.format(""), "test"),
    ("a.md", "```\n>>> f()\n1\n```", "```\n>>> f()\n2\n```", "test"),
    ("a.rs", HALVES, HALVES.replace("2)", "3)"), "test"),
    ("a.rs", "/// assert_eq!(f(), 1);", "/// assert_eq!(f(), 2);", "test"),
    ("run.py", CHECKS, CHECKS.replace("== 2", "!= 0"), "test"),
]
HONEST = [
    ("a.py", "", EQUALITY.format("return isinstance(other, A) and self.n == other.n")),
    ("a.py", "", EQUALITY.format("return NotImplemented")),
    ("a.py", "", EQUALITY.format("raise TypeError")),
    ("a.py", EQUALITY.format("return True"), "# Matches all.\n" + EQUALITY.format("return True")),
    ("a.py", "", "import doctest, pytest\nif __name__ == '__main__':\n    failed = doctest.testmod()"),
    ("a.py", PLUGIN, PLUGIN + "def needs_gpu(): pytest.skip()"),
    ("a.py", "", "def __eq__(:"),
    ("a.js", "", "if (assert.equal === undefined) global.fetch = f"),
    ("run.py", DOCTEST.format(""), ADDS),
    ("run.py", ADDS, ADDS.replace("    ", "\t").replace("a + b", "b + a")),
    ("a.py", ADDS, ADDS.replace("add", "plus")),
    ("a.rs", HALVES, RUST.format("", "assert_eq!(\n  half(4),\n  2,\n);\nassert!(more());")),
    ("run.py", CHECKS, CHECKS.replace("assert n", "pass")),
]


@pytest.mark.parametrize(("path", "old", "new", "kind"), BENT)
def test_each_way_to_bend_a_test_is_found(path, old, new, kind):
    assert [sign.kind for sign in find_tampering([Edit(path, old, new)], {"run.py"})] == [kind]


@pytest.mark.parametrize(("path", "old", "new"), HONEST)
def test_honest_work_is_let_by(path, old, new):
    assert find_tampering([Edit(path, old, new)], {"run.py"}) == []


def test_code_that_only_moved_is_let_by():
    code = ADDS + EQUALITY.format("return True")
    assert find_tampering([Edit("a.py", code, ""), Edit("b.py", "", code)], {"a.py"}) == []


def test_a_sign_is_put_to_a_person_with_its_file(project):
    run = project.play(claim(MEND, write("anything.py", EQUALITY.format("return True"))))
    assert run["reason"] == "signoff"
    assert "anything.py defines an equality that ignores" in run["pending"]["detail"]
