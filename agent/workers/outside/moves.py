"""Lets an outside agent move: logs the intent, starts or thaws it, freezes it, and settles its changes.

It runs at no other time, so the policy sees all that it writes.
"""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from ....store import events as ev
from ....store.goal.contract import Goal
from ....store.records import Call, FileChange
from ....store.state.run import RunState
from ....store.text import clip
from ...files.disk import remove_tree
from ...files.settlement import Author, Settlement, settle
from ...interrupts import Stopped, TimedOut
from ..base import WorkerContext
from ..tools.dispatch import RESULT_LIMIT
from .gateway.request import CallResult
from .gateway.server import PendingRequest
from .programs.base import LONGEST_COMMAND, Start
from .programs.registry import find_program
from .programs.running import Exit, RunningAgent, start_program

FIRST_PORT = 47_113  # of the gateway, on the sandbox's own loopback
START_SECONDS = 300  # until its first request
LONGEST_MOVE = LONGEST_COMMAND + 300  # from one request to the next, so that a command which hangs costs no night
LAST_SECONDS = 3  # to exit in, for an agent that got its last reply as the `minutes` ran out

_NO_RESULT = CallResult(True, "Outcome unknown: the agent's next request held no result of this call.")
_CUT_OFF = CallResult(False, "Outcome unknown: the agent was ended while this call was running. Look at what it did.")


def start_agent(context: WorkerContext) -> RunningAgent:
    """Starts the agent's program. Its first move follows."""
    state = context.state
    assert state.conversation
    program, executable = find_program(state.goal.agent, context.journal.log.home, state.env["PATH"])
    port = _free_port(state.goal)
    start = _plan_start(context, executable, port)
    if not start.resume:
        remove_tree(start.folder)
    context.journal.append_if_current(ev.AgentStarted(str(executable), program.keeps_session, program.compacts))
    return start_program(
        program, start, context.sandbox, context.workspace.copy, port, state.conversation.opening.tools
    )


def _free_port(goal: Goal) -> int:
    """A port for the gateway that none of the goal's hosts uses."""
    port = FIRST_PORT
    while any(host.endswith(f":{port}") for host in goal.allow.hosts):
        port += 1
    return port


def _plan_start(context: WorkerContext, executable: Path, port: int) -> Start:
    state = context.state
    session = state.agent.session
    assert state.conversation
    return Start(
        executable=str(executable),
        url=f"http://127.0.0.1:{port}",
        model=state.conversation.opening.model,
        contract=state.conversation.opening.system,
        prompt="\n\n".join(session.undelivered) or "Go on.",
        workspace=context.sandbox.workspace_as_seen(context.workspace.copy),
        folder=context.journal.log.home.run_folder(state.id) / "agent",
        session=str(uuid.uuid5(uuid.NAMESPACE_OID, f"{state.id} {state.started} {session.seq}")),
        resume=session.replies > 0,
        effort=state.goal.models.effort,
        repository=None if state.project == state.goal.workspace else Path(state.project),
    )


def release_agent(context: WorkerContext, agent: RunningAgent) -> None:
    """Gives it the latest reply. Its first call is logged as begun, and the others with their results."""
    state = context.state
    results = [(past.call, CallResult(past.ok, past.text)) for past in state.agent.withheld]
    begun = [ev.ToolCalled(call) for call in _open_calls(state)[:1]]
    context.journal.append_if_current(ev.AgentReleased(), *begun)
    agent.release(results)
    move(context, agent)


def recover_agent(context: WorkerContext) -> None:
    """Settles the changes of an agent that died with its runner."""
    calls = _open_calls(context.state)
    settled = settle(context.workspace, Author("The agent"))
    exited = ev.AgentExited(settled.move.after, _changes_outside_calls(calls, settled))
    context.journal.append(*_call_events(calls, None, settled, seconds=0), exited, *settled.events)


