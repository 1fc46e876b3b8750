"""Captures the start of runs on a branch: the checkout as it is when the command is typed.

The files become one snapshot, from which any number of runs can each make a copy later. Uncommitted work also
becomes a commit, and a ref keeps the commits that the start needs.
"""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Collection, Generator, Iterable
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from ...store.errors import UserError
from ...store.git import Git, find_checkout, join_fields
from ...store.home import Home
from ...store.records import Layout, StartingPoint
from ..workspace.path_classes import BUILD_OUTPUT, is_within
from ..workspace.snapshots import Change, Snapshots
from ..workspace.snapshots.scanner import Scan, Scanner
from ..workspace.snapshots.survey import survey, topmost
from .commits import Files, commit, scratch_index, tree_with
from .manifest import MANIFEST, describe_checkout, put_file, read_manifest
from .own_repository import repository_files
from .preconditions import check_can_branch

UNCOMMITTED = "Uncommitted work\n\nThese changes were in the checkout when the run started.\n"


@contextmanager
def capture_start(home: Home, workspace: str, printed_to: Iterable[str] = ()) -> Generator[StartingPoint]:
    """Raises the start errors. Log the runs inside the block: until one names the start, a `forget` could delete it."""
    git = Git(find_checkout(workspace))
    head = check_can_branch(git, home)
    snapshots = Snapshots(home.snapshots(str(git.folder)))
    output = [os.path.relpath(Path(workspace, name), git.folder) for name in printed_to]
    with snapshots.in_use():
        try:
            point = _capture(git, snapshots, head, os.path.relpath(workspace, git.folder), output)
        except OSError as error:
            raise UserError(f"The start of the run could not be saved: {error}") from error
        try:
            yield point
        except BaseException:
            release_start(point)
            raise


@contextmanager
def passing_start(home: Home, workspace: str) -> Generator[StartingPoint]:
    """A start for a copy that is thrown away at the end of the block. It leaves no ref behind."""
    with capture_start(home, workspace) as point:
        yield point
    release_start(point)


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
    manifest = read_manifest(snapshots, point.tree)
    emptied = {os.path.dirname(path) for path, node in files.items() if node is None}  # noqa: PTH120
    folders = {name: mode for name, mode in manifest.folders.items() if not any(is_within(e, (name,)) for e in emptied)}
    times = {path: time for path, time in manifest.times.items() if path not in files}
    manifest = replace(manifest, folders=folders, times=times)
    return replace(point, tree=put_in(snapshots, point.tree, {**files, MANIFEST: manifest.as_file(snapshots)}))


def put_in(snapshots: Snapshots, tree: str, files: Files) -> str:
    return snapshots.patched(tree, [Change(path, None, node) for path, node in files.items()])


def _capture(git: Git, snapshots: Snapshots, head: str, workspace: str, output: list[str]) -> StartingPoint:
    snapshots.create()
    layout = _layout(git.folder, snapshots, output)
    if is_within(workspace, (*layout.dependencies, *layout.caches, *layout.bulk)):
        raise UserError(f"{git.folder / workspace} is in a folder that a run on a branch does not copy. Run in place.")
    scan = _scan(git.folder, snapshots, layout)
    masked = _files_with_secrets(git.folder, scan.secrets)

    with scratch_index(git) as (scratch, index):
        with suppress(FileNotFoundError):
            shutil.copy2(git.path("index"), index)
        uncommitted = _uncommitted(scratch, snapshots, scan.tree, {*scan.secrets, *masked})
        staged = _stage_for_the_copy(scratch, masked)
        own_files = {f".git/{name}": data for name, data in repository_files(git, head, index.read_bytes()).items()}

    with snapshots.objects.batch():
        added = {path: put_file(snapshots, data) for path, data in (dict.fromkeys(masked, b"") | own_files).items()}
        added[MANIFEST] = describe_checkout(git.folder, layout, masked).as_file(snapshots)
    start = _commit_uncommitted(git, head, snapshots, uncommitted)
    point = StartingPoint(secrets.token_hex(6), str(git.folder), head, start, put_in(snapshots, scan.tree, added))
    _keep(git, point, staged)
    return point


def _scan(checkout: Path, snapshots: Snapshots, layout: Layout) -> Scan:
    """Reads only the files that have changed since the checkout's last start."""
    scanner = Scanner(str(checkout), snapshots)
    scanner.recall()
    scan = scanner.scan(layout)
    scanner.remember()
    return scan


def _layout(checkout: Path, snapshots: Snapshots, output: list[str]) -> Layout:
    """A large build counts as a cache, and starts empty: the operator's could look newer than the copy's sources."""
    found = survey(checkout, snapshots)
    builds = [path for path in found.bulk if BUILD_OUTPUT.match_file(path)]
    bulk = tuple(path for path in found.bulk if path not in builds)
    return replace(found, bulk=bulk, caches=topmost([*found.caches, *builds, *output]))


def _files_with_secrets(checkout: Path, names: list[str]) -> set[str]:
    """Where a secret's name is a symlink, the file that it leads to."""
    files = (Path(os.path.realpath(checkout / name)) for name in names)
    return {str(f.relative_to(checkout)) for f in files if f.is_relative_to(checkout) and f.exists() and not f.is_dir()}


def _uncommitted(git: Git, snapshots: Snapshots, tree: str, secret: Collection[str]) -> Files:
    """What `git add -A` would take, without secrets, dependencies, caches and other repositories."""
    rows = git.fields("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all")
    found = {row[3:]: (snapshots.find(tree, row[3:]), "D" in row[:2]) for row in rows if not row.endswith("/")}
    ignored_now = {row[3:] for row in rows if row.startswith("D ")} - {row[3:] for row in rows if row.startswith("??")}
    files = {path: node for path, (node, deleted) in found.items() if (node or deleted) and path not in secret}
    return files | dict.fromkeys(ignored_now)  # after `git rm --cached`, the file is still on disk


def _stage_for_the_copy(git: Git, masked: Collection[str]) -> str:
    """Makes the scratch index fit the copy, whose secrets are empty files, and returns the tree that it holds."""
    tracked = sorted(set(masked).intersection(git.fields("ls-files", "-z"))) if masked else []
    git.run("update-index", "--force-write-index", "--skip-worktree", "-z", "--stdin", stdin=join_fields(tracked))
    return git.text("write-tree")


def _commit_uncommitted(git: Git, head: str, snapshots: Snapshots, files: Files) -> str:
    """The commit that the run's own will follow, which is `head` if the checkout is clean."""
    tree = tree_with(git, head, snapshots, files) if files else None
    return commit(git, tree, [head], UNCOMMITTED) if tree and tree != _tree_of(git, head) else head


def _keep(git: Git, point: StartingPoint, staged: str) -> None:
    """Keeps `git gc` from deleting the start's commits, and what was only staged, which the copy's index names."""
    is_enough = staged in (_tree_of(git, point.head), _tree_of(git, point.commit))
    tip = point.commit if is_enough else commit(git, staged, [point.commit], "What was staged when the run started\n")
    git.run("update-ref", start_ref(point.id), tip)


def _tree_of(git: Git, revision: str) -> str:
    return git.text("rev-parse", f"{revision}^{{tree}}")
