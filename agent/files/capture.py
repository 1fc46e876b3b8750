"""Captures the user's project: all that is needed to make private trees of it, however the folder changes later."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ...store.errors import UserError
from ...store.git import SUBMODULE_MODE, Git
from ...store.records import Layout
from ..paths import is_within, topmost
from .git_plumbing import ignored_in_folder
from .own_git import GitFiles, read_git_files
from .path_classes import CACHE_FOLDERS, DEPENDENCY_MARKS, UNTRUSTED_CACHES, is_dot_env
from .secrets import SecretFinder, files_with_secrets
from .snapshots import Change, Node, Snapshots
from .snapshots.scanner import Scanner, snapshot_of_paths
from .snapshots.scope import Scope
from .snapshots.survey import survey
from .snapshots.trees import EMPTY_TREE
from .subfolder_git import read_subfolder_git

_INVENTORY = "goalkeep-manifest"


@dataclass(frozen=True)
class Capture:
    """Paths are from the top of the project."""

    files: str  # the snapshot
    layout: Layout
    folders: dict[str, int]  # their modes
    times: dict[str, int]  # when each file and folder was last modified, in nanoseconds
    git_files: GitFiles  # empty if no repository covers the project
    marked: tuple[str, ...] = ()  # the files whose changes the user has told git to pass over
    added: tuple[str, ...] = ()  # the files that count as git's, though the start's commit may lack them

    def store(self, snapshots: Snapshots) -> str:
        """Saves all of it as one snapshot, with everything but the files under `.git`."""
        inventory = {
            "layout": msgspec.to_builtins(replace(self.layout, secrets=())),
            "secrets": self.layout.secrets,
            "folders": self.folders,
            "times": self.times,
            "marked": self.marked,
            "added": self.added,
        }
        own = {**self.git_files, _INVENTORY: json.dumps(inventory).encode()}  # not msgspec: a name may not be UTF-8
        with snapshots.objects.batch():
            added = [Change(f".git/{name}", None, _put_file(snapshots, data)) for name, data in own.items()]
        return snapshots.patched(self.files, added)

    @classmethod
    def load(cls, snapshots: Snapshots, stored: str) -> Capture:
        own = dict(snapshots.files(snapshots.subtree(stored, ".git")))
        git_files = {name: snapshots.objects.read_whole(node.sha) for name, node in own.items()}
        inventory = json.loads(git_files.pop(_INVENTORY))
        layout = replace(msgspec.convert(inventory["layout"], Layout), secrets=tuple(inventory["secrets"]))
        dropped = [*(f".git/{name}" for name in own), *layout.secrets]
        files = snapshots.patched(stored, [Change(path, None, None) for path in dropped])
        marked = tuple(inventory.get("marked", ()))
        added = tuple(inventory.get("added", ()))
        return cls(files, layout, inventory["folders"], inventory["times"], git_files, marked, added)


def capture(
    checkout: Path,
    snapshots: Snapshots,
    git_dir: Path,
    scanner: Scanner,
    printed_to: Collection[str] = (),
    is_workers: Callable[[str], bool] = lambda _: False,
) -> Capture:
    """Reads only the files that have changed since the last capture. `printed_to` take goalkeep's own output.

    `is_workers` says which files a run has made itself. A key that it made for a test is no secret of the user's.
    """
    finder = SecretFinder(checkout)
    layout = survey(
        checkout,
        is_ignored=lambda path: bool(ignored_in_folder(git_dir, checkout, [path])),
        secrets_among=lambda paths: [path for path in finder.secrets_among(paths) if not is_workers(path)],
    )
    layout = replace(layout, secrets=files_with_secrets(checkout, layout.secrets))
    layout = replace(layout, caches=topmost([*layout.caches, *printed_to]))
    left_out = frozenset(path for path in layout.left_out if not (checkout / path).is_symlink())
    tracked = finder.tracked_in(checkout)
    scanner.recall()
    scan = scanner.scan(Scope(left_out, _tracked_among_generated(checkout, snapshots, layout, tracked)), whole=True)
    scanner.remember()
    files = snapshots.patched(scan.tree, [Change(path, None, None) for path in layout.secrets])
    git = own_repository(checkout)
    nested = [f"{folder}/.git" for folder in _submodules(git)] if git else []
    layout = replace(layout, repositories=topmost([*layout.repositories, *nested]))
    git_files = git_files_for(Git(checkout), layout, is_top=git is not None) if git or tracked else {}
    marked = tuple(path for path in git.marked() if snapshots.find(files, path)) if git else ()
    return Capture(files, layout, dict(scanner.folder_modes), dict(scanner.times), git_files, marked)


def own_repository(checkout: Path) -> Git | None:
    """Git, if this folder is the top of a repository that it can use."""
    git = Git(checkout)
    is_top = os.path.lexists(checkout / ".git") and git.ask("rev-parse", "--show-cdup") == ""
    return git if is_top else None


def git_files_for(git: Git, layout: Layout, *, is_top: bool) -> GitFiles:
    nested = [path.removesuffix("/.git") for path in layout.repositories]
    withheld = {*layout.secrets, *nested}

    def is_withheld(path: str) -> bool:
        return is_within(path, withheld) or path in layout.caches or _is_bytecode(path)

    unlisted = layout.large_ignored  # without mounts these are symlinks, which a pattern such as `data/` does not match
    files: GitFiles = {}
    if is_top:
        files = read_git_files(git, is_withheld)
    else:
        unlisted = (*unlisted, *withheld)
        with suppress(UserError):  # there is no repository above, or it lacks objects
            files = read_subfolder_git(git, lambda path: is_withheld(path) or is_dot_env(Path(path).name))
    if files:
        files["info/exclude"] += b"".join(os.fsencode(f"/{name}\n") for name in unlisted)
    return files


def _tracked_among_generated(checkout: Path, snapshots: Snapshots, layout: Layout, tracked: frozenset[str]) -> str:
    """A snapshot of what git tracks in dependency folders and caches, which is source all the same.

    An environment that was committed whole is not: its files name its own path, and are rewritten for each tree.
    """
    generated = {*layout.dependencies, *layout.caches}
    generated -= {folder for folder in generated for mark in DEPENDENCY_MARKS if f"{folder}/{mark}" in tracked}
    paths: list[str] = []
    for path in tracked:
        folder = path.rpartition("/")[0]
        is_hidden = is_within(folder, generated) or not CACHE_FOLDERS.isdisjoint(folder.split("/"))
        if is_hidden and not _is_bytecode(path):
            paths.append(path)
    return snapshot_of_paths(checkout, snapshots, EMPTY_TREE, paths)


def _is_bytecode(path: str) -> bool:
    return any(part in UNTRUSTED_CACHES for part in path.split("/"))


def _submodules(git: Git) -> list[str]:
    """Their folders, whether or not they are checked out."""
    if not (git.folder / ".gitmodules").exists():
        return []
    rows = git.fields("ls-files", "--stage", "-z")
    return [row.partition("\t")[2] for row in rows if row.startswith(SUBMODULE_MODE)]


def _put_file(snapshots: Snapshots, data: bytes) -> Node:
    return Node(stat.S_IFREG | 0o644, snapshots.objects.put(data))
