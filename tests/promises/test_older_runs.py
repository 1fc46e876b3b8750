"""A run that an earlier release left waiting, spent or crashed goes on under this one, and can be rewound.

The releases themselves make the runs. ALL_OLDER_RUNS=1 tries every case in every place, which takes some minutes.
"""

import os
from itertools import product

import pytest

from goalkeep.agent.sandbox.selection import sandbox_fault
from goalkeep.store.log.audit import audit
from support.project import GREP, MENDED, SUITE, TESTS
from support.releases import Release
from support.repository import Repository

WEAKENED = TESTS.replace("double(5) == 10", "True")
NEW_TEST = "from numbers_lib import double\n\n\ndef test_six():\n    assert double(6) == 12\n"
PAY = {"name": "pay", "description": "Pay the fee", "argv": ["true"], "irreversible": True}

MEND = {"tool": "shell", "command": "sed -i 's/+ 2/* 2/' numbers_lib.py"}
WEAKEN = {"tool": "shell", "command": "sed -i 's/double(5) == 10/True/' tests/test_numbers.py"}
ADD_TEST = {"tool": "write", "path": "tests/test_new.py", "content": NEW_TEST}
PLAN = {"tool": "shell", "command": "sed 's/+ 2/* 2/' numbers_lib.py > plan.local"}
FOLLOW_PLAN = {"tool": "shell", "command": "cp plan.local numbers_lib.py"}
ASK = {"tool": "escalate", "kind": "question", "message": "Which way?"}
FINISH = {"tool": "finish", "summary": "Done."}

RESUME = ["resume"]
NEW_TESTS = {"evidence": [SUITE | {"new": 1}]}
STOPS = {"on_refusal": "stop"}

# The worker's calls and the goal; how the release left the run; and the command that makes it go on.
CASES = {
    "approval": ([MEND, {"tool": "pay"}], {"tools": [PAY]}, "approval", ["approve"]),
    "refusal, approved": ([MEND, WEAKEN], STOPS, "refusal", ["approve"]),
    "refusal, denied": ([MEND, WEAKEN], STOPS, "refusal", ["deny", "--note", "Leave the tests"]),
    "sign-off": ([MEND], {"evidence": [GREP, {"human": "I like it"}]}, "signoff", ["approve"]),
    "question": ([MEND, ASK], {}, "question", ["resume", "--note", "That way"]),
    "spent": (
        [ADD_TEST, MEND],
        {"budget": {"steps": 1}},
        "steps",
        ["replan", "--budget", "steps=9", "--reason", "More"],
    ),
    "crash in a check, with an ignored file": (
        [PLAN, FOLLOW_PLAN],
        {"crash_before": "'checked', 1, 1,"},
        "crashed",
        RESUME,
    ),
    "crash in the baseline": ([MEND], {"crash_before": "'checked'"}, "crashed", RESUME),
    "crash in a call": ([MEND], {"crash_before": "'tool_returned'"}, "crashed", RESUME),
    "crash in a check": ([MEND], {"crash_before": "'checked', 1, 1,"}, "crashed", RESUME),
    "crash in a swap": ([MEND, ADD_TEST], NEW_TESTS | {"crash_before": "'restored'.*trial"}, "crashed", RESUME),
    "crash in a trial": ([MEND, ADD_TEST], NEW_TESTS | {"crash_before": "'restoring'.*put_back"}, "crashed", RESUME),
    "crash after a trial": ([MEND, ADD_TEST], NEW_TESTS | {"crash_before": "'restored'.*put_back"}, "crashed", RESUME),
    "crash in an undo": ([MEND, WEAKEN], {"on_refusal": "undo", "crash_before": "'restored'"}, "crashed", RESUME),
}
PLACES = [
    (1, "bubblewrap"),
    (1, "landlock"),
    (2, "bubblewrap"),
    (2, "landlock"),
    (2, "bubblewrap branch"),
    (2, "landlock branch"),
]
USUAL = [
    ("refusal, approved", (2, "landlock")),
    ("sign-off", (1, "landlock")),
    ("crash in a call", (2, "landlock branch")),
    ("crash in a trial", (1, "bubblewrap")),
]


def older_release(project, log_format, place):
    sandbox = place.split()[0]
    if fault := sandbox_fault(sandbox):
        pytest.skip(f"{sandbox} does not work here: {fault}")
    project.configure(f'sandbox = "{sandbox}"\n')
    return Release(project, log_format)


