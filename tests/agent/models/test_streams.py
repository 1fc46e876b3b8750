"""Reading a stream: what the reply is, and what may have been billed when there is none."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalkeep.agent.models.base import ModelError, Prompt, Reported
from goalkeep.agent.models.messages import read_reply, request_body
from goalkeep.agent.models.transport import read_events, status_error, stream_error
from goalkeep.store.prices import Usage

PROMPT = Usage(input=7, cache_read=900)
COUNTS = {"input_tokens": 7, "cache_read_input_tokens": 900, "cache_creation_input_tokens": None, "output_tokens": 1}
BLOCK = [
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hé\u2028llo"}},
]


def start(usage=COUNTS):
    return {"type": "message_start", "message": {"usage": usage}}


def end(usage, stop_reason="end_turn"):
    return {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}


def error(kind, message="So it goes"):
    return {"type": "error", "error": {"type": kind, "message": message}}


@pytest.mark.parametrize(
    ("events", "reported"),
    [
        ([start(), *BLOCK, end({"output_tokens": 30})], Reported(PROMPT, 30)),
        ([start(), *BLOCK, end({"input_tokens": 0, "output_tokens": 30})], Reported(PROMPT, 30)),
        ([start(None), *BLOCK, end(COUNTS | {"output_tokens": 30})], Reported(PROMPT, 30)),
        ([start({"input_tokens": 0}), *BLOCK, end({"output_tokens": 30})], Reported(None, 30)),
        ([start({"input_tokens": -5}), *BLOCK, end({"output_tokens": "many"})], Reported(None, None)),
        ([start(), *BLOCK, end(None)], Reported(PROMPT, None)),
        ([start(), *BLOCK, end({"output_tokens": 0})], Reported(PROMPT, None)),
        ([start(), end({"output_tokens": 0}, "refusal")], Reported(PROMPT, 0)),
        ([start(None), *BLOCK, end(None)], Reported(None, None)),
    ],
)
def test_a_count_that_never_came_is_unknown_and_not_zero(events, reported):
    assert read_reply(events).usage == reported


@pytest.mark.parametrize(
    ("events", "kind", "billed"),
    [
        ([error("overloaded_error")], "transient", None),
        ([{"error": {"code": 500, "message": "No slot"}}], "transient", None),
        ([start(), error("overloaded_error")], "transient", Reported(PROMPT, 0)),
        ([start(), *BLOCK, error("api_error")], "transient", Reported(PROMPT, None)),
        ([start(), *BLOCK, error("invalid_request_error")], "fatal", Reported(PROMPT, None)),
        ([error("billing_error")], "fatal", None),
        ([error("invalid_request_error", "prompt is too long")], "too_long", None),
        ([], "transient", Reported(None, None)),
        ([start()], "transient", Reported(PROMPT, None)),
        ([start(), BLOCK[1]], "transient", Reported(PROMPT, None)),
    ],
)
def test_a_stream_with_no_reply_is_billed_as_far_as_it_may_have_got(events, kind, billed):
    with pytest.raises(ModelError) as raised:
        read_reply(events)
    assert (raised.value.kind, raised.value.billed) == (kind, billed)


@given(st.integers(1, 200), st.sampled_from(["\n", "\r\n"]))
def test_a_stream_reads_the_same_however_it_is_split(size, newline):
    events = [start(), {"type": "ping"}, *BLOCK, end({"output_tokens": 30})]
    lines = [line for event in events for line in (": hello", f"data: {json.dumps(event, ensure_ascii=False)}", "")]
    stream = "".join(line + newline for line in lines).encode()
    chunks = [stream[at : at + size] for at in range(0, len(stream), size)]
    assert read_reply(read_events(chunks, 60)).content == [{"type": "text", "text": "Hé\u2028llo"}]


@pytest.mark.parametrize("keep_alive", [b'event: ping\ndata: {"type": "ping"}\n\n', b": still here\n\n"])
def test_a_stream_of_nothing_but_pings_meets_the_idle_limit(keep_alive):
    chunks = itertools.chain([f"data: {json.dumps(start())}\n\n".encode()], itertools.repeat(keep_alive))
    with pytest.raises(ModelError, match="nothing but pings") as raised:
        read_reply(read_events(chunks, 0.05))
    assert (raised.value.kind, raised.value.billed) == ("transient", Reported(PROMPT, None))


@pytest.mark.parametrize(
    ("model", "narrates"),
    [
        ("claude-sonnet-5-6", True),
        ("claude-haiku-5-5", True),
        ("claude-fable-5", True),
        ("claude-opus-5", False),
        ("claude-haiku-4-5", False),
        ("claude-opus-4-5-20251101", False),
        ("qwen3-coder", False),
    ],
)
def test_narration_is_asked_only_of_models_that_would_hide_it(model, narrates):
    body = request_body(Prompt(model, "", [], 1_000, tools=[{"name": "finish"}]))
    assert body.get("thinking") == ({"type": "adaptive", "display": "summarized"} if narrates else None)


@pytest.mark.parametrize(
    ("status", "code", "message", "kind", "of_account"),
    [
        (None, "slow_down", "Reduce your rate", "transient", False),
        (None, "a_code_of_the_future", "It took too long", "transient", False),
        (None, "invalid_prompt", "Flagged", "fatal", False),
        (None, "cyber_policy", "Flagged", "fatal", False),
        (None, "context_length_exceeded", "Your input exceeds the window", "too_long", False),
        (None, "rate_limit_exceeded", "Request too large for gpt on tokens per min", "too_long", False),
        (None, "insufficient_quota", "Pay", "fatal", True),
        (429, "rate_limit_exceeded", "Request too large for gpt on tokens per min", "too_long", False),
        (429, "rate_limit_exceeded", "Limit reached. Add a card at /account/billing", "transient", False),
        (429, "enforced_spend_limit_reached", "No more", "fatal", True),
        (400, "invalid_request_error", "Your credit balance is too low", "fatal", True),
        (400, "invalid_request_error", "You have reached your specified API usage limits", "fatal", True),
        (400, "invalid_request_error", "Could not process image", "fatal", False),
        (401, "unauthorised", "Who are you?", "fatal", True),
    ],
)
def test_an_error_is_sorted_by_what_would_cure_it(status, code, message, kind, of_account):
    body = {"error": {"code": code, "message": message}}
    failure = status_error(status, {}, body) if status else stream_error(body, None)
    assert (failure.kind, failure.of_account) == (kind, of_account)
    assert bool(failure.rejection) == (status == 400 and not of_account)
    assert message in failure.message
