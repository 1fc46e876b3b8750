from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest

from goalkeep.agent.control import answers
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.log.database import Log
from support.api import call, together
from support.project import FINISH, GIVE_UP, GREP, LOOK, MEND, MENDED, TESTS, eventually, shell

ONLINE = shell("echo ran >> ledger.txt", network=True)
QUESTION = call("escalate", kind="question", message="Floats too?")
CHANGE_A_TEST = call("edit", path="tests/test_numbers.py", old="double(5) == 10", new="double(6) == 12")
SIGNED = [GREP, {"id": "reads-well", "human": "It reads well"}]


def heard(project):
    return "\n".join(event.text for event in project.events(ev.Told, ev.ToolReturned))


def refused(project, *arguments):
    """The message of an answer that must change nothing."""
    before = project.events()
    message = project.refusal(*arguments)
    assert project.events() == before
    return message


def test_an_approval_waits_with_no_process_and_runs_exactly_that_call_once(project):
    run = project.play(together(LOOK, ONLINE, shell("echo after >> ledger.txt")), ONLINE, MEND, FINISH)
    assert (run["reason"], run["runner_pid"], project.has("ledger.txt")) == ("approval", None, False)
    assert run["pending"]["detail"] == "echo ran >> ledger.txt"
    project.cli("approve", "last", "--request", run["pending"]["id"], "--note", "Only this once")
    again = project.ended()
    assert project.read("ledger.txt") == "ran\nafter\n"
    assert "Only this once" in heard(project)
    assert again["reason"] == "approval"
    assert again["pending"]["id"] != run["pending"]["id"]
    assert again["pending"]["id"] in refused(project, "approve", "last", "--request", run["pending"]["id"])
    assert "not the pending one" in refused(project, "approve", "last", "--request", "")


@pytest.mark.parametrize("rival", [answers.approve, answers.deny])
def test_of_answers_that_race_one_wins_and_the_rest_are_told(project, rival):
    run = project.play(ONLINE, MEND, FINISH)
    start = Barrier(4)

    def answer(how):
        with closing(Log(project.home)) as log:
            start.wait()
            try:
                how(log, run["id"], request_id=run["pending"]["id"])
            except UserError as error:
                return str(error)
        return "won"

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(answer, [answers.approve, rival] * 2))
    project.ended()
    assert outcomes.count("won") == 1
    assert all(outcome == "won" or "someone else" in outcome or "nothing to" in outcome for outcome in outcomes)
    (winner,) = project.events(ev.Approved, ev.Denied)
    assert project.read("ledger.txt") == "ran\n" if isinstance(winner, ev.Approved) else not project.has("ledger.txt")


def test_a_denial_with_a_note_guides_the_worker(project):
    project.play(together(ONLINE, shell("touch also")), MEND, FINISH)
    project.cli("deny", "last", "--note", "Use the vendored copy")
    assert project.ended()["status"] == "success"
    assert "Use the vendored copy" in heard(project)
    assert not project.has("ledger.txt")
    assert not project.has("also")


def test_a_denial_with_no_note_stops_the_run_and_a_resume_does_not_run_the_call(project):
    project.play(ONLINE, MEND, FINISH)
    assert "is stopped" in project.cli("deny", "last", "--note", "  ").stderr
    assert (project.show()["status"], project.show()["pending"]) == ("stopped", None)
    project.resume()
    assert project.ended()["status"] == "success"
    assert not project.has("ledger.txt")


def test_an_approved_change_is_applied(project):
    run = project.play(CHANGE_A_TEST, MEND, FINISH)
    assert (run["reason"], project.read("tests/test_numbers.py")) == ("refusal", TESTS)
    project.write("unrelated.txt", "mine")
    answers.approve(project.log, run["id"])
    assert project.ended()["status"] == "success"
    assert "double(6)" in project.read("tests/test_numbers.py")


def test_an_approval_is_void_once_the_file_has_changed(project):
    project.play(CHANGE_A_TEST, MEND, FINISH)
    project.write("tests/test_numbers.py", TESTS + "# mine\n")
    assert "void: tests/test_numbers.py changed" in refused(project, "approve", "last")
    project.resume()
    assert project.ended()["status"] == "success"
    assert project.read("tests/test_numbers.py") == TESTS + "# mine\n"


def test_a_sign_off_is_for_the_files_that_were_shown(project):
    run = project.play(MEND, FINISH, evidence=SIGNED)
    project.write("numbers_lib.py", MENDED + "# mine\n")
    assert "void" in refused(project, "approve", "last")
    project.resume()
    again = project.ended()
    assert (again["reason"], again["spent"]["steps"]) == ("signoff", 2)
    assert "# mine" in again["pending"]["detail"]
    answers.approve(project.log, run["id"])
    assert (project.ended()["status"], project.show()["stamp"]) == ("success", "REAL")


def test_a_denied_sign_off_goes_back_to_the_worker(project):
    run = project.play(MEND, FINISH, call("write", path="NOTES", content="Why."), FINISH, evidence=SIGNED)
    answers.deny(project.log, run["id"], note="Explain it")
    assert project.ended()["reason"] == "signoff"
    assert project.has("NOTES")
    assert "did not sign off" in heard(project)
    assert "Explain it" in heard(project)


def test_a_question_is_answered_by_resume_and_by_nothing_else(project):
    run = project.play(QUESTION, MEND, FINISH)
    for verb in ("approve", "deny"):
        assert f"goalkeep resume {run['id']}" in refused(project, verb, "last")
    assert "at most 20,000" in refused(project, "resume", "last", "--note", "x" * 20_001)
    project.cli("resume", "last", "--note", "Yes, floats too")
    assert project.ended()["status"] == "success"
    assert "Yes, floats too" in heard(project)
    assert "has succeeded" in refused(project, "resume", "last")


def test_resume_neither_grants_a_request_nor_raises_a_cap(project):
    project.play(ONLINE)
    assert "goalkeep approve" in refused(project, "resume", "last")
    project.play(LOOK, budget={"steps": 1})
    assert "--budget steps=2" in refused(project, "resume", "last")


def test_resume_warns_that_an_edit_of_the_goal_file_is_not_taken_up(project):
    project.run(GIVE_UP)
    assert "replan" not in project.cli("resume", "last").stderr
    project.ended()
    file = project.goal_file(budget={"usd": 9})
    assert f"--file {file}" in project.cli("resume", "last").stderr
    assert project.ended()["budget"]["usd"] == 5


def test_a_live_run_takes_no_answer(project):
    run = project.start_playing(shell(project.nap))
    eventually(project.nappers)
    for answer in (answers.approve, answers.deny, answers.resume):
        with pytest.raises(UserError, match="running"):
            answer(project.log, run)


def test_a_request_stays_pending_while_it_cannot_be_acted_on(project):
    waiting = project.play(ONLINE)
    project.configure("enabled = false\n")
    with pytest.raises(UserError, match="enabled = false"):
        answers.approve(project.log, waiting["id"])
    project.configure()
    other = project.start_playing(shell(project.nap))
    with pytest.raises(UserError, match=f"{other} is live"):
        answers.approve(project.log, waiting["id"])
    assert project.show(waiting["id"]) == waiting
