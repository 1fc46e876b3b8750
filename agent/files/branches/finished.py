"""Captures a change that was made elsewhere: the start that it is judged against, and the diff to hand in.

Both sides have the checkout's ignored files and dependencies. No file, index or object of the user's is written.
"""

import os
import secrets
import stat
from collections.abc import Collection, Generator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ....store.errors import UserError
from ....store.git import SUBMODULE_MODE, Git
from ....store.goal.contract import Goal
from ....store.home import Home
from ....store.records import FinishedChange, StartingPoint, TreeDiff
from ...paths import is_within
from ..capture import Capture
from ..path_classes import CACHE_FILES, CACHE_FOLDERS, DEPENDENCY_FOLDERS, is_setup_input
from ..policy.guarding import PATH_CLASSES
from ..policy.rules import Policy
from ..project import Project
from ..snapshots import Change, Node, Snapshots
from ..snapshots.scope import Scope
from .commits import changes_between, checked_out, differences, store_file
from .preconditions import check_can_branch, check_can_copy
from .start import capture_checkout, moved_to, release_start, start_ref

MOST_LISTED = 50


class NoChange(UserError):
    """The two sides have the same files."""


class Base(NamedTuple):
    """The files before a change: a commit, and any work that was uncommitted on it."""

    commit: str
    uncommitted: Mapping[str, Path] = {}  # where each path's version is kept. One that was deleted has no file there.


def touched_since(git: Git, base: Base) -> list[str]:
    """The user's files that may differ from the base's. That leaves out ignored ones, dependencies and caches."""
    paths = {*base.uncommitted, *(path for path, _ in git.status())}
    head = git.head()
    if head and head != base.commit:
        paths.update(differences(git, base.commit, head))
    return sorted(filter(_is_own_file, paths))


@contextmanager
def capture_change(
    home: Home, goal: Goal, git: Git, base: Base, commit: str = "", printed_to: Collection[str] = ()
) -> Generator[tuple[StartingPoint, FinishedChange]]:
    """The change from the base to a commit, or else to the user's files. Log its run inside the block."""
    if commit:
        check_can_branch(git, home)
    else:
        check_can_copy(git, home)
    snapshots = Snapshots(home.snapshots(str(git.folder)))
    with snapshots.in_use():
        present = capture_checkout(git, snapshots, goal.workspace, printed_to)
        point, change = _split(snapshots, goal, git, present, base, commit)
        if not commit:
            yield point, change
            return
        git.run("update-ref", start_ref(point.id), commit)  # it may still land after the user has deleted its branch
        try:
            yield point, change
        except BaseException:
            release_start(point)
            raise


def _split(
    snapshots: Snapshots, goal: Goal, git: Git, present: Capture, base: Base, commit: str
) -> tuple[StartingPoint, FinishedChange]:
    scope = Scope.of(present.layout, present.files)
    before = snapshots.patched(present.files, _back_to(base, git, snapshots, present.files, scope))
    if commit:
        made = _applicable(snapshots, scope, before, changes_between(git, snapshots, base.commit, commit))
        after = snapshots.patched(before, made)
        unchecked = sorted(differences(git, base.commit, commit).keys() - {change.path for change in made})
        on_both_sides = []
    else:
        after = present.files
        unchecked = []
        on_both_sides = _changed_submodules(git, base.commit)
    changed = [change.path for change in snapshots.changes(before, after)]
    if not (changed or unchecked or on_both_sides):
        raise NoChange(f"There is no change to verify: the files are those of {base.commit[:7]}. Try --base BRANCH.")

    # A run's snapshots hold only its workspace. Both sides get the rest as it is after the change.
    project = Project(snapshots, goal.workspace, StartingPoint("", str(git.folder), "", "", ""))
    project.surroundings = after
    outside = [path for path in changed if not path.startswith(project.prefix)]
    on_both_sides += outside
    policy = Policy(goal, PATH_CLASSES)
    unchecked += [path for path in outside if commit or policy.default_protection(path, existed=True)]
    if not goal.setup:  # what is installed may be what the new manifests call for
        on_both_sides += filter(is_setup_input, changed)
    move = TreeDiff(project.inside(before), project.inside(after))
    to_start = snapshots.changes(present.files, project.whole(move.before))
    start = moved_to(git, snapshots, present, base.commit, to_start)
    start = replace(start, added=(*base.uncommitted, *changed))
    point = StartingPoint(secrets.token_hex(6), str(git.folder), base.commit, base.commit, start.store(snapshots))
    listed = sorted(set(on_both_sides))[:MOST_LISTED]
    return point, FinishedChange(move, commit, tuple(listed), tuple(unchecked[:MOST_LISTED]))


def _back_to(base: Base, git: Git, snapshots: Snapshots, files: str, scope: Scope) -> list[Change]:
    """The changes that lead from the user's files to the base's."""
    touched = touched_since(git, base)
    rows = git.fields("ls-tree", "-r", "-z", base.commit)
    blobs = {row.partition("\t")[2] for row in rows if row.split()[1] == "blob"}
    committed = [path for path in touched if path in blobs and path not in base.uncommitted]
    versions: dict[str, Node | None] = dict.fromkeys(touched)
    versions |= {change.path: change.new for change in checked_out(git, snapshots, base.commit, committed)}
    versions |= {path: store_file(snapshots, file) for path, file in base.uncommitted.items() if os.path.lexists(file)}
    return _applicable(snapshots, scope, files, [Change(path, None, node) for path, node in versions.items()])


def _applicable(snapshots: Snapshots, scope: Scope, files: str, changes: list[Change]) -> list[Change]:
    """Those of the changes that a snapshot can hold. A file that git would call unchanged keeps its permissions."""
    found: list[Change] = []
    for path, _, new in changes:
        old = snapshots.find(files, path)
        node = new or old
        is_left_out = is_within(path, scope.left_out) or not _is_own_file(path)
        if node and not is_left_out and scope.holds(snapshots, path, node):
            found.append(Change(path, old, old if _is_same_to_git(old, new) else new))
    return found


def _is_same_to_git(old: Node | None, new: Node | None) -> bool:
    if not (old and new):
        return False
    return (old.sha, old.is_link, old.mode & stat.S_IXUSR) == (new.sha, new.is_link, new.mode & stat.S_IXUSR)


def _changed_submodules(git: Git, base: str) -> list[str]:
    """No snapshot of the base can be made of these, so its checks see them as they are now."""
    if not (git.folder / ".gitmodules").exists():
        return []
    fields = git.fields("diff-index", "-z", "--no-renames", "--ignore-submodules=untracked", base)
    return [path for about, path in zip(fields[::2], fields[1::2], strict=True) if SUBMODULE_MODE in about[:15]]


def _is_own_file(path: str) -> bool:
    """git lists a nested repository with a last slash."""
    *folders, name = path.split("/")
    if not name or name in CACHE_FILES:
        return False
    return CACHE_FOLDERS.isdisjoint(folders) and DEPENDENCY_FOLDERS.isdisjoint(folders)
