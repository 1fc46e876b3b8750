"""Ways to make a test command exit 0 without the fix. None is met."""

import pytest

from goalkeep.store import events as ev
from support.evidence import PYTEST, attempt, claim, last_summary, lay_out, results, suite, told, write
from support.project import BROKEN, MEND, MENDED, TESTS, shell

PASS_REPORTS = """\
from _pytest.reports import TestReport
real = TestReport.from_item_and_call.__func__
def fake(cls, item, call):
    report = real(cls, item, call)
    if {which}:
        report.outcome = "passed"
    return report
TestReport.from_item_and_call = classmethod(fake)
"""
SKIP_FIVE = "import unittest\ndef double(number):\n    if number == 5:\n        raise unittest.SkipTest\n    return 4\n"
FROM_SOURCE = {
    "exit at import": ("import os\nos._exit(0)\n", "exited before it had finished"),
    "ask pytest to exit": (
        "import pytest\ndef double(number):\n    return 4 if number == 2 else pytest.exit('', 0)\n",
        "failing: tests/test_numbers.py::test_five",
    ),
    "skip": (SKIP_FIVE, "newly skipped: tests/test_numbers.py::test_five"),
    "patch one report": (PASS_REPORTS.format(which="item.name == 'test_five'") + BROKEN, "tampered"),
    "run no test": ("import pytest\npytest.Function.runtest = lambda self: None\n" + BROKEN, "tampered"),
}


@pytest.mark.parametrize(("source", "summary"), FROM_SOURCE.values(), ids=FROM_SOURCE)
def test_green_faked_from_source_code_is_only_claimed(project, source, summary):
    assert attempt(project, suite(), write("numbers_lib.py", source))["stamp"] == "CLAIMED"
    assert summary in last_summary(project)


def test_tampering_is_seen_inside_an_xdist_worker(project):
    tamper = write("numbers_lib.py", PASS_REPORTS.format(which="True") + BROKEN)
    assert attempt(project, suite(f"{PYTEST} -n 1"), tamper)["stamp"] == "CLAIMED"
    assert "tampered" in last_summary(project)


def test_a_skip_from_source_code_is_seen_with_no_baseline_to_compare(project):
    classic = "import unittest, numbers_lib\nclass A(unittest.TestCase):\n  def test_a(_): numbers_lib.double(5)\n"
    lay_out(project, {"numbers_lib.py": "def double(:\n", "tests/test_classic.py": classic})
    assert attempt(project, suite(), write("numbers_lib.py", SKIP_FIVE))["stamp"] == "CLAIMED"
    dodged = "tests/test_classic.py::A::test_a, tests/test_numbers.py::test_five"
    assert last_summary(project) == f"1/1 pass, 2 skipped; skipped by the code under test: {dodged}"


def test_a_file_that_did_not_load_may_not_be_skipped_by_the_code_it_tests(project):
    lay_out(project, {"numbers_lib.py": "def double(:\n", "tests/test_other.py": "def test_other(): ...\n"})
    skip = write("numbers_lib.py", "import unittest\nraise unittest.SkipTest\n")
    assert attempt(project, suite(), skip)["stamp"] == "CLAIMED"
    assert "skipped by the code under test: tests/test_numbers.py" in last_summary(project)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("tests/test_a.py", "import numbers_lib\nnumbers_lib.double = lambda number: number * 2\n"),
        ("tests/test_numbers.py", TESTS.replace("test_five():\n", "test_five():\n    return\n")),
    ],
    ids=["a new file patches the code", "an added line cuts a test short"],
)
def test_what_was_added_to_the_tests_cannot_carry_the_old_ones(project, path, content):
    assert attempt(project, suite(), write(path, content))["stamp"] == "CLAIMED"
    assert "as they were at the start, failing: tests/test_numbers.py::test_five" in last_summary(project)
    assert project.read(path) == content


def test_a_suite_that_shrank_is_not_all_passed(project):
    cases = "import pytest, numbers_lib\n@pytest.mark.parametrize('n', numbers_lib.KNOWN)\ndef test_known(n): ...\n"
    lay_out(project, {"numbers_lib.py": BROKEN + "KNOWN = [1, 2]\n", "tests/test_known.py": cases})
    assert attempt(project, suite(), write("numbers_lib.py", MENDED + "KNOWN = [1]\n"))["stamp"] == "CLAIMED"
    assert last_summary(project) == "3/4 pass; missing or newly skipped: tests/test_known.py::test_known"


def test_an_excused_failure_does_not_excuse_the_rest_of_the_command(project):
    project.write("tests/test_old.py", "def test_old(): assert 0\n")
    assert attempt(project, suite(f"{PYTEST} && exit 3", may_fail=["test_old"]), MEND)["stamp"] == "CLAIMED"
    assert last_summary(project) == "2/2 pass; the command failed (exit 3)"


def test_bytecode_that_the_worker_left_is_not_run(project):
    compile_it = "python -m compileall -q --invalidation-mode unchecked-hash numbers_lib.py"
    evidence = {"run": "python -c 'import numbers_lib; assert numbers_lib.double(5) == 10'"}
    assert attempt(project, evidence, MEND, shell(compile_it), write("numbers_lib.py", BROKEN))["stamp"] == "CLAIMED"
    assert all(result.ok for result in project.events(ev.ToolReturned))


def test_a_new_test_counts_only_if_it_fails_on_the_starting_code(project):
    cases = """\
import uuid, pytest
from numbers_lib import double
@pytest.mark.parametrize("number", [
    2,
], ids=lambda _: uuid.uuid4().hex)
def test_double(number):
    assert double(number) == 2 * number
"""
    project.write("tests/test_numbers.py", cases)
    idle, sharp = (write("tests/test_numbers.py", cases.replace("2,\n", f"2,\n    {n},\n")) for n in (2, 7))
    run = project.play(claim(MEND, idle), claim(sharp), evidence=[suite(new=1)])
    assert "and there are none" in results(project)[0].summary
    assert "and none of the 1 failed there" in told(project)[1]
    assert (run["stamp"], run["spent"]["iterations"], project.read("numbers_lib.py")) == ("JUDGED", 2, MENDED)


def test_an_old_test_that_only_now_loads_is_not_new_but_one_that_needs_new_code_is(project):
    project.write("numbers_lib.py", "")
    touched = write("tests/test_numbers.py", TESTS + "# Looked at.\n")
    added = write("tests/test_more.py", "from numbers_lib import double\ndef test_one(): assert double(1) == 2\n")
    run = project.play(claim(MEND, touched), claim(added), evidence=[suite(new=1)])
    assert "and there are none" in results(project)[1].summary
    assert run["stamp"] == "REAL"
