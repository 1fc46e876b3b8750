"""Where two things meet: a replan and a crash, an approval and a check, a rewind and a resume."""

import os
import signal

import pytest

from goalkeep.agent.control import answers, replanning, rewinding
from goalkeep.agent.control.stopping import stop
from goalkeep.store import events as ev
from support.api import Answer, call, review, together
from support.project import FINISH, GIVE_UP, GREP, MEND, eventually, shell

DONE = together(MEND, FINISH)


def replan(project, **fields):
    replanning.replan(project.log, project.show()["id"], project.goal(**fields), reason="Because.", version=1)


@pytest.fixture
def office(project):
    """A folder outside the workspace, with a tool that pays a fee there."""
    folder = project.root / "office"
    folder.mkdir()
    (folder / "filed").touch()
    project.pay = {
        "name": "pay",
        "description": "Pay the fee",
        "argv": ["touch", f"{folder}/paid"],
        "effect": ["test", "-e", f"{folder}/paid"],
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


def test_what_a_tool_requires_is_checked_again_after_its_approval(project, office):
    tools = [project.pay | {"requires": ["filed"]}]
    run = project.play(call("pay"), GIVE_UP, evidence=[GREP, project.filed], tools=tools)
    (office / "filed").unlink()
    answers.approve(project.log, run["id"])
    assert (project.ended()["status"], (office / "paid").exists()) == ("impossible", False)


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


def test_a_save_during_the_review_runs_the_checks_again_and_buys_no_other_review(project):
    project.api.reviewer = lambda position, _: (project.write("server.log", str(position)), review())[1]
    assert project.ended(project.launch(DONE))["status"] == "success"
    assert len(project.api.requests["reviewer"]) == 1
    *_, saved, checked = project.events(ev.OperatorEdited, ev.Checked)
    assert isinstance(saved, ev.OperatorEdited)
    assert isinstance(checked, ev.Checked)


def test_optional_questions_do_not_use_up_the_reviews_share(project):
    optional = [{"id": f"style-{number}", "judge": "It reads well."} for number in range(8)]
    project.api.worker = lambda _, request: Answer(DONE.calls, usage={"output": request["max_tokens"]})
    run = project.launch(evidence=[GREP, *optional], done_condition=["doubles"], budget={"tokens": 30_000})
    assert project.ended(run)["status"] == "success"
