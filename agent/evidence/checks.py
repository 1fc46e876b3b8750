"""Runs one code check, and logs its result along with whatever it did to the workspace."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Sequence

from ...store import events as ev
from ...store.goal import Evidence, EvidenceKind
from ...store.records import Move
from ...store.text import clip, some
from ..interrupts import Stopped, TimedOut
from ..runtime import Runtime
from ..workspace.policy.refusals import rule_on
from ..workspace.snapshots.survey import with_check_output
from .kinds import check_absent, check_file, check_metric, check_run
from .probe import Probe, Result
from .suites import check_tests

OUTPUT_LIMIT = 12_000
CHECKERS: dict[EvidenceKind, Callable[[Probe], Result]] = {
    "tests": check_tests,
    "run": check_run,
    "metric": check_metric,
    "file": check_file,
    "absent": check_absent,
}


def run_check(runtime: Runtime, item: Evidence) -> None:
    journal, state = runtime.journal, runtime.state
    decided_at, version = state.seq, state.version
    if runtime.workspace.notice_edits():
        return
    with journal.unchanged_since(decided_at):
        journal.append(ev.CheckBegan(item.id))
    probe, began = Probe(runtime, item), time.monotonic()
    try:
        result = CHECKERS[item.kind](probe)
    except TimedOut:
        result = Result("error", f"timed out after {item.timeout:g} s")
    except Stopped:
        journal.append(*_side_effects(runtime, item.id, probe.trespass), ev.CheckInterrupted(item.id))
        return
    seconds = round(time.monotonic() - began, 3)

    events, tree = _side_effects(runtime, item.id, probe.trespass), state.tree
    if events and isinstance(rewrote := events[0], ev.CheckRewrote):
        if not state.rewrites[item.id] and len(events) == 1:
            journal.append(rewrote)  # its result was for other files, so it runs once more
            return
        result, tree = (
            Result("error", f"it keeps rewriting {some([file.path for file in rewrote.files])}"),
            rewrote.move.after,
        )
    if refused := next((event for event in events if isinstance(event, ev.Refused)), None):
        result = Result("error", refused.reason)
        tree = next((event.move.after for event in events if isinstance(event, ev.Restoring)), tree)
    if result.unusable and not state.baselined:
        events.append(
            ev.Escalated("start", f"The check `{item.id}` ({item.subject}) cannot be used: {result.unusable}.")
        )
    journal.append(*events, _checked(runtime, item, result, tree, version, seconds))


def recover_check(runtime: Runtime, evidence: str) -> None:
    runtime.journal.append(*_side_effects(runtime, evidence, after_crash=True), ev.CheckInterrupted(evidence))


def _side_effects(
    runtime: Runtime, evidence: str, trespass: Sequence[str] = (), *, after_crash: bool = False
) -> list[ev.Event]:
    """What changed during the check stays, unless it is protected. At the baseline, what it made is freed."""
    workspace, state = runtime.workspace, runtime.state
    trusted = not state.baselined and not after_crash
    after = workspace.snapshot_adopting(with_check_output) if trusted else workspace.snapshot()
    move = Move(state.tree, after)
    changes = workspace.changes(move)
    events: list[ev.Event] = [ev.CheckRewrote(evidence, move, workspace.snapshots.describe(changes))] if changes else []
    if state.baselined:
        events += rule_on(
            workspace, state, changes, after, culprit=evidence, trespass=trespass, after_crash=after_crash
        ).events
    return events


def _checked(runtime: Runtime, item: Evidence, result: Result, tree: str, version: int, seconds: float) -> ev.Checked:
    state = runtime.state
    progress = 1.0 if result.state == "met" else min(result.progress, 0.999)
    failure = (
        hashlib.sha256(f"{item.id} {result.failure}".encode(errors="replace")).hexdigest()[:16]
        if result.failure
        else ""
    )
    best = state.best.get(item.id)
    moved = best is not None and (progress > best or (bool(failure) and failure not in state.failures_seen))
    output = clip(result.output, OUTPUT_LIMIT)
    return ev.Checked(
        *(item.id, result.state, progress, result.summary, output, tree, version, seconds),
        moved=moved,
        failure=failure,
        tests=result.tests,
        flaky=result.flaky,
        caveat=result.caveat,
    )
