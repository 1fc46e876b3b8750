"""Asks the model for an outside agent, which stays frozen: its pending request goes through the meter."""

from dataclasses import replace

import msgspec

from ....store import events as ev
from ....store.prices import BUILT_IN_PRICES, Price
from ....store.records import NATURAL_STOPS, Cost, Json, Relay
from ....store.state.run import RunState
from ....store.text import shorten, some
from ...models.base import ModelError
from ...models.choice import providers_of_worker
from ...models.metering.budget import worker_quote
from ...models.metering.reservations import Quote
from ..base import WorkerContext
from ..conversation import reply_events
from .gateway.request import AgentRequest
from .gateway.upstream import Forwarded, client_for, forward, rejection_of
from .programs.base import plain_call
from .programs.running import RunningAgent


def ask_for_agent(context: WorkerContext, agent: RunningAgent) -> None:
    state = context.state
    pending = agent.pending
    assert pending
    request = pending.request
    prices = BUILT_IN_PRICES | context.meter.settings.prices | state.prices
    if refusal := _why_not_sent(state, request, prices):
        context.journal.append_if_current(ev.Escalated("environment", refusal))
        return

    redactor = context.workspace.redactor
    redactor.refresh()
    if redactor.has_values:
        request = request.redacted(redactor)
    aside = _is_aside(state, agent, request)
    agent.has_tools |= request.offers_tools
    request, new_messages_at = _with_messages(state, request, with_new=not aside)
    size = request.size(state.agent.session.prompt_tokens)
    quote = _quote(state, request, prices[request.model], size.tokens)
    client_for(request.provider)  # built before anything is reserved, so that a fault costs nothing

    def send(max_tokens: int) -> Forwarded:
        try:
            return forward(pending, request, max_tokens)
        except ModelError as error:
            agent.response = rejection_of(error)  # the meter decides whether the agent is shown it
            raise

    if sent := context.meter.send(quote, send):
        answer, cost = sent
        agent.response = answer.response
        relay = Relay(size.digest, new_messages_at, aside)
        context.journal.append(*_events(state, agent, answer, cost, relay))


def _why_not_sent(state: RunState, request: AgentRequest, prices: dict[str, Price]) -> str | None:
    if unmetered := _unmetered_parts(state, request):
        cause = f"{some([shorten(part) for part in unmetered])}, so goalkeep cannot meter it"
        remedy = "Turn that off in the agent's settings"
    elif request.model not in prices:
        model = shorten(request.model)
        cause = f"the model `{model}`, which has no price"
        remedy = f'Add [prices."{model}"] with input and output to config.toml'
    else:
        return None
    return f"A request of `{state.goal.agent}` was not sent. It uses {cause}. {remedy}, then resume."


def _unmetered_parts(state: RunState, request: AgentRequest) -> list[str]:
    provider = request.provider
    if provider not in providers_of_worker(state.goal):
        return [f"an API that this run does not use ({provider.default_url})"]
    if not provider.key_variable:
        return [f"an API that needs {provider.key_variables[0]}"]
    return request.unpriced


def _is_aside(state: RunState, agent: RunningAgent, request: AgentRequest) -> bool:
    """Whether the request is no part of the work, as one for a title is not. It gets no new messages.

    That is a request with no tools from an agent that has tools. A process's first request cannot show
    whether it has any, so if that one offers none, the messages wait for the second.
    """
    if state.agent.housekeeping:
        return True
    if request.offers_tools:
        return False
    is_too_early = not state.agent.has_replies and bool(state.agent.session.messages_to_add)
    return agent.has_tools or is_too_early


def _with_messages(state: RunState, request: AgentRequest, *, with_new: bool) -> tuple[AgentRequest, str | None]:
    """The request with the runner's messages in it, and the place of the new ones, if it got any."""
    session = state.agent.session
    messages = dict(session.added)
    place = None
    if with_new and session.messages_to_add:
        place = request.last_place()
    if place:
        messages[place] = [*messages.get(place, ()), *session.messages_to_add]
    return request.with_messages(messages), place


def _quote(state: RunState, request: AgentRequest, price: Price, size: int) -> Quote:
    usual = worker_quote(state, request.effort)
    wanted_tokens = usual.wanted_tokens
    if request.limit is not None:
        wanted_tokens = min(wanted_tokens, request.limit)
    return replace(
        usual,
        model=request.model,
        price=price,
        prompt_size=size,
        wanted_tokens=wanted_tokens,
        surcharge=request.surcharge,
        caches_for_an_hour=request.caches_for_long,
    )


def _events(state: RunState, agent: RunningAgent, answer: Forwarded, cost: Cost, relay: Relay) -> list[ev.Event]:
    if state.agent.housekeeping:
        return [ev.SideCallAnswered(state.agent.housekeeping, cost)]
    replied, *escalation = reply_events(answer, cost)
    assert isinstance(replied, ev.Replied)
    if replied.usable:
        replied = msgspec.structs.replace(replied, content=_plain_content(state, agent, replied))
    elif _is_whole_without_calls(replied, answer):
        replied = msgspec.structs.replace(replied, usable=True)
    return [msgspec.structs.replace(replied, relay=relay), *escalation]


def _is_whole_without_calls(reply: ev.Replied, answer: Forwarded) -> bool:
    """A reply with no call is whole even if it is empty, or ends at the limit that the agent set."""
    if any(block["type"] == "tool_use" for block in reply.content):
        return False
    return reply.stop_reason in NATURAL_STOPS or (reply.stop_reason == "max_tokens" and answer.has_own_limit)


def _plain_content(state: RunState, agent: RunningAgent, reply: ev.Replied) -> tuple[Json, ...]:
    """The reply's text, and then its calls in the order in which they run: the runner's own go first."""
    content: list[Json] = []
    for block in reply.content:
        kind = block["type"]
        if kind in ("text", "thinking"):
            content.append({"type": kind, kind: block.get(kind) or ""})
    tools = state.agent.session.runners_tools
    calls = [plain_call(agent.program, call, tools, state.goal.workspace) for call in reply.calls]
    for call in sorted(calls, key=state.agent.runs_itself):
        content.append({"type": "tool_use", "id": call.id, "name": call.tool, "input": call.args})
    return tuple(content)
