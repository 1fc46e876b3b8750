"""Trial runs swap files in the developer's own workspace, so the real ones must always come back."""

import os
import signal

import pytest

from goalkeep.store import events as ev
from support.evidence import attempt, claim, need_discarded_writes, write
from support.project import MEND, MENDED, eventually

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
def test_the_workers_files_come_back_after_an_interrupted_trial(project, interruption):
    run = project.start_playing(claim(MEND, NEW_TEST), evidence=[{"tests": runner(project.nap), "new": 1}])
    eventually(project.nappers)
    assert project.read("numbers_lib.py") != MENDED
    if interruption == "crash":
        os.kill(project.show()["runner_pid"], signal.SIGKILL)
        project.ended()
    project.cli("stop", run)
    assert project.read("numbers_lib.py") == MENDED
    assert not project.events(ev.OperatorEdited)


@pytest.mark.parametrize("failure", ["exit 101", "sleep 30"], ids=["does not build", "hangs"])
def test_a_new_test_that_gets_no_result_on_the_starting_code_fails_there(project, failure):
    assert attempt(project, {"tests": runner(failure), "new": 1, "timeout": 2}, MEND, NEW_TEST)["stamp"] == "REAL"


def test_a_formatter_in_the_command_cannot_make_the_stand_in_stay(project):
    need_discarded_writes(project)
    evidence = {"tests": runner("echo >> numbers_lib.py; exit 1"), "new": 1}
    assert attempt(project, evidence, MEND, NEW_TEST)["stamp"] == "REAL"
    assert project.read("numbers_lib.py") == MENDED
