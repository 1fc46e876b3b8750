import pytest

from goalkeep.store import events as ev
from support.api import call
from support.project import FINISH, GIVE_UP, LOOK, MEND, MENDED, SUITE, shell


def ending(run):
    return run["status"], run["reason"], run["stamp"]


def test_a_fix_ends_real_through_the_command_and_the_sdk(project):
    project.api.worker = lambda position, _: (LOOK, MEND, FINISH)[position]
    done = project.cli("run", "Make double() double", "--check", "python -m pytest -q", "--usd", "0.50", cold=True)
    assert "REAL" in done.stdout
    assert "usd $0.50" in done.stderr
    assert project.read("numbers_lib.py") == MENDED
    assert project.show()["spent"]["usd"] == float(project.api.billed)


def test_a_goal_that_is_already_met_costs_nothing(project):
    project.write("numbers_lib.py", MENDED)
    run = project.run(FINISH)
    assert (run["status"], run["message"], run["spent"]["usd"]) == ("success", "already met; nothing done", 0)
    assert not any(project.api.requests.values())


def test_what_a_false_claim_lacks_is_the_next_instruction(project):
    run = project.play(FINISH, MEND, FINISH, evidence=[SUITE])
    assert (run["status"], run["spent"]["iterations"]) == ("success", 2)
    assert "test_five" in project.events(ev.Told)[1].text


def test_a_false_claim_as_the_last_act_is_stamped_claimed(project):
    assert ending(project.play(FINISH, budget={"iterations": 1})) == ("budget", "iterations", "CLAIMED")


def test_a_worker_that_gives_up_hands_over(project):
    run = project.play(FINISH, GIVE_UP)
    assert ending(run) == ("impossible", None, "HANDED OFF")
    assert "rules it out" in run["message"]


@pytest.mark.parametrize(
    ("answer", "code"),
    [(MEND, 0), (call("escalate", kind="question", message="Which?"), 3), (LOOK, 4), (GIVE_UP, 5)],
    ids=["success", "needs_human", "budget", "impossible"],
)
def test_wait_exits_with_the_code_of_the_ending(project, answer, code):
    run = project.start_playing(answer, budget={"steps": 1})
    assert run in project.cli("wait", run[:4], code=code).stdout


def test_editing_the_goal_file_changes_nothing(project):
    project.api.worker = lambda position, _: (project.goal_file(budget={"steps": 50}), shell(f"echo {position}"))[1]
    project.cli("run", project.goal_file(budget={"steps": 3}), code=4)
    assert project.show()["spent"]["steps"] == 3
