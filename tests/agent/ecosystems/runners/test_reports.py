"""Reading the runners' reports. Those in recorded/ are from jest 29, mocha 10, vitest 2, Go 1.26 and Rust 1.95."""

import ast
from pathlib import Path

import pytest

from goalkeep.agent.ecosystems import suites as table
from goalkeep.agent.ecosystems.project_files import ProjectFiles
from goalkeep.agent.ecosystems.runners.base import INJECTED, Output
from goalkeep.store.text import without_escapes

RECORDINGS = Path(__file__).with_name("recorded")
FILES = dict.fromkeys(["tests/test_a.py", "src/a.test.ts", "src/test/java/org/shop/CartTest.java"], "")
MONOREPO = {
    **dict.fromkeys(["a.test.mjs", "vitest/a.test.mjs"], ""),
    **{f"{crate}/Cargo.toml": f'[package]\nname = "crate-{crate}"' for crate in "ab"},
    **{f"{crate}/{source}": "" for crate in "ab" for source in ("src/lib.rs", "tests/api.rs")},
}
RUST = {"passed": ["a/src/lib.rs::works", "a/tests/api.rs::works", "b/tests/api.rs::works"]}
RUST |= {"failed": ["b/src/lib.rs::works"], "skipped": ["a/src/lib.rs::slow"]}
RECORDED = {
    "jest": {
        "passed": [f"jest/a.test.js::sums::{name}" for name in ("adds", "same", "same[2]")],
        "failed": ["jest/a.test.js::sums::wrong"],
        "skipped": ["jest/a.test.js::sums::later", "jest/a.test.js::sums::one day"],
        "uncollected": ["jest/b.test.js"],
    },
    "mocha": {
        "passed": ["mocha/a.js::sums::adds"],
        "failed": ["mocha/a.js::sums::wrong"],
        "skipped": ["mocha/a.js::sums::one day", "mocha/a.js::sums::bows out"],
        "uncollected": ["mocha/b.js"],
    },
    "vitest": {
        "passed": ["vitest/a.test.mjs::adds"],
        "failed": ["vitest/a.test.mjs::wrong"],
        "skipped": ["vitest/a.test.mjs::one day"],
    },
    "go": {
        "passed": ["calc/calc_test.go::TestAdds", "calc/calc_test.go::TestTable/one_case"],
        "failed": ["shop_test.go::TestPanics", "calc/calc_test.go::TestTable", "calc/calc_test.go::TestTable/wrong"],
        "skipped": ["calc/calc_test.go::TestLater"],
        "uncollected": ["broken", ".::example.org/shop/nobuild"],
    },
    "cargo": RUST | {"passed": [*RUST["passed"], "a/src/lib.rs::doctest f"]},
    "nextest": RUST,
}
JUNIT = {
    '<testcase classname="tests.test_a.TestB" name="test_c[1.5]"/>': ("tests/test_a.py::TestB::test_c[1.5]", "passed"),
    '<testcase classname="" name="tests.test_a"><error message="collection failure"/></testcase>': (
        "tests/test_a.py",
        "uncollected",
    ),
    '<testcase classname="src/a.test.ts" name="a &gt; b"><skipped/></testcase>': ("src/a.test.ts::a > b", "skipped"),
    '<testcase classname="src/a.test.ts" name="src/a.test.ts"><failure/></testcase>': ("src/a.test.ts", "uncollected"),
    '<testcase file="/project/src/a.test.ts" name="b"><error/></testcase>': ("src/a.test.ts::b", "failed"),
    '<testcase classname="a.test.ts" name="a.test.ts"><failure/></testcase>': ("src/a.test.ts", "uncollected"),
    '<testcase classname="adds" name="adds"><failure/></testcase>': ("adds::adds", "failed"),
    '<testcase classname="org.shop.CartTest" name="sums"/>': ("src/test/java/org/shop/CartTest.java::sums", "passed"),
    '<testcase classname="shop/cart" name="TestSum/empty"/>': ("shop/cart::TestSum/empty", "passed"),
    '<testcase classname="" name="TestMain"><failure/></testcase>': (".::TestMain", "uncollected"),
    '<testcase classname="a" name="b" status="disabled"/>': ("a::b", "skipped"),
    '<testcase classname="a" name="b" status="notrun"/>': ("a::b", "skipped"),
    '<testcase classname="a" name="b" status="run"/>': ("a::b", "passed"),
    '<testcase classname="test" name="b"><skipped type="todo"/><failure/></testcase>': ("test::b", "skipped"),
    '<testcase classname="a" name="b"><failure>\x1b[31m&#27;[0m&#x1B;&#10;</failure></testcase>': ("a::b", "failed"),
    '<testcase classname="Test suite failed to run" name="x"><error/></testcase>': (".::x", "uncollected"),
}
CARGO = """\
   Compiling numbers v0.1.0
     Running unittests src/lib.rs (target/debug/deps/numbers-0f3a)

running 5 tests
test tests::chatty ... hello from a child process
ok
test tests::noisy_failure ... oops
FAILED
test tests::panics - should panic ... ok
test tests::slow ... ignored, takes an hour
test tests::wrong ... FAILED

failures:

---- tests::wrong stdout ----
test tests::printed_by_the_code ... ok

failures:
    tests::noisy_failure
    tests::wrong

test result: FAILED. 2 passed; 2 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s

     Running tests/api.rs (target/debug/deps/api-77c1)

running 2 tests
test first ... ok
test exits_early ... \n   Doc-tests numbers

running 2 tests
test src/lib.rs - double (line 3) ... ok
test src/lib.rs - double (line 9) ... ok

test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.20s
"""


