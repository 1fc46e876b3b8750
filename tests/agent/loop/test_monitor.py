"""One verdict a step, and what the stuck rules do to a run. The rules themselves are tested with the fold."""

import pytest

from goalkeep.store import events as ev
from goalkeep.store.records import ESCALATE_AT, REVIEW
from support import project as real
from support.api import Answer, call
from support.history import CHECK, FAIL, FINISH, FIX, GIVE_UP, WAIT, WORDS, History, edit, look, looks, outcome

MIGRATION = "The fix needs a migration"
NEW_LOOKS = [look(f"other{number}.py") for number in range(3)]

STUCK = {
    "repetition": ({}, [look()] * 9, 5),
    "oscillation": ({}, [edit("one"), edit("other")] * 9, 8),
    "thrashing": ({"stuck": {"thrashing": {"alert": 2, "stop": 3}}}, [edit(f"try {n}") for n in range(9)], 4),
    "stalling": ({}, [WORDS] * 9, 3),
    "no_new_information": ({}, looks(4) * 4, 12),
    "stagnation": ({}, [FINISH] * 9, 3),
}


@pytest.mark.parametrize(
    ("step", "verdict", "why"),
    [
        (look(), "continue", "no sign of trouble"),
        (FIX, "continue", "the evidence is met"),
        (FAIL, "recover", "failed: shell false"),
        (WORDS, "recover", "the reply made no tool call"),
        (FINISH, "rethink", "the claim was refuted by fixed"),
        (GIVE_UP, "escalate", "It cannot be done."),
    ],
)
def test_a_step_gets_one_verdict(step, verdict, why):
    run = History()
    run.play(step)
    assert [(given.verdict, given.why) for given in run.of(ev.VerdictGiven)] == [(verdict, why)]


def test_a_verdict_says_what_is_met_and_missing_and_names_a_cap():
    run = History(evidence=[CHECK, {"id": "start", "run": "true"}], budget={"steps": 1})
    run.play(look())
    assert run.of(ev.VerdictGiven) == [
        ev.VerdictGiven("escalate", ("start",), ("fixed",), "the `steps` cap is reached")
    ]


@pytest.mark.parametrize("rule", STUCK)
def test_a_stuck_rule_alerts_and_then_hands_the_run_over(rule):
    fields, steps, last_step = STUCK[rule]
    run = History(**fields)
    ending = run.play(*steps)
    assert outcome(ending) == "needs_human: stuck"
    assert ending.message.startswith(rule)
    assert rule in [alert.rule for alert in run.state.alerts]
    assert run.state.spent.steps == last_step


def test_claims_in_words_that_the_review_refutes_are_bounded():
    run = History(refuses=[REVIEW])
    ending = run.play(FIX, *(step for new in NEW_LOOKS for step in (WORDS, new)))
    assert ending.message.startswith("stagnation")


def test_polling_raises_no_alert():
    run = History()
    assert outcome(run.play(*[WAIT, look()] * 12)) == "goes on"
    assert run.state.alerts == []


def test_a_resume_starts_the_counts_again():
    run = History()
    ending = run.play(*[look()] * 5)
    run.add(ev.Ended(ending.status, "HANDED OFF", ending.message, ending.reason)).launch(ev.Resumed("dev"))
    run.play(*[look()] * 9)
    assert run.state.spent.steps == 10


def test_a_stuck_worker_gets_a_step_to_act_on_a_message():
    assert outcome(History().play(*[look()] * 4, (ev.Messaged("dev", "Try this."), look()))) == "goes on"


def test_the_first_alert_steps_the_model_up_once_and_it_may_read_again():
    run = History(models={"step_up": "claude-opus-5-6"})
    assert outcome(run.play(*looks(8), *[look()] * 3, *looks(8), FIX, FINISH)) == "success"
    assert [opened.model for opened in run.of(ev.ConversationOpened)] == ["claude-sonnet-5-6", "claude-opus-5-6"]
    assert len(run.state.alerts) == 1


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([look()] * 3, "needs_human: escalate_at"),
        ([FINISH], "needs_human: escalate_at"),
        ([look(), FAIL, FIX, FINISH], "success"),
    ],
    ids=["an alert", "a refuted claim", "no trouble"],
)
def test_escalate_at_is_asked_about_only_when_there_is_trouble(steps, expected):
    assert outcome(History(escalate_at=MIGRATION, refuses=[ESCALATE_AT]).play(*steps)) == expected


def test_a_real_worker_that_repeats_itself_in_new_words_is_warned_and_then_handed_over(project):
    run = project.play(*[Answer(real.LOOK.calls, f"Attempt {n}.") for n in range(9)])
    assert (run["status"], run["reason"], run["spent"]["steps"]) == ("needs_human", "stuck", 5)
    assert [(alert["kind"], alert["step"]) for alert in run["alerts"]] == [("repetition", 3)]
    assert "`read numbers_lib.py` gave the same result 3 times" in project.events(ev.Told)[-1].text


def test_edits_that_move_the_evidence_are_not_thrashing_and_those_that_do_not_are(project):
    writes = [call("write", path="count", content=str(n)) for n in (1, 2, 3, 4, 5, 4.5, 4.4, 4.3, 4.2)]
    evidence = [{"id": "count", "metric": "cat count || echo 0", "min": 10}]
    run = project.play(*writes, evidence=evidence, stuck={"thrashing": {"alert": 2, "stop": 3}})
    assert [(alert["kind"], alert["step"]) for alert in run["alerts"]] == [("thrashing", 7)]
    assert (run["reason"], run["spent"]["steps"]) == ("stuck", 8)


def test_the_real_evaluator_can_end_a_run_for_escalate_at(project):
    no = {"step": 1, "question": ESCALATE_AT, "met": False, "explanation": "The schema must change."}
    run = project.play(real.FINISH, escalate_at=MIGRATION, judgements=[no])
    assert (run["reason"], run["message"]) == ("escalate_at", "The schema must change.")
