"""The real SDK against every way in which the API answers."""

import json

import pytest

from goalkeep.console.format.event_lines import event_line
from goalkeep.store import events as ev
from support.api import RATES, Answer, call, in_turn, together
from support.project import BROKEN, FINISH, GREP, KEY, LOOK, MEND, shell

AT_ONCE = {"retry-after": "0"}


def test_history_is_cached_and_sent_back_unchanged(project):
    thoughtful = Answer(together(LOOK, shell("echo hello")).calls, text="Let me look.", thinking="")
    assert project.ended(project.launch(thoughtful, MEND, FINISH))["status"] == "success"
    request = project.api.requests["worker"][-1]
    assert (request["stream"], request["cache_control"]) == (True, {"type": "ephemeral"})
    assert request["messages"][1]["content"][0] == {"type": "thinking", "thinking": "", "signature": "signed-0"}
    assert "Make double() double" in request["system"]


@pytest.mark.parametrize("status", [408, 429, 500, 529])
def test_a_passing_error_is_retried_and_costs_nothing(project, status):
    run = project.ended(project.launch(Answer(status=status, headers=AT_ONCE), MEND, FINISH))
    assert (run["status"], run["spent"]["usd"]) == ("success", float(project.api.billed))
    assert [failure.retry_in for failure in project.events(ev.ModelFailed)] == [0]


def test_an_api_that_never_recovers_needs_a_person_and_can_be_resumed(project):
    run = project.ended(project.launch(Answer(status=429, headers=AT_ONCE)))
    assert (run["status"], run["reason"], len(project.api.requests["worker"])) == ("needs_human", "provider", 7)
    project.api.worker = lambda *_: together(MEND, FINISH)
    project.resume()
    assert project.ended()["status"] == "success"


@pytest.mark.parametrize(
    "answer",
    [
        Answer(status=401, error=("authentication_error", "invalid key")),
        Answer(status=400, error=("invalid_request_error", "Your credit balance is too low")),
        Answer(status=404, error=("not_found_error", "no such model")),
        Answer(status=429, error=("rate_limit_error", "come back tomorrow"), headers={"retry-after": "86400"}),
        Answer(status=500, error=("api_error", "do not try again"), headers={"x-should-retry": "false"}),
    ],
    ids=lambda answer: answer.error[1],
)
def test_an_error_that_waiting_cannot_cure_is_handed_over_at_once(project, answer):
    run = project.ended(project.launch(answer))
    assert (run["reason"], run["spent"]["usd"], len(project.api.requests["worker"])) == ("provider", 0, 1)
    assert answer.error[1] in run["message"]


@pytest.mark.parametrize("fault", ["cut", "dropped", "error_event", "bad_json"])
def test_a_broken_stream_runs_nothing_and_is_charged_the_longest_reply(project, fault):
    run = project.ended(project.launch(Answer(shell("touch half").calls, fault=fault), MEND, FINISH))
    assert (run["status"], project.has("half")) == ("success", False)
    (failure,) = project.events(ev.ModelFailed)
    reserved = project.events(ev.Reserved)[0]
    assert failure.cost.estimated
    assert reserved.max_tokens * RATES["output"] / 10**6 < failure.cost.usd <= reserved.usd


def test_a_write_cut_at_max_tokens_never_runs_and_the_worker_is_told_why(project):
    cut = Answer(call("write", path="numbers_lib.py", content="def dou").calls, stop_reason="max_tokens")
    project.ended(project.launch(cut, LOOK, budget={"steps": 2}))
    first, second = project.api.requests["worker"]
    assert project.read("numbers_lib.py") == BROKEN
    assert "cut" in json.dumps(second["messages"][-1])
    assert second["max_tokens"] > first["max_tokens"]


@pytest.mark.parametrize(
    ("stop_reason", "cause"),
    [("end_turn", "a tool call with the stop reason `end_turn`"), ("max_tokens", "cut off at max_tokens")],
)
def test_when_no_reply_can_be_used_the_worker_and_the_ending_are_told_the_real_cause(project, stop_reason, cause):
    run = project.ended(project.launch(Answer(MEND.calls, stop_reason=stop_reason)))
    assert run["message"] == f"stalling: 3 replies in a row could not be used ({cause})."
    assert cause in project.api.heard()
    assert "made no tool call" not in project.api.heard()