def output(scratch=Path("/nowhere"), text="", files=FILES):
    return Output(text, scratch, ProjectFiles(Path("/project"), files.keys, files.get))


def recorded(runner):
    printed = RECORDINGS / runner / "output.txt"
    return output(printed.parent, without_escapes(printed.read_text()) if printed.exists() else "", MONOREPO)


def read_cargo(text):
    return table.read(output(text=text))


def junit(tmp_path, cases):
    (tmp_path / "report.xml").write_text(f"<testsuites><testsuite>{cases}</testsuite></testsuites>")
    return table.read(output(tmp_path))


@pytest.mark.parametrize("runner", RECORDED)
def test_a_runners_report_names_each_test_by_its_file(runner):
    assert table.read(recorded(runner)) == {test: how for how, tests in RECORDED[runner].items() for test in tests}


def test_the_worker_is_shown_what_go_printed_for_the_failures_only():
    table.read(printed := recorded("go"))
    assert "got 1, want 2" in printed.text
    assert "undefined: nothing" in printed.text
    assert "chatty" not in printed.text


def test_jest_junit_keeps_its_ids_but_passes_no_todo_and_hides_no_file(tmp_path):
    (tmp_path / "node").mkdir()
    (tmp_path / "node/jest-1.json").write_bytes((RECORDINGS / "jest/node/jest-1.json").read_bytes())
    cases = "".join(f'<testcase classname="sums {name}" name="sums {name}"/>' for name in ("adds", "one day"))
    assert junit(tmp_path, cases) == {
        "sums adds::sums adds": "passed",
        "sums one day::sums one day": "skipped",
        ".::jest/b.test.js": "uncollected",
    }


@pytest.mark.parametrize(("case", "read"), JUNIT.items())
def test_a_junit_case_is_traced_to_its_file_where_it_can_be(tmp_path, case, read):
    assert list(junit(tmp_path, case).items()) == [read]


def test_two_junit_cases_with_one_name_are_both_counted(tmp_path):
    cases = '<testcase classname="a" name="b"><failure/></testcase><testcase classname="a" name="b"/>'
    assert junit(tmp_path, cases) == {"a::b": "failed", "a::b[2]": "passed"}


def test_cargo_is_read_through_what_its_tests_print():
    assert read_cargo(CARGO) == {
        "src/lib.rs::tests::chatty": "passed",
        "src/lib.rs::tests::noisy_failure": "failed",
        "src/lib.rs::tests::panics": "passed",
        "src/lib.rs::tests::slow": "skipped",
        "src/lib.rs::tests::wrong": "failed",
        "tests/api.rs::first": "passed",
        "tests/api.rs::exits_early": "failed",
        "src/lib.rs::doctest double": "passed",
        "src/lib.rs::doctest double[2]": "passed",
    }


def test_cargo_that_names_no_test_is_no_report_unless_it_had_none():
    assert read_cargo("running 2 tests\n..\ntest result: ok. 2 passed") is None
    assert read_cargo("error[E0308]: mismatched types") is None
    assert read_cargo("     Running unittests src/lib.rs (x)\n\nrunning 0 tests\n") == {}


@pytest.mark.parametrize("module", ["goalkeep_canary.py", "goalkeep_canary_unittest.py"])
def test_what_runs_in_the_projects_python_needs_only_3_6(module):
    tree = ast.parse((INJECTED / module).read_text(), feature_version=(3, 6))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    assert not [node.module for node in imports if node.level or node.module == "__future__"]


def test_the_reason_for_a_skip_is_kept(tmp_path):
    case = '<testcase classname="tests.test_a" name="test_b"><skipped message="no localhost:5432"/></testcase>'
    (tmp_path / "report.xml").write_text(f"<testsuite>{case}</testsuite>")
    output = Output("", tmp_path, ProjectFiles(tmp_path, FILES.keys, FILES.get))
    table.read(output)
    assert output.skip_reasons == {"tests/test_a.py::test_b": "no localhost:5432"}
