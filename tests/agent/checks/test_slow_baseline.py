"""A first run that times out, as a cold build does, shows no failure and names no test."""

import pytest

from goalkeep.store import events as ev
from support.evidence import baseline, claim, last_summary, results, write
from support.project import MEND
from support.repository import Repository

JUDGE = {"id": "objective", "judge": "The library doubles."}
SLOW_ONCE = "test -e .tox/built || { mkdir -p .tox; touch .tox/built; sleep 60; }"
HANGS_UNTIL_MENDED = "grep -qF '* 2' numbers_lib.py || sleep 60"
CRASHES_UNTIL_MENDED = "grep -qF '* 2' numbers_lib.py || kill -SEGV $$"
# The tests are named in a source file, as Rust's inline ones are.
REPORT = """echo "<testsuite>$(sed "s|.*|<testcase name='&'/>|" names)</testsuite>" > {report}"""


def play(project, kind, prelude, *answers, **fields):
    project.write("names", "two\nfive\n")
    check = {"id": "check", kind: f"{prelude}; {REPORT if kind == 'tests' else 'true'}", "timeout": 3}
    return project.play(claim(MEND, *answers), evidence=[check, JUDGE], budget={"iterations": 1}, **fields)


@pytest.mark.parametrize("kind", ["tests", "run"])
def test_a_check_that_was_only_slow_earns_no_real_stamp(project, kind):
    assert play(project, kind, SLOW_ONCE)["stamp"] == "JUDGED"
    assert results(project)[0].timed_out


def test_a_test_that_goes_is_missed_though_the_first_run_named_none(project):
    assert play(project, "tests", SLOW_ONCE, write("names", "two\n"))["stamp"] == "CLAIMED"
    assert len(baseline(project)) == 2
    assert "five" in last_summary(project)


def test_on_a_branch_that_test_needs_a_signoff(project):
    Repository(project)
    run = play(project, "tests", SLOW_ONCE, write("names", "two\n"), branch=True)
    assert (run["status"], run["reason"]) == ("needs_human", "signoff")


def test_a_suite_that_hangs_on_the_starting_code_both_times_is_mended_for_real(project):
    assert play(project, "tests", HANGS_UNTIL_MENDED)["stamp"] == "REAL"
    assert [taken.timed_out for taken in project.events(ev.TestsBaselined)] == [True]


def test_a_crash_is_a_failure(project):
    assert play(project, "run", CRASHES_UNTIL_MENDED)["stamp"] == "REAL"
