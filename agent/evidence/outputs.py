"""Tells what a check produces, such as reports, logs and builds, from the files that are somebody's work."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ...store.records import Layout
from ..runtime import Runtime
from ..workspace.files import Workspace
from ..workspace.names import BUILD_OUTPUT, REPORTS, folders_of, is_within
from ..workspace.snapshots import Change, Snapshots
from ..workspace.snapshots.restore import write_atomically
from ..workspace.snapshots.survey import ignored, topmost, with_installed


def snapshot_without_output(runtime: Runtime, evidence: str, began_ns: int) -> str:
    """A snapshot after a check, whose output is a cache from now on."""
    workspace, state = runtime.workspace, runtime.state
    known = _made_before(workspace)

    def is_known(path: str) -> bool:
        return REPORTS.match_file(path) or is_within(path, known)

    def adopt(layout: Layout, root: Path, snapshots: Snapshots, tree: str, changes: list[Change]) -> Layout:
        if not state.baselined:
            layout = with_installed(layout, root, snapshots, tree, changes)
        elif any(workspace.objection(c, by_check=True) for c in changes if not is_within(c.path, known)):
            return layout
        changes = [c for c in changes if not is_within(c.path, layout.dependencies + layout.repositories)]
        paths = _with_folders(changes)
        made = {path for path in paths if not snapshots.lookup(tree, path)}
        disposable = set(ignored(root, snapshots, [] if _ignore_files_changed(runtime, changes) else list(paths)))
        builds = {path for path in disposable if BUILD_OUTPUT.match_file(path)}
        free, again = builds.union(filter(is_known, paths)), state.rewrites[evidence] > 0
        if state.baselined:  # the worker's code has run in the check, and what it destroys must stay restorable
            rewritten = {c.path for c in changes if c.new and (is_known(c.path) or (again and c.path in builds))}
            free |= made & disposable
            free -= _with_folders([c for c in changes if c.old and c.path not in rewritten])
        else:  # a formatter rewrites a person's file once, and only a log or a database is rewritten every time
            free |= made | (disposable & _with_folders([c for c in changes if again or not c.old]))
        _remember(workspace, known, made & free)
        return replace(layout, caches=topmost([*layout.caches, *free]))

    # A build that is up to date writes the same bytes again, which no snapshot shows.
    files = () if state.baselined else workspace.snapshots.files(state.tree)
    likely = (Change(path, node, node) for path, node in files if is_known(path) or BUILD_OUTPUT.match_file(path))
    return workspace.snapshot_adopting(adopt, [c for c in likely if _written_since(workspace.root / c.path, began_ns)])


def with_large_output(layout: Layout, workspace: Workspace) -> Layout:
    """A build that an earlier run left must stay writable, however large it has grown."""
    known = _made_before(workspace)
    builds = [path for path in layout.bulk if is_within(path, known) and BUILD_OUTPUT.match_file(path)]
    bulk = tuple(path for path in layout.bulk if path not in builds)
    return replace(layout, bulk=bulk, caches=topmost([*layout.caches, *builds]))


def _with_folders(changes: list[Change]) -> set[str]:
    return {path for change in changes for path in (*folders_of(change.path), change.path)}


def _ignore_files_changed(runtime: Runtime, by_check: list[Change]) -> bool:
    workspace, state = runtime.workspace, runtime.state
    changes = [*workspace.snapshots.changes(workspace.original, state.tree), *by_check]
    return state.baselined and any(change.path.rpartition("/")[2] == ".gitignore" for change in changes)


def _written_since(file: Path, moment_ns: int) -> bool:
    with suppress(OSError):
        return file.lstat().st_ctime_ns >= moment_ns
    return False


def _made_before(workspace: Workspace) -> tuple[str, ...]:
    """What checks have created here, also under `lint` and in runs since forgotten, of which the log has nothing."""
    with suppress(OSError, ValueError):
        return tuple(json.loads(workspace.outputs_file.read_bytes()))
    return ()


def _remember(workspace: Workspace, known: tuple[str, ...], made: set[str]) -> None:
    if made:
        present = [path for path in topmost([*known, *made]) if (workspace.root / path).exists()]
        workspace.outputs_file.parent.mkdir(exist_ok=True)
        write_atomically(workspace.outputs_file, [json.dumps(present).encode()], None)
