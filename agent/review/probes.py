"""Runs a probe on the starting files and on the result, each time in a tree that nothing else has written to."""

import posixpath
import stat

from ...store import events as ev
from ...store.probes import Probe, ProbeRun
from ...store.text import clip, shorten, without_escapes
from ..files.path_classes import TEST_FILES, folders_of
from ..files.snapshots import Change
from ..files.snapshots.trees import Node
from ..files.workspace import Workspace
from ..interrupts import TimedOut
from ..sandbox.sandbox import SHELL, Sandbox
from ..workers.tools.base import ToolError

PROBE_SECONDS = 120
OUTPUT_LIMIT = 3_000
LONGEST_PATH = 200  # bytes
MOST_FOLDERS = 20  # above a file


def run_probe(workspace: Workspace, sandbox: Sandbox, probe: Probe, *, within_minutes: bool = False) -> ev.Probed:
    """With `within_minutes` it raises TimedOut at the run's cap, since a probe that was cut short shows nothing."""
    snapshots = workspace.snapshots
    tree = workspace.state.tree
    delivered = workspace.delivered
    starting_tests = [
        change.reversed() for change in workspace.changes(delivered) if TEST_FILES.match_file(change.path)
    ]
    files = _as_changes(workspace, probe.files)
    runs: list[ProbeRun] = []
    for side in (delivered.before, snapshots.patched(delivered.after, starting_tests)):
        snapshot = snapshots.patched(side, files)
        run = _try(workspace, sandbox.for_review, snapshot, probe.command, within_minutes)
        if not run.passed and _try(workspace, sandbox.for_review, snapshot, probe.command, within_minutes).passed:
            run = ProbeRun(False, f"{run.ending}, and exit 0 on a second try", run.output, flaky=True)
        runs.append(run)
    return ev.Probed(probe, runs[0], runs[1], tree)


def _try(workspace: Workspace, sandbox: Sandbox, snapshot: str, command: str, within_minutes: bool) -> ProbeRun:
    seconds = PROBE_SECONDS
    if within_minutes:
        seconds = min(seconds, max(workspace.journal.seconds_left, 1))
    tree = sandbox.check_tree
    tree.sync(snapshot)
    finished = sandbox.run(tree, [*SHELL, command], seconds, role="check", discard_writes=True)
    if finished.code is None and seconds < PROBE_SECONDS:
        raise TimedOut
    ending = f"timed out after {PROBE_SECONDS} s" if finished.code is None else finished.ending
    return ProbeRun(finished.code == 0, ending, clip(without_escapes(finished.output).strip(), OUTPUT_LIMIT))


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
