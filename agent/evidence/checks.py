"""Runs one code check, and logs its result along with whatever it did to the workspace."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable

from ...store import events as ev
from ...store.goal.contract import Evidence, EvidenceKind
from ...store.state.run import RunState
from ...store.text import clip, some
from ..interrupts import Stopped, TimedOut
from ..runtime import Runtime
from ..workspace.settlement import Author, settle
from .kinds import check_absent, check_file, check_metric, check_run
from .outputs import snapshot_without_output
from .probe import Probe, Result
from .suites.check import check_tests

OUTPUT_LIMIT = 12_000
REWRITING = "it keeps rewriting"
CHECKERS: dict[EvidenceKind, Callable[[Probe], Result]] = {
    "tests": check_tests,
    "run": check_run,
    "metric": check_metric,
    "file": check_file,
    "absent": check_absent,
}


def run_check(runtime: Runtime, item: Evidence) -> None:
    journal, state = runtime.journal, runtime.state
    version = state.version
    if runtime.workspace.notice_edits():
        return
    journal.append_if_current(ev.CheckBegan(item.id))
    probe, began, began_ns = Probe(runtime, item), time.monotonic(), time.time_ns()
    try:
        result = CHECKERS[item.kind](probe)
    except TimedOut:
        result = probe.timed_out()
    except Stopped:
        journal.append(*_side_effects(runtime, item.id, began_ns), ev.CheckInterrupted(item.id))
        return
    seconds = round(time.monotonic() - began, 3)

    events = _side_effects(runtime, item.id, began_ns)
    if [type(event) for event in events] == [ev.CheckRewrote] and not state.checks.rewrites[item.id]:
        journal.append(*events)  # its result was for other files, so it runs once more
        return
    result, tree = _overruled(result, state.tree, events)
    is_new = item.id in state.evidence and state.evidence[item.id].first == "unchecked"  # at the start or a replan
    if result.unusable and is_new:
        cause = f"The check `{item.id}` ({item.subject}) cannot be used: {result.unusable}."
        events.append(ev.Escalated("environment" if state.baselined else "start", cause))
    journal.append(*events, _checked(state, item, result, tree, version, seconds))


def recover_check(runtime: Runtime, evidence: str) -> None:
    runtime.journal.append(*_side_effects(runtime, evidence), ev.CheckInterrupted(evidence))


def _side_effects(runtime: Runtime, evidence: str, began_ns: int | None = None) -> list[ev.Event]:
    """Settles what changed during the check. After a crash, when it began is not known."""
    workspace, author = runtime.workspace, Author(f"The check `{evidence}`", is_check=True, crashed=began_ns is None)
    settled = settle(workspace, author, snapshot_without_output(runtime, evidence, began_ns) if began_ns else None)
    files = workspace.snapshots.describe(workspace.changes(settled.move))
    return [*([ev.CheckRewrote(evidence, settled.move, files)] if files else []), *settled.events]


def _overruled(result: Result, tree: str, side_effects: list[ev.Event]) -> tuple[Result, str]:
    """A check that keeps changing files, or changed a protected one, is an error of the state that it leaves."""
    for event in side_effects:
        match event:
            case ev.CheckRewrote():
                summary = f"{REWRITING} {some([file.path for file in event.files])}"
                result, tree = Result("error", summary, output=result.output), event.move.after
            case ev.Refused():
                result = Result("error", event.reason, output=result.output)
            case ev.Restoring():
                tree = event.move.after
    return result, tree


def _checked(state: RunState, item: Evidence, result: Result, tree: str, version: int, seconds: float) -> ev.Checked:
    is_met = result.state == "met"
    progress = 1.0 if is_met else min(result.progress, 0.999)
    failure = result.failure and hashlib.sha256(f"{item.id} {result.failure}".encode(errors="replace")).hexdigest()[:16]
    best = state.checks.best.get(item.id)
    moved = best is not None and (progress > best or (bool(failure) and failure not in state.checks.failures_seen))
    return ev.Checked(
        evidence=item.id,
        state=result.state,
        progress=progress,
        summary=result.summary,
        output=clip(result.output, OUTPUT_LIMIT),
        tree=tree,
        version=version,
        seconds=seconds,
        moved=moved and (is_met or not item.hidden),  # the worker hears of each move, and could steer by them
        failure=failure,
        tests=result.tests,
        flaky=result.flaky,
        caveat=result.caveat,
        test_changes=result.test_changes,
    )