def move(context: WorkerContext, agent: RunningAgent, *, is_first: bool = False) -> None:
    """Lets the agent run until its next request or its exit, and logs what it did."""
    timeout = max(context.journal.seconds_left, LAST_SECONDS)
    timeout = min(timeout, START_SECONDS if is_first else LONGEST_MOVE)
    began = time.monotonic()
    run = partial(_run_until_still, context, agent, timeout)
    reached, exceeded = context.sandbox.hold_agent_to_limits(context.workspace.copy, run, agent.close)
    if exceeded:
        reached = None
    context.sandbox.hosts.take_refusals()
    seconds = time.monotonic() - began

    calls = _open_calls(context.state)
    settled = settle(context.workspace, Author("The agent"))
    tree = settled.move.after
    files = _changes_outside_calls(calls, settled)
    if isinstance(reached, PendingRequest):
        results = agent.results_of(calls)
        frozen = ev.AgentFrozen(tree, files, agent.program.housekeeping(reached.headers))
        events = [frozen, *settled.events]
    else:
        code = reached.code if reached else None
        results = dict[str, CallResult]() if reached else None
        claims = code == 0 and context.state.agent.has_replies
        exited = ev.AgentExited(tree, files, code, agent.last_output, claims, exceeded)
        events = [exited, *settled.events, *_failure(context, exited)]
    context.journal.append(*_call_events(calls, results, settled, seconds), *events)


def _run_until_still(context: WorkerContext, agent: RunningAgent, timeout: float) -> PendingRequest | Exit | None:
    """Freezes the agent at its next request, or else ends it. None means a stop or the timeout."""
    reached = None
    is_polled = any(call.tool == "wait" for call in _open_calls(context.state))
    with suppress(Stopped, TimedOut), context.interrupts.allowed(timeout):
        reached = agent.run()
        if isinstance(reached, PendingRequest):
            agent.wait_for_commands(is_polled=is_polled)
    if isinstance(reached, PendingRequest):
        agent.freeze()
    else:
        agent.close()
    return reached


def _call_events(
    calls: Sequence[Call], results: Mapping[str, CallResult] | None, settled: Settlement, seconds: float
) -> Iterator[ev.Event]:
    """The events of the agent's own calls. `results` is None if it was killed.

    Nothing tells which call made a change or took the time, so both are put down to the last.
    """
    for call in calls:
        if call is not calls[0]:  # the first is already logged as begun
            yield ev.ToolCalled(call)
        result = _CUT_OFF if results is None else results.get(call.id, _NO_RESULT)
        unknown = call.id not in (results or ())
        text = clip(result.text, RESULT_LIMIT)
        if call is not calls[-1]:
            yield ev.ToolReturned(call.id, call.tool, result.ok, text, settled.move.before, (), 0.001, unknown=unknown)
            continue
        if settled.refusal:
            text = f"Refused. {settled.refusal}\n{text}"
        ok = result.ok and not settled.refusal
        took = max(round(seconds, 3), 0.001)
        yield ev.ToolReturned(call.id, call.tool, ok, text, settled.move.after, settled.allowed, took, unknown=unknown)


def _changes_outside_calls(calls: Sequence[Call], settled: Settlement) -> tuple[FileChange, ...]:
    return () if calls else settled.allowed


def _failure(context: WorkerContext, exited: ev.AgentExited) -> list[ev.Escalated]:
    """Asks for a person, unless the agent claims success, gets a fresh session, or met a stop or a cap."""
    state = context.state
    has_replies = state.agent.has_replies
    if exited.claims or state.agent.failed_to_resume(exited):
        return []
    if exited.code is not None and state.agent.rejection:
        return [] if state.agent.session.replies else [ev.Escalated("provider", state.agent.rejection)]
    if exited.code is not None:
        ending = f"exited {exited.code}"
    elif has_replies or context.interrupts.stopping or context.journal.seconds_left <= 0:
        return []
    elif exited.exceeded:
        ending = f"was killed for taking more than {exited.exceeded}"
    else:
        ending = f"was ended after {START_SECONDS} s"
    if not has_replies:
        ending += ", before it had asked a model anything"
    output = f"Its last output:\n{exited.output}" if exited.output else "It printed nothing."
    return [ev.Escalated("environment", f"The agent `{state.goal.agent}` {ending}. {output}")]


def _open_calls(state: RunState) -> list[Call]:
    return list(state.step.queue) if state.step else []
