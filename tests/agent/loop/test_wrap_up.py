"""Met evidence is not a finished job. A worker that never claims may still leave files that the review accepts."""

import pytest

from goalkeep.agent.checks import status
from goalkeep.agent.control import replanning, telling
from goalkeep.agent.loop.wrap_up import IDLE_STEPS
from goalkeep.store import events as ev
from support.meanwhile import Meanwhile
from support.project import FINISH, GIVE_UP, LOOK, MEND, MENDED, shell

BREAK = shell("echo broken > numbers_lib.py; echo idea > later.md")
LOOKS = [shell(f"seq {n}0 {n}9") for n in range(1, 2 * IDLE_STEPS)]


def objection(step):
    return {"step": step, "question": "@review", "met": False, "explanation": "The docs are missing."}


def reviews(project):
    return [answer.met for answer in project.events(ev.Judged) if answer.question == "@review"]


def test_work_goes_on_for_as_long_as_new_files_meet_the_evidence(project):
    pause = LOOKS[: IDLE_STEPS - 1]
    run = project.play(MEND, *pause, shell("touch README.md"), *LOOKS[IDLE_STEPS:], FINISH)
    assert (run["stamp"], run["spent"]["iterations"], reviews(project)) == ("REAL", 1, [True])
    assert sum("The evidence is met" in told.text for told in project.events(ev.Told)) == 1
    assert "never claimed" not in project.cli("show", "last").stdout


@pytest.mark.parametrize(
    ("then", "fields", "steps"),
    [
        (LOOKS, {}, 1 + IDLE_STEPS),
        ([LOOK], {}, 7),
        (LOOKS, {"budget": {"steps": 3}}, 3),
        (LOOKS, {"budget": {"steps": 12}, "review": False}, 12),
    ],
    ids=["idle", "stuck", "cap", "only a cap with no review"],
)
def test_the_run_ends_on_the_last_files_that_met_it_and_says_how_to_get_the_later_ones(project, then, fields, steps):
    run = project.play(MEND, BREAK, *then, **fields)
    assert (run["stamp"], run["spent"]["steps"]) == ("REAL", steps)
    assert (project.read("numbers_lib.py"), project.has("later.md")) == (MENDED, False)
    screen = project.cli("show", "last").stdout
    assert "never claimed" in screen and "put back to step 1" in screen and f"--to {steps}\n" in screen
    project.cli("rewind", "last", "--to", steps, "--yes")
    assert (project.read("numbers_lib.py"), project.has("later.md")) == ("broken\n", True)


def test_files_that_the_review_refuses_give_way_to_the_later_ones_and_are_not_offered_again(project):
    run = project.play(MEND, BREAK, *LOOKS, judgements=[objection(1 + IDLE_STEPS)], budget={"steps": 13})
    assert (run["reason"], reviews(project), run["evidence"][0]["state"]) == ("steps", [False], "missing")
    assert (project.read("numbers_lib.py"), project.has("later.md")) == ("broken\n", True)
    assert not any("put back" in told.text for told in project.events(ev.Told))
    assert "put back" not in project.cli("show", "last").stdout


def test_a_stuck_run_whose_files_are_refused_ends_as_stuck(project):
    run = project.play(MEND, LOOK, judgements=[objection(6)])
    assert (run["reason"], reviews(project)) == ("stuck", [False])


def test_a_stuck_run_first_runs_the_checks_that_were_skipped_as_slow(project, monkeypatch):
    monkeypatch.setattr(status, "SLOW_SECONDS", -1)
    monkeypatch.setattr(status, "CHECKING_SHARE", 0)
    assert (project.play(MEND, LOOK)["stamp"], reviews(project)) == ("REAL", [True])


@pytest.mark.parametrize("step", [1, 4])
def test_a_message_restarts_the_ten_steps_even_if_it_comes_as_the_evidence_is_met(project, monkeypatch, step):
    Meanwhile(monkeypatch).during_model_call(step, lambda: telling.tell(project.log, project.show()["id"], "Tidy up"))
    run = project.play(MEND, *LOOKS)
    assert (run["stamp"], run["spent"]["steps"]) == ("REAL", step + IDLE_STEPS)


def test_a_higher_cap_keeps_the_files_to_go_back_to(project, monkeypatch):
    def raise_the_cap():
        replanning.replan(
            project.log, project.show()["id"], project.goal(budget={"steps": 4}), reason="More", version=1
        )

    Meanwhile(monkeypatch).during_model_call(3, raise_the_cap)
    assert project.play(MEND, BREAK, *LOOKS, budget={"steps": 3})["stamp"] == "REAL"


def test_a_claim_is_judged_on_the_files_as_they_are(project):
    assert project.play(MEND, BREAK, FINISH, budget={"iterations": 1})["stamp"] == "CLAIMED"
    assert project.has("later.md")


def test_giving_up_is_giving_up(project):
    assert (project.play(MEND, GIVE_UP)["status"], reviews(project)) == ("impossible", [])


def test_the_best_attempt_is_never_the_start(project):
    nearness = {"metric": "wc -c < numbers_lib.py", "max": 1}
    project.play(shell("seq 100 >> numbers_lib.py"), evidence=[nearness], budget={"steps": 1})
    assert "--to 0" not in project.cli("show", "last").stdout
