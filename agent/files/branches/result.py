"""Writes a run's change as a commit on its branch. It works from the snapshots, and never runs git in the copy."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

from ....store import events as ev
from ....store.git import Git
from ....store.records import StartingPoint
from ....store.state.run import RunState
from ....store.state.summary import Summary
from ..path_classes import is_secret
from ..snapshots import Snapshots
from .commits import Files, commit, ignored_paths, tree_with
from .refs import write_branch
from .start import put_in

MOST_LISTED = 50


def write_result(snapshots: Snapshots, state: RunState, message: str, secrets: list[str]) -> ev.BranchWritten | None:
    """Commits the run's files to its branch, unless it has never changed one.

    `secrets` are those that the worker wrote, which no snapshot holds.
    """
    if not state.files.copied or not state.start or (state.tree == state.start and not state.result and not secrets):
        return None
    return _write(snapshots, state, state.tree, message, secrets, later=False)


def write_later(snapshots: Snapshots, state: RunState, tree: str, message: str) -> ev.BranchWritten:
    """Commits the files that a run leaves behind when it goes back to an earlier state, to a second branch."""
    return _write(snapshots, state, tree, message, [], later=True)


def split_change(snapshots: Snapshots, run: Summary, point: StartingPoint, tree: str) -> tuple[Files, list[str]]:
    """The files that a state of the run changes on its branch, and the changed paths that stay off it.

    Paths are from the top of the repository. What git did not track at the start stays off if it is ignored now, and
    also if it was there at the start: it was ignored then, and the worker must not publish it by editing .gitignore.
    """
    git, folder = Git(point.checkout), workspace_prefix(run, point)
    changes = {folder + change.path: change for change in snapshots.changes(run.start, tree)}
    files = {path: change.new for path, change in changes.items() if ".git" not in path.lower().split("/")}
    if not files:
        return {}, []
    tracked = tracked_paths(point)
    untracked = [path for path in files if path not in tracked]
    off = ignored_paths(git, snapshots, put_in(snapshots, point.tree, files), untracked)
    off |= {path for path in untracked if changes[path].old or is_secret(Path(path).name)}
    return {path: node for path, node in files.items() if path not in off}, sorted(off)


def workspace_prefix(run: Summary, point: StartingPoint) -> str:
    """The workspace's path from the top of the repository, with a last slash, or empty if it is the top."""
    return "".join(f"{part}/" for part in Path(run.goal.workspace).relative_to(point.checkout).parts)


@lru_cache(maxsize=1)
def tracked_paths(point: StartingPoint) -> frozenset[str]:
    return frozenset(Git(point.checkout).fields("ls-tree", "-r", "-z", "--name-only", "--full-tree", point.commit))


def _write(
    snapshots: Snapshots, state: RunState, tree: str, message: str, secrets: list[str], *, later: bool
) -> ev.BranchWritten:
    assert state.files.copied
    point, name = state.files.copied.point, state.files.copied.branch + ("-later" if later else "")
    git, folder = Git(point.checkout), workspace_prefix(state, point)
    files, off = split_change(snapshots, state, point, tree)
    changes = snapshots.changes(state.start, tree)
    new_modes = {folder + c.path for c in changes if c.new and (c.old is None or c.old.mode != c.new.mode)}
    own = commit(git, tree_with(git, point.commit, snapshots, files, new_modes), [point.commit], message)
    left_out = [*secrets, *(path.removeprefix(folder) for path in off)]
    branch = write_branch(git, state.id, name, own)
    return ev.BranchWritten(branch, own, point.commit, tree, tuple(left_out[:MOST_LISTED]), len(left_out), later)
