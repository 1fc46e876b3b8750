"""Where a check's commands run: on an overlay layer of their own or, failing that, in the workspace itself."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from ...store.records import TreeDiff
from ..files.path_classes import folders_of, is_within
from ..files.snapshots import Change
from ..files.snapshots.restore import is_reachable, restore
from ..files.snapshots.walks import Scan
from ..runtime import Runtime
from ..sandbox.layers import Stack, empty_folders, merge

MOST_TOUCHED_TRIES = 5

T = TypeVar("T")


class InPlace:
    """Runs a check in the workspace itself, where its writes cannot be told from what the operator saves meanwhile."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._workspace = runtime, runtime.workspace
        self.tree = runtime.state.tree  # the files that commands see now
        self.written_to = self._workspace.root
        self.is_shared = self._workspace.is_shared  # whether someone else may write there too

    @contextmanager
    def opened(self) -> Generator[None]:
        with self._workspace.heartbeat.beating():
            yield

    def recover(self) -> bool:
        """Tidies up after a crash in a check. Tells whether that check is known to have written nothing."""
        return False

    def stack(self, *, discard_writes: bool) -> Stack | None:
        """The layers that a command finds in the workspace's place, if any."""
        return self._runtime.sandbox.discarding_stack() if discard_writes else None

    def find(self, path: Path) -> Path:
        """The file on disk that the check's commands would find at a path."""
        return self._workspace.location.source(path)

    def trial(self, changes: list[Change], run: Callable[[], T]) -> T:
        """Swaps other files in for `run`. If the runner dies meanwhile, recovery puts the real ones back.

        A stand-in that changes was either saved by a person, which must stay, or rewritten by the command, which must
        not. Only the command will do it a second time.
        """
        result, saved = self._swapped(changes, run)
        if saved and self.is_shared:
            try:
                again = {change.path for change in self._swapped(changes, run)[1]}
                saved = [change for change in saved if change.path not in again]
            finally:
                restore(self._workspace.root, self._workspace.snapshots, saved)
        return result

    def is_void(self) -> bool:
        """Whether the operator is known to have changed files, so that the check may have seen old and new mixed."""
        return False

    def snapshot(self) -> str:
        """The files as the check has left them."""
        return self._workspace.snapshot()

    def keep_writes(self) -> None:
        """Makes the workspace what the latest `snapshot` found."""

    def _swapped(self, changes: list[Change], run: Callable[[], T]) -> tuple[T, list[Change]]:
        """Runs one trial. Also gives the changes from the real files to what was written over their stand-ins."""
        workspace, seen, written = self._workspace, self.tree, list[Change]()
        real = workspace.state.tree
        swap = workspace.restore("trial", workspace.move_by(changes))
        try:
            self.tree = swap.tree
            result, after = run(), workspace.snapshot_of(swap.paths)
            altered = {change.path for change in workspace.changes(TreeDiff(swap.tree, after))} & set(swap.paths)
            written = [change for change in workspace.changes(TreeDiff(real, after)) if change.path in altered]
        finally:
            self.tree = seen
            workspace.restore("put_back", TreeDiff(workspace.snapshots.patched(swap.tree, written), real))
        return result, written


class OnLayer:
    """Sends a check's writes to a fresh layer, so whatever changes in the workspace meanwhile is the operator's."""

    is_shared = False

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._workspace = runtime, runtime.workspace
        self._layer = runtime.sandbox.layer("check")
        self._being_kept = self._layer.folder / "being-kept"  # there once writes may have reached the workspace
        self._beneath: tuple[Path, ...] = (self._workspace.root,)
        self._stand_ins: tuple[Path, ...] = ()
        self._written, self._opened_ns = Scan(), 0
        self.tree, self.written_to = runtime.state.tree, self._layer.files

    @contextmanager
    def opened(self) -> Generator[None]:
        self._layer.emptied().files.chmod(self._workspace.root.stat().st_mode)
        self._opened_ns = self._layer.files.stat().st_ctime_ns
        yield
        self._layer.remove()

    def recover(self) -> bool:
        return self._layer.files.exists() and not self._being_kept.exists()

    def stack(self, *, discard_writes: bool) -> Stack | None:
        if discard_writes:
            return Stack(self._workspace.root, (*self._beneath, self._layer.files, *self._stand_ins))
        return Stack(self._workspace.root, self._beneath, self._layer)

    def find(self, path: Path) -> Path:
        return path

    def trial(self, changes: list[Change], run: Callable[[], T]) -> T:
        """Lays other files over the workspace for `run`, whose commands must discard their writes."""
        snapshots, seen, layer = self._workspace.snapshots, self.tree, self._runtime.sandbox.layer("trial").emptied()
        try:
            self.tree, self._stand_ins = snapshots.patched(seen, changes), (layer.files,)
            layer.cover(snapshots, changes, self._deleted(changes))
            return run()
        finally:
            self.tree, self._stand_ins = seen, ()
            layer.remove()

    def is_void(self) -> bool:
        workspace, state = self._workspace, self._runtime.state
        if not workspace.is_shared:
            return False
        is_edited = workspace.snapshot() != state.tree
        # A stash that was popped in time leaves the same bytes. So does a program that only touches files, for ever.
        was_touched = workspace.latest.newest_ns > self._opened_ns and state.checks.interruptions < MOST_TOUCHED_TRIES
        return is_edited or was_touched

    def snapshot(self) -> str:
        self._written = self._workspace.scan_layer(self._layer.files, self._workspace.state.tree)
        return self._written.tree

    def keep_writes(self) -> None:
        workspace, written = self._workspace, self._written
        changes = workspace.changes(TreeDiff(workspace.state.tree, written.tree))
        with workspace.heartbeat.beating():
            self._being_kept.touch()
            restore(workspace.root, workspace.snapshots, changes)
            kept = self._keep_caches([path for path in written.left_out if path not in workspace.latest.secrets])
        workspace.snapshot_of([*kept, *(change.path for change in changes)])

    def _keep_caches(self, paths: list[str]) -> list[str]:
        """Moves what no snapshot holds out of the layer. Gives the paths that went into the workspace."""
        root, layer = self._workspace.root, self._layer.files
        merge(layer, root, paths)
        for folder in empty_folders(layer):
            if is_reachable(root, folder):
                with suppress(OSError):
                    (root / folder).mkdir(parents=True, exist_ok=True)
        return paths

    def _deleted(self, changes: list[Change]) -> list[str]:
        """The files that `changes` delete, and the folders that this empties, unless something is mounted in one."""
        workspace, layout = self._workspace, self._workspace.layout
        mounted = (*layout.dependencies, *layout.large_ignored, *layout.repositories, *workspace.latest.secrets)
        files = [change.path for change in changes if not change.new]
        folders = {folder for path in files for folder in folders_of(path)}
        emptied = (folder for folder in folders if not workspace.snapshots.lookup(self.tree, folder))
        return [*files, *(folder for folder in emptied if not any(is_within(path, (folder,)) for path in mounted))]


Site = InPlace | OnLayer
