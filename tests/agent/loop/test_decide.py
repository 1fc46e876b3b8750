"""The rules about endings, claims, caps and sign-offs: what has happened, and what `decide` does next."""

import pytest

from goalkeep.agent import actions as act
from goalkeep.store import events as ev
from goalkeep.store.records import REVIEW, Request
from support.history import ASK, BREAK, CHECK, FINISH, FIX, GIVE_UP, WORDS, History, look, looks, outcome, replanned

JUDGE = {"id": "tidy", "judge": "It is tidy"}
HUMAN = {"id": "liked", "human": "I like it"}
OTHER = {"id": "documented", "run": "true"}
MESSAGE = ev.Messaged("dev", "Document it too.")
SIGNOFF = Request("r1", "signoff", "Sign off", "")

ENDINGS = {
    "a goal that is met at the start": ({"start": "fixed"}, [], "success"),
    "met at the start, with a question left": ({"start": "fixed", "evidence": [CHECK, JUDGE]}, [], "goes on"),
    "a true claim": ({}, [FIX, FINISH], "success"),
    "a claim in the step of the fix": ({}, [(FIX, FINISH)], "success"),
    "a claim in words": ({}, [FIX, WORDS], "success"),
    "met evidence with no claim": ({}, [FIX], "goes on"),
    "a false claim": ({}, [FINISH], "goes on"),
    "a false claim and then a true one": ({}, [FINISH, FIX, FINISH], "success"),
    "a claim that a later call undoes": ({}, [(FIX, FINISH, BREAK)], "goes on"),
    "one check of two": ({"evidence": [CHECK, OTHER]}, [FIX, FINISH], "goes on"),
    "a failing optional check": (
        {"evidence": [CHECK, OTHER], "done_condition": ["fixed"]},
        [FIX, FINISH],
        "success",
    ),
    "a review that says no": ({"refuses": [REVIEW]}, [FIX, FINISH], "goes on"),
    "no review": ({"refuses": [REVIEW], "review": False}, [FIX, FINISH], "success"),
    "a judge that says no": ({"evidence": [CHECK, JUDGE], "refuses": ["tidy"]}, [FIX, FINISH], "goes on"),
    "giving up": ({}, [FINISH, GIVE_UP], "impossible"),
    "giving up on met evidence": ({}, [FIX, GIVE_UP], "impossible"),
    "a question": ({}, [ASK], "needs_human: question"),
    "a question beside a true claim": ({}, [(FIX, FINISH, ASK)], "needs_human: question"),
    "a claim with a message unread": ({}, [FIX, (MESSAGE, FINISH)], "goes on"),
    "a claim after the message was read": ({}, [FIX, (MESSAGE, FINISH), FINISH], "success"),
    "a claim across a new objective": ({}, [FIX, (replanned(objective="Document it"), FINISH)], "goes on"),
    "a stop": ({}, [FIX, (ev.StopRequested("Enough."), FINISH)], "stopped"),
}

CAPS = {
    "steps": ({"steps": 2}, looks(2), "budget: steps"),
    "one step short": ({"steps": 2}, looks(1), "goes on"),
    "tool calls": ({"tool_calls": 2}, [tuple(looks(2))], "budget: tool_calls"),
    "iterations": ({"iterations": 1}, [FINISH], "budget: iterations"),
    "dollars": ({"usd": 0.05}, looks(9), "budget: usd"),
    "tokens": ({"tokens": 9_000}, looks(9), "budget: tokens"),
    "a fix on the last step": ({"steps": 2}, [look(), FIX], "success"),
    "a true claim as the last iteration": ({"iterations": 1}, [FIX, FINISH], "success"),
    "a fix after the last tool call": ({"tool_calls": 1}, [(look(), FIX)], "budget: tool_calls"),
    "a fix with a message unread": ({"steps": 1}, [(MESSAGE, FIX)], "budget: steps"),
    "a question on the last step": ({"steps": 1}, [ASK], "needs_human: question"),
    "a stuck rule on the last step": ({"steps": 5}, [look()] * 5, "budget: steps"),
    "a cap that a live replan raises": ({"steps": 1}, [(replanned(budget={"steps": 2}), look())], "goes on"),
}


