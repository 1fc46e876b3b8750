"""Runs a run's checks and its `setup`, and logs their results along with whatever they did to the files."""

import hashlib

from msgspec.structs import replace

from ...store import events as ev
from ...store.goal.contract import Evidence
from ...store.goal.hosts import PACKAGES
from ...store.records import Layout, Wanted
from ...store.state.run import RunState
from ...store.text import some
from ..checks.check_run import CheckResult, Reference, output_to_log
from ..checks.notes import Baseline
from ..checks.running import run_checks
from ..checks.setup import failed_setup, is_up_to_date, not_installed, run_setup, start_error
from ..files.settlement import Author, settle
from ..files.unsigned import approved_changes, unsigned_changes
from ..files.workspace import Workspace
from ..interrupts import Stopped
from ..sandbox.sandbox import Sandbox


def is_setup_due(workspace: Workspace, sandbox: Sandbox) -> bool:
    state = workspace.state
    if not state.goal.setup:
        return False
    latest = state.setup
    if latest and latest.failure and state.last.setup_began < max(state.last.claimed, state.last.launched):
        return True  # a registry may be back
    return not is_up_to_date(latest, sandbox, workspace.project.as_delivered(state.tree))


def set_up(workspace: Workspace, sandbox: Sandbox) -> None:
    state = workspace.state
    assert state.goal.setup
    workspace.journal.append_if_current(ev.SetupBegan(state.goal.setup))
    workspace.make_copy()
    ran = run_setup(sandbox, workspace.project.as_delivered(state.tree), workspace.copy)
    workspace.extend_layout(workspace.project.layout_inside)
    if ran.failure and not state.baselined:
        workspace.journal.append(ran, ev.Escalated("start", start_error(sandbox, ran)))
    else:
        workspace.journal.append(ran)


def check(workspace: Workspace, sandbox: Sandbox, item: Evidence, *, closing: bool) -> None:
    """Runs one check. Without a `Checked` among the events that it logs, the check is still due."""
    state = workspace.state
    journal = workspace.journal
    version = state.version
    is_first = state.evidence[item.id].first == "unchecked"
    journal.append_if_current(ev.CheckBegan(item.id))
    try:
        result = _result(workspace, sandbox, item, closing)
    except Stopped:
        journal.append(ev.CheckInterrupted(item.id))
        return
    workspace.extend_layout(Layout(caches=workspace.project.paths_inside(sandbox.check_tree.outputs)))
    if item.guard and result.state != "met" and not state.baselined:
        journal.append(ev.GuardLeftOut(item.id, result.summary, output_to_log(result.output)))
        return
    events: list[ev.Event] = [result.baseline] if result.baseline else []
    tree = state.tree
    if result.changes:
        result, tree, settled = _bring_back(workspace, item, result)
        events += settled
    if result.unusable and is_first:
        events.append(ev.Escalated("environment" if state.baselined else "start", result.why_unusable(item)))
    elif state.claim_open and result.state != "met" and item in state.goal.required:
        events += filter(None, [lack_of_packages(workspace, sandbox)])
    journal.append(*events, _checked(state, item, result, tree, version))


def lack_of_packages(workspace: Workspace, sandbox: Sandbox) -> ev.Escalated | None:
    """Calls for a person if the checks ran without what the manifests now ask for, so that they prove nothing."""
    state = workspace.state
    goal = state.goal
    if goal.setup or not any(item.command for item in goal.checks):
        return None
    # A declared tool that may write a manifest is the user's own installer, whose packages may lie anywhere.
    installed = workspace.with_changes(state.start, state.files.sanctioned)
    missing = not_installed(sandbox, installed, workspace.project.as_delivered(state.tree))
    if not missing:
        return None
    cause = f"The manifests now ask for {some(missing)}, which the checks do not have."
    if PACKAGES in goal.allow.hosts:
        return ev.Escalated("replan", f"{cause} Install that and resume, or replan with a `setup` that does.")
    remedy = f"`goalkeep replan {state.id} --allow {PACKAGES}` has it installed. Or install it yourself, and resume."
    return ev.Escalated("replan", f"{cause} {remedy}", wanted=Wanted(hosts=(PACKAGES,)))


def recover_check(workspace: Workspace, evidence: str) -> None:
    """Logs a check as interrupted. Its changes may have been half way into the copy, and it will make them again."""
    if workspace.copy.exists:
        workspace.copy.sync(workspace.state.tree)
    workspace.journal.append(ev.CheckInterrupted(evidence))


def baseline_of(workspace: Workspace, sandbox: Sandbox) -> Baseline:
    state = workspace.state
    checks = state.checks
    tree = sandbox.check_tree
    return Baseline(sandbox, tree, state.tree, workspace.policy, checks.results, checks.baselines, state.change)


def _result(workspace: Workspace, sandbox: Sandbox, item: Evidence, closing: bool) -> CheckResult:
    state = workspace.state
    if state.goal.setup and state.setup and state.setup.failure:
        return failed_setup(state.setup)
    snapshot = workspace.project.as_delivered(state.tree)
    return run_checks([item], sandbox.check_tree, snapshot, sandbox, _reference(workspace, item, closing))[0]


def _reference(workspace: Workspace, item: Evidence, closing: bool) -> Reference:
    state = workspace.state
    as_delivered = workspace.project.as_delivered
    return Reference(
        workspace.policy,
        state.worker.trail,
        start=workspace.delivered_start,
        original=as_delivered(workspace.original),
        is_baseline=not state.baselined,
        baselines=state.checks.baselines,
        latest={item.id: state.checks.latest_tests(item)},
        unsigned=unsigned_changes(workspace),
        approved=approved_changes(workspace),
        edited=frozenset(change.path for edit in state.files.operator_edits for change in workspace.changes(edit)),
        has_result=frozenset(name for name, status in state.evidence.items() if status.first != "unchecked"),
        counts_new_tests=closing,
        excused=state.change.excused if state.change else (),
    )


def _bring_back(workspace: Workspace, item: Evidence, result: CheckResult) -> tuple[CheckResult, str, list[ev.Event]]:
    """Puts a check's changes into the copy, and has policy rule on them.

    Returns the result as it then stands, the snapshot that it is for, and the events.
    """
    snapshots = workspace.snapshots
    workspace.copy.sync(snapshots.patched(workspace.state.tree, result.changes))
    settled = settle(workspace, Author(f"The check `{item.id}`", is_check=True))
    diff = settled.move
    files = snapshots.describe(workspace.changes(diff))
    events = [ev.CheckRewrote(item.id, diff, files, result.only_reports), *settled.events] if files else []
    undo = next((event.move for event in settled.events if isinstance(event, ev.Restoring)), None)
    if undo is None:
        return result, diff.after, events
    return CheckResult("error", settled.refusal or "", output=result.output), undo.after, events


def _checked(state: RunState, item: Evidence, result: CheckResult, tree: str, version: int) -> ev.Checked:
    event = result.as_event(item.id, tree, version)
    failure = result.failure and hashlib.sha256(f"{item.id} {result.failure}".encode(errors="replace")).hexdigest()[:16]
    best = state.checks.best.get(item.id)
    fails_in_a_new_way = bool(failure) and failure not in state.checks.failures_seen
    moved = best is not None and (event.progress > best or fails_in_a_new_way)
    may_be_told = result.state == "met" or not item.hidden  # the worker hears of each move, and could steer by them
    return replace(event, moved=moved and may_be_told, failure=failure)
