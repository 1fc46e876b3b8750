"""Opens the worker's conversation, and asks it for its next step."""

from __future__ import annotations

from ...store import events as ev
from ...store.records import Json
from ..metering.budget import plan_worker_call, worker_model
from ..metering.meter import call_model
from ..models.base import Prompt, Reply
from ..prompts.briefing import DIFF_LIMIT, opening
from ..prompts.system import system_prompt
from ..runtime import Runtime
from ..tools.registry import tools_for

_USABLE = ("tool_use", "end_turn", "stop_sequence", "pause_turn", "compaction")
_RECOVERABLE = (*_USABLE, "max_tokens", "schema_enforcement_failed", "model_context_window_exceeded")


def open_conversation(runtime: Runtime, why: str) -> None:
    state, snapshots = runtime.state, runtime.workspace.snapshots
    system = system_prompt(state.goal, str(runtime.sandbox.tmp_as_seen))
    tools = tuple(tool.definition for tool in tools_for(state.goal).values())
    changed = [change.path for change in snapshots.changes(state.start, state.tree)]
    diff = snapshots.patch(state.start, state.tree, DIFF_LIMIT).decode(errors="replace") if changed else ""
    first_message = opening(state, why, snapshots.paths(state.tree), changed, diff)
    runtime.journal.append_if_current(
        ev.ConversationOpened(worker_model(state), system, tools, why), ev.Told(first_message)
    )


def ask_worker(runtime: Runtime) -> None:
    state, talk = runtime.state, runtime.state.conversation
    assert talk
    answer = call_model(
        runtime,
        lambda room: plan_worker_call(state, room),
        lambda max_tokens: Prompt(
            talk.opening.model, talk.opening.system, talk.messages, max_tokens, talk.opening.tools
        ),
    )
    if answer is None:
        return
    reply, cost = answer
    content = tuple(block for block in reply.content if block["type"] != "text" or block["text"].strip())
    events: list[ev.Event] = [ev.Replied(content, reply.stop_reason, _is_usable(reply, content), cost)]
    if reply.stop_reason not in _RECOVERABLE:
        detail = f" ({reply.detail})" if reply.detail else ""
        events.append(
            ev.Escalated("provider", f"The model stopped with `{reply.stop_reason}`{detail}, so nothing ran.")
        )
    runtime.journal.append(*events)


def _is_usable(reply: Reply, content: tuple[Json, ...]) -> bool:
    """A call in a reply that stopped for any other reason may look whole and be cut short."""
    calls = [block for block in content if block["type"] == "tool_use"]
    if calls:
        ids = {call["id"] for call in calls if _is_well_formed(call)}
        return reply.stop_reason == "tool_use" and len(ids) == len(calls)
    return reply.stop_reason in _USABLE and any(block["type"] == "text" for block in content)


def _is_well_formed(call: Json) -> bool:
    """Another server than Anthropic's may send a call that could never be answered."""
    is_named = all(call.get(key) and isinstance(call[key], str) for key in ("id", "name"))
    return is_named and isinstance(call.get("input"), dict)
