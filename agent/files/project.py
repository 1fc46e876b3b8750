"""The user's project, as the private trees that are made from it know it.

For a run on a branch that is the whole repository, as it was captured when the command was typed. For any other it is
the workspace alone, as it is when it is first needed. A tree holds the whole project, and a run's snapshots hold only
its workspace, so `whole` and `inside` lead from one to the other.
"""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import astuple, replace

from ...store.errors import UserError
from ...store.git import Git
from ...store.records import Layout, StartingPoint
from ..paths import topmost
from .capture import Capture, capture, git_files_for, own_repository
from .git_plumbing import ignore_files_of, ignored_from_above, ignored_in_snapshot
from .own_git import GitFiles
from .path_classes import is_dot_env
from .snapshots import Change, Snapshots
from .snapshots.restore import on_disk
from .snapshots.scanner import Scanner


class Project:
    def __init__(
        self, snapshots: Snapshots, workspace: str, point: StartingPoint | None = None, printed_to: Collection[str] = ()
    ) -> None:
        self.snapshots = snapshots
        self.point = point
        self.workspace = Path(workspace)
        self.checkout = Path(point.checkout if point else workspace)
        self.prefix = "".join(f"{part}/" for part in self.workspace.relative_to(self.checkout).parts)
        self.layout = Layout()  # from the top of the project; it only grows
        self.start = ""  # the workspace's starting snapshot, once it is known
        self.written: Collection[str] = ()  # the snapshots in which an unfinished run may have written to the folder
        self.surroundings = ""  # a snapshot with the files around the workspace, if not the captured ones
        self._printed_to = printed_to
        self._ignored: dict[object, bool] = {}
        self._git_files: GitFiles | None = None
        self._git_times: object = None

    @cached_property
    def scanner(self) -> Scanner:
        """Scans the user's own folder."""
        return Scanner(self.checkout, self.snapshots)

    @cached_property
    def captured(self) -> Capture:
        if self.point:
            return Capture.load(self.snapshots, self.point.tree)
        self.check_is_there()
        self.snapshots.create()
        self._git_times = self._git_change_times()
        return capture(self.checkout, self.snapshots, self.git_dir, self.scanner, self._printed_to, self._is_workers)

    def begin(self) -> str:
        """Takes the captured layout and files as the start, and returns the workspace's snapshot."""
        layout = self.captured.layout
        if self.point:  # a branch cannot hold a change to a nested repository, so those are read-only
            nested = [name.removesuffix("/.git") for name in layout.repositories if name != ".git"]
            layout = replace(layout, large_ignored=(*layout.large_ignored, *nested), repositories=(".git",))
        self.layout = merge_layouts(self.layout, layout)
        self.start = self.start or self.inside(self.captured.files)
        return self.start

    def check_is_there(self) -> None:
        """Refuses to go on without the user's folder, whose dependencies and git objects the trees use."""
        if self.point and not os.path.lexists(self.checkout / ".git"):
            raise UserError(f"The checkout {self.checkout} was moved or deleted. Put it back to go on.")
        if not self.checkout.is_dir():
            raise UserError(f"The workspace {self.checkout} is gone. Put it back, or `goalkeep forget` the run.")

    # Between the workspace and the whole project

    def whole(self, snapshot: str, surroundings: str = "") -> str:
        if not self.prefix:
            return snapshot
        surroundings = surroundings or self.surroundings or self.captured.files
        return self.snapshots.with_subtree(surroundings, self.prefix[:-1], snapshot)

    def inside(self, whole: str) -> str:
        return self.snapshots.subtree(whole, self.prefix[:-1])

    def paths_inside(self, paths: Iterable[str]) -> tuple[str, ...]:
        """Those that lie in the workspace, as paths from there."""
        return tuple(path.removeprefix(self.prefix) for path in paths if path.startswith(self.prefix))

    @property
    def layout_inside(self) -> Layout:
        return Layout(*map(self.paths_inside, astuple(self.layout)))

    def extend_layout(self, inside: Layout) -> None:
        from_the_top = [tuple(self.prefix + path for path in paths) for paths in astuple(inside)]
        self.layout = merge_layouts(self.layout, Layout(*from_the_top))

    # What git knows

    @cached_property
    def git(self) -> Git | None:
        """Git, if the project is the top of a repository."""
        return own_repository(self.checkout)

    @cached_property
    def git_dir(self) -> Path:
        """The repository whose lists of ignored files count. Without one, the snapshots' store stands in."""
        return self.git.git_dir() if self.git else self.snapshots.folder

    @cached_property
    def git_objects(self) -> Path | None:
        """The user's objects, which the trees' own git borrows unless the project is only a part of the repository."""
        return self.git and self.git.path("objects")

    @property
    def git_files(self) -> GitFiles:
        return self._git_files or self.captured.git_files

    def follow_head(self) -> None:
        """Gives the trees' own git the user's HEAD and index, if those have changed."""
        times = self._git_change_times()
        if times == self._git_times:
            return
        self._git_times = times
        vars(self).pop("tracked", None)
        with suppress(UserError):  # git may be busy there, and the next change will be followed
            self._git_files = git_files_for(Git(self.checkout), self.layout, is_top=self.git is not None)

    @cached_property
    def tracked(self) -> frozenset[str] | None:
        """The paths that git has, from the top of the project. None if no repository covers the workspace."""
        git = Git(self.checkout)
        if self.point and git.has_commit(self.point.commit):
            return frozenset([*git.paths_in(self.point.commit), *self.captured.added])
        if self.point:  # the repository was cloned afresh, so this is what that commit would hold today
            paths = self.snapshots.paths(self.captured.files)
            ignored = ignored_in_snapshot(self.git_dir, self.snapshots, self.captured.files, paths)
            return frozenset(paths).difference(ignored).union(git.paths_in("HEAD"))
        listed = git.ask("ls-files", "-z")
        if listed is None or (not listed and git.ask("check-ignore", ".") is not None):
            return None
        return frozenset(listed.split("\0")[:-1])

    @cached_property
    def tracked_in_nested(self) -> frozenset[str]:
        """The paths that its submodules and other nested repositories have, from the top of the project."""
        paths: list[str] = []
        for name in set(self.layout.repositories) - {".git"}:
            folder = name.removesuffix(".git")
            listed = Git(self.checkout / folder).ask("ls-files", "-z") or ""
            paths += [folder + path for path in listed.split("\0")[:-1]]
        return frozenset(paths)

    def is_tracked(self, path: str) -> bool:
        """Whether git has this path of the workspace."""
        return self.prefix + path in (self.tracked or ())

    def ignored(self, snapshot: str, paths: Iterable[str]) -> set[str]:
        """The untracked paths of the workspace that a snapshot has git ignore. A folder needs a last slash."""
        untracked = [path for path in paths if not self.is_tracked(path)]
        if not untracked:
            return set()
        whole = self.whole(snapshot)
        keys = {path: self._ignore_key(whole, self.prefix + path) for path in untracked}
        unknown = [self.prefix + path for path in untracked if keys[path] not in self._ignored]
        if unknown:
            found = ignored_in_snapshot(self.git_dir, self.snapshots, whole, unknown)
            if not self.point and not self.git and self.tracked is not None:
                found |= ignored_from_above(self.checkout, unknown)
            self._ignored |= {self._ignore_key(whole, path): path in found for path in unknown}
        return {path for path in untracked if self._ignored[keys[path]]}

    def off_branch(self, snapshot: str) -> list[Change]:
        """The changes since the start that a result branch will not hold.

        What git did not track stays off if it is ignored now. So does what was there at the start: it was ignored
        then, and the worker must not publish it by editing .gitignore.
        """
        if not self.point:
            return []
        changes = self.snapshots.changes(self.start, snapshot)
        untracked = [change for change in changes if not self.is_tracked(change.path)]
        ignored = self.ignored(snapshot, [change.path for change in untracked if not change.old])
        return [
            change for change in untracked if change.old or change.path in ignored or _is_git_or_secret(change.path)
        ]

    def as_delivered(self, snapshot: str) -> str:
        """The files as the user will get them, which are those that the checks must judge."""
        return self.snapshots.patched(snapshot, [change.reversed() for change in self.off_branch(snapshot)])

    def _is_workers(self, path: str) -> bool:
        """Whether the folder has this file from the run, and not from the user."""
        versions = {self.snapshots.find(snapshot, path) for snapshot in self.written if snapshot} - {None}
        if not versions or self.snapshots.find(self.start, path):
            return False
        return on_disk(self.checkout / path) in versions

    def _ignore_key(self, whole: str, path: str) -> object:
        """All that decides whether git ignores a path: the path, and each .gitignore above it."""
        return path, *(self.snapshots.find(whole, name) for name in ignore_files_of(path))

    @cached_property
    def _followed_files(self) -> list[Path]:
        """The files that change with the user's HEAD or index."""
        git_dir = Git(self.checkout).ask("rev-parse", "--absolute-git-dir")
        return [Path(git_dir, name) for name in ("HEAD", "index", "logs/HEAD")] if git_dir else []

    def _git_change_times(self) -> object:
        return [file.stat().st_ctime_ns for file in self._followed_files if file.exists()]


def merge_layouts(layout: Layout, more: Layout) -> Layout:
    pairs = zip(astuple(layout), astuple(more), strict=True)
    return Layout(*(topmost([*first, *second]) for first, second in pairs))


def _is_git_or_secret(path: str) -> bool:
    parts = path.lower().split("/")
    return ".git" in parts or is_dot_env(parts[-1])
