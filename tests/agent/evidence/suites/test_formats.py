"""Reading other runners' reports, and getting them to write one."""

import ast
from pathlib import Path

import pytest

from goalkeep.agent.evidence.suites import reports
from goalkeep.agent.evidence.suites.formats import read_cargo, read_junit
from goalkeep.agent.evidence.suites.reports import instrumented, names_its_tests

FILES = ["tests/test_a.py", "src/a.test.ts", "src/test/java/org/shop/CartTest.java"]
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


def junit(tmp_path, cases):
    (file := tmp_path / "report.xml").write_text(f"<testsuites><testsuite>{cases}</testsuite></testsuites>")
    return read_junit([file], Path("/project"), FILES)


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


@pytest.mark.parametrize(
    ("command", "run"),
    [
        ("cargo +nightly test -q && cargo clippy -q", "cargo +nightly test --no-fail-fast && cargo clippy -q"),
        ("npx vitest run 2>&1", "npx vitest run FLAGS 2>&1"),
        ("vitest -c vitest.config.ts; true", "vitest -c vitest.config.ts FLAGS ; true"),
        ("npm test", "npm test -- FLAGS"),
        ("pnpm run test", "pnpm run test FLAGS"),
        ("npm run test:e2e", "npm run test:e2e"),
        ("vitest --outputFile={report}", "vitest --outputFile={report}"),
        ("coverage run -m unittest -v", "coverage run -m goalkeep_canary_unittest -v"),
    ],
)
def test_a_known_runner_is_given_what_it_needs_to_name_every_test(tmp_path, command, run):
    (tmp_path / "package.json").write_text('{"scripts": {"test": "tsc && vitest run", "test:e2e": "playwright test"}}')
    flags = "--reporter=default --reporter=junit --outputFile.junit={report}"
    assert instrumented(command, tmp_path).split() == run.replace("FLAGS", flags).split()
    assert names_its_tests(command, tmp_path) == ("e2e" not in command)


@pytest.mark.parametrize("module", ["goalkeep_canary.py", "goalkeep_canary_unittest.py"])
def test_what_runs_in_the_projects_python_needs_only_3_6(module):
    tree = ast.parse(Path(reports.__file__).with_name(module).read_text(), feature_version=(3, 6))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    assert not [node.module for node in imports if node.level or node.module == "__future__"]
