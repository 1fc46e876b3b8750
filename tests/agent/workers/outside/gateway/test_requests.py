"""Pricing, bounding and changing a request by its body."""

import json
from decimal import Decimal

import pytest

from goalkeep.agent.models import responses
from goalkeep.agent.models.base import ModelError, Reported
from goalkeep.agent.workers.outside.gateway.messages import MessagesRequest
from goalkeep.agent.workers.outside.gateway.request import IMAGE_TOKENS, LEFT_OUT
from goalkeep.agent.workers.outside.gateway.responses import ResponsesRequest
from goalkeep.store.prices import Usage
from goalkeep.store.providers import OPENAI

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
    (messages(user({"type": "container_upload", "file_id": "f"})), "container_upload"),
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
    (responses_request(user({"type": "input_audio"})), "input_audio"),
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


def incomplete(reason):
    response = {"status": "incomplete", "incomplete_details": {"reason": reason}}
    return {"type": "response.incomplete", "response": response}


def test_a_reply_that_a_filter_stopped_is_not_tried_again():
    assert responses.read_reply([incomplete("content_filter")]).stop_reason == "content_filter"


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
        ([created, incomplete("interrupted")], "transient", Reported()),
    ]:
        with pytest.raises(ModelError) as raised:
            responses.read_reply(events)
        assert (raised.value.kind, raised.value.billed) == (kind, billed)
    assert responses.read_reply([{"type": "response.completed", "response": {}}]).usage == Reported()


def picture_in_messages(data, **fields):
    return messages(result("c", {"type": "image", "source": {"type": "base64", "data": data}}), **fields)


def picture_in_responses(data, **fields):
    return responses_request(user({"type": "input_image", "image_url": f"data:image/png;base64,{data}"}), **fields)


@pytest.mark.parametrize("make", [picture_in_messages, picture_in_responses])
def test_a_count_is_reused_only_for_the_same_images_and_options(make):
    known = {make("small").size({}).digest: 10}
    assert make("small", metadata={"turn": 2}).size(known).tokens == 10
    assert make("large").size(known).tokens > IMAGE_TOKENS
    assert make("small", tool_choice={"type": "none"}).size(known).tokens > IMAGE_TOKENS


@pytest.mark.parametrize(
    "asked",
    [
        messages(result("c", {"type": "document", "source": {"type": "base64", "data": "BULK"}})),
        messages(user({"type": "image", "source": {"type": "url", "url": "BULK"}})),
        responses_request(user({"type": "input_file", "file_data": "BULK"})),
        responses_request(user({"type": "input_image", "file_id": "BULK"})),
    ],
)
def test_a_file_with_no_known_cost_becomes_a_sentence(asked):
    sent = asked.encode(100).decode()
    assert asked.unpriced == []
    assert LEFT_OUT in sent
    assert "BULK" not in sent


def test_a_document_of_plain_text_is_sent():
    asked = messages(user({"type": "document", "source": {"type": "text", "data": "The spec"}}))
    assert asked.unpriced == []
    assert b"The spec" in asked.encode(100)


@pytest.mark.parametrize(
    ("url", "factor"),
    [
        ("https://eu.api.openai.com/v1", "1.1"),
        ("https://US.api.openai.com:443/v1", "1.1"),
        ("https://api.openai.com/v1", "1"),
        ("https://eu.api.openai.com.example.org/v1", "1"),
    ],
)
def test_openais_regional_hosts_cost_a_tenth_more(monkeypatch, url, factor):
    monkeypatch.setenv("OPENAI_BASE_URL", url)  # only read: nothing is sent
    completed = {"type": "response.completed", "response": {"usage": {"input_tokens": 9}}}
    assert responses_request().surcharge == Decimal(factor)
    assert responses.read_reply([completed]).usage.prompt.surcharge == Decimal(factor)


def test_openai_is_told_which_organisation_and_project_to_bill(monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "")
    assert OPENAI.headers["openai-organization"] == "org-1"
    assert "openai-project" not in OPENAI.headers
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj_2\r\n")
    assert OPENAI.headers["openai-project"] == "proj_2"
