"""The built-in worker: opens its conversation, and asks it for its next step."""

from __future__ import annotations

from ...store import events as ev
from ...store.records import NATURAL_STOPS, Cost, Json
from ..models.base import Prompt, Reply
from ..models.metering.budget import why_fresh_conversation, worker_model, worker_quote
from ..models.metering.meter import ready_model, send_metered
from ..models.metering.shared_caps import room_once_calls_end
from ..runtime import Runtime
from .prompts.briefing import DIFF_LIMIT, opening
from .prompts.conventions import conventions
from .prompts.system import system_prompt
from .tools.registry import tools_for

# The stop reasons of a reply that is whole, and of all those after which the run can go on.
_WHOLE = (*NATURAL_STOPS, "tool_use", "pause_turn", "compaction")
_RECOVERABLE = (*_WHOLE, "max_tokens", "schema_enforcement_failed", "model_context_window_exceeded")


def open_conversation(runtime: Runtime, why: str) -> None:
    state, snapshots = runtime.state, runtime.workspace.snapshots
    system = system_prompt(state.goal, str(runtime.workspace.root_as_seen), str(runtime.sandbox.tmp_as_seen))
    system = "\n".join(filter(None, [system, conventions(snapshots, state.start, runtime.workspace.root)]))
    tools = tuple(tool.definition for tool in tools_for(state.goal).values())
    changed = [change.path for change in snapshots.changes(state.start, state.tree)]
    diff = snapshots.patch(state.start, state.tree, DIFF_LIMIT).decode(errors="replace") if changed else ""
    first_message = opening(state, why, snapshots.paths(state.tree), changed, diff)
    runtime.journal.append_if_current(
        ev.ConversationOpened(worker_model(state), system, tools, why), ev.Told(first_message)
    )


def ask_worker(runtime: Runtime) -> None:
    state, conversation = runtime.state, runtime.state.conversation
    assert conversation
    # `decide` knows only the run's own caps, and one that it shares with others may be tighter.
    if (shared := room_once_calls_end(runtime)) and (why := why_fresh_conversation(state, shared)):
        open_conversation(runtime, why)
        return
    model, opened, effort = ready_model(runtime), conversation.opening, state.goal.models.effort

    def send(max_tokens: int) -> Reply:
        return model.reply(Prompt(opened.model, opened.system, conversation.messages, max_tokens, opened.tools, effort))

    if answer := send_metered(runtime, worker_quote(state), send):
        runtime.journal.append(*reply_events(*answer))


def reply_events(reply: Reply, cost: Cost) -> list[ev.Event]:
    """The reply as it is logged, and an escalation if the model stopped for a reason that leaves no way on."""
    content = tuple(block for block in reply.content if block["type"] != "text" or block["text"].strip())
    replied = ev.Replied(content, reply.stop_reason, _is_usable(reply.stop_reason, content), cost)
    if reply.stop_reason in _RECOVERABLE:
        return [replied]
    return [replied, ev.Escalated("provider", f"The model stopped with {reply.stopped_with}, so nothing ran.")]


def _is_usable(stop_reason: str, content: tuple[Json, ...]) -> bool:
    """Whether the reply can be acted on. Unless it stopped with `tool_use`, a call that looks whole may be cut."""
    calls = [block for block in content if block["type"] == "tool_use"]
    if calls:
        ids = {call["id"] for call in calls if _is_well_formed(call)}
        return stop_reason == "tool_use" and len(ids) == len(calls)
    return stop_reason in _WHOLE and any(block["type"] == "text" for block in content)


def _is_well_formed(call: Json) -> bool:
    """Whether a call has an id, a name and arguments. Another server than Anthropic's may leave one out."""
    is_named = all(call.get(key) and isinstance(call[key], str) for key in ("id", "name"))
    return is_named and isinstance(call.get("input"), dict)
