"""Keeps the user's folder in step with a run that is not on a branch.

The log has the run's files, and the snapshot that the folder last held. What differs from that in the folder was saved
by the user, and what differs from it in the run's files is the worker's. Nothing has to be guessed.
"""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress

from ...store import events as ev
from ...store.errors import UserError
from ...store.records import Layout, TreeDiff
from ...store.text import some
from ..paths import folders_of, topmost, with_folders
from .disk import DRAFT
from .git_plumbing import merge_file
from .path_classes import BUILD_OUTPUT
from .secrets import DENY_LISTS, SecretFinder, files_with_secrets
from .snapshots import Change, Snapshots
from .snapshots.restore import on_disk, restore
from .snapshots.scanner import snapshot_of_paths
from .snapshots.scope import Scope
from .snapshots.survey import is_dependency
from .workspace import Workspace

BUSY_CHANGES = 3  # in a row, after which an ignored file is no longer brought in
MOST_TRIES = 3  # to write to files that are being saved at the same moment


class Folder:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._state = workspace.state
        self._project = workspace.project
        self._snapshots = workspace.snapshots
        self._changes_in_a_row = Counter[str]()

    def sync(self, *, whole: bool) -> None:
        """Brings the user's saves into the run's files, and writes the run's changes to the folder.

        With `whole` it looks at every file, and does not rely on being told of changes.
        """
        self._remove_drafts()
        self._project.follow_head()
        blocked: list[str] = []
        for _ in range(MOST_TRIES):
            blocked = self._exchange(self._scan(whole=whole))
            if not blocked:
                return
            whole = True
        raise UserError(
            f"{some(blocked)} could not be written in {self._project.workspace}. Move away what is in its place."
        )

    def sync_paths(self, paths: Collection[str], *, write: bool = True) -> list[str]:
        """As `sync`, but it looks only at these paths and at those to be written. Returns those that it could not."""
        self._remove_drafts()
        return self._exchange(self._look_at(paths), write=write)

    def with_saves(self, paths: Collection[str] | None) -> str:
        """The run's files with the user's saves in them, at these paths or at all. It logs and writes nothing."""
        if paths is None:
            self._project.scanner.recall()
            found = self._project.scanner.scan(self._scope_without_secrets()).tree
        else:
            found = self._look_at(paths)
        incoming, _ = self._incoming(found)
        return self._snapshots.patched(self._state.tree, incoming)

    def _look_at(self, paths: Collection[str]) -> str:
        self._project.check_is_there()  # or each file would seem to have been deleted
        last_held = self._state.files.folder
        due = [*self._changes(last_held, self._state.tree), *self._being_written()]
        looked_at = {*paths, *(change.path for change in due)}
        return snapshot_of_paths(self._project.workspace, self._snapshots, last_held, looked_at)

    def _scan(self, *, whole: bool) -> str:
        """Takes the folder's snapshot. New dependency folders, secrets and files that never rest join the layout."""
        scan = self._project.scanner.scan(self._scope_without_secrets(), whole=whole)
        root = self._project.workspace
        known = self._workspace.scope.left_out
        installed = [path for path in scan.left_out if path not in known and is_dependency(f"{root}/{path}")]
        secrets = (*files_with_secrets(root, scan.secrets), *self._newly_denied(scan.tree))
        busy = self._busy_paths(scan.tree)
        self._workspace.extend_layout(Layout(dependencies=tuple(installed), caches=busy, secrets=secrets))
        return scan.tree

    def _scope_without_secrets(self) -> Scope:
        finder = SecretFinder(self._project.workspace)

        def is_users_secret(path: str) -> bool:
            if not finder.is_secret(path):
                return False
            own = [self._snapshots.find(snapshot, path) for snapshot in (self._state.tree, self._state.files.folder)]
            own += [change.new for change in self._being_written() if change.path == path]
            return on_disk(self._project.workspace / path) not in own

        return self._workspace.scope._replace(is_withheld=is_users_secret)

    def _newly_denied(self, found: str) -> list[str]:
        """The files that are denied to Claude Code, if the user has just changed the list of those."""
        saves = self._changes(self._state.files.folder, found)
        if not any(save.path.endswith(DENY_LISTS) for save in saves):
            return []
        return list(filter(SecretFinder(self._project.workspace).is_denied, self._snapshots.paths(found)))

    def _busy_paths(self, found: str) -> tuple[str, ...]:
        """The ignored files, and folders of builds or logs, that another program keeps writing."""
        files = {change.path for change in self._changes(self._state.files.folder, found)}
        folders = [folder for folder in with_folders(files) - files if BUILD_OUTPUT.matches(folder)]
        self._changes_in_a_row = Counter({path: self._changes_in_a_row[path] + 1 for path in (*files, *folders)})
        busy = [
            path if path in files else f"{path}/"
            for path, changes in self._changes_in_a_row.items()
            if changes >= BUSY_CHANGES and not self._workspace.policy.protection(path, existed=True)
        ]
        return topmost(path.removesuffix("/") for path in self._project.ignored(self._workspace.original, busy))

    def _incoming(self, found: str) -> tuple[list[Change], tuple[str, ...]]:
        base = self._last_held(found)
        return merge(self._snapshots, self._changes(base, found), self._changes(base, self._state.tree))

    def _exchange(self, found: str, *, write: bool = True) -> list[str]:
        """Logs the saves, writes the rest, and returns the paths that no longer held the bytes expected."""
        journal = self._workspace.journal
        files = self._state.files
        incoming, conflicts = self._incoming(found)
        target = self._snapshots.patched(self._state.tree, incoming)
        outgoing = self._changes(found, target) if write else []
        events: list[ev.Event] = []
        if incoming:
            edit = TreeDiff(self._state.tree, target)
            events.append(ev.OperatorEdited(edit, self._snapshots.describe(incoming), conflicts))
        if not outgoing:
            if files.syncing or self._changes(files.folder, found):
                journal.append(*events, ev.Synced(found))
            return []
        journal.append(*events, ev.Syncing(TreeDiff(found, self._snapshots.patched(found, outgoing))))
        written = restore(self._project.workspace, self._snapshots, outgoing)
        journal.append(ev.Synced(self._snapshots.patched(found, written)))
        return sorted({change.path for change in outgoing} - {change.path for change in written})

    def _last_held(self, found: str) -> str:
        """What the folder held before the user's saves. That includes the writes which a crash kept from the log."""
        find = self._snapshots.find
        arrived = [change for change in self._being_written() if find(found, change.path) == change.new]
        return self._snapshots.patched(self._state.files.folder, arrived)

    def _being_written(self) -> list[Change]:
        intent = self._state.files.syncing
        return self._workspace.changes(intent) if intent else []

    def _remove_drafts(self) -> None:
        for change in self._being_written():
            with suppress(OSError):
                (self._project.workspace / change.path).with_name(DRAFT).unlink()

    def _changes(self, before: str, after: str) -> list[Change]:
        return self._workspace.scope.changes(self._snapshots, before, after)


def merge(snapshots: Snapshots, saves: list[Change], work: list[Change]) -> tuple[list[Change], tuple[str, ...]]:
    """The changes that bring the user's saves into the worker's files, and the paths that conflicted."""
    by_worker = {change.path: change for change in work}
    incoming: list[Change] = []
    conflicts: list[str] = []
    for save in saves:
        own = by_worker.pop(save.path, None)
        if own is None:
            incoming.append(save)
        elif own.new != save.new:
            merged = merge_file(snapshots, save.old, own.new, save.new)
            if merged is None:
                conflicts.append(save.path)
            incoming.append(Change(save.path, own.new, merged or save.new))
    saved_files = {save.path for save in saves if save.new}
    saved_folders = {folder for path in saved_files for folder in folders_of(path)}
    for path, own in by_worker.items():  # one has made a file where the other has made a folder
        if own.new and (path in saved_folders or not saved_files.isdisjoint(folders_of(path))):
            incoming.append(Change(path, own.new, None))
            conflicts.append(path)
    return [change for change in incoming if change.old != change.new], tuple(sorted(conflicts))
