"""Captures the start of runs on a branch: the checkout as it is when the command is typed.

The files become one snapshot, from which any number of runs can each make a copy later. Uncommitted work also
becomes a commit, and a ref keeps the commits that the start needs.
"""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from ....store.errors import UserError
from ....store.git import Git, find_checkout
from ....store.home import Home
from ....store.records import Layout, StartingPoint
from ..path_classes import BUILD_OUTPUT, is_within, topmost
from ..snapshots import Change, Snapshots
from ..snapshots.scanner import Scanner
from ..snapshots.survey import survey
from ..snapshots.walks import Scan
from .commits import Files, scratch_index
from .inventory import INVENTORY, describe_checkout, put_file, read_inventory
from .own_repository import repository_files
from .preconditions import check_can_branch
from .uncommitted import commit_to_keep, commit_uncommitted, fit_index_to_copy, submodules, uncommitted_files

TRIES = 3  # to capture a checkout whose HEAD moves meanwhile


@contextmanager
def capture_start(home: Home, workspace: str, printed_to: Iterable[str] = ()) -> Generator[StartingPoint]:
    """Gives the start, or raises a start error. Log its runs inside the block, before a `forget` can delete it."""
    git = Git(find_checkout(workspace))
    snapshots = Snapshots(home.snapshots(str(git.folder)))
    output = [os.path.relpath(Path(workspace, name), git.folder) for name in printed_to]
    with snapshots.in_use():
        point = _capture_with_steady_head(git, home, snapshots, os.path.relpath(workspace, git.folder), output)
        try:
            yield point
        except BaseException:
            release_start(point)
            raise


@contextmanager
def temporary_start(home: Home, workspace: str) -> Generator[StartingPoint]:
    """A start for a copy that is thrown away at the end of the block. It leaves no ref behind."""
    with capture_start(home, workspace) as point:
        yield point
    release_start(point)


def at_commit(snapshots: Snapshots, point: StartingPoint, commit: str, files: Files) -> StartingPoint:
    """The start as it would be after checking out `commit`, which follows it and changes these files."""
    with scratch_index(Git(point.checkout)) as (git, index):
        if old := snapshots.find(point.tree, ".git/index"):
            index.write_bytes(snapshots.objects.read_whole(old.sha))
        git.run("read-tree", "--reset", "-i", commit)  # it keeps what the index knows of the other files
        own = {".git/HEAD": f"{commit}\n".encode(), ".git/index": index.read_bytes()}
    files = {**files, **{path: put_file(snapshots, data) for path, data in own.items()}}
    return replace(with_files(snapshots, point, files), head=commit, commit=commit)


def keep_start(point: StartingPoint) -> StartingPoint:
    """Gives a start that was derived from another a ref of its own."""
    Git(point.checkout).run("update-ref", start_ref(point.id), point.commit)
    return point


def release_start(point: StartingPoint) -> None:
    """Deletes the start's ref, if the checkout is still there."""
    with suppress(UserError):
        Git(point.checkout).run("update-ref", "-d", start_ref(point.id))


def start_ref(name: str) -> str:
    return f"refs/goalkeep/starts/{name}"


def with_files(snapshots: Snapshots, point: StartingPoint, files: Files) -> StartingPoint:
    """The same start with these files put in. They count as modified when a copy is made, so builds see them as new."""
    inventory = read_inventory(snapshots, point.tree)
    emptied = {os.path.dirname(path) for path, node in files.items() if node is None}  # noqa: PTH120
    folders = {
        name: mode for name, mode in inventory.folders.items() if not any(is_within(e, (name,)) for e in emptied)
    }
    times = {path: time for path, time in inventory.times.items() if path not in files}
    inventory = replace(inventory, folders=folders, times=times)
    return replace(point, tree=put_in(snapshots, point.tree, {**files, INVENTORY: inventory.as_file(snapshots)}))


def put_in(snapshots: Snapshots, tree: str, files: Files) -> str:
    return snapshots.patched(tree, [Change(path, None, node) for path, node in files.items()])


def _capture_with_steady_head(
    git: Git, home: Home, snapshots: Snapshots, workspace: str, output: list[str]
) -> StartingPoint:
    """Captures again if HEAD moved meanwhile, which would give the files of one commit and the id of another."""
    for _ in range(TRIES):
        try:
            point = _capture(git, snapshots, check_can_branch(git, home), workspace, output)
        except OSError as error:
            raise UserError(f"The start of the run could not be saved: {error}") from error
        if git.head() == point.head:
            return point
        release_start(point)
    raise UserError(f"HEAD keeps moving in {git.folder}. Start the run when git has finished there.")


def _capture(git: Git, snapshots: Snapshots, head: str, workspace: str, output: list[str]) -> StartingPoint:
    snapshots.create()
    layout = _layout(git, snapshots, output)
    if is_within(workspace, (*layout.dependencies, *layout.caches, *layout.large_ignored)):
        raise UserError(f"{git.folder / workspace} is in a folder that a run on a branch does not copy. Run in place.")
    scan = _scan(git.folder, snapshots, layout)
    masked = _files_with_secrets(git.folder, scan.secrets)

    with scratch_index(git) as (scratch, index):
        with suppress(FileNotFoundError):
            shutil.copy2(git.path("index"), index)
        uncommitted = uncommitted_files(scratch, snapshots, scan.tree, {*scan.secrets, *masked})
        staged = fit_index_to_copy(scratch, {*snapshots.paths(scan.tree), *uncommitted} - masked)
        own_files = {f".git/{name}": data for name, data in repository_files(git, head, index.read_bytes()).items()}

    with snapshots.objects.batch():
        added = {path: put_file(snapshots, data) for path, data in (dict.fromkeys(masked, b"") | own_files).items()}
        added[INVENTORY] = describe_checkout(git.folder, layout, masked).as_file(snapshots)
    start = commit_uncommitted(git, head, snapshots, uncommitted)
    point = StartingPoint(secrets.token_hex(6), str(git.folder), head, start, put_in(snapshots, scan.tree, added))
    git.run("update-ref", start_ref(point.id), commit_to_keep(git, head, start, staged))
    return point


def _scan(checkout: Path, snapshots: Snapshots, layout: Layout) -> Scan:
    """Takes the checkout's snapshot, and reads only the files that have changed since its last start."""
    scanner = Scanner(str(checkout), snapshots)
    scanner.recall()
    scan = scanner.scan(layout)
    scanner.remember()
    return scan


def _layout(git: Git, snapshots: Snapshots, output: list[str]) -> Layout:
    """The checkout's layout. A large build is a cache and starts empty, since it could look newer than its sources."""
    found = survey(git.folder, snapshots)
    builds = [path for path in found.large_ignored if BUILD_OUTPUT.match_file(path)]
    large_ignored = tuple(path for path in found.large_ignored if path not in builds)
    repositories = topmost([*found.repositories, *(f"{folder}/.git" for folder in submodules(git))])
    return Layout(found.dependencies, topmost([*found.caches, *builds, *output]), large_ignored, repositories)


def _files_with_secrets(checkout: Path, names: list[str]) -> set[str]:
    """The files in the checkout that have these names, or that symlinks with these names lead to."""
    files = (Path(os.path.realpath(checkout / name)) for name in names)
    return {str(f.relative_to(checkout)) for f in files if f.is_relative_to(checkout) and f.exists() and not f.is_dir()}
