"""Runs one tool call: asks its gate, logs the intent, runs it, settles its changes and logs the result."""

import json
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ....store import events as ev
from ....store.parsing.documents import suggestion
from ....store.records import Call, Request
from ....store.state.run import RunState
from ....store.text import clip, some
from ...files.disk import write_atomically
from ...files.settlement import Author, refuse, request_id, settle, unseen_edits
from ...files.workspace import Workspace
from ...interrupts import Stopped, TimedOut
from ...sandbox.sandbox import Sandbox
from .base import Hold, Tool, ToolContext, ToolError, ToolResult
from .paths import locate
from .registry import tools_for

RESULT_LIMIT = 12_000
_EDITED = "{what}: the operator has just edited {paths}. Read it again, and keep their changes."
_UNKNOWN = (
    "Outcome unknown: {why} while this call was running. It was not run again. Look at what it did before you go on."
)


def run_call(workspace: Workspace, sandbox: Sandbox, call: Call, *, approved: bool) -> None:
    context = ToolContext(workspace.journal, workspace.copy, sandbox)
    tools = tools_for(context.goal)
    gate = ask_gate(context, tools, call, approved=approved)
    if isinstance(gate, Hold):
        workspace.journal.append_if_current(*_hold(workspace.state, call, gate))
        return
    workspace.journal.append_if_current(ev.ToolCalled(call, approved))
    began = time.monotonic()
    result = gate or _in_the_way(workspace, context, call) or attempt(context, tools[call.tool], call)
    seconds = max(round(time.monotonic() - began, 3), 0.001)
    _record(workspace, call, result, paged(context, result.text, f"output-{workspace.state.spent.tool_calls}"), seconds)


def recover_call(workspace: Workspace, call: Call) -> None:
    result = ToolResult(False, _UNKNOWN.format(why="the runner died"), unknown=True)
    _record(workspace, call, result, result.text, seconds=0)


def ask_gate(
    context: ToolContext, tools: Mapping[str, Tool], call: Call, *, approved: bool
) -> Hold | ToolResult | None:
    """None if the call is to run. An unknown tool and bad arguments get an error result."""
    if call.tool not in tools:
        return ToolResult(False, f"There is no tool `{call.tool}`; {suggestion(call.tool, tools)}")
    try:
        return tools[call.tool].gate(context, call.args, approved=approved)
    except ToolError as error:
        return ToolResult(False, str(error))


def attempt(context: ToolContext, tool: Tool, call: Call) -> ToolResult:
    try:
        return tool.run(context, call.args)
    except ToolError as error:
        return ToolResult(False, str(error))
    except TimedOut:
        return ToolResult(False, "The call took too long and was ended.")
    except Stopped:
        return ToolResult(False, _UNKNOWN.format(why="the run was stopped"), unknown=True)


def paged(context: ToolContext, text: str, name: str) -> str:
    """A long result is cut to its head and tail, and kept whole where the model can read it."""
    if len(text) <= RESULT_LIMIT:
        return text
    try:
        write_atomically(context.sandbox.tmp / f"{name}.txt", [text.encode(errors="replace")], None)
    except OSError:  # the folder is the worker's to spoil, and the result must be logged all the same
        return clip(text, RESULT_LIMIT)
    return clip(text, RESULT_LIMIT, f"; `read` {context.sandbox.tmp_as_seen / name}.txt for the rest")


def _in_the_way(workspace: Workspace, context: ToolContext, call: Call) -> ToolResult | None:
    """Holds back a `write` to a file that the operator has changed since the worker last heard."""
    name = call.args.get("path")
    if call.tool != "write" or not isinstance(name, str):
        return None
    with suppress(ToolError, ValueError, OSError, RuntimeError):  # the tool will say what is wrong with the path
        path = locate(context, name)
        for edit in unseen_edits(workspace):
            if path == context.tree.root / edit.path:
                return ToolResult(False, _EDITED.format(what="Not run", paths=edit.path))
    return None


def _hold(state: RunState, call: Call, hold: Hold) -> Sequence[ev.Event]:
    exact = hold.detail or json.dumps(call.args, indent=2, ensure_ascii=False)
    request = Request(request_id(), hold.kind, hold.summary, exact, call=call)
    if hold.kind == "approval":
        return [ev.Escalated("approval", hold.why, request)]
    return refuse(state, hold.why, request)


def _record(workspace: Workspace, call: Call, result: ToolResult, text: str, seconds: float) -> None:
    state = workspace.state
    declared = state.goal.tool(call.tool)
    granted = tuple(os.path.relpath(path, state.goal.workspace) for path in declared.writes) if declared else ()
    settled = settle(workspace, Author(f"`{call.tool}`", granted=granted))
    refusal = settled.refusal or result.refusal
    if settled.spared:
        text = f"{_EDITED.format(what='A change was undone', paths=some(settled.spared))}\n{text}"
    returned = ev.ToolReturned(
        call.id,
        call.tool,
        result.ok and not refusal and not settled.spared,
        f"Refused. {refusal}\n{text}".strip() if refusal else text,
        settled.move.after,
        settled.allowed,
        seconds,
        effect="unknown" if result.unknown and declared else result.effect,
        unknown=result.unknown,
        sanctioned=settled.sanctioned,
    )
    events: list[ev.Event] = [returned]
    if result.refusal and not settled.refusal:
        events += refuse(state, result.refusal)
    events += settled.events
    if result.escalation:
        events.append(result.escalation)
    workspace.journal.append(*events)
