"""A trial runs the tests on a mix of old and new files, of which nothing may reach the worker or the user."""

import os
import signal

import pytest

from goalkeep.store import events as ev
from support.evidence import attempt, claim, write
from support.project import BROKEN, GREP, MEND, MENDED, eventually

NEW_TEST = write("tests/test_new.py", "sharp")


def runner(on_the_starting_code):
    """A test runner made of shell. Once the new test is there, it passes on the mended code."""
    case = "<testcase classname='tests/test_new.py' name='new'/>"
    return f"""
        test -e tests/test_new.py || {{ echo "<testsuite><testcase name='old'/></testsuite>" > {{report}}; exit; }}
        grep -qF '*' numbers_lib.py || {{ {on_the_starting_code}; }}
        echo "<testsuite><testcase name='old'/>{case}</testsuite>" > {{report}}
        """


@pytest.mark.parametrize("interruption", ["stop", "crash"])
def test_an_interrupted_trial_leaves_the_workers_files_as_they_were(project, sandbox, interruption):
    run = project.start_playing(claim(MEND, NEW_TEST), evidence=[{"tests": runner(project.nap), "new": 1}])
    eventually(project.nappers)
    assert project.read("numbers_lib.py") == MENDED
    if interruption == "crash":
        os.kill(project.show()["runner_pid"], signal.SIGKILL)
        project.ended()
        assert "number * 2" in project.cli("diff", run).stdout
    project.cli("stop", run)
    assert project.read("numbers_lib.py") == MENDED
    assert not project.events(ev.OperatorEdited)


@pytest.mark.parametrize("failure", ["exit 101", "sleep 30"], ids=["does not build", "hangs"])
def test_a_new_test_that_gets_no_result_on_the_starting_code_fails_there(project, failure):
    assert attempt(project, {"tests": runner(failure), "new": 1, "timeout": 2}, MEND, NEW_TEST)["status"] == "success"


def test_a_formatter_in_the_command_cannot_make_the_starting_code_stay(project, sandbox):
    evidence = {"tests": runner("echo >> numbers_lib.py; exit 1"), "new": 1}
    assert attempt(project, evidence, MEND, NEW_TEST)["status"] == "success"
    assert project.read("numbers_lib.py") == MENDED


@pytest.mark.parametrize(("added", "stamp"), [("exit 0\n", "CLAIMED"), ("echo more\n", "REAL")])
def test_lines_added_to_a_test_may_serve_a_run_check_but_not_switch_the_test_off(project, added, stamp):
    project.write("tests/all.sh", old := GREP["run"] + "\n")
    evidence = {"run": "cat tests/all.sh | sh", "expect": "more"}
    work = [MEND] * (stamp == "REAL") + [write("tests/all.sh", "echo more\n" + added + old)]
    assert attempt(project, evidence, *work)["stamp"] == stamp


def test_the_output_that_a_run_check_expects_cannot_be_padded_to_fit(project):
    project.write("tests/expected.txt", "def double(number):\n")
    evidence = {"run": "cmp numbers_lib.py tests/expected.txt"}
    assert attempt(project, evidence, write("tests/expected.txt", BROKEN))["stamp"] == "CLAIMED"
