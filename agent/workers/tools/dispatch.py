"""Runs one tool call: asks its gate, logs the intent, runs it, settles its changes and logs the result."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ....store import events as ev
from ....store.parsing.documents import suggestion
from ....store.records import Call, Request, TreeDiff
from ....store.text import clip, some
from ...files.authorship import unseen_edits
from ...files.refusals import refuse, request_id
from ...files.settlement import Author, settle
from ...files.snapshots.restore import write_atomically
from ...interrupts import Stopped, TimedOut
from ...runtime import Runtime
from .base import Hold, Outcome, Tool, ToolError
from .paths import locate
from .registry import tools_for

RESULT_LIMIT = 12_000
_EDITED = "{what}: the operator has just edited {paths}. Read it again, and keep their changes."
_UNKNOWN = (
    "Outcome unknown: {why} while this call was running. It was not run again. Look at what it did before you go on."
)


def run_call(runtime: Runtime, call: Call, *, approved: bool) -> None:
    journal, state = runtime.journal, runtime.state
    if not runtime.workspace.was_seen_within(0) and runtime.workspace.notice_edits():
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
        began, commands_before, paths = time.monotonic(), runtime.sandbox.commands_run, _named_paths(runtime, call)
        if in_the_way := _edited_unseen(runtime, call, paths):
            gate, paths = Outcome(False, _EDITED.format(what="Not run", paths=some(in_the_way))), ()
        with runtime.workspace.heartbeat.beating():
            outcome = gate or _attempt(runtime, tools[call.tool], call)
        author = _author(runtime, call, paths=paths if runtime.sandbox.commands_run == commands_before else None)
        _record(runtime, call, outcome, author, seconds=max(round(time.monotonic() - began, 3), 0.001))


def recover_call(runtime: Runtime, call: Call) -> None:
    outcome = Outcome(False, _UNKNOWN.format(why="the runner died"), unknown=True)
    _record(runtime, call, outcome, replace(_author(runtime, call), crashed=True), seconds=0)


def _named_paths(runtime: Runtime, call: Call) -> tuple[str, ...]:
    """All that a call can change in the workspace without running a command."""
    name, root = call.args.get("path"), runtime.workspace.root
    with suppress(ToolError, ValueError, OSError, RuntimeError):  # the tool will say what is wrong with the path
        if call.tool in ("write", "edit") and isinstance(name, str) and (path := locate(runtime, name)):
            return (str(path.relative_to(root)),)
    return ()


def _edited_unseen(runtime: Runtime, call: Call, paths: tuple[str, ...]) -> list[str]:
    """The files that `write` would replace, though the operator has changed them since the worker last heard.

    A save that came just now is logged first, also for `edit`, where it would otherwise pass for the call's work.
    """
    workspace = runtime.workspace
    if not paths or not workspace.is_shared:
        return []
    just_now = workspace.changes(TreeDiff(runtime.state.tree, workspace.snapshot_of(paths)))
    workspace.log_edits(just_now)
    return sorted({edit.path for edit in unseen_edits(workspace)}.intersection(paths)) if call.tool == "write" else []


def _author(runtime: Runtime, call: Call, paths: tuple[str, ...] | None = None) -> Author:
    workspace, declared = runtime.workspace, runtime.state.goal.tool(call.tool)
    granted = tuple(workspace.location.in_copy(Path(path)) for path in declared.writes) if declared else ()
    is_trusted = runtime.state.call_approved or any(path.is_relative_to(workspace.root) for path in granted)
    return Author(f"`{call.tool}`", granted=granted, may_install=is_trusted, paths=paths)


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


def _record(runtime: Runtime, call: Call, outcome: Outcome, author: Author, *, seconds: float) -> None:
    state, settled = runtime.state, settle(runtime.workspace, author)
    refusal, text = settled.refusal or outcome.refusal, _paged(runtime, outcome.text)
    if settled.spared:
        text = f"{_EDITED.format(what='A change was undone', paths=some(settled.spared))}\n{text}"
    result = ev.ToolReturned(
        call.id,
        call.tool,
        outcome.ok and not refusal and not settled.spared,
        f"Refused. {refusal}\n{text}".strip() if refusal else text,
        settled.move.after,
        settled.allowed,
        seconds,
        effect="unknown" if outcome.unknown and state.goal.tool(call.tool) else outcome.effect,
        unknown=outcome.unknown,
        sanctioned=settled.sanctioned,
    )
    consequences = (*(refuse(state, refusal) if refusal and not settled.refusal else ()), *settled.events)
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
