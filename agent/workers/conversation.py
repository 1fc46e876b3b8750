"""A conversation with a model: opening it, asking for its next reply, and logging that."""

from collections.abc import Collection

from ...store import events as ev
from ...store.log.batches import other_jobs
from ...store.records import NATURAL_STOPS, Cost, Json
from ...store.state.conversation import Conversation
from ..files.workspace import Workspace
from ..models.base import Prompt, Reply
from ..models.metering.budget import worker_model
from ..models.metering.reservations import Quote
from .base import WorkerContext
from .prompts.briefing import DIFF_LIMIT, opening
from .prompts.conventions import CONVENTIONS, conventions
from .prompts.goal_text import Wording
from .prompts.system import system_prompt
from .tools.registry import tools_for

# The stop reasons of a reply that is whole, and of all those after which the run can go on.
_WHOLE = (*NATURAL_STOPS, "tool_use", "pause_turn", "compaction")
_RECOVERABLE = (*_WHOLE, "max_tokens", "schema_enforcement_failed", "model_context_window_exceeded")


def open_conversation(
    context: WorkerContext, why: str, wording: Wording, without_tools: Collection[str] = (), loaded: str | None = None
) -> None:
    """`loaded` names the file of conventions that the worker reads by itself."""
    state = context.state
    tools = tuple(tool.definition for name, tool in tools_for(state.goal).items() if name not in without_tools)
    opened = ev.ConversationOpened(worker_model(state), _system(context, wording, loaded), tools, why)
    context.journal.append_if_current(opened, ev.Told(_first_message(context, why, wording)))


def _system(context: WorkerContext, wording: Wording, loaded: str | None) -> str:
    sandbox = context.sandbox
    folder = sandbox.workspace_as_seen(context.workspace.copy)
    system = system_prompt(context.state.goal, wording, str(folder), str(sandbox.tmp_as_seen))
    section = starting_conventions(context.workspace, loaded)
    return f"{system}\n{CONVENTIONS}\n\n{section}" if section else system


def starting_conventions(workspace: Workspace, loaded: str | None = None) -> str:
    return conventions(workspace.project, workspace.state.start, loaded)


def _first_message(context: WorkerContext, why: str, wording: Wording) -> str:
    state = context.state
    snapshots = context.workspace.snapshots
    changed = [change.path for change in snapshots.changes(state.start, state.tree)]
    diff = ""
    if changed:
        diff = snapshots.patch(state.start, state.tree, DIFF_LIMIT).decode(errors="replace")
    others = other_jobs(context.journal.log, state)
    return opening(state, wording, why, snapshots.paths(state.tree), changed, diff, others)


def next_reply(
    context: WorkerContext, conversation: Conversation, quote: Quote, effort: str | None, question: str | None = None
) -> tuple[Reply, Cost] | None:
    """One metered attempt at the next reply. None if the meter has logged a cap or a failure."""
    opened = conversation.opening
    client = context.clients.for_model(opened.model)

    def send(max_tokens: int) -> Reply:
        messages = conversation.messages
        return client.reply(Prompt(opened.model, opened.system, messages, max_tokens, opened.tools, effort, question))

    return context.meter.send(quote, send)


def as_logged(reply: Reply, cost: Cost) -> ev.Replied:
    content = tuple(block for block in reply.content if block["type"] != "text" or block["text"].strip())
    return ev.Replied(content, reply.stop_reason, _is_usable(reply.stop_reason, content), cost)


def reply_events(reply: Reply, cost: Cost) -> list[ev.Event]:
    """The reply as it is logged, and an escalation if the model stopped in a way that ends the run."""
    replied = as_logged(reply, cost)
    if reply.stop_reason in _RECOVERABLE:
        return [replied]
    message = f"The model stopped with {reply.stopped_with}, so nothing ran."
    return [replied, ev.Escalated("provider", message)]


def _is_usable(stop_reason: str, content: tuple[Json, ...]) -> bool:
    """Whether the reply can be acted on. Unless it stopped with `tool_use`, a call may be cut short."""
    calls = [block for block in content if block["type"] == "tool_use"]
    if calls:
        ids = {call["id"] for call in calls if _is_well_formed(call)}
        return stop_reason == "tool_use" and len(ids) == len(calls)
    return stop_reason in _WHOLE and any(block["type"] == "text" for block in content)


def _is_well_formed(call: Json) -> bool:
    """Whether a call has an id, a name and arguments. Some servers leave one out."""
    is_named = all(call.get(key) and isinstance(call[key], str) for key in ("id", "name"))
    return is_named and isinstance(call.get("input"), dict)
