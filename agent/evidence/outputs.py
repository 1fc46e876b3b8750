"""Tells what a check produces, such as reports, logs and builds, from the files that are somebody's work."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ...store.records import Layout
from ..runtime import Runtime
from ..workspace.path_classes import BUILD_OUTPUT, REPORTS, folders_of, is_within
from ..workspace.snapshots import Change
from ..workspace.snapshots.restore import write_atomically
from ..workspace.snapshots.survey import ignored, topmost, with_installed
from ..workspace.workspace import Workspace


@dataclass(frozen=True)
class _Footprint:
    """What a check changed. Each set holds paths of files, and of the folders above them."""

    changes: list[Change]
    created: set[str]
    not_from_the_start: set[str]
    ignored: set[str]
    builds: set[str]
    known_output: set[str]  # by its name, or from an earlier run
    is_second_rewrite: bool


def snapshot_without_output(runtime: Runtime, evidence: str, began_ns: int) -> str:
    """A snapshot after a check, whose output is a cache from now on."""
    workspace, state = runtime.workspace, runtime.state
    layout, known, after = workspace.layout, _made_before(workspace), workspace.snapshot()
    changes = workspace.snapshots.changes(state.tree, after)
    if not state.baselined:
        layout = with_installed(layout, workspace.root, workspace.snapshots, state.tree, changes)
        installed = layout.dependencies + layout.repositories
        changes = [change for change in changes if not is_within(change.path, installed)]
        changes += _written_unchanged(runtime, known, began_ns)
    elif any(workspace.objection(c, by_check=True) for c in changes if not is_within(c.path, known)):
        return after
    if not changes:
        return workspace.adopt(layout)

    footprint = _footprint(runtime, evidence, changes, after, known)
    output = _output_after_the_worker(footprint) if state.baselined else _output_at_the_baseline(footprint)
    _remember(workspace, known, output & footprint.not_from_the_start)
    freed = [change for change in changes if change.old and not output.isdisjoint(_with_folders([change]))]
    return workspace.adopt(replace(layout, caches=topmost([*layout.caches, *output])), freed)


def _footprint(runtime: Runtime, evidence: str, changes: list[Change], now: str, known: tuple[str, ...]) -> _Footprint:
    workspace, state, snapshots = runtime.workspace, runtime.state, runtime.workspace.snapshots
    paths = _with_folders(changes)
    created = {path for path in paths if not snapshots.lookup(state.tree, path)}
    by_git = set(ignored(workspace.root, snapshots, [] if _ignore_files_changed(runtime, now) else list(paths)))
    return _Footprint(
        changes,
        created,
        not_from_the_start=created | {path for path in paths if not snapshots.lookup(workspace.original, path)},
        ignored=by_git,
        builds=set(filter(BUILD_OUTPUT.match_file, by_git)),
        known_output={path for path in paths if REPORTS.match_file(path) or is_within(path, known)},
        is_second_rewrite=state.checks.rewrites[evidence] > 0,
    )


def _output_at_the_baseline(seen: _Footprint) -> set[str]:
    """A formatter rewrites a person's file once. Only a log or a database is rewritten every time."""
    disposable = _with_folders([change for change in seen.changes if seen.is_second_rewrite or not change.old])
    return seen.known_output | seen.created | seen.builds | (seen.ignored & disposable)


def _output_after_the_worker(seen: _Footprint) -> set[str]:
    """The worker's code has run in the check, so less is let go, and what it destroys must stay restorable."""
    around_known = _with_folders([change for change in seen.changes if change.path in seen.known_output])
    output = seen.known_output | (seen.created & (seen.ignored | around_known))
    if seen.is_second_rewrite:
        output |= seen.builds | (seen.ignored & seen.not_from_the_start)
    destroyed = [change for change in seen.changes if change.old and not (change.new and change.path in output)]
    return output - _with_folders(destroyed)


def with_large_output(layout: Layout, workspace: Workspace) -> Layout:
    """A build that an earlier run left must stay writable, however large it has grown."""
    known = _made_before(workspace)
    builds = [path for path in layout.bulk if is_within(path, known) and BUILD_OUTPUT.match_file(path)]
    bulk = tuple(path for path in layout.bulk if path not in builds)
    return replace(layout, bulk=bulk, caches=topmost([*layout.caches, *builds]))


def _with_folders(changes: list[Change]) -> set[str]:
    return {path for change in changes for path in (*folders_of(change.path), change.path)}


def _ignore_files_changed(runtime: Runtime, now: str) -> bool:
    changes = runtime.workspace.snapshots.changes(runtime.workspace.original, now)
    return runtime.state.baselined and any(change.path.rpartition("/")[2] == ".gitignore" for change in changes)


def _written_unchanged(runtime: Runtime, known: tuple[str, ...], since_ns: int) -> list[Change]:
    """A build that is up to date writes the same bytes again, which no snapshot shows."""
    workspace = runtime.workspace
    return [
        Change(path, node, node)
        for path, node in workspace.snapshots.files(runtime.state.tree)
        if BUILD_OUTPUT.match_file(path) or is_within(path, known)
        if _written_since(workspace.root / path, since_ns)
    ]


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
