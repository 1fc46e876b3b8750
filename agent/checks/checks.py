"""Runs one code check, and logs its result along with whatever it did to the workspace."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable

from ...store import events as ev
from ...store.goal.contract import Evidence, EvidenceKind
from ...store.state.run import RunState
from ...store.text import some
from ..files.settlement import Author, Settlement, settle
from ..interrupts import Stopped, TimedOut
from ..runtime import Runtime
from .branch_sites import BranchSite, branch_site
from .kinds import check_absent, check_file, check_metric, check_run
from .obstacles import why_blocked
from .outputs import leave_out_busy_files, snapshot_without_output
from .probe import Probe, Result, output_to_log
from .setup import set_up_if_due, setup_failure
from .sites import InPlace, OnLayer, Site
from .status import MOST_RERUNS
from .suites.check import check_tests

RECENT_SECONDS = 1
REWRITING = "it keeps rewriting"
CHECKERS: dict[EvidenceKind, Callable[[Probe], Result]] = {
    "tests": check_tests,
    "run": check_run,
    "metric": check_metric,
    "file": check_file,
    "absent": check_absent,
}


def run_check(runtime: Runtime, item: Evidence) -> None:
    """Runs a check, unless the operator's edits or a due `setup` have to be logged first."""
    workspace, site = runtime.workspace, site_for(runtime)
    # Where the check's own writes are known, a look afterwards finds the operator's edits too.
    if (site.is_shared or not workspace.was_seen_within(RECENT_SECONDS)) and workspace.notice_edits():
        leave_out_busy_files(runtime)
        return
    if set_up_if_due(runtime):
        return
    runtime.journal.append_if_current(ev.CheckBegan(item.id))
    with site.opened():
        events = _outcome(Probe(runtime, item, site))
    runtime.journal.append(*events)


def recover_check(runtime: Runtime, evidence: str) -> None:
    """Settles what a check wrote before its runner died, and logs it as interrupted."""
    wrote_nothing = site_for(runtime).recover()
    author = Author(f"The check `{evidence}`", is_check=True, crashed=True)
    events = [] if wrote_nothing else _as_events(runtime, evidence, settle(runtime.workspace, author))
    runtime.journal.append(*events, ev.CheckInterrupted(evidence))


def site_for(runtime: Runtime) -> Site:
    if runtime.workspace.is_shared:
        return OnLayer(runtime) if runtime.sandbox.has_layers else InPlace(runtime)
    return branch_site(runtime)


def _outcome(probe: Probe) -> list[ev.Event]:
    """Runs the check. Without a `Checked` among the events it is still due, and runs again."""
    item, state = probe.item, probe.runtime.state
    version, began, began_ns = state.version, time.monotonic(), time.time_ns()
    result = _attempt(probe)
    seconds = round(time.monotonic() - began, 3)
    if probe.site.is_void():
        return [ev.CheckInterrupted(item.id)]
    events = _side_effects(probe, began_ns)
    if result is None:
        return [*events, ev.CheckInterrupted(item.id)]
    reruns = MOST_RERUNS if probe.site.is_shared else 1
    if [type(event) for event in events] == [ev.CheckRewrote] and state.checks.rewrites[item.id] < reruns:
        return events  # its result was for other files
    result, tree = _overruled(result, state.tree, events)
    if result.unusable and _is_new(state, item):
        cause = f"The check `{item.id}` ({item.subject}) cannot be used: {result.unusable}."
        events.append(ev.Escalated("environment" if state.baselined else "start", cause))
    return [*events, _checked(state, item, result, tree, version, seconds)]


def _attempt(probe: Probe) -> Result | None:
    """The result, or None if the run was stopped first."""
    try:
        result = setup_failure(probe.runtime) or CHECKERS[probe.item.kind](probe)
        if result.state != "met" and _is_new(probe.runtime.state, probe.item):
            result.unusable = why_blocked(probe.runtime, probe.item, result.output) or result.unusable
        return result
    except TimedOut:
        return probe.timed_out()
    except Stopped:
        return None


def _is_new(state: RunState, item: Evidence) -> bool:
    """Whether this is the check's first result, at the start or after a replan."""
    return item.id in state.evidence and state.evidence[item.id].first == "unchecked"


def _side_effects(probe: Probe, began_ns: int) -> list[ev.Event]:
    """Settles what the check wrote."""
    runtime, site, evidence = probe.runtime, probe.site, probe.item.id
    if not probe.item.command:
        return []
    if isinstance(site, BranchSite):
        site.keep_ignored_writes()
    after = snapshot_without_output(runtime, site, evidence, began_ns)
    site.keep_writes()
    author = Author(f"The check `{evidence}`", is_check=True, beside_operator=site.is_shared)
    return _as_events(runtime, evidence, settle(runtime.workspace, author, after))


def _as_events(runtime: Runtime, evidence: str, settled: Settlement) -> list[ev.Event]:
    files = runtime.workspace.snapshots.describe(runtime.workspace.changes(settled.move))
    return [*([ev.CheckRewrote(evidence, settled.move, files)] if files else []), *settled.events]


def _overruled(result: Result, tree: str, side_effects: list[ev.Event]) -> tuple[Result, str]:
    """Gives the result and the files that it is for. A check that still changes files has an error for a result."""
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
        output=output_to_log(result.output),
        tree=tree,
        version=version,
        seconds=seconds,
        moved=moved and (is_met or not item.hidden),  # the worker hears of each move, and could steer by them
        failure=failure,
        tests=result.tests,
        flaky=result.flaky,
        caveat=result.caveat,
        test_changes=result.test_changes,
        timed_out=result.timed_out,
    )
