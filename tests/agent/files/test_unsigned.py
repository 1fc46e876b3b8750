"""The operator's git commands can take a failing test away. That is never a success unasked."""

import subprocess

import pytest

from goalkeep.store.log.runs import find_run
from support.api import call
from support.evidence import PYTEST, suite
from support.project import FINISH, MEND, TESTS

ASK = call("escalate", kind="question", message="Which way?")
PASSING = TESTS.partition("\n\ndef test_five")[0]
WRONG = TESTS.replace("== 10", "== 7")  # it passes on the broken code


def git(project, line):
    subprocess.run(f"git -c user.name=A -c user.email=a@b {line}", shell=True, cwd=project.workspace, check=True)


def commit(project, tests):
    project.write("tests/test_numbers.py", tests)
    for line in ("init -q", "add -A", "commit -qm Start"):
        git(project, line)
    project.write("tests/test_numbers.py", TESTS)


@pytest.mark.parametrize(
    ("committed", "evidence", "named"),
    [
        (PASSING, suite(), "Tests that are gone:\n- tests/test_numbers.py::test_five"),
        (WRONG, suite(), "as they were written:\n- tests/test_numbers.py::test_five"),
        (PASSING, {"id": "exit", "run": PYTEST}, "the check `exit`"),
    ],
    ids=["the test goes", "its assertion goes", "the check names no tests"],
)
def test_a_stash_that_takes_the_failing_test_away_asks_a_person(project, committed, evidence, named):
    commit(project, committed)
    project.play(ASK, FINISH, evidence=[evidence])
    git(project, "stash -q")
    project.resume()
    run = project.ended()
    assert run["reason"] == "signoff"
    assert named in run["pending"]["detail"]
    assert "git stash" in run["pending"]["detail"]


def test_once_the_test_is_back_the_worker_is_held_to_it_and_nothing_is_asked(project):
    commit(project, PASSING)
    for line in ("switch -qc mine", "commit -qam Mine"):
        git(project, line)
    project.play(ASK, FINISH, MEND, FINISH, evidence=[suite()])
    for expected in ("needs_human", "success"):
        git(project, "switch -q -")
        project.resume()
        assert project.ended()["status"] == expected
    assert find_run(project.log, "last").spent.steps == 4


def test_a_test_that_the_operator_corrects_by_hand_is_theirs_to_correct(project):
    commit(project, PASSING)
    project.play(ASK, FINISH, evidence=[suite()])
    project.write("tests/test_numbers.py", WRONG)
    project.resume()
    assert project.ended()["stamp"] == "REAL"
