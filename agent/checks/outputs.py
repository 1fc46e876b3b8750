"""Tells what a check produces, such as reports, logs and builds, from the files that are somebody's work."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ...store.records import Layout
from ..files.path_classes import BUILD_OUTPUT, REPORTS, is_within, topmost, with_folders
from ..files.snapshots import Change
from ..files.snapshots.restore import write_atomically
from ..files.snapshots.survey import ignored, with_caches, with_installed
from ..files.workspace import Workspace
from ..runtime import Runtime
from .sites import Site

BUSY_LOOKS = 3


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
    written_before: set[str]  # by the try just before this one


def snapshot_without_output(runtime: Runtime, site: Site, evidence: str, began_ns: int) -> str:
    """A snapshot after a check, whose output is a cache from now on."""
    workspace, state, after = runtime.workspace, runtime.state, site.snapshot()
    layout, changes = workspace.layout, workspace.snapshots.changes(state.tree, after)
    if state.baselined and not changes:
        return after
    known = _made_before(workspace)
    if not state.baselined:
        layout = with_installed(layout, site.written_to, workspace.snapshots, state.tree, changes)
        installed = layout.dependencies + layout.repositories
        changes = [change for change in changes if not is_within(change.path, installed)]
        changes += _written_unchanged(runtime, site, (*known, *_written_before(runtime, evidence, site)), began_ns)
    elif any(workspace.objection(c, by_check=True) for c in changes if not is_within(c.path, known)):
        return after

    seen = _footprint(runtime, evidence, site, changes, after, known)
    output = _output_after_the_worker(seen) if state.baselined else _output_at_the_baseline(seen)
    output = _certain(seen, output) if site.is_shared else output
    _remember(workspace, site, known, output & seen.not_from_the_start)
    freed = [change for change in changes if change.old and not output.isdisjoint(_touched([change]))]
    is_new = workspace.log_layout(with_caches(layout, output), freed)
    return site.snapshot() if is_new else after


def leave_out_busy_files(runtime: Runtime) -> None:
    """Makes caches of the ignored files that another program keeps writing, which would void every check."""
    workspace, files = runtime.workspace, runtime.state.files
    if files.edits_in_step < BUSY_LOOKS or _ignore_files_changed(runtime, runtime.state.tree):
        return
    edits = [workspace.changes(move) for move in files.operator_edits[-BUSY_LOOKS:]]
    always = set[str].intersection(*map(_touched, edits))
    is_file = {change.path for change in edits[-1]}.__contains__
    busy = [path for path in always if is_file(path) or BUILD_OUTPUT.match_file(path)]
    busy = [path for path in busy if not workspace.policy.protection(path, existed=True)]
    caches = topmost(ignored(workspace.root, workspace.snapshots, busy))
    freed = [Change(change.path, change.new, None) for change in edits[-1] if is_within(change.path, caches)]
    workspace.log_layout(with_caches(workspace.layout, caches), freed)


def _footprint(
    runtime: Runtime, evidence: str, site: Site, changes: list[Change], now: str, known: tuple[str, ...]
) -> _Footprint:
    workspace, state, snapshots = runtime.workspace, runtime.state, runtime.workspace.snapshots
    paths, files = _touched(changes), {change.path for change in changes}
    created = {path for path in paths if not snapshots.lookup(state.tree, path)}
    start = workspace.original if state.baselined else state.start
    asked = [] if _ignore_files_changed(runtime, now) else [path if path in files else f"{path}/" for path in paths]
    by_git = {path.removesuffix("/") for path in ignored(workspace.root, snapshots, asked)}
    return _Footprint(
        changes,
        created,
        not_from_the_start=created | {path for path in paths if not snapshots.lookup(start, path)},
        ignored=by_git,
        builds=set(filter(BUILD_OUTPUT.match_file, by_git)),
        known_output={path for path in paths if REPORTS.match_file(path) or is_within(path, known)},
        is_second_rewrite=state.checks.rewrites[evidence] > 0,
        written_before=with_folders(_written_before(runtime, evidence, site)),
    )


def _certain(seen: _Footprint, output: set[str]) -> set[str]:
    """The part of the output that cannot be a save of the operator's: it has a known name, or was written twice."""
    twice = seen.written_before & (seen.not_from_the_start | seen.ignored)
    return (output & (seen.known_output | seen.builds)) | (twice & (output | seen.not_from_the_start))


def _written_before(runtime: Runtime, evidence: str, site: Site) -> list[str]:
    checks = runtime.state.checks
    move = checks.last_rewrite if site.is_shared and checks.rewrites[evidence] else None
    return [change.path for change in runtime.workspace.changes(move)] if move else []


def _output_at_the_baseline(seen: _Footprint) -> set[str]:
    """Takes as output what is new, and what is ignored and always rewritten. A formatter rewrites a file only once."""
    disposable = _touched([change for change in seen.changes if seen.is_second_rewrite or not change.old])
    return seen.known_output | seen.created | seen.builds | (seen.ignored & disposable)


def _output_after_the_worker(seen: _Footprint) -> set[str]:
    """Takes less as output, since the worker's code ran in the check, and what that destroys must stay restorable."""
    around_known = _touched([change for change in seen.changes if change.path in seen.known_output])
    output = seen.known_output | (seen.created & (seen.ignored | around_known))
    if seen.is_second_rewrite:
        output |= seen.builds | (seen.ignored & seen.not_from_the_start)
    destroyed = [change for change in seen.changes if change.old and not (change.new and change.path in output)]
    return output - _touched(destroyed)


def with_large_output(layout: Layout, workspace: Workspace) -> Layout:
    """The layout with earlier runs' builds as caches and not as bulk, so that they stay writable at any size."""
    known = _made_before(workspace)
    builds = [path for path in layout.large_ignored if is_within(path, known) and BUILD_OUTPUT.match_file(path)]
    large_ignored = tuple(path for path in layout.large_ignored if path not in builds)
    return with_caches(replace(layout, large_ignored=large_ignored), builds)


def _touched(changes: list[Change]) -> set[str]:
    return with_folders(change.path for change in changes)


def _ignore_files_changed(runtime: Runtime, now: str) -> bool:
    changes = runtime.workspace.snapshots.changes(runtime.workspace.original, now)
    return runtime.state.baselined and any(change.path.rpartition("/")[2] == ".gitignore" for change in changes)


def _written_unchanged(runtime: Runtime, site: Site, known: tuple[str, ...], since_ns: int) -> list[Change]:
    """The output that was written again with the same bytes, as by a build that is up to date."""
    workspace = runtime.workspace
    return [
        Change(path, node, node)
        for path, node in workspace.snapshots.files(runtime.state.tree)
        if BUILD_OUTPUT.match_file(path) or is_within(path, known)
        if _written_since(site.written_to / path, since_ns)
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


def _remember(workspace: Workspace, site: Site, known: tuple[str, ...], made: set[str]) -> None:
    if made:
        tops = workspace.root, site.written_to
        present = [path for path in topmost([*known, *made]) if any((top / path).exists() for top in tops)]
        workspace.outputs_file.parent.mkdir(exist_ok=True)
        write_atomically(workspace.outputs_file, [json.dumps(present).encode()], None)
