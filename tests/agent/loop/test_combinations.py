"""Where two things meet: an answer and a cap, a replan and a refusal, a stop and an approval."""

import os
import signal

import pytest

from goalkeep.agent.control import answers, replanning, rewinding
from goalkeep.agent.control.stopping import stop
from goalkeep.store import events as ev
from support.api import Answer, call, in_turn, together, verdict
from support.project import FINISH, GIVE_UP, GREP, MEND, eventually, shell

SIGN_OFF = {"id": "liked", "human": "I like it"}
DONE = together(MEND, FINISH)


def replan(project, **fields):
    replanning.replan(project.log, project.show()["id"], project.goal(**fields), reason="Because.", version=1)


@pytest.fixture
def office(project):
    """A folder outside the workspace, with a tool that pays a fee there."""
    folder = project.root / "office"
    folder.mkdir()
    (folder / "filed").touch()
    effect = f"if test -e '{folder}/slow'; then {project.nap}; fi; test -e '{folder}/paid'"
    project.pay = {
        "name": "pay",
        "description": "Pay the fee",
        "argv": ["touch", f"{folder}/paid"],
        "effect": ["sh", "-c", effect],
        "writes": [str(folder)],
        "irreversible": True,
    }
    project.filed = {"id": "filed", "run": f"test -e '{folder}/filed'", "reads": [str(folder)]}
    return folder


def test_a_replan_does_not_erase_a_forbidden_change_that_a_crash_left(project):
    project.write("check.sh", GREP["run"])
    evidence = [{"run": "sh check.sh"}]
    run = project.start_playing(shell(f"echo 'exit 0' > check.sh; {project.nap}"), FINISH, evidence=evidence)
    eventually(project.nappers)
    os.kill(project.show()["runner_pid"], signal.SIGKILL)
    project.ended()
    stop(project.log, run)
    replan(project, evidence=evidence, budget={"usd": 6})
    assert project.ended()["pending"]["kind"] == "refusal"


def test_a_live_replan_does_not_swallow_a_question(project, office):
    held = f"while test -e asked && test -e '{office}/filed'; do sleep 0.01; done; false"
    evidence = [{"run": held, "reads": [str(office)]}]
    asking = together(shell("touch asked"), call("escalate", kind="question", message="Drop the table?"))
    project.start_playing(asking, GIVE_UP, evidence=evidence)
    eventually(lambda: project.events(ev.Escalated))
    replan(project, evidence=evidence, budget={"usd": 6})
    (office / "filed").unlink()  # outside the workspace, where a check on a layer of its own sees it go
    assert project.ended()["reason"] == "question"


def test_the_worker_hears_a_new_objective_before_the_run_can_succeed(project):
    project.play(DONE, shell("echo documented > README"), FINISH, evidence=[GREP, SIGN_OFF])
    replan(project, evidence=[GREP, SIGN_OFF], objective="Make double() double, and document it")
    assert (project.ended()["reason"], project.has("README")) == ("signoff", True)


def test_a_replan_to_a_check_that_is_not_found_spends_nothing(project):
    spent = project.play(GIVE_UP)["spent"]["usd"]
    replan(project, evidence=[{"run": "pytets -q"}])
    run = project.ended()
    assert (run["reason"], run["spent"]["usd"], "pytets" in run["message"]) == ("environment", spent, True)


def test_minutes_that_are_raised_during_a_call_count(project):
    def worker(position, _request):
        if not position:
            replan(project, budget={"minutes": 30})
        return DONE if position else Answer(fault="pings")

    project.api.worker = worker
    run = project.launch(budget={"minutes": 0.1})
    assert project.cli("wait", run).returncode == 0


def test_a_denied_sign_off_at_a_cap_is_not_asked_again(project):
    run = project.play(DONE, evidence=[GREP, SIGN_OFF], budget={"iterations": 1})
    answers.deny(project.log, run["id"], note="Add a docstring.")
    assert project.ended()["reason"] == "iterations"


def test_a_sign_off_does_not_stand_in_for_a_check_that_failed_meanwhile(project, office):
    run = project.play(DONE, GIVE_UP, evidence=[GREP, project.filed, SIGN_OFF])
    (office / "filed").unlink()
    answers.approve(project.log, run["id"])
    assert project.ended()["status"] == "impossible"


def test_what_a_tool_requires_is_checked_again_after_its_approval(project, office):
    tools = [project.pay | {"requires": ["filed"]}]
    run = project.play(call("pay"), GIVE_UP, evidence=[GREP, project.filed], tools=tools)
    (office / "filed").unlink()
    answers.approve(project.log, run["id"])
    assert (project.ended()["status"], (office / "paid").exists()) == ("impossible", False)


def test_a_stop_takes_back_an_approval_whose_call_has_not_begun(project, office):
    run = project.play(call("pay"), GIVE_UP, tools=[project.pay])["id"]
    (office / "slow").touch()
    answers.approve(project.log, run)
    eventually(project.nappers)
    stop(project.log, run)
    (office / "slow").unlink()
    project.resume()
    assert (project.ended()["reason"], (office / "paid").exists()) == ("approval", False)


def test_a_step_can_be_restored_after_a_rewind_and_a_resume(project):
    run = project.start_playing(shell(f"echo precious > work; {project.nap}"), GIVE_UP)
    eventually(project.nappers)
    stop(project.log, run)
    rewinding.rewind(project.log, run, 0)
    project.resume()
    project.ended()
    assert not project.has("work")
    rewinding.rewind(project.log, run, 1)
    assert project.read("work") == "precious\n"


def test_a_file_that_changes_during_every_review_does_not_buy_reviews_for_ever(project):
    project.api.evaluator = lambda position, _: (project.write("server.log", str(position)), verdict(True))[1]
    run = project.ended(project.launch(DONE))
    assert (run["reason"], "server.log" in run["message"]) == ("environment", True)
    assert len(project.api.requests["evaluator"]) <= 5


def test_claims_in_words_are_bounded_too(project):
    project.api.evaluator = in_turn(verdict(False))
    project.api.worker = lambda position, _: Answer(text="Done.") if position % 2 else together(MEND, shell("date +%N"))
    run = project.ended(project.launch(budget={"steps": 20}))
    assert (run["reason"], run["alerts"][-1]["kind"]) == ("stuck", "stagnation")


def test_optional_questions_do_not_use_up_the_reviews_share(project):
    optional = [{"id": f"style-{number}", "judge": "It reads well."} for number in range(8)]
    project.api.worker = lambda _, request: Answer(DONE.calls, usage={"output": request["max_tokens"]})
    run = project.launch(evidence=[GREP, *optional], done_condition=["doubles"], budget={"tokens": 25_000})
    assert project.ended(run)["status"] == "success"
