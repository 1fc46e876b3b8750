"""What probes and verdicts do to a run, and how far a review may go: events in, and an action out."""

import pytest

from goalkeep.agent import actions as act
from goalkeep.agent.checks.stamps import WorkersOwn, success_stamp
from goalkeep.agent.checks.status import is_overruled, objections
from goalkeep.store import events as ev
from goalkeep.store.probes import ProbeRun
from goalkeep.store.records import REVIEW, Request, Signoff, TreeDiff
from goalkeep.store.records import TestChanges as Changes
from support.history import (
    CHECK,
    FINISH,
    FIX,
    WORDS,
    History,
    edit,
    look,
    looks,
    outcome,
    probe,
    replanned,
    verdict,
)

OBJECTIVE = {"id": "objective", "judge": "Fix it"}
JUDGE = {"id": "tidy", "judge": "It is tidy"}
GREEN = {"evidence": [CHECK, OBJECTIVE], "start": "fixed old"}  # a sentence, on a suite that passes
OLD = probe("old")
NEW = probe("new")
BREAKS = edit("fixed new")
RIGHT = edit("fixed old new")
OBJECTS = (OLD, verdict("p1"))


def standing(run):
    return [(each.id, each.kind, each.is_mended) for each in run.state.review.probes]


def sign_off(run):
    signoff = Signoff(objections=tuple(each.id for each in objections(run.state)))
    request = Request("r", "signoff", "", "", tree=run.state.tree, signoff=signoff)
    run.add(ev.Ended("needs_human", "HANDED OFF", "", "signoff", request))
    return run.launch(ev.Approved(request, "dev"))


@pytest.mark.parametrize(
    ("word", "kind", "expected"),
    [
        ("new", "proof", "success"),
        ("old", "regression", "goes on"),
        ("far", "gap", "goes on"),
        ("fixed", "kept", "success"),
    ],
)
def test_the_results_decide_what_a_probe_is_whatever_the_verdict_says(word, kind, expected):
    run = History(**GREEN, reviewer=[probe(word), verdict("p1")])
    assert outcome(run.play(BREAKS, FINISH)) == expected
    assert standing(run) == [("p1", kind, False)]


STANDING = {
    "a try that is not named": ([OLD, verdict()], [BREAKS, FINISH], "success", []),
    "an id that no probe has": ([verdict("p7")], [BREAKS, FINISH], "success", []),
    "a yes does not end it": (OBJECTS, [BREAKS, FINISH, FINISH], "goes on", [("p1", "regression", False)]),
    "it is mended": (OBJECTS, [BREAKS, FINISH, RIGHT, FINISH], "success", [("p1", "kept", True)]),
    "it is withdrawn": ([*OBJECTS, verdict(withdrawn=["p1"])], [BREAKS, FINISH, FINISH], "success", []),
    "an earlier review's try cannot be named": (
        [NEW, verdict(met=False), verdict("p1")],
        [BREAKS, FINISH, FINISH],
        "success",
        [],
    ),
    "a late gap is no objection": (
        [verdict(met=False), probe("far"), verdict("p1")],
        [RIGHT, FINISH, FINISH],
        "success",
        [("p1", "gap", False)],
    ),
    "a late regression is one": (
        [verdict(met=False), *OBJECTS],
        [BREAKS, FINISH, FINISH],
        "goes on",
        [("p1", "regression", False)],
    ),
    "so is a proof that breaks": (
        [NEW, verdict("p1", met=False)],
        [RIGHT, FINISH, edit("fixed old tidy"), FINISH],
        "goes on",
        [("p1", "gap", False)],
    ),
}


@pytest.mark.parametrize(("reviewer", "steps", "expected", "probes"), STANDING.values(), ids=STANDING)
def test_what_stands(reviewer, steps, expected, probes):
    run = History(**GREEN, reviewer=reviewer)
    assert outcome(run.play(*steps)) == expected
    assert standing(run) == probes


def test_a_flaky_pass_does_not_mend_an_objection():
    run = History(**GREEN, reviewer=OBJECTS)
    rerun = run.play(BREAKS, FINISH, FINISH, until=act.RerunProbe)
    run.add(ev.Probed(rerun.probe, ProbeRun(True, ""), ProbeRun(False, "", flaky=True), run.state.tree))
    assert outcome(run.play()) == "goes on"


