"""Captures the start of runs on a branch: the checkout as it is when the command is typed.

The files become one snapshot, from which any number of runs can each make a copy later. Uncommitted work also
becomes a commit, which is on no branch, and a ref keeps the commits that the start needs.
"""

import os
import secrets
from collections.abc import Collection, Generator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from ....store.errors import UserError
from ....store.git import Git, find_checkout
from ....store.home import Home
from ....store.records import StartingPoint
from ...paths import is_within, with_folders
from ..capture import Capture, capture
from ..git_plumbing import scratch_index
from ..path_classes import is_dot_env
from ..snapshots import Change, Node, Snapshots
from ..snapshots.scanner import Scanner
from .commits import Files, commit, differences, tree_with
from .preconditions import check_can_branch

TRIES = 3  # to capture a checkout whose HEAD moves meanwhile
_UNCOMMITTED = "Uncommitted work\n\nThese changes were in the checkout when the run started.\n"


@contextmanager
def capture_start(home: Home, workspace: str, printed_to: Collection[str] = ()) -> Generator[StartingPoint]:
    """Gives the start, or raises a start error. Log its runs inside the block, before a `forget` can delete it."""
    git = Git(find_checkout(workspace))
    snapshots = Snapshots(home.snapshots(str(git.folder)))
    with snapshots.in_use():
        point = _capture_with_steady_head(git, home, snapshots, workspace, printed_to)
        try:
            yield point
        except BaseException:
            release_start(point)
            raise


@contextmanager
def temporary_start(home: Home, workspace: str, printed_to: Collection[str] = ()) -> Generator[StartingPoint]:
    """A start that lasts for the block. It has no ref, so a kill leaves none: `git gc` spares objects this new."""
    with capture_start(home, workspace, printed_to) as point:
        release_start(point)
        yield point


def capture_checkout(git: Git, snapshots: Snapshots, workspace: str, printed_to: Collection[str]) -> Capture:
    """Captures the whole repository. `printed_to` are the files in the workspace that take goalkeep's own output."""
    snapshots.create()
    output = [os.path.relpath(Path(workspace, name), git.folder) for name in printed_to]
    return capture(git.folder, snapshots, git.git_dir(), Scanner(git.folder, snapshots), output)


def at_commit(snapshots: Snapshots, point: StartingPoint, head: str, changes: list[Change]) -> StartingPoint:
    """The start as it would be at a later commit, which makes these changes. Other uncommitted work stays so."""
    git = Git(point.checkout)
    captured = moved_to(git, snapshots, Capture.load(snapshots, point.tree), head, changes)
    uncommitted = differences(git, point.head, point.commit)
    files = {path: new and snapshots.find(captured.files, path) for path, (_, new) in uncommitted.items()}
    files |= {change.path: change.new for change in changes if change.path in uncommitted}
    start = _commit_uncommitted(git, head, snapshots, files)
    return msgspec.structs.replace(point, tree=captured.store(snapshots), head=head, commit=start)


def moved_to(git: Git, snapshots: Snapshots, captured: Capture, head: str, changes: list[Change]) -> Capture:
    """The capture with another commit checked out, and these changes to its files."""
    with _own_index(git, captured) as (scratch, index):
        scratch.run("read-tree", "--reset", "-i", head)  # it keeps what the index knows of the other files
        git_files = captured.git_files | {"HEAD": f"{head}\n".encode(), "index": index.read_bytes()}
    changed = {change.path for change in changes}
    emptied = with_folders(change.path for change in changes if change.new is None)
    return replace(
        captured,
        files=snapshots.patched(captured.files, changes),
        folders={name: mode for name, mode in captured.folders.items() if name not in emptied},
        times={path: time for path, time in captured.times.items() if path not in changed},  # builds see them as new
        git_files=git_files,
    )


def uncommitted_paths(point: StartingPoint) -> list[str]:
    """The files that were changed or untracked at a start. A fresh clone of the repository no longer knows them."""
    git = Git(point.checkout)
    if point.commit == point.head or not git.has_commit(point.commit):
        return []
    return list(differences(git, point.head, point.commit))


def keep_start(point: StartingPoint) -> StartingPoint:
    """Gives a start that was derived from another a ref of its own."""
    Git(point.checkout).run("update-ref", start_ref(point.id), point.commit)
    return point


def release_start(point: StartingPoint) -> None:
    """Deletes the start's ref, if the checkout is still there."""
    with suppress(UserError):
        Git(point.checkout).run("update-ref", "-d", start_ref(point.id))


def start_ref(name: str) -> str:
    return f"refs/goalkeep/starts/{name}"


def _capture_with_steady_head(
    git: Git, home: Home, snapshots: Snapshots, workspace: str, printed_to: Collection[str]
) -> StartingPoint:
    """Captures again if HEAD moved meanwhile, which would give the files of one commit and the id of another."""
    for _ in range(TRIES):
        try:
            point = _capture(git, snapshots, check_can_branch(git, home), workspace, printed_to)
        except OSError as error:
            raise UserError(f"The start of the run could not be saved: {error}") from error
        if git.head() == point.head:
            return point
        release_start(point)
    raise UserError(f"HEAD keeps moving in {git.folder}. Start the run when git has finished there.")


def _capture(git: Git, snapshots: Snapshots, head: str, workspace: str, printed_to: Collection[str]) -> StartingPoint:
    captured = capture_checkout(git, snapshots, workspace, printed_to)
    inside = os.path.relpath(workspace, git.folder)
    if is_within(inside, captured.layout.left_out):
        raise UserError(
            f"{git.folder / inside} is in a folder that a run on a branch does not copy. Leave out --branch."
        )
    start = _commit_uncommitted(git, head, snapshots, _uncommitted_files(git, snapshots, captured))
    point = StartingPoint(secrets.token_hex(6), str(git.folder), head, start, captured.store(snapshots))
    git.run("update-ref", start_ref(point.id), _with_what_is_staged(git, head, start, captured))
    return point


def _commit_uncommitted(git: Git, head: str, snapshots: Snapshots, files: Files) -> str:
    """A commit on `head` with the uncommitted files, or `head` itself if they change nothing."""
    if not files:
        return head
    tree = tree_with(git, head, snapshots, files)
    return head if tree == git.tree_of(head) else commit(git, tree, [head], _UNCOMMITTED)


def _uncommitted_files(git: Git, snapshots: Snapshots, captured: Capture) -> Files:
    """What `git add -A` would take, without secrets, dependencies, caches and other repositories."""
    files: dict[str, Node | None] = {}
    for path, letters in git.status():
        if path.endswith("/") or path in captured.layout.secrets:
            continue
        node = snapshots.find(captured.files, path)
        if letters == "D ":  # after `git rm --cached` it is still on disk; unless it is ignored, a later row has it
            files[path] = None
        elif "D" in letters or (node and not is_dot_env(Path(path).name)):
            files[path] = node
    return files


def _with_what_is_staged(git: Git, head: str, start: str, captured: Capture) -> str:
    """The commit for the start's ref. It keeps the start from `git gc`, and also what was only staged."""
    with _own_index(git, captured) as (scratch, _):
        staged = scratch.text("write-tree", "--missing-ok")
    if staged in (git.tree_of(head), git.tree_of(start)):
        return start
    return commit(git, staged, [start], "What was staged when the run started\n")


@contextmanager
def _own_index(git: Git, captured: Capture) -> Generator[tuple[Git, Path]]:
    with scratch_index(git.offline()) as (scratch, index):
        if "index" in captured.git_files:
            index.write_bytes(captured.git_files["index"])
        yield scratch, index
