import os
import signal

import pytest

from goalkeep.agent.control import replanning, telling
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from support.api import call
from support.project import FINISH, GIVE_UP, GREP, LOOK, MEND, TESTS, eventually, shell
from support.typing_in import typed

EASY = {"id": "doubles", "run": "true"}


def replan(project, version=1, **fields):
    replanning.replan(project.log, project.show()["id"], project.goal(**fields), reason="Because", version=version)


def test_a_replan_of_an_ended_run_is_logged_and_goes_on_with_the_spend_so_far(project):
    ended = project.play(call("escalate", kind="replan", message="Drop the check."), FINISH)
    said = project.cli("replan", "last", "--file", project.goal_file(evidence=[EASY]), "--reason", "Scope cut", "-y")
    assert "This weakens the goal: evidence `doubles` changed" in said.stderr
    run = project.ended()
    assert (run["status"], run["goal_version"], run["weakened"]) == ("success", 2, True)
    assert run["spent"]["usd"] > ended["spent"]["usd"] > 0
    (event,) = project.events(ev.Replanned)
    assert (event.reason, event.author) == ("Scope cut", telling.author())
    assert event.diff in said.stderr
    assert '"true"' in event.diff


def test_a_live_run_takes_up_the_new_goal_at_its_next_step(project):
    project.start_playing(shell("touch begun; until test -e gate; do sleep 0.01; done"), MEND, FINISH)
    eventually(project.in_copy("begun").exists)
    with pytest.raises(UserError, match="sandbox of a live run"):
        replan(project, sandbox="off")
    replan(project, constraints=["Keep the name"])
    project.in_copy("gate").touch()
    run = project.ended()
    assert (run["status"], run["goal_version"], run["weakened"]) == ("success", 2, False)
    assert ["Keep the name" in event.system for event in project.events(ev.ConversationOpened)] == [False, True]
    assert len(project.events(ev.Launched)) == 1


def test_a_cap_is_raised_with_no_editor_and_the_conversation_is_kept(project):
    project.play(LOOK, MEND, FINISH, budget={"steps": 1})
    project.cli("replan", "last", "--budget", "steps=9", "--budget", "usd=$2.50", "--reason", "Nearly there", "-y")
    run = project.ended()
    assert (run["status"], run["weakened"], run["budget"]["steps"], run["budget"]["usd"]) == ("success", False, 9, 2.5)
    assert len(project.events(ev.ConversationOpened)) == 1


def test_a_pending_approval_lapses(project):
    project.play(shell("touch ran", network=True), MEND, FINISH)
    replan(project, constraints=["Stay offline"])
    assert project.ended()["status"] == "success"
    assert not project.has("ran")


def test_evidence_is_checked_afresh_and_a_sign_off_is_asked_again(project):
    signed = {"id": "signed", "human": "It reads well"}
    project.play(MEND, FINISH, GIVE_UP, evidence=[GREP, signed])
    replan(project, evidence=[GREP, signed, {"id": "notes", "file": "NOTES"}])
    run = project.ended()
    assert run["status"] == "impossible"
    assert [item["state"] for item in run["evidence"]] == ["met", "unchecked", "missing"]


def test_a_goal_once_weakened_stays_flagged(project):
    project.play(GIVE_UP, constraints=["Keep the API"])
    replan(project)
    project.ended()
    replan(project, version=2, budget={"usd": 9})
    assert (project.ended()["goal_version"], project.show()["weakened"]) == (3, True)


def test_a_replan_that_does_not_fit_changes_nothing(project):
    project.play(GIVE_UP)
    before, reason = project.events(), ("--reason", "Because", "--yes")
    broken = project.root / "broken.toml"
    broken.write_text('objective = "x"\nsuccess_evidence = ["y"]\nbudjet = 1\n')
    cases = {
        "budget": ("--file", str(broken), *reason),
        "same as before": ("--file", project.goal_file(), *reason),
        "needs a reason": ("--budget", "usd=9", "--reason", " ", "--yes"),
        "Pass --yes": ("--budget", "usd=9", "--reason", "Because"),
        "CAP=AMOUNT": ("--budget", "9", *reason),
        "steps": ("--budget", "stepz=9", *reason),
        "no terminal for an editor": reason,
    }
    for cause, options in cases.items():
        assert cause in project.refusal("replan", "last", *options)
    for cause, fields in {
        "cannot move the run": {"workspace": str(project.root)},
        "no-such-model": {"models": {"worker": "no-such-model"}},
        "now at version 1": {"version": 2, "budget": {"usd": 9}},
    }.items():
        with pytest.raises(UserError, match=cause):
            replan(project, **fields)
    assert project.events() == before


def test_a_replan_after_a_crash_does_not_let_a_forbidden_change_through(project):
    project.start_playing(shell(f": > tests/test_numbers.py; {project.nap}"), MEND, FINISH)
    eventually(project.nappers)
    os.kill(project.show()["runner_pid"], signal.SIGKILL)
    project.ended()
    replan(project, constraints=["Keep the name"])
    assert project.ended()["reason"] == "refusal"
    assert project.read("tests/test_numbers.py") == TESTS


def test_a_draft_survives_an_error_in_the_editor(project):
    project.play(GIVE_UP, MEND, FINISH)
    slip_then_mend = 'sed -e s/stepz/steps/ -e "s/steps = 200/stepz = 77/" "$1"'
    done = typed(project, 'goalkeep replan last --reason "Fewer steps"', answers="y\ny\n", edit=slip_then_mend)
    assert "stepz" in done.stderr
    assert project.ended()["budget"]["steps"] == 77
