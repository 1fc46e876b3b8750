"""Asks the model on behalf of an outside agent, which stays frozen: its held request goes through the meter."""

from __future__ import annotations

from dataclasses import replace

import msgspec

from ....store import events as ev
from ....store.goal.models import providers_of_worker
from ....store.prices import BUILT_IN_PRICES, Price
from ....store.records import NATURAL_STOPS, Call, Cost, Json, Relay
from ....store.state.run import RunState
from ....store.text import shorten, some
from ...models.metering.budget import worker_quote
from ...models.metering.meter import send_metered
from ...models.metering.reservations import Quote
from ...runtime import Runtime
from ..built_in import reply_events
from .gateway.request import AgentRequest
from .gateway.upstream import Forwarded, client_for, forward
from .programs.calls import plain_call
from .programs.running import RunningAgent


def ask_for_agent(runtime: Runtime, agent: RunningAgent) -> None:
    assert agent.held
    state, held, request = runtime.state, agent.held, agent.held.request
    price = (BUILT_IN_PRICES | runtime.settings.prices | state.prices).get(request.model)
    if price is None or _objections(state, request):
        runtime.journal.append_if_current(_not_sent(state, request, price))
        return
    aside = _is_aside(state, agent, request)
    agent.has_tools |= request.offers_tools
    request, words_after = _with_words(state, request, with_new=not aside)
    size = request.size(state.agent.session.prompt_tokens)
    client_for(request.provider)  # built before anything is reserved, so that a fault in that costs nothing
    if sent := send_metered(runtime, _quote(state, request, price, size.tokens), lambda n: forward(held, request, n)):
        answer, cost = sent
        agent.response = answer.response
        runtime.journal.append(*_events(state, agent, answer, cost, Relay(size.digest, words_after, aside)))


def _objections(state: RunState, request: AgentRequest) -> list[str]:
    provider = request.provider
    if provider not in providers_of_worker(state.goal):
        return [f"an API that this run does not use ({provider.default_url})"]
    return request.unpriced if provider.key_variable else [f"an API that needs {provider.key_variables[0]}"]


def _not_sent(state: RunState, request: AgentRequest, price: Price | None) -> ev.Escalated:
    if objections := _objections(state, request):
        cause = f"{some([shorten(objection) for objection in objections])}, so goalkeep cannot meter it"
        remedy = "Turn that off in the agent's settings"
    else:
        cause = f"the model `{shorten(request.model)}`, which has no price"
        remedy = f'Add [prices."{shorten(request.model)}"] with input and output to config.toml'
    return ev.Escalated(
        "environment", f"A request of `{state.goal.agent}` was not sent. It uses {cause}. {remedy}, then resume."
    )


def _is_aside(state: RunState, agent: RunningAgent, request: AgentRequest) -> bool:
    """Whether the request is apart from the agent's work, as one for a title is, and so should get no new words.

    That is a request with no tools from an agent that has tools. A process's first request cannot show whether it
    has any, so if that one offers none, the words wait for the second.
    """
    is_too_early = not state.agent.has_replies and bool(state.agent.session.words_to_add)
    return bool(state.agent.housekeeping) or (not request.offers_tools and (agent.has_tools or is_too_early))


def _with_words(state: RunState, request: AgentRequest, *, with_new: bool) -> tuple[AgentRequest, str | None]:
    """The request with all that was added to earlier ones, and the place at which new words were added, if any."""
    session = state.agent.session
    place = request.last_place() if with_new and session.words_to_add else None
    new = {place: [*session.added.get(place, ()), *session.words_to_add]} if place else {}
    return request.with_words({**session.added, **new}), place


def _quote(state: RunState, request: AgentRequest, price: Price, size: int) -> Quote:
    usual = worker_quote(state)
    return replace(
        usual,
        model=request.model,
        price=price,
        prompt_size=size,
        wanted_tokens=usual.wanted_tokens if request.limit is None else min(request.limit, usual.wanted_tokens),
        surcharge=request.surcharge,
        caches_for_an_hour=request.caches_for_long,
    )


def _events(state: RunState, agent: RunningAgent, answer: Forwarded, cost: Cost, relay: Relay) -> list[ev.Event]:
    if purpose := state.agent.housekeeping:
        return [ev.SideCallAnswered(purpose, cost)]
    replied, *escalation = reply_events(answer.reply, cost)
    assert isinstance(replied, ev.Replied)
    # With no call in it, a reply is whole even if it is empty, or ends at the limit that the agent itself set.
    whole_endings = (*NATURAL_STOPS, *(["max_tokens"] if answer.has_own_limit else []))
    has_calls = any(block["type"] == "tool_use" for block in replied.content)
    usable = replied.usable or (not has_calls and replied.stop_reason in whole_endings)
    content = _plain_content(state, agent, replied) if replied.usable else replied.content
    return [msgspec.structs.replace(replied, content=content, usable=usable, relay=relay), *escalation]


def _plain_content(state: RunState, agent: RunningAgent, reply: ev.Replied) -> tuple[Json, ...]:
    """The reply's words, and then its calls in the order in which they run: the runner's own go first."""
    tools = state.agent.session.runners_tools
    calls: list[Call] = [plain_call(agent.program, call, tools, state.goal.workspace) for call in reply.calls]
    calls.sort(key=state.agent.runs_itself)
    words = [
        {"type": kind, kind: block.get(kind) or ""}
        for block in reply.content
        if (kind := block["type"]) in ("text", "thinking")
    ]
    return (*words, *({"type": "tool_use", "id": c.id, "name": c.tool, "input": c.args} for c in calls))
