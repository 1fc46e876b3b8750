"""The start of a run: the first snapshot, and what a person should know before they walk away."""

from __future__ import annotations

from ..store import events as ev
from ..store.errors import UserError
from ..store.text import some
from .evidence.standing import checks_hold
from .runtime import Runtime
from .workspace.sandbox.editable import check_sees_workspace
from .workspace.snapshots.survey import survey


def survey_workspace(runtime: Runtime) -> None:
    workspace, state = runtime.workspace, runtime.state
    workspace.snapshots.create()
    layout = survey(workspace.root, workspace.snapshots)
    tree = workspace.snapshot(layout)
    runtime.journal.append(ev.Surveyed(layout, tree, tree))
    commands = [item.command for item in state.goal.checks if item.command]
    try:
        if commands:
            check_sees_workspace(workspace.root, runtime.sandbox.linked_sources(), commands)
    except UserError as error:
        runtime.journal.append(ev.Escalated("start", str(error)))


def take_baseline(runtime: Runtime) -> None:
    workspace, state = runtime.workspace, runtime.state
    paths = [path for path in workspace.snapshots.paths(state.tree) if ".git" not in path.split("/")]
    protected = tuple(path for path in paths if workspace.policy.protection(path, existed=True))
    runtime.journal.append(ev.BaselineTaken(protected[:1000], len(protected), tuple(_notes(runtime))))


def _notes(runtime: Runtime) -> list[str]:
    state, workspace = runtime.state, runtime.workspace
    goal, notes = state.goal, list[str]()
    if any("failed" in tests.values() or "uncollected" in tests.values() for tests in state.baselines.values()):
        notes.append("Every test must pass. Exempt a failure that is not part of the job with may_fail (--may-fail).")
    if any(standing.summary.startswith("timed out") for standing in state.evidence.values()):
        notes.append("A check timed out. If it needs longer, raise its timeout (--timeout).")
    if checks_hold(state) and any(item.judge for item in goal.required) and not goal.needs_signoff and not state.cycle:
        notes.append(
            "Only the evaluator has anything left to decide, so this run can end no better than JUDGED. "
            "`new = 1` on tests evidence would ask for a test that fails today."
        )
    if state.sandbox == "off":
        notes.append("The sandbox is off: commands can reach all that you can.")
    if state.sandbox != "bubblewrap" and workspace.latest.secrets:
        notes.append(f"Without bubblewrap, {some(workspace.latest.secrets)} cannot be masked: commands can read it.")
    if workspace.layout.bulk:
        notes.append(f"Not snapshotted, and not to be changed: {some(workspace.layout.bulk)}.")
    return notes
