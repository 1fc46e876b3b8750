"""Runs a probe on the starting files and on the result, each time in a tree that nothing else has written to."""

import posixpath
import stat
from collections.abc import Callable
from functools import partial

from ...store import events as ev
from ...store.goal.contract import Permissions
from ...store.probes import Probe, ProbeRun
from ...store.text import clip, shorten, without_escapes
from ..ecosystems.table import ECOSYSTEMS, words
from ..files.path_classes import TEST_FILES
from ..files.snapshots import Change
from ..files.snapshots.trees import Node
from ..files.workspace import Workspace
from ..interrupts import TimedOut
from ..paths import folders_of
from ..sandbox.process import Finished
from ..sandbox.sandbox import SHELL, Sandbox
from ..workers.tools.base import ToolError

PROBE_SECONDS = 120
LEAST_SECONDS = 10  # what a try still gets at the `minutes` cap
OUTPUT_LIMIT = 3_000
LONGEST_PATH = 200  # bytes
MOST_FOLDERS = 20  # above a file


def run_probe(workspace: Workspace, sandbox: Sandbox, probe: Probe) -> ev.Probed:
    """Raises TimedOut at the `minutes` cap, since a probe that was cut short shows nothing."""
    tree = workspace.state.tree
    files = _as_changes(workspace, probe.files)
    start, result = (workspace.snapshots.patched(side, files) for side in _sides(workspace))
    try_on = partial(_try, workspace, sandbox.for_review, probe.command)
    on_start = _twice_if_it_fails(try_on, start)
    on_result = _twice_if_it_fails(try_on, result)
    if on_start[-1].code is None and on_result[0].code == 0:  # a cold build may have taken all the start's time
        on_start.append(try_on(start))
    return ev.Probed(probe, _summed_up(on_start), _summed_up(on_result), tree)


def rerun_probe(workspace: Workspace, sandbox: Sandbox, probe: Probe) -> None:
    try:
        event = run_probe(workspace, sandbox, probe)
    except TimedOut:
        event = ev.CapReached("reviewer", "minutes")
    workspace.journal.append(event)


def _sides(workspace: Workspace) -> tuple[str, str]:
    """The start and the result, which differ only by the run's change to files that are not tests."""
    snapshots = workspace.snapshots
    state = workspace.state
    delivered = workspace.delivered
    start = delivered.before
    if not state.starting_point:  # what the user saved meanwhile is neither proof nor fault of the worker's
        for edit in state.files.operator_edits:
            saves = [change for change in workspace.changes(edit) if snapshots.find(start, change.path) == change.old]
            start = snapshots.patched(start, saves)
    tests = [change for change in snapshots.changes(delivered.after, start) if TEST_FILES.matches(change.path)]
    return start, snapshots.patched(delivered.after, tests)


def _twice_if_it_fails(try_on: Callable[[str], Finished], snapshot: str) -> list[Finished]:
    first = try_on(snapshot)
    return [first] if first.code == 0 else [first, try_on(snapshot)]


def _summed_up(tries: list[Finished]) -> ProbeRun:
    first = tries[0]
    ending = f"timed out after {PROBE_SECONDS} s" if first.code is None else first.ending
    output = clip(without_escapes(first.output).strip(), OUTPUT_LIMIT)
    if first.code != 0 and tries[-1].code == 0:
        return ProbeRun(False, f"{ending}, and exit 0 on a later try", output, flaky=True)
    return ProbeRun(first.code == 0, ending, output)


def _try(workspace: Workspace, sandbox: Sandbox, command: str, snapshot: str) -> Finished:
    seconds = min(PROBE_SECONDS, max(workspace.journal.seconds_left, LEAST_SECONDS))
    tree = sandbox.check_tree
    tree.sync(snapshot)
    builds = sandbox.folder / "builds"  # or each try would compile every dependency again, and time out
    builds.mkdir(exist_ok=True)
    finished = sandbox.run(
        tree,
        [*SHELL, command],
        seconds,
        role="check",
        permissions=Permissions(writes=(str(builds),)),
        env=dict.fromkeys(words(each.build_folder_variables for each in ECOSYSTEMS), str(builds)),
        discard_writes=True,
    )
    if finished.code is None and seconds < PROBE_SECONDS:
        raise TimedOut
    return finished


def checked_files(workspace: Workspace, sandbox: Sandbox, files: dict[str, str]) -> dict[str, str]:
    """A probe's files by their plain paths. Raises ToolError for one that is not an ordinary file of the workspace."""
    plain = {posixpath.normpath(path): text for path, text in files.items()}
    folders = {folder for path in plain for folder in folders_of(path)}
    for change in _as_changes(workspace, plain):
        path = change.path
        is_held = _is_plain(path) and sandbox.for_review.check_tree.holdable([change])
        if not is_held or path in folders or _is_a_folder(workspace, path):
            raise ToolError(
                f"A probe cannot have a file at {shorten(path, 100)!r}. Give the path of an ordinary file, from the "
                "workspace's folder and inside it."
            )
    return plain


def _is_plain(path: str) -> bool:
    parts = path.lower().split("/")
    is_short = len(path.encode(errors="replace")) <= LONGEST_PATH and len(parts) <= MOST_FOLDERS
    return path.isprintable() and is_short and {"", ".", "..", ".git", "~"}.isdisjoint(parts)


def _is_a_folder(workspace: Workspace, path: str) -> bool:
    nodes = [workspace.snapshots.lookup(tree, path) for tree in (workspace.state.start, workspace.state.tree)]
    return any(node and node.is_folder for node in nodes)


def _as_changes(workspace: Workspace, files: dict[str, str]) -> list[Change]:
    changes: list[Change] = []
    for path, text in files.items():
        permissions = 0o755 if text.startswith("#!") else 0o644
        blob = workspace.snapshots.objects.put(text.encode(errors="replace"))
        changes.append(Change(path, None, Node(stat.S_IFREG | permissions, blob)))
    return changes
