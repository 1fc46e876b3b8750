"""Each ending leads with what it owes, and the commands that it prints work when pasted."""

import os
import signal

import pytest

from goalkeep.agent.control import rewinding
from goalkeep.agent.control.stopping import stop
from support.api import Answer, call
from support.project import BROKEN, FINISH, GIVE_UP, GREP, LOOK, MEND, eventually, shell
from support.repository import Repository
from support.typing_in import typed

SCREEN_LINES = 30
ONLINE = Answer(shell("echo fetched > got.txt", network=True).calls, "I need the package.")
CHANGE_A_TEST = call("edit", path="tests/test_numbers.py", old="== 10", new="== 7")
NOT_CLEAR = {"step": 1, "question": "@escalate_at", "met": False, "explanation": "The schema must change."}
SIGNED = [GREP, {"id": "signed", "human": "It reads well"}]

# The worker's replies up to the ending, the goal, what the first screen says in order, and the command to paste.
ENDINGS = {
    "approval": ([ONLINE], {}, ["needs your approval", "network", "echo fetched > got.txt", "need the package"], 0),
    "approval denied": ([ONLINE], {}, ["goalkeep approve", "goalkeep deny"], 1),
    "refusal": (
        [CHANGE_A_TEST],
        {},
        ["not allowed", "tests/test_numbers.py", "undone", "+    assert double(5) == 7"],
        0,
    ),
    "refusal with nothing to approve": ([call("write", path="../x", content="")], {}, ["outside the workspace"], 0),
    "stuck": ([shell("ls nowhere")] * 5, {}, ["is stuck", "repetition", "ls nowhere", "No such file", "missing"], 0),
    "claimed": ([FINISH] * 3, {}, ["CLAIMED", "stagnation", "the evidence refuted it", "doubles: missing"], 0),
    "question": ([call("escalate", kind="question", message="Floats too?")], {}, ["own words", "Floats too?"], 0),
    "proposal": ([call("escalate", kind="replan", message="Drop it.")], {}, ["proposes", "own words", "Drop it."], 0),
    "escalate_at": (
        [FINISH],
        {"escalate_at": "It needs a migration", "judgements": [NOT_CLEAR]},
        ["It needs a migration", "The schema must change."],
        0,
    ),
    "sign-off": ([MEND, FINISH], {"evidence": SIGNED}, ["It reads well", "numbers_lib.py +1 −1", "goalkeep diff"], 1),
    "impossible": ([shell("touch part"), GIVE_UP], {}, ["gave up", "own words", "rules it out", "Changed: part"], 1),
    "budget": ([LOOK, LOOK], {"budget": {"steps": 2}}, ["steps cap", "No attempt", "doubles: missing", "Spent: $"], 0),
    "money": ([], {"budget": {"usd": 0.02}}, ["usd cap", "of $0.02"], 0),
}


def paste(project, command):
    return typed(project, command, answers="y\n", edit='sed "s/steps = 200/steps = 300/" "$1"').stdout


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_first_screen_is_enough_to_decide_and_to_go_on(project, read, ending):
    replies, goal, says, choice = ENDINGS[ending]
    run = project.play(*replies, MEND, FINISH, **goal)
    handover = read()
    assert handover.lacks(run["id"], *says) == []
    assert run["objective"] in handover.screen
    assert len(handover.screen.splitlines()) <= SCREEN_LINES
    assert handover.page.startswith(handover.screen)
    paste(project, handover.commands[choice])
    assert project.ended()["status"] == "success"


def test_a_success_leads_with_the_review_the_evidence_and_the_diff(project, read):
    project.play(MEND, FINISH)
    handover = read()
    says = ("REAL", "The reviewer says", "unverified: It doubles now.", "doubles: met", "numbers_lib.py +1 −1")
    assert handover.lacks(*says) == []
    assert "correct" not in handover.page
    review, undo = handover.commands
    assert "+    return number * 2" in paste(project, review)
    paste(project, undo)
    assert project.read("numbers_lib.py") == BROKEN
    assert read().lacks("doubles: met (before the latest change)", "Changed: nothing") == []


def test_a_judged_success_says_what_it_rests_on(project, read):
    project.play(MEND, FINISH, evidence=["It doubles"], trust_judge=True)
    assert read().lacks("JUDGED", "rests on a model's judgement") == []


def test_a_veto_is_shown_though_every_check_is_met(project, read):
    veto = {"step": 2, "question": "@review", "met": False, "explanation": "The answer is hard-coded."}
    project.play(MEND, FINISH, budget={"iterations": 1}, judgements=[veto])
    assert read().lacks("CLAIMED", "hard-coded", "review of the diff objects", "doubles: met") == []


def test_a_spent_budget_leads_to_the_best_attempt(project, read):
    writes = [call("write", path="score", content=score) for score in "582"]
    project.play(*writes, evidence=[{"id": "score", "metric": "cat score || echo 1", "min": 10}], budget={"steps": 3})
    assert read().lacks("nearest at step 2", "--to 2") == []
    paste(project, read().commands[0])
    assert project.read("score") == "8"


@pytest.mark.parametrize("evidence", [[], [{"human": "I like it"}]], ids=["success", "signoff"])
def test_files_that_were_put_back_on_a_branch_lead_to_the_later_branch(project, read, evidence):
    Repository(project)
    broken = shell("echo broken > numbers_lib.py")
    run = project.play(MEND, broken, branch=True, budget={"steps": 2}, evidence=[GREP, *evidence])
    later = f"{run['branch']}-later"
    assert read().lacks("never claimed", "put back to step 1", later, "Next:", f"diff {run['branch']} {later}") == []


@pytest.mark.parametrize("ending", ["stopped", "crashed"])
def test_an_interrupted_run_says_exactly_where_and_never_forgets_the_call(project, read, ending):
    run = project.start_playing(LOOK, shell(project.nap), MEND, FINISH)
    eventually(project.nappers)
    assert read().lacks("is running", f"in step 2, during `shell {project.nap}`", "goalkeep stop") == []
    stop(project.log, run) if ending == "stopped" else os.kill(project.show()["runner_pid"], signal.SIGKILL)
    project.ended()
    assert read().lacks(ending, f"in step 2, during `shell {project.nap}`") == []
    paste(project, *read().commands)
    project.ended()
    assert read().lacks("succeeded", f"outcome unknown: shell {project.nap} (step 2)") == []


def test_a_provider_failure_quotes_the_api(project, read):
    project.ended(project.launch(Answer(status=401, error=("authentication_error", "invalid x-api-key"))))
    assert read().lacks("no answer from the model", "invalid x-api-key", "goalkeep resume") == []


def test_a_long_call_is_cut_on_the_first_screen_and_whole_below(project, read):
    command = "true\n" * 300 + "echo " + "x" * 5_000 + " the end"
    project.play(shell(command, network=True))
    handover = read()
    assert handover.lacks("289 more lines", "not all of it") == []
    assert command in handover.page


def test_a_rewound_run_keeps_its_handover(project, read):
    run = project.play(shell("touch wrong.txt"), GIVE_UP)
    rewinding.rewind(project.log, run["id"], 0)
    assert "rewound: wrong.txt" in read().page