@pytest.mark.parametrize(("objective", "left"), [("Fix it", 1), ("Do something else", 0)])
def test_only_a_new_objective_drops_the_probes(objective, left):
    run = History(**GREEN, reviewer=OBJECTS)
    run.play(BREAKS, FINISH)
    run.add(replanned(objective=objective))
    assert len(run.state.reviews.standing.probes) == left


def test_a_redo_is_held_to_the_first_runs_probes():
    first = History(**GREEN, reviewer=[OLD, NEW, verdict("p1", "p2")])
    first.play(RIGHT, FINISH)
    redo = History(**GREEN, probes=first.state.reviews.for_a_redo, reviewer=[probe("fixed"), verdict("p3")])
    assert outcome(redo.play(BREAKS, FINISH)) == "goes on"
    assert standing(redo) == [("p1", "regression", False), ("p2", "proof", False), ("p3", "kept", False)]


def test_the_third_review_that_objects_goes_to_a_person_whose_signature_is_not_real():
    run = History(start="old", reviewer=OBJECTS)
    assert outcome(run.play(FIX, FINISH, FINISH)) == "goes on"
    assert outcome(run.play(FINISH)) == "success"
    assert not is_overruled(run.state)
    assert outcome(sign_off(run).play()) == "success"
    assert is_overruled(run.state)
    assert success_stamp(run.state, WorkersOwn()) == "JUDGED"


def test_the_three_reviews_are_counted_from_a_persons_last_answer():
    run = History(**GREEN, reviewer=OBJECTS)
    run.play(BREAKS, FINISH, FINISH)
    run.add(ev.Ended("stopped", "CLAIMED", "")).launch(ev.Resumed("dev", "Try again."))
    assert outcome(run.play(FINISH, FINISH)) == "goes on"


@pytest.mark.parametrize(("cap", "expected"), [("usd", "success"), ("minutes", "budget: minutes")])
def test_objections_go_to_a_person_if_no_money_is_left_for_another_round(cap, expected):
    run = History(**GREEN, reviewer=OBJECTS)
    run.play(BREAKS, FINISH)
    assert outcome(run.add(ev.CapReached("worker", cap)).play()) == expected


@pytest.mark.parametrize(("budget", "replies"), [({}, 30), ({"usd": 0.3}, 10)], ids=["steps", "dollars"])
def test_a_reviewer_that_never_ends_is_hurried_and_asked_once_more(budget, replies):
    run = History(budget=budget, reviewer=looks(40))
    assert outcome(run.play(FIX, FINISH)) == "needs_human: provider"
    assert len(run.of(ev.ReviewerReplied)) == replies
    assert [told.hurries for told in run.of(ev.ReviewerTold)] == [False, True, False]


def test_a_reviewer_is_hurried_at_once_when_time_is_short():
    run = History(budget={"minutes": 10})
    run.worked = 9 * 60
    assert outcome(run.play(FIX, FINISH)) == "success"
    assert run.of(ev.ReviewerTold)[1].hurries


@pytest.mark.parametrize(
    ("reviewer", "expected"),
    [([WORDS], "success"), ([WORDS, look(), WORDS], "success"), ([WORDS, WORDS], "needs_human: provider")],
)
def test_a_reply_with_no_call_is_forgiven_once_in_a_row(reviewer, expected):
    assert outcome(History(reviewer=reviewer).play(FIX, FINISH)) == expected


def test_a_resume_after_no_verdict_begins_another_review():
    run = History(reviewer=[WORDS, WORDS])
    run.play(FIX, FINISH)
    run.add(ev.Ended("needs_human", "HANDED OFF", "", "provider")).launch(ev.Resumed("dev"))
    assert outcome(run.play()) == "success"
    assert len(run.of(ev.ReviewBegan)) == 2


@pytest.mark.parametrize(("shared", "reviews"), [(None, 2), ("api", 1)], ids=["refused", "an outage"])
def test_a_resume_does_not_send_a_conversation_again_that_the_api_refused(shared, reviews):
    run = History()
    run.play(FIX, FINISH, until=act.AskReviewer)
    run.add(ev.Ended("needs_human", "HANDED OFF", "", "provider", shared=shared)).launch(ev.Resumed("dev"))
    assert outcome(run.play()) == "success"
    assert len(run.of(ev.ReviewBegan)) == reviews


