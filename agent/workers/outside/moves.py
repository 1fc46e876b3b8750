"""Lets an outside agent move: logs the intent, starts or thaws it, freezes it again, and settles what it changed.

It moves nowhere else, so all that it writes is policed, and none of it is taken for the operator's edit.
"""

from __future__ import annotations

import time
import uuid
from contextlib import suppress
from pathlib import Path

from ....store import events as ev
from ....store.records import Call
from ....store.state.run import RunState
from ...files.settlement import Author, settle
from ...interrupts import Stopped, TimedOut
from ...runtime import Runtime
from ...sandbox.folders import remove_tree
from .gateway.request import Result
from .gateway.server import PendingRequest
from .programs.base import Start
from .programs.registry import find_program
from .programs.running import RunningAgent, write_files
from .results import result_events

FIRST_PORT = 47_113  # of the gateway, on the sandbox's own loopback
START_SECONDS = 300  # until its first request
LAST_SECONDS = 3  # to exit in, for an agent that got its last reply as the `minutes` ran out


def start_agent(runtime: Runtime) -> None:
    if runtime.workspace.notice_edits():
        return
    runtime.end_agent()
    state = runtime.state
    assert state.conversation
    program, executable = find_program(state.goal.agent, runtime.journal.log.home, state.env["PATH"])
    port, start = _plan_start(runtime, executable)
    invocation = program.invocation(start)
    if not start.resume:
        remove_tree(start.folder)
    write_files(start.folder, invocation)
    runtime.journal.append_if_current(ev.AgentStarted(str(executable), program.keeps_session))
    process = runtime.sandbox.start(
        list(invocation.argv),
        invocation.env,
        stdin=invocation.stdin,
        port=port,
        reads=program.reads(executable),
        own=start.folder,
    )
    runtime.agent = RunningAgent(program, process, state.conversation.opening.tools)
    _move(runtime, runtime.agent, min(max(runtime.seconds_left, 1), START_SECONDS))


def release_agent(runtime: Runtime, agent: RunningAgent) -> None:
    """Gives it the latest reply. Only its first call is logged as begun: the others are logged with their results."""
    state = runtime.state
    results = [(past.call, Result(past.ok, past.text)) for past in state.agent.withheld]
    runtime.journal.append_if_current(ev.AgentReleased(), *map(ev.ToolCalled, _open_calls(state)[:1]))
    agent.release(results)
    _move(runtime, agent, max(runtime.seconds_left, LAST_SECONDS))


def recover_agent(runtime: Runtime) -> None:
    """Settles the changes of an agent that died with its runner."""
    calls, settled = _open_calls(runtime.state), settle(runtime.workspace, Author("The agent", crashed=True))
    exited = ev.AgentExited(settled.move.after, () if calls else settled.allowed)
    runtime.journal.append(*result_events(calls, None, settled, seconds=0), exited, *settled.events)


def _plan_start(runtime: Runtime, executable: Path) -> tuple[int, Start]:
    state, session, goal = runtime.state, runtime.state.agent.session, runtime.state.goal
    assert state.conversation
    port = next(n for n in range(FIRST_PORT, 2**16) if not any(host.endswith(f":{n}") for host in goal.allow.hosts))
    return port, Start(
        executable=str(executable),
        url=f"http://127.0.0.1:{port}",
        model=state.conversation.opening.model,
        contract=state.conversation.opening.system,
        prompt="\n\n".join(session.unsent) or "Go on.",
        workspace=runtime.workspace.root_as_seen,
        folder=runtime.journal.log.home.run_folder(state.id) / "agent",
        session=str(uuid.uuid5(uuid.NAMESPACE_OID, f"{state.id} {state.started} {session.seq}")),
        resume=session.replies > 0,
        effort=goal.models.effort,
        repository=None if state.project == goal.workspace else Path(state.project),
    )


def _move(runtime: Runtime, agent: RunningAgent, seconds: float) -> None:
    began, outcome = time.monotonic(), None
    with suppress(Stopped, TimedOut), runtime.interrupts.allowed(seconds):
        outcome = agent.run()
    if isinstance(outcome, PendingRequest):
        agent.freeze()
    else:
        runtime.end_agent()
    runtime.sandbox.context.hosts.log_refusals()
    took, calls = time.monotonic() - began, _open_calls(runtime.state)
    settled = settle(runtime.workspace, Author("The agent"))
    tree, files = settled.move.after, () if calls else settled.allowed
    if isinstance(outcome, PendingRequest):
        results = agent.results_of(calls)
        events = [ev.AgentFrozen(tree, files, agent.program.housekeeping(outcome.headers)), *settled.events]
    else:
        code, results = (outcome.code, dict[str, Result]()) if outcome else (None, None)
        exited = ev.AgentExited(tree, files, code, agent.last_output, code == 0 and runtime.state.agent.has_replies)
        events = [exited, *settled.events, *_failure(runtime, exited)]
    runtime.journal.append(*result_events(calls, results, settled, took), *events)


def _failure(runtime: Runtime, exited: ev.AgentExited) -> list[ev.Escalated]:
    """Why a person is needed, unless it claims success, gets a fresh session, or was ended by a stop or a cap."""
    has_replies = runtime.state.agent.has_replies
    was_cut_off = exited.code is None and (has_replies or runtime.interrupts.stopping or runtime.seconds_left <= 0)
    if exited.claims or was_cut_off or runtime.state.agent.failed_to_resume(exited):
        return []
    ending = f"was ended after {START_SECONDS} s" if exited.code is None else f"exited {exited.code}"
    when = "" if has_replies else ", before it had asked a model anything"
    said = f"Its last output:\n{exited.output}" if exited.output else "It printed nothing."
    return [ev.Escalated("environment", f"The agent `{runtime.state.goal.agent}` {ending}{when}. {said}")]


def _open_calls(state: RunState) -> list[Call]:
    return list(state.step.queue) if state.step else []