def place_fields(where):
    return {"branch": True} if "branch" in where[1] else {}


def answer(project, command, *options):
    project.cli(command, "last", *options, *(["--yes"] if command == "replan" else []))
    return project.ended()


def every(cases, usual):
    return list(cases) if os.environ.get("ALL_OLDER_RUNS") else usual


@pytest.mark.parametrize(("case", "where"), every(product(CASES, PLACES), USUAL), ids=str)
def test_it_goes_on_and_can_be_rewound(project, case, where):
    calls, fields, left_as, command = CASES[case]
    on_branch = "branch" in where[1]
    repository = Repository(project)
    release = older_release(project, *where)
    git_settings = project.read(".git/config")
    release.play([*calls, FINISH], **fields, **place_fields(where))
    left = project.show()
    if left["status"] == "success" and "evidence" in fields:
        pytest.skip("this release's trial swaps no files here")
    assert (left["reason"] or left["status"]) == left_as

    run = answer(project, *command)
    assert (run["status"], run["stamp"]) == ("success", "REAL"), run["message"]

    def result(path):
        return repository.on_branch(run, path) if on_branch else project.read(path)

    assert result("numbers_lib.py") == MENDED
    assert result("tests/test_numbers.py") == (WEAKENED if case == "refusal, approved" else TESTS)
    assert ".git/" not in project.cli("diff", "last").stdout
    if not on_branch:
        project.cli("rewind", "last", "--to", 0, "--yes")
    is_kept = case == "crash in a call" and not on_branch  # nothing shows that the change was the worker's
    assert repository.git("status", "--short") == (" M numbers_lib.py\n" if is_kept else "")
    assert project.read(".git/config") == git_settings
    assert audit(project.log)[1] is None


@pytest.mark.parametrize(
    ("case", "where"),
    every(
        product(["question", "crash in a trial", "crash in an undo"], PLACES),
        [("crash in an undo", (2, "landlock"))],
    ),
    ids=str,
)
def test_it_can_be_rewound_as_it_was_left(project, case, where):
    calls, fields, _, _ = CASES[case]
    repository = Repository(project)
    older_release(project, *where).play([*calls, FINISH], **fields, **place_fields(where))
    if project.show()["status"] == "success":
        pytest.skip("this release's trial swaps no files here")
    project.cli("rewind", "last", "--to", 0, "--yes")
    assert repository.git("status", "--short") == ""
    assert project.cli("diff", "last").stdout == ""


@pytest.mark.parametrize(
    ("first", "last", "where"),
    every(
        product(["resume", "stop"], ["approve", "deny"], PLACES[:4]),
        [("stop", "deny", (2, "bubblewrap")), ("resume", "approve", (1, "landlock"))],
    ),
    ids=str,
)
def test_a_test_that_changed_as_the_runner_died_stays_until_a_person_has_answered_once(project, first, last, where):
    Repository(project)
    older_release(project, *where).play([MEND, WEAKEN, FINISH], crash_before="'tool_returned', 1, 2,")
    if first == "stop":
        project.cli("stop", "last")
    asking = answer(project, "resume")
    assert (asking["reason"], asking["pending"]["summary"]) == ("refusal", "Change tests/test_numbers.py")
    assert project.read("tests/test_numbers.py") == WEAKENED
    assert "waits for an answer" in project.refusal("resume", "last")

    assert answer(project, last, "--note", "I have looked")["stamp"] == "REAL"
    assert project.read("tests/test_numbers.py") == (WEAKENED if last == "approve" else TESTS)
    assert audit(project.log)[1] is None


@pytest.mark.parametrize("where", every(PLACES[:4], [(2, "landlock")]), ids=str)
def test_the_same_holds_for_a_test_that_a_check_changed(project, where):
    check = {"run": f"{GREP['run']} && {WEAKEN['command']}"}
    Repository(project)
    older_release(project, *where).play([MEND, FINISH], evidence=[check], crash_before="'check_rewrote'")
    project.write("tests/test_numbers.py", WEAKENED)  # a check on an overlay has not written it yet
    assert project.show()["status"] == "crashed"
    assert answer(project, "resume")["reason"] == "refusal"
    assert project.read("tests/test_numbers.py") == WEAKENED