def test_a_review_goes_on_after_a_crash_and_runs_no_call_twice():
    run = History(reviewer=[look()])
    running = run.play(FIX, FINISH, until=act.RunReviewersCall)
    run.add(ev.ReviewerCalled(running.call)).launch(ev.Resumed("dev"))
    assert outcome(run.play()) == "success"
    assert [event.call.tool for event in run.of(ev.ReviewerCalled)] == ["read", "verdict"]
    assert len(run.of(ev.ReviewBegan)) == 1


def test_a_stop_does_not_wait_for_the_verdict():
    run = History(reviewer=[look()])
    run.play(FIX, FINISH, until=act.RunReviewersCall)
    assert outcome(run.add(ev.StopRequested("Enough.")).decide()) == "stopped"


def test_a_save_after_the_review_runs_only_the_checks_again():
    run = History()
    run.play(FIX, FINISH)
    run.add(ev.OperatorEdited(TreeDiff("fixed", "fixed saved"), ()))
    assert isinstance(run.decide(), act.RunCheck)
    assert outcome(run.play()) == "success"
    assert len(run.of(ev.ReviewBegan)) == 1


def test_the_review_alone_answers_the_objective():
    run = History(**GREEN)
    run.play(RIGHT, FINISH)
    assert [answer.question for answer in run.of(ev.Judged)] == [REVIEW]
    assert run.state.evidence["objective"].state == "met"


def test_a_worker_that_never_claims_is_reviewed_once_for_its_idle_steps():
    run = History(evidence=[CHECK, OBJECTIVE], refuses=[REVIEW])
    run.play(FIX, *looks(11), edit("fixed again"), *looks(25)[12:])
    assert len(run.of(ev.ReviewBegan)) == 1


@pytest.mark.parametrize("start", ["fixed", "broken"], ids=["a green suite", "the user's own save turned it"])
def test_no_model_is_asked_if_the_worker_changed_nothing(start):
    run = History(evidence=[CHECK, JUDGE, OBJECTIVE], start=start)
    run.play(look())
    run.add(ev.OperatorEdited(TreeDiff(start, "fixed saved"), ()))
    assert outcome(run.play(FINISH)) == "success"  # which `succeed` makes a sign-off
    assert not run.of(ev.Judged)
    sign_off(run).play()
    assert success_stamp(run.state, WorkersOwn()) == "CHECKED"


STAMPS = {
    "a check turned met": ({}, WorkersOwn(), "REAL"),
    "a check turned met, beside a judge": ({"evidence": [CHECK, JUDGE]}, WorkersOwn(), "REAL"),
    "it runs the worker's script": ({}, WorkersOwn(checks=["fixed"]), "JUDGED"),
    "and no model judged": ({"review": False}, WorkersOwn(checks=["fixed"]), "CHECKED"),
    "only the review says so": (GREEN, WorkersOwn(), "JUDGED"),
    "the review proves it": (GREEN | {"reviewer": [NEW, verdict("p1")]}, WorkersOwn(), "REAL"),
    "a trusted judge alone": ({"evidence": [JUDGE], "trust_judge": True}, WorkersOwn(), "JUDGED"),
}


@pytest.mark.parametrize(("fields", "own", "expected"), STAMPS.values(), ids=STAMPS)
def test_the_stamp_of_a_success(fields, own, expected):
    run = History(**fields)
    assert outcome(run.play(RIGHT, FINISH)) == "success"
    assert success_stamp(run.state, own) == expected


TEST = "tests/test_a.py::test_a"
SUITES = {
    "a starting test turned": ("failed", {}, Changes(), (), "REAL"),
    "only as the worker rewrote it": ("failed", {}, Changes(outdated=(TEST,)), (), "JUDGED"),
    "or took it away": ("failed", {}, Changes(gone=(TEST,)), (), "JUDGED"),
    "in a file that it was free to change": ("failed", {}, Changes(), ("tests/test_a.py",), "JUDGED"),
    "only a new test was missing": ("passed", {"new": 1}, Changes(), (), "JUDGED"),
}


@pytest.mark.parametrize(("before", "options", "changes", "own", "expected"), SUITES.values(), ids=SUITES)
def test_only_a_test_that_the_worker_did_not_write_makes_a_suite_real(before, options, changes, own, expected):
    run = History(evidence=[{"id": "fixed", "tests": "pytest", **options}])
    run.add(ev.TestsBaselined("pytest", {TEST: before})).play(FIX, FINISH)
    run.add(ev.Checked("fixed", "met", 1, "", "", "fixed", 1, 0, test_changes=changes))
    assert success_stamp(run.state, WorkersOwn(test_files=own)) == expected
