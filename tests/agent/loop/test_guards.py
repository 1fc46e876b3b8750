"""Guards: when they run, what they hold back, and when they are left out."""

import pytest

from goalkeep.agent.checks.stamps import WorkersOwn, success_stamp
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from support.history import CHECK, FINISH, FIX, History, edit, goal, looks, outcome, replanned
from support.project import FINISH as CLAIM
from support.project import GREP, MEND, MENDED

GUARD = {"id": "tidy", "run": "true", "guard": True}
JUDGE = {"id": "liked", "judge": "It is good"}
TIDY_FIX = edit("fixed tidy")


def guarded(start="tidy", **fields):
    return History(start, evidence=[CHECK, GUARD], **fields)


def runs_of_the_guard(history):
    return history.of(ev.CheckBegan).count(ev.CheckBegan("tidy"))


@pytest.mark.parametrize(
    ("fields", "steps", "expected"),
    [
        ({}, [TIDY_FIX, FINISH], "success"),
        ({}, [FIX, FINISH], "goes on"),
        ({}, [FIX, FINISH, TIDY_FIX, FINISH], "success"),
        ({"done_condition": ["fixed"]}, [FIX, FINISH], "goes on"),
        ({"budget": {"steps": 1}}, [TIDY_FIX], "success"),
        ({"budget": {"steps": 1}}, [FIX], "budget: steps"),
        ({"start": "untidy"}, [FIX, FINISH], "success"),
        ({"start": "untidy", "done_condition": ["fixed", "tidy"]}, [FIX, FINISH], "success"),
        ({"start": "untidy"}, [FIX, (replanned(evidence=[CHECK, GUARD]), FINISH)], "success"),
    ],
)
def test_how_a_guarded_run_ends(fields, steps, expected):
    assert outcome(guarded(**fields).play(*steps)) == expected


def test_between_claims_a_guard_does_not_run_and_a_state_counts_as_met_without_it():
    history = guarded()
    history.play(edit("other"), FIX)
    assert runs_of_the_guard(history) == 1
    assert history.of(ev.GoalMet) == [ev.GoalMet("fixed")]


def test_idle_steps_on_files_that_fail_a_guard_run_it_once():
    history = guarded()
    history.play(FIX, *looks(15))
    assert runs_of_the_guard(history) == 2


def test_a_guard_that_turned_met_earns_no_stamp():
    history = History("fixed", evidence=[CHECK, JUDGE])
    history.play(edit("fixed more"))
    history.add(replanned(evidence=[CHECK, JUDGE, GUARD]))
    assert outcome(history.play(FINISH, TIDY_FIX, FINISH)) == "success"
    assert success_stamp(history.state, WorkersOwn()) == "JUDGED"


def test_a_guard_does_not_stand_in_for_a_sign_off():
    assert goal([JUDGE, GUARD]).needs_signoff


@pytest.mark.parametrize("fields", [{"evidence": [GUARD]}, {"evidence": [CHECK, GUARD], "done_condition": ["tidy"]}])
def test_guards_alone_are_no_goal(fields):
    with pytest.raises(UserError, match="only guards"):
        goal(**fields)


def test_a_guard_that_changes_a_file_or_is_missing_is_left_out_and_its_change_goes_nowhere(project):
    guards = [
        {"id": "fixer", "run": "echo '# Tidied' > tests/test_numbers.py; echo >> numbers_lib.py", "guard": True},
        {"id": "absent", "run": "no-such-linter", "guard": True},
        {"id": "kept", "run": "! grep -q Tidied tests/test_numbers.py", "guard": True},
    ]
    run = project.play(MEND, CLAIM, evidence=[GREP, *guards])
    assert run["status"] == "success"
    assert [item["id"] for item in run["evidence"]] == ["doubles", "kept"]
    assert [event.evidence for event in project.events(ev.GuardLeftOut)] == ["fixer", "absent"]
    assert project.events(ev.CheckRewrote) == []
    assert project.read("numbers_lib.py") == MENDED
