"""A private folder with the project's files in it: it takes snapshots, and is brought to one."""

import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..paths import folders_of
from .disk import is_folder, is_reachable, make_folder, remove_path
from .own_git import GitFiles, write_git_files
from .path_classes import BUILD_OUTPUT
from .project import Project
from .relocation import Relocation
from .snapshots import Change, Node
from .snapshots.limits import FileTooLarge
from .snapshots.restore import restore, writable_folders
from .snapshots.scanner import Scan, Scanner
from .snapshots.scope import Scope
from .snapshots.unpacking import Unpacking

_OBJECT_FILES = (".o", ".obj", ".a", ".so", ".class")


class Tree:
    """It lives in `home`, beside what the sandbox keeps for it. Its snapshots are of the workspace."""

    def __init__(self, project: Project, home: Path) -> None:
        self.project = project
        self.home = home
        self.top = home / "copy"
        self.root = self.top / project.prefix
        self.objects = home / "objects"  # the link through which its git finds the user's objects
        self.may_install = True  # a dependency folder that a command makes is left out of its snapshots
        self.current = ""  # the snapshot that it was last seen to hold
        self.latest = Scan()  # with paths from the top
        self._snapshots = project.snapshots
        self._scanner = Scanner(self.top, project.snapshots)
        self._links = Relocation(project.checkout, self.top)
        self._git_files: GitFiles = {}

    @property
    def exists(self) -> bool:
        return self.top.is_dir()

    @property
    def is_slow_to_make(self) -> bool:
        return not self.exists and self._unpacking.is_large

    def make_in_background(self) -> None:
        """Begins what the first `sync` would have to wait for. Follow it with a `sync`, or with `stop_making`."""
        if not self.exists:
            self._unpacking.begin()

    def stop_making(self) -> None:
        if "_unpacking" in vars(self):
            self._unpacking.close()

    @property
    def secrets(self) -> list[str]:
        """The user's secrets, and the files with a secret's name that it was last seen to hold. From the top."""
        return sorted({*self.project.layout.secrets, *self.latest.secrets})

    def empty_secrets(self, names: Iterable[str]) -> None:
        """Puts an empty file at each of these paths, unless a command has put a link or a folder there."""
        for name in names if self.exists else ():
            path = self.top / name
            with suppress(OSError):
                if self.can_hold_file(name) and not (path.exists() and path.stat().st_size == 0):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.unlink(missing_ok=True)  # it may be a hard link
                    path.touch(0o600)

    def can_hold_file(self, name: str) -> bool:
        path = self.top / name
        is_file_or_absent = not path.is_symlink() and (path.is_file() or not path.exists())
        return is_reachable(self.top, name) and is_file_or_absent

    def snapshot(self, like: str = "") -> str:
        """Takes a snapshot. `like` is the one that it is expected to hold, if that is not `current`."""
        self.current = self.project.inside(self._scan(self.project.whole(like or self.current)))
        return self.current

    def sync(self, snapshot: str) -> None:
        """Brings it to a snapshot, whatever is in the way. A file that changes gets a new time, so builds see it."""
        if not self.exists:
            self._create()
        wanted = self.project.whole(snapshot)
        found = self._scan(wanted)
        for path in self.latest.new:
            self._remove(path)
        changes = self._scope(wanted).changes(self._snapshots, found, wanted)
        self._write(changes)
        self._date_sources_after_builds(changes)
        self.current = snapshot

    def undo(self, paths: Iterable[Path]) -> None:
        """Deletes these files. Those that its last snapshot has are put back as they are there."""
        before = self.project.whole(self.current)
        for path in paths:
            path.unlink(missing_ok=True)
            name = os.path.relpath(path, self.top)
            node = self._snapshots.find(before, name)
            if node:
                self._write([Change(name, None, node)])

    def undo_oversized(self) -> list[str]:
        """Undoes the files that have grown too large for a snapshot, and returns their paths."""
        undone: list[str] = []
        while True:
            try:
                self._scan(self.project.whole(self.current))
            except FileTooLarge as error:
                self.undo([Path(error.path)])
                undone.append(os.path.relpath(error.path, self.root))
            else:
                return undone

    def drop_unnoticed_changes(self) -> None:
        """Looks at every file, and undoes what its last snapshot missed, such as a write through a hard link."""
        self._scanner.scan(self._scope(self.project.whole(self.current)), whole=True)
        self.sync(self.current)

    def sources_in(self, folder: str, snapshot: str = "") -> dict[str, Node]:
        """The files that a snapshot, or else the tree, holds in a folder that is left out. Paths are from the top."""
        node = self._snapshots.lookup(self.project.whole(snapshot or self.current or self.project.start), folder)
        return dict(self._snapshots.files(node.sha, f"{folder}/")) if node and node.is_folder else {}

    def put_back_sources(self, folder: str) -> None:
        """Makes such a folder's sources as the tree held them, after the folder was filled from elsewhere."""
        held = self.sources_in(folder)
        for path in {*self.sources_in(folder, self.project.start), *held}:
            if is_reachable(self.top, path):
                self._remove(path)
        self._write([Change(path, None, node) for path, node in held.items()])

    def update_git(self) -> None:
        """Gives it a git of its own, afresh if the user's has changed or a command has removed it."""
        files = self.project.git_files
        if files and (files is not self._git_files or not (self.top / ".git/HEAD").exists()):
            write_git_files(self.top, files, self.project.git_objects, self.objects)
            self._git_files = files

    def relocate_links(self) -> None:
        """Makes its symlinks lead where they would if it stood in the user's folder. Snapshots do not show that."""
        self.snapshot()
        for path in self.latest.links:
            with writable_folders(self.top, path):
                self._links.relink(self.top / path)

    def _scope(self, expected: str) -> Scope:
        scope = Scope.of(self.project.layout, self.project.whole(self.project.start))
        return scope._replace(may_install=self.may_install)

    def _scan(self, expected: str) -> str:
        self.latest = self._scanner.scan(self._scope(expected))
        if not self.latest.links:
            return self.latest.tree
        changes = self._snapshots.changes(expected, self.latest.tree)
        return self._snapshots.patched(self.latest.tree, map(self._as_the_user_would_have_it, changes))

    def _as_the_user_would_have_it(self, change: Change) -> Change:
        """The change without what `relocate_links` did, and with no link that names this tree's own path."""
        if not (change.new and change.new.is_link):
            return change
        target = self._snapshots.link_target(change.new)
        if change.old and change.old.is_link:
            relocated = self._links.link_target(self.top / change.path, self._snapshots.link_target(change.old))
            if target == relocated:
                return change._replace(new=change.old)
        if Path(target).is_relative_to(self.top):
            in_checkout = self.project.checkout / Path(target).relative_to(self.top)
            return change._replace(new=self._snapshots.put_link(str(in_checkout)))
        return change

    def _write(self, changes: list[Change]) -> None:
        done = set(restore(self.top, self._snapshots, changes, durable=False))
        blocked = [change for change in changes if change not in done]
        for change in blocked:
            parts = (*folders_of(change.path), change.path)
            self._remove(next((part for part in parts if not is_folder(self.top / part)), change.path))
        restore(self.top, self._snapshots, [change._replace(old=None) for change in blocked], durable=False)

    def _remove(self, path: str) -> None:
        with writable_folders(self.top, path):
            remove_path(self.top / path)

    def _date_sources_after_builds(self, changes: list[Change]) -> None:
        """A build that comes in together with its source may be of an older version, and has to be made again."""
        now = time.time_ns()
        for change in changes:
            if change.new and not (BUILD_OUTPUT.matches(change.path) or change.path.endswith(_OBJECT_FILES)):
                os.utime(self.top / change.path, ns=(now, now), follow_symlinks=False)

    @cached_property
    def _unpacking(self) -> Unpacking:
        captured = self.project.captured
        return Unpacking(self._snapshots, captured.files, captured.times, self.top)

    def _create(self) -> None:
        """Writes the captured files, with their times."""
        captured = self.project.captured
        self._unpacking.finish()
        self._scanner.assume(self._scope(captured.files), captured.files)
        self._add_what_no_snapshot_holds()
        for name, mode in captured.folders.items():
            folder = self.top / name
            if is_folder(folder) and stat.S_IMODE(folder.stat().st_mode) != mode:
                folder.chmod(mode)

    @cached_property
    def _empty_folders(self) -> list[str]:
        """The workspace, and the folders of the start that hold no file of its snapshot."""
        captured = self.project.captured
        empty = [name for name in captured.folders if not self._snapshots.lookup(captured.files, name)]
        return [*empty, *folders_of(self.project.prefix)]

    def _add_what_no_snapshot_holds(self) -> None:
        """Adds the start's empty folders, an empty folder for each of its caches, and an empty file for each secret."""
        layout = self.project.captured.layout
        caches = [name for name in layout.caches if (self.project.checkout / name).is_dir()]
        for name in (*self._empty_folders, *caches):
            with suppress(OSError):
                make_folder(self.top, name)
        self.empty_secrets({*layout.secrets, *self.project.layout.secrets})
