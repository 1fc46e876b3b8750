"""Pricing, bounding and changing a request by its body."""

import json
from decimal import Decimal

import pytest

from goalkeep.agent.models import responses
from goalkeep.agent.models.base import ModelError, Reported
from goalkeep.agent.workers.outside.gateway.messages import MessagesRequest
from goalkeep.agent.workers.outside.gateway.request import IMAGE_TOKENS
from goalkeep.agent.workers.outside.gateway.responses import ResponsesRequest
from goalkeep.store.prices import Usage

MARK = {"cache_control": {"type": "ephemeral"}}
PICTURE = {"type": "image", "source": {"type": "base64", "data": "A" * 500_000}}


def as_read(body):
    return json.loads(json.dumps(body))


def messages(*history, **fields):
    history = history or [{"role": "user", "content": "Hello"}]
    return MessagesRequest(as_read({"model": "m", "max_tokens": 9_000, "messages": list(history), **fields}))


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def result(call, *content, **more):
    return user({"type": "tool_result", "tool_use_id": call, "content": list(content), **more})


def responses_request(*items, **fields):
    return ResponsesRequest(as_read({"model": "m", "input": list(items) or "Hello", **fields}))


SEARCH = {"type": "web_search_20250305", "name": "web_search"}
UNPRICED = [
    (messages(tools=[SEARCH]), "web_search_20250305"),
    (messages(user({"type": "tool_addition", "tool": {"definition": SEARCH}})), "web_search_20250305"),
    (messages(mcp_servers=[{"url": "u"}]), "mcp_servers"),
    (messages(fallbacks=[{"model": "dearer"}]), "fallbacks"),
    (messages(speed="ludicrous"), "ludicrous"),
    (messages(context_management={"edits": [{"type": "compact_20260112"}]}), "compact_20260112"),
    (messages(result("c", {"type": "image", "source": {"type": "url"}})), "image from a url"),
    (messages(result("c", {"type": "document", "source": {"type": "base64"}})), "document"),
    (responses_request(tools=[{"type": "web_search"}]), "web_search"),
    (responses_request(tools=[{"type": "tool_search"}]), "tool_search"),
    (
        responses_request({"type": "additional_tools", "tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]}),
        "mcp",
    ),
    (responses_request(previous_response_id="r"), "previous_response_id"),
    (responses_request({"id": "msg_1"}), "stored item"),
    (responses_request(service_tier="priority"), "priority"),
    (responses_request(reasoning={"mode": "pro"}), "pro"),
    (responses_request(user({"type": "input_file", "file_url": "u"})), "input_file"),
    (responses_request(user({"type": "input_image", "image_url": "https://example.org/a.png"})), "image from a URL"),
]


def test_whatever_has_no_known_cost_is_named():
    for request, named in UNPRICED:
        (objection,) = request.unpriced
        assert named in objection
    assert messages(result("c", PICTURE), container=None, tools=[{"type": "bash_20250124"}]).unpriced == []


def test_a_dearer_service_is_priced_from_the_body():
    assert (messages().surcharge, messages().caches_for_long) == (1, False)
    assert messages(speed="fast", inference_geo="us").surcharge == Decimal("2.2")
    assert messages(system=[{"type": "text", "text": "s", "cache_control": {"ttl": "1h"}}]).caches_for_long
    assert responses_request(prompt_cache_options={"ttl": "12h"}).caches_for_long


def test_only_a_prompt_that_extends_a_counted_one_is_spared_a_token_a_byte():
    opening, more = {"type": "text", "text": "x" * 50_000}, [{"role": "assistant", "content": "y"}, result("c")]
    known = {messages(user(opening | MARK)).size({}).digest: 12_000}
    assert 12_000 < messages({"role": "user", "content": opening["text"]}, *more).size(known).tokens < 12_500
    for other in ({"system": "another"}, {"model": "another"}, {"tools": [{"name": "t"}]}):
        assert messages(user(opening), *more, **other).size(known).tokens > 50_000
    assert IMAGE_TOKENS < messages(result("c", PICTURE)).size({}).tokens < 2 * IMAGE_TOKENS


def test_a_budget_for_thinking_stays_below_the_lowered_limit():
    request = messages(thinking={"type": "enabled", "budget_tokens": 8_999})
    budgets = [
        json.loads(request.encode(limit)).get("thinking", {}).get("budget_tokens")
        for limit in (9_000, 4_000, 1_025, 1_024)
    ]
    assert budgets == [8_999, 2_000, 1_024, None]


@pytest.mark.parametrize("make", [messages, responses_request])
def test_words_keep_their_place_though_the_same_prompt_is_given_twice(make):
    again, reply = {"role": "user", "content": "Again"}, {"role": "assistant", "content": "No"}
    place = make(again, reply, again, {"role": "system", "content": "It is late"}).last_place()
    later = make(again, reply, again, reply, again)
    later = later.with_messages({place: ["ONE", "TWO"], "gone since a compaction": ["THREE"]})
    sent = later.encode(100).decode()
    assert [part.count("Again") for part in sent.split("ONE")] == [2, 1]
    assert sent.index("ONE") < sent.index("TWO") < sent.rindex('"No"')
    assert "THREE" not in sent


def test_a_responses_stream_that_fails_says_what_may_have_been_billed():
    created, begun = {"type": "response.created"}, {"type": "response.output_item.added"}
    failed = {"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Oops"}}}
    counted = failed | {"response": failed["response"] | {"usage": {"input_tokens": 900, "output_tokens": 70}}}
    no_money = {"type": "error", "code": "insufficient_quota", "message": "Pay"}
    for events, kind, billed in [
        ([created, failed], "transient", None),
        ([created, begun, failed], "transient", Reported()),
        ([created, counted], "transient", Reported(Usage(input=900), 70)),
        ([created], "transient", Reported()),
        ([no_money], "fatal", None),
    ]:
        with pytest.raises(ModelError) as raised:
            responses.read_reply(events)
        assert (raised.value.kind, raised.value.billed) == (kind, billed)
    assert responses.read_reply([{"type": "response.completed", "response": {}}]).usage == Reported()