def test_the_worker_gets_its_effort_and_its_narration_reaches_the_timeline(project):
    narrated = Answer(together(MEND, FINISH).calls, thinking="The plus should be a star.")
    project.ended(project.launch(narrated, models={"effort": "high"}, evidence=[GREP, "It is tidy"]))
    (worker,), (evaluator,), _ = project.api.requests.values()
    assert (worker["output_config"], worker["thinking"]["display"]) == ({"effort": "high"}, "summarized")
    assert (evaluator["output_config"]["effort"], "thinking" in evaluator) == ("low", False)
    assert "The plus should be a star." in event_line(project.events(ev.Replied)[0])[1]


@pytest.mark.parametrize("garbled", [{"id": "twice"}, {"id": ""}, {"id": 7}, {"id": None}, {"name": None}], ids=str)
def test_calls_that_could_never_be_answered_are_dropped(project, garbled):
    odd = Answer(together(shell("touch ran"), LOOK).calls, garbled=garbled)
    assert (project.ended(project.launch(odd, MEND, FINISH))["status"], project.has("ran")) == ("success", False)


@pytest.mark.parametrize("stop_reason", ["refusal", "a_reason_of_the_future"])
def test_a_stop_reason_with_no_way_on_runs_nothing_and_is_paid_for(project, stop_reason):
    run = project.ended(project.launch(Answer(MEND.calls, stop_reason=stop_reason)))
    assert (run["reason"], project.read("numbers_lib.py")) == ("provider", BROKEN)
    assert stop_reason in run["message"]
    assert run["spent"]["usd"] == float(project.api.billed)


@pytest.mark.parametrize(
    "overflow",
    [
        Answer(status=400, error=("invalid_request_error", "prompt is too long: 1000001 tokens")),
        Answer(status=400, error=("invalid_request_error", "messages.3.content.0: `tool_use` ids must be unique")),
        Answer(status=413, error=("request_too_large", "Request exceeds the maximum size")),
        Answer(text="…", stop_reason="model_context_window_exceeded"),
        Answer(LOOK.calls, usage={"input": 170_000}),
    ],
    ids=["400", "bad_history", "413", "stop_reason", "reported_size"],
)
def test_a_context_that_is_too_long_starts_afresh_with_the_contract_verbatim(project, overflow):
    answers = call("write", path="plan.txt", content="x"), overflow, MEND, FINISH
    assert project.ended(project.launch(*answers, constraints=["Keep  the *API*"]))["status"] == "success"
    first, _, fresh, _ = project.api.requests["worker"]
    assert (fresh["system"], len(fresh["messages"])) == (first["system"], 1)
    assert "Keep  the *API*" in fresh["system"]
    assert "plan.txt" in json.dumps(fresh["messages"])


def test_the_key_reaches_neither_a_command_nor_the_log_nor_the_model(project):
    project.write("leak.txt", KEY)
    look_around = shell("(env; cat /proc/*/environ) > seen")  # in a file, since a result would be redacted
    project.ended(project.launch(together(look_around, call("read", path="leak.txt")), FINISH))
    assert "PATH=" in project.read("seen")
    assert KEY not in project.read("seen")
    assert "[redacted]" in project.api.heard()
    assert KEY not in project.api.heard()
    assert not any(KEY.encode() in file.read_bytes() for file in project.home.state.glob("events.db*"))


def test_text_that_is_not_valid_unicode_is_made_so(project):
    garbled = Answer(shell(r"printf 'a\xff\xfeb\0c'").calls, text="half of a pair: \ud83d")
    run = project.ended(project.launch(garbled, MEND, FINISH))
    assert run["status"] == "success"
    assert "a\ufffd\ufffdb" in project.api.heard()


def test_a_high_effort_starts_with_room_for_a_long_reply(project):
    project.ended(project.launch(together(MEND, FINISH), models={"effort": "xhigh"}))
    assert project.api.requests["worker"][0]["max_tokens"] == 64_000


def test_a_reviewer_that_was_cut_off_gets_more_room(project):
    project.api.reviewer = in_turn(Answer(text="Let me th", stop_reason="max_tokens"), project.api.reviewer(0, {}))
    project.ended(project.launch(together(MEND, FINISH), review=True, budget={"usd": 20}))
    assert [request["max_tokens"] for request in project.api.requests["reviewer"]] == [16_000, 32_000]
