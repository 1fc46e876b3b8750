"""What `decide` does first in a run whose runner died, or whose request a person has answered."""

from decimal import Decimal

import pytest

from goalkeep.agent import actions as act
from goalkeep.store import events as ev
from goalkeep.store.records import Call, Request, TreeDiff
from support.history import CHECK, FIX, History, look, outcome, replanned, reply

PAY = Call("call", "pay", {})
TOOL = {"name": "pay", "description": "Pay the fee", "argv": ["true"], "irreversible": True}
HELD_CALL = Request("r1", "approval", "Pay", "", call=PAY)
CHANGE = TreeDiff("start", "weakened")
REFUSED_CHANGE = Request("r2", "refusal", "A test changed", "", change=CHANGE)
UNDOING = ev.Restoring("undo", TreeDiff("weakened", "start"))

CRASHES = {
    "in a call": ([reply(FIX), ev.ToolCalled(FIX)], act.RecoverCall(FIX)),
    "before a call": ([reply(FIX)], act.RunCall(FIX, approved=False)),
    "in a check": ([ev.CheckBegan("fixed")], act.RecoverCheck("fixed")),
    "in a restore": ([UNDOING], act.FinishRestore(UNDOING)),
    "in a call, after a stop": ([reply(FIX), ev.ToolCalled(FIX), ev.StopRequested("Enough.")], act.RecoverCall(FIX)),
}


def under_way(**fields):
    run = History(**fields)
    run.play()
    return run


def waiting_for(request, **fields):
    run = under_way(**fields)
    run.add(reply(*filter(None, [request.call])), ev.Escalated(request.kind, request.summary, request))
    assert run.play() == act.End("needs_human", request.summary, request.kind, request)
    return run.add(ev.Ended("needs_human", "HANDED OFF", request.summary, request.kind, request))


@pytest.mark.parametrize(("events", "expected"), CRASHES.values(), ids=CRASHES)
def test_what_was_begun_is_seen_to_first(events, expected):
    run = under_way().add(*events)
    assert run.play(until=type(expected)) == expected


def test_a_model_call_that_a_crash_cut_short_costs_its_whole_reservation():
    run = under_way().add(ev.Reserved("worker", "claude-sonnet-5-6", Decimal("0.25"), 9_000, 8_000)).launch()
    assert outcome(run.play()) == "goes on"
    assert run.state.spent.usd == Decimal("0.25")
    assert run.state.estimated


def test_the_calls_after_one_of_unknown_outcome_are_not_run():
    run = under_way().add(reply(look(), FIX), ev.ToolCalled(look())).launch()
    run.add(ev.ToolReturned("call", "read", False, "Interrupted.", "start", unknown=True))
    assert outcome(run.play()) == "goes on"
    assert run.state.tree == "start"


def test_an_approved_call_runs_as_approved():
    run = waiting_for(HELD_CALL, tools=[TOOL]).launch(ev.Approved(HELD_CALL, "dev"))
    assert run.play(until=act.RunCall) == act.RunCall(PAY, approved=True)


def test_what_a_tool_requires_is_checked_again_after_its_approval():
    run = waiting_for(HELD_CALL, tools=[TOOL | {"requires": [CHECK["id"]]}]).launch(ev.Approved(HELD_CALL, "dev"))
    assert isinstance(run.play(until=(act.RunCall, act.RunCheck)), act.RunCheck)


@pytest.mark.parametrize(
    "answer", [ev.Denied(HELD_CALL, "dev"), ev.Resumed("dev"), replanned(tools=[TOOL], budget={"usd": 6})]
)
def test_any_other_answer_drops_the_held_call(answer):
    run = waiting_for(HELD_CALL, tools=[TOOL]).launch(answer)
    assert outcome(run.play(until=act.RunCall)) == "goes on"


def test_a_stop_takes_back_an_approval_whose_call_has_not_begun():
    run = waiting_for(HELD_CALL, tools=[TOOL]).launch(ev.Approved(HELD_CALL, "dev"))
    run.add(ev.Ended("stopped", "HANDED OFF", "Enough.")).launch(ev.Resumed("dev"))
    assert run.play(until=act.RunCall) == act.RunCall(PAY, approved=False)


@pytest.mark.parametrize(("answer", "files"), [(ev.Approved, "weakened"), (ev.Denied, "start")])
def test_a_refused_change_is_made_only_if_it_is_approved(answer, files):
    run = waiting_for(REFUSED_CHANGE).launch(answer(REFUSED_CHANGE, "dev"))
    assert outcome(run.play()) == "goes on"
    assert run.state.tree == files
