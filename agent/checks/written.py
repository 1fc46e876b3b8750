"""Sorts what a check wrote in its tree: changes to the source, output that stays there, and the rest."""

import os
from dataclasses import dataclass, field
from itertools import islice

from ...store.goal.contract import Evidence
from ..files.check_tree import CheckTree
from ..files.disk import is_folder
from ..files.path_classes import BUILD_OUTPUT, CACHE_FOLDERS, REPORTS, is_dot_env
from ..files.policy.rules import Policy
from ..files.snapshots import Change
from ..files.snapshots.scanner import snapshot_of_paths
from ..files.snapshots.survey import is_dependency
from ..paths import is_within

MOST_FILES_LISTED = 50  # a new folder with more is one output as a whole


@dataclass
class Written:
    """Paths are from the workspace."""

    sources: list[Change] = field(default_factory=list[Change])  # as a formatter's. They go back to the worker's copy.
    granted: list[Change] = field(default_factory=list[Change])  # under the check's `writes`. They go back too.
    rewritten_outputs: list[str] = field(default_factory=list[str])  # the checks' own from now on
    new_outputs: list[str] = field(default_factory=list[str])
    scratch: list[str] = field(default_factory=list[str])  # for the other checks of the same files only
    forbidden: list[str] = field(default_factory=list[str])  # new, with a protected name


def sort_writes(tree: CheckTree, item: Evidence, policy: Policy, original: str, *, is_baseline: bool) -> Written:
    """Only the .gitignore files of `original` count, so that the worker cannot make output of a source file."""
    project = tree.project
    before = tree.current
    changes = project.snapshots.changes(before, tree.snapshot())
    new = [part for path in project.paths_inside(tree.latest.new) for part in _parts(tree, path, original)]
    ignored = project.ignored(original, [*(change.path for change in changes), *new])
    writes = [os.path.relpath(path, project.workspace) for path in item.writes]

    def is_granted(path: str) -> bool:
        reaches_the_user = not (project.point and path in ignored)
        return reaches_the_user and ("." in writes or is_within(path.removesuffix("/"), writes))

    written = Written()
    for change in changes:
        is_protected = policy.protection(change.path, existed=True)
        if is_granted(change.path) and not project.is_tracked(change.path):
            written.granted.append(change)
        elif not is_protected and (change.path in ignored or _is_report_or_build(tree, change, original)):
            written.rewritten_outputs.append(change.path)
        else:
            written.sources.append(change)
    for path in new:
        name = path.removesuffix("/")
        if is_granted(path):
            now = snapshot_of_paths(tree.root, project.snapshots, before, _files_below(tree, name))
            written.granted += tree.holdable(project.snapshots.changes(before, now))
        elif is_baseline and _files_below(tree, name, 1):
            written.new_outputs.append(name)
        elif not policy.protection(name, existed=False):
            is_output = (path in ignored or REPORTS.matches(name)) and _files_below(tree, name, 1)
            (written.new_outputs if is_output else written.scratch).append(name)
        elif not (path in ignored or is_dot_env(name.rpartition("/")[2]) or is_dependency(f"{tree.root}/{name}")):
            written.forbidden.append(name)
    return written


def _is_report_or_build(tree: CheckTree, change: Change, original: str) -> bool:
    """A formatter changes only text, so a starting file that is neither text nor git's was built."""
    snapshots = tree.project.snapshots
    if REPORTS.matches(change.path) or not CACHE_FOLDERS.isdisjoint(change.path.split("/")):
        return True
    is_as_it_started = change.old == snapshots.find(original, change.path)
    return is_as_it_started and not tree.project.is_tracked(change.path) and snapshots.lines(change.old) is None


def _parts(tree: CheckTree, path: str, original: str) -> list[str]:
    """A new file, or the files of a new folder, so that the worker can still add others there.

    A folder of reports, dependencies or ignored builds stays whole, and so does a large one. It gets a last slash.
    """
    if not is_folder(tree.root / path):
        return [path]
    files = _files_below(tree, path, MOST_FILES_LISTED + 1)
    is_whole = (
        not 0 < len(files) <= MOST_FILES_LISTED
        or REPORTS.matches(path)
        or is_dependency(f"{tree.root}/{path}")
        or (BUILD_OUTPUT.matches(path) and tree.project.ignored(original, [f"{path}/"]))
    )
    return [f"{path}/"] if is_whole else files


def _files_below(tree: CheckTree, path: str, limit: int | None = None) -> list[str]:
    """The files at or below a path."""
    if not is_folder(tree.root / path):
        return [path]
    files = (f"{folder}/{name}" for folder, _, names in os.walk(tree.root / path) for name in names)
    return [os.path.relpath(file, tree.root) for file in islice(files, limit)]
