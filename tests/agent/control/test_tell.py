"""A message to a live run, and the rule that nothing succeeds while a direction is unread."""

import json

import pytest

from goalkeep.agent.control import replanning, telling
from goalkeep.store import events as ev
from goalkeep.store.log.runs import find_run
from support.api import call
from support.evidence import claim
from support.meanwhile import Meanwhile
from support.project import FINISH, LOOK, MEND, eventually


def during_the_first_call(project, act):
    """The worker mends and claims at every step."""

    def worker(*_):
        if len(project.api.requests["worker"]) == 1:
            act(find_run(project.log, "last").id)
        return claim(MEND)

    project.api.worker = worker


def last_request(project):
    return json.dumps(project.api.requests["worker"][-1])


def test_a_message_cuts_a_wait_short_outlasts_the_conversation_and_is_in_the_handover(project):
    run = project.start_playing(call("wait", seconds=600), call("escalate", kind="question", message="?"), MEND, FINISH)
    eventually(lambda: project.events(ev.ToolCalled))
    assert "empty" in project.refusal("tell", run, " ")
    project.cli("tell", run, "Mind the sign")
    assert project.ended()["goal_version"] == 1
    assert "resume" in project.refusal("tell", run, "Too late")
    project.cli("replan", run, "--unprotect", "tests/", "--reason", "Go on", "--yes")
    assert project.ended()["status"] == "success"
    assert sum("Mind the sign" in told.text for told in project.events(ev.Told)) == 2
    assert "Mind the sign" in project.cli("handover", run).stdout


@pytest.mark.parametrize("how", ["tell", "replan"])
def test_words_that_come_during_the_call_that_claims_are_read_before_a_success(project, how):
    def act(run):
        if how == "tell":
            telling.tell(project.log, run, "And triple")
        else:
            replanning.replan(project.log, run, project.goal(objective="And triple"), reason="More", version=1)

    during_the_first_call(project, act)
    run = project.ended(project.launch())
    assert (run["status"], run["spent"]["steps"]) == ("success", 2)
    assert "And triple" in last_request(project)
    assert len(project.api.requests["reviewer"]) == 1


def test_at_a_cap_an_unread_message_makes_the_ending_budget(project):
    during_the_first_call(project, lambda run: telling.tell(project.log, run, "And triple"))
    assert project.ended(project.launch(budget={"steps": 1}))["reason"] == "steps"
    assert "has not read" in project.cli("show", "last").stdout


def test_a_stuck_worker_gets_one_step_to_act_on_a_message(project, monkeypatch):
    Meanwhile(monkeypatch).during_model_call(5, lambda: telling.tell(project.log, project.show()["id"], "Multiply"))
    assert project.play(*[LOOK] * 5, MEND, FINISH)["status"] == "success"