@pytest.mark.parametrize(("fields", "steps", "expected"), ENDINGS.values(), ids=ENDINGS)
def test_how_a_run_ends(fields, steps, expected):
    assert outcome(History(**fields).play(*steps)) == expected


@pytest.mark.parametrize(("budget", "steps", "expected"), CAPS.values(), ids=CAPS)
def test_what_a_cap_does(budget, steps, expected):
    assert outcome(History(budget=budget).play(*steps)) == expected


def test_minutes_end_the_run_before_its_next_call():
    run = History(budget={"minutes": 1})
    run.play(look())
    run.worked = 60
    assert outcome(run.play(FIX)) == "budget: minutes"
    assert run.state.tree == "start"


@pytest.mark.parametrize(("last", "refuted"), [(FINISH, True), (GIVE_UP, False)])
def test_only_a_claim_in_the_last_step_leaves_the_run_refuted(last, refuted):
    run = History()
    run.play(FINISH, last)
    assert run.state.refuted == refuted


def test_calls_after_an_escalation_are_not_run():
    run = History()
    run.play((ASK, FIX))
    assert [called.call for called in run.of(ev.ToolCalled)] == [ASK]


def test_the_evaluator_is_not_asked_while_a_check_fails():
    run = History(evidence=[CHECK, JUDGE])
    run.play(look(), FINISH)
    assert run.of(ev.Judged) == []


def test_optional_questions_come_after_the_review():
    run = History(evidence=[CHECK, JUDGE], done_condition=["fixed"])
    run.play((FIX, FINISH))
    assert [answer.question for answer in run.of(ev.Judged)] == [REVIEW, "tidy"]


@pytest.mark.parametrize(
    ("seconds", "steps", "checked"),
    [
        (1, [BREAK, look(), FIX], ["start", "broken", "fixed"]),
        (60, [BREAK, look(), FIX], ["start"]),
        (60, [BREAK, FIX, FINISH], ["start", "fixed"]),
        (1, [FIX, FINISH], ["start", "fixed", "fixed"]),
    ],
    ids=["quick, at each change", "slow, put off", "slow, at a claim", "again at a claim"],
)
def test_when_a_check_runs(seconds, steps, checked):
    run = History(check_seconds=seconds)
    run.play(*steps)
    assert [result.tree for result in run.of(ev.Checked)] == checked


def waiting_for_a_signoff(**fields):
    run = History(evidence=[CHECK, HUMAN], **fields)
    assert outcome(run.play((FIX, FINISH))) == "success"  # which the runner turns into the request
    return run.add(ev.Ended("needs_human", "HANDED OFF", "Sign off", "signoff", SIGNOFF))


@pytest.mark.parametrize(
    ("budget", "answer", "expected"),
    [
        ({}, ev.Approved(SIGNOFF, "dev"), "success"),
        ({"iterations": 1}, ev.Approved(SIGNOFF, "dev"), "success"),
        ({}, ev.Denied(SIGNOFF, "dev", "Add a docstring."), "goes on"),
        ({"iterations": 1}, ev.Denied(SIGNOFF, "dev", "Add a docstring."), "budget: iterations"),
        ({}, ev.Resumed("dev", "Add a docstring."), "goes on"),
        ({}, replanned(evidence=[CHECK, HUMAN], objective="Fix it, and document it"), "goes on"),
    ],
    ids=["yes", "yes at a cap", "no", "no at a cap", "a note", "a new objective"],
)
def test_the_answer_to_a_signoff(budget, answer, expected):
    assert outcome(waiting_for_a_signoff(budget=budget).launch(answer).play()) == expected


def test_a_signoff_does_not_stand_in_for_a_check_that_failed_meanwhile():
    run = waiting_for_a_signoff().launch(ev.Approved(SIGNOFF, "dev"))
    assert isinstance(run.play(until=act.RunCheck), act.RunCheck)
    run.add(ev.Checked("fixed", "missing", 0, "It fails now.", "", "fixed", 1, 0.1))
    assert outcome(run.play()) == "goes on"


def test_a_live_replan_does_not_swallow_a_question():
    run = History()
    run.play((BREAK, ASK))
    run.add(replanned(budget={"usd": 6}))
    assert outcome(run.play()) == "needs_human: question"
