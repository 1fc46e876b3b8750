"""Met evidence is not a finished job. A worker that never claims may still leave files that the review accepts."""

import pytest

from goalkeep.agent import actions as act
from goalkeep.agent.loop.wrap_up import IDLE_STEPS
from goalkeep.store import events as ev
from goalkeep.store.records import REVIEW
from support import project as real
from support.history import BREAK, FINISH, FIX, GIVE_UP, History, edit, look, looks, outcome, replanned

IDLE = looks(3 * IDLE_STEPS)
NO = {"refuses": [REVIEW]}
MESSAGE = ev.Messaged("dev", "Tidy up.")
REAL_BREAK = real.shell("echo broken > numbers_lib.py; echo idea > later.md")

# The goal and the steps; then the outcome, the step at which it came, and the files.
WRAP_UPS = {
    "idle": ({}, [FIX, *IDLE], ("success", 1 + IDLE_STEPS, "fixed")),
    "idle on later files": ({}, [FIX, BREAK, *IDLE], ("success", 1 + IDLE_STEPS, "fixed")),
    "new files that meet it": (
        {},
        [FIX, *IDLE[:8], edit("fixed better"), *IDLE[8:]],
        ("success", 10 + IDLE_STEPS, "fixed better"),
    ),
    "stuck": ({}, [FIX, BREAK, *[look()] * 9], ("success", 7, "fixed")),
    "stuck, with a slow check put off": ({"check_seconds": 60}, [FIX, *[look()] * 9], ("success", 6, "fixed")),
    "a cap": ({"budget": {"steps": 3}}, [FIX, BREAK, *IDLE], ("success", 3, "fixed")),
    "a cap that was raised": (
        {"budget": {"steps": 3}},
        [FIX, BREAK, (replanned(budget={"steps": 4}), look()), *IDLE],
        ("success", 4, "fixed"),
    ),
    "no review, so only a cap": (
        {"budget": {"steps": 15}, "review": False},
        [FIX, BREAK, *IDLE],
        ("success", 15, "fixed"),
    ),
    "no review, and stuck": ({"review": False}, [FIX, BREAK, *[look()] * 9], ("needs_human: stuck", 7, "broken")),
    "a message with the fix": ({}, [(MESSAGE, FIX), *IDLE], ("success", 1 + IDLE_STEPS, "fixed")),
    "a later message": ({}, [FIX, *IDLE[:2], (MESSAGE, look()), *IDLE[2:]], ("success", 4 + IDLE_STEPS, "fixed")),
    "refused when idle": (NO | {"budget": {"steps": 25}}, [FIX, BREAK, *IDLE], ("budget: steps", 25, "broken")),
    "refused when stuck": (NO, [FIX, *[look()] * 9], ("needs_human: stuck", 6, "fixed")),
    "a later claim": (
        {"budget": {"iterations": 1}},
        [FIX, BREAK, FINISH],
        ("budget: iterations", 3, "broken"),
    ),
    "giving up": ({}, [FIX, BREAK, GIVE_UP], ("impossible", 3, "broken")),
}


@pytest.mark.parametrize(("fields", "steps", "expected"), WRAP_UPS.values(), ids=WRAP_UPS)
def test_how_a_run_ends_that_once_met_its_evidence(fields, steps, expected):
    run = History(**fields)
    ending = run.play(*steps)
    assert (outcome(ending), run.state.spent.steps, run.state.tree) == expected
    assert len(run.of(ev.Judged)) <= 1


def test_the_worker_is_told_once_that_the_evidence_is_met():
    run = History()
    run.play(FIX, look(), edit("fixed better"), look("README.md"))
    assert sum("The evidence is met" in told.text for told in run.of(ev.Told)) == 1


def test_a_stop_during_the_review_of_earlier_files_brings_the_later_ones_back():
    run = History(budget={"steps": 2})
    run.play(FIX, BREAK, until=act.Judge)
    assert run.state.tree == "fixed"
    assert outcome(run.add(ev.StopRequested("Enough.")).play()) == "stopped"
    assert run.state.tree == "broken"


def test_a_real_run_ends_on_the_last_files_that_met_it_and_says_how_to_get_the_later_ones(project):
    assert project.play(real.MEND, REAL_BREAK, real.LOOK, budget={"steps": 3})["stamp"] == "REAL"
    assert (project.read("numbers_lib.py"), project.has("later.md")) == (real.MENDED, False)
    screen = project.cli("show", "last").stdout
    for words in ("never claimed", "put back to step 1", "--to 3\n"):
        assert words in screen
    project.cli("rewind", "last", "--to", 3, "--yes")
    assert (project.read("numbers_lib.py"), project.has("later.md")) == ("broken\n", True)


def test_real_files_that_the_review_refuses_give_way_to_the_later_ones(project):
    objection = {"step": 2, "question": REVIEW, "met": False, "explanation": "The docs are missing."}
    run = project.play(real.MEND, REAL_BREAK, judgements=[objection], budget={"steps": 2})
    assert (run["reason"], run["evidence"][0]["state"]) == ("steps", "missing")
    assert (project.read("numbers_lib.py"), project.has("later.md")) == ("broken\n", True)
    assert "put back" not in project.cli("show", "last").stdout


def test_the_best_attempt_is_never_the_start(project):
    nearness = {"metric": "wc -c < numbers_lib.py", "max": 1}
    project.play(real.shell("seq 100 >> numbers_lib.py"), evidence=[nearness], budget={"steps": 1})
    assert "--to 0" not in project.cli("show", "last").stdout
