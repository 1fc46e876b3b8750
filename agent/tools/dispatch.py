"""Runs one tool call: asks its gate, logs the intent, runs it, settles its changes and logs the result."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from pathlib import Path

from ...store import events as ev
from ...store.parsing.documents import suggestion
from ...store.records import Call, Request
from ...store.text import clip
from ..interrupts import Stopped, TimedOut
from ..runtime import Runtime
from ..workspace.refusals import refuse, request_id
from ..workspace.settlement import Author, settle
from ..workspace.snapshots.restore import write_atomically
from .base import Hold, Outcome, Tool, ToolError
from .registry import tools_for

RESULT_LIMIT = 12_000
_UNKNOWN = (
    "Outcome unknown: {why} while this call was running. It was not run again. Look at what it did before you go on."
)


def run_call(runtime: Runtime, call: Call, *, approved: bool) -> None:
    journal, state = runtime.journal, runtime.state
    if runtime.workspace.notice_edits():
        return
    tools = tools_for(state.goal)
    tool = tools.get(call.tool)
    try:
        if tool is None:
            raise ToolError(f"There is no tool `{call.tool}`; {suggestion(call.tool, tools)}")
        gate = tool.gate(runtime, call.args, approved=approved)
    except ToolError as error:
        gate = Outcome(False, str(error))
    journal.append_if_current(
        *_hold(runtime, call, gate) if isinstance(gate, Hold) else [ev.ToolCalled(call, approved)]
    )
    if not isinstance(gate, Hold):
        began = time.monotonic()
        outcome = gate or _attempt(runtime, tools[call.tool], call)
        _record(runtime, call, outcome, seconds=max(round(time.monotonic() - began, 3), 0.001))


def recover_call(runtime: Runtime, call: Call) -> None:
    outcome = Outcome(False, _UNKNOWN.format(why="the runner died"), unknown=True)
    _record(runtime, call, outcome, seconds=0, after_crash=True)


def _hold(runtime: Runtime, call: Call, hold: Hold) -> Sequence[ev.Event]:
    exact = hold.detail or json.dumps(call.args, indent=2, ensure_ascii=False)
    request = Request(request_id(), hold.kind, hold.summary, exact, call=call)
    if hold.kind == "approval":
        return [ev.Escalated("approval", hold.why, request)]
    return refuse(runtime.state, hold.why, request)


def _attempt(runtime: Runtime, tool: Tool, call: Call) -> Outcome:
    try:
        return tool.run(runtime, call.args)
    except ToolError as error:
        return Outcome(False, str(error))
    except TimedOut:
        return Outcome(False, "The call took too long and was ended.")
    except Stopped:
        return Outcome(False, _UNKNOWN.format(why="the run was stopped"), unknown=True)


def _record(runtime: Runtime, call: Call, outcome: Outcome, *, seconds: float, after_crash: bool = False) -> None:
    state, declared = runtime.state, runtime.state.goal.tool(call.tool)
    granted = tuple(runtime.workspace.location.in_copy(Path(path)) for path in declared.writes) if declared else ()
    is_trusted = state.call_approved or any(path.is_relative_to(runtime.workspace.root) for path in granted)
    author = Author(f"`{call.tool}`", granted=granted, may_install=is_trusted and not after_crash, crashed=after_crash)
    settled = settle(runtime.workspace, author)
    refusal, text = settled.refusal or outcome.refusal, _paged(runtime, outcome.text)
    result = ev.ToolReturned(
        call.id,
        call.tool,
        outcome.ok and not refusal,
        f"Refused. {refusal}\n{text}".strip() if refusal else text,
        settled.move.after,
        settled.allowed,
        seconds,
        effect="unknown" if declared and outcome.unknown else outcome.effect,
        unknown=outcome.unknown,
        sanctioned=settled.sanctioned,
    )
    consequences = settled.events or (refuse(state, refusal) if refusal else ())
    runtime.journal.append(result, *consequences, *([outcome.escalation] if outcome.escalation else []))


def _paged(runtime: Runtime, text: str) -> str:
    """A long result is cut to its head and tail, and kept whole where the worker can read it."""
    if len(text) <= RESULT_LIMIT:
        return text
    name = f"output-{runtime.state.spent.tool_calls}.txt"
    try:
        write_atomically(runtime.sandbox.tmp / name, [text.encode(errors="replace")], None)
    except OSError:  # the folder is the worker's to spoil, and the result must be logged all the same
        return clip(text, RESULT_LIMIT)
    return clip(text, RESULT_LIMIT, f"; `read` {runtime.sandbox.tmp_as_seen / name} for the rest")
