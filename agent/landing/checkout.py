"""The user's checkout during a landing: whether it is ready, what is in the way, and whether it has changed."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ...store.errors import UserError
from ...store.git import Git, join_fields
from ...store.log.locks import wait_until
from ...store.text import some
from ..files.git_plumbing import scratch_index

LOCK_TIMEOUT = 2  # seconds; an editor's `git status` holds the index for a moment


class Checkout(NamedTuple):
    """All that a landing's checks depend on, except ignored files."""

    branch: str
    head: str
    modified: set[str]  # tracked paths with changes that are not committed, staged or not
    digests: dict[str, str]  # of those, and of untracked files


def read_checkout(git: Git, own_output: Collection[str] = ()) -> Checkout:
    """Reads the checkout, or raises if git could not fast-forward it. goalkeep is printing to `own_output`."""
    git.check_nothing_unfinished()
    branch = git.branch()
    if not branch:
        raise UserError(f"HEAD is detached in {git.folder}. Choose the branch to land on with `git switch`.")
    head = git.head()
    if not head:
        raise UserError(f"The current branch of {git.folder} has no commit, so there is nothing to land on.")
    _check_unlocked(git, branch)
    status = git.status() + [(path, " M") for path in _hidden_changes(git, head)]
    modified = {path for path, letters in status if letters != "??"}
    digests = {path: _digest(git.folder / path) for path, _ in status if path not in own_output}
    return Checkout(branch.removeprefix("refs/heads/"), head, modified, digests)


def what_changed(before: Checkout, now: Checkout) -> str | None:
    if now.branch != before.branch:
        return f"HEAD changed from {before.branch} to {now.branch}"
    if now.head != before.head:
        return f"HEAD changed from {before.head[:7]} to {now.head[:7]}"
    paths = sorted({path for path, _ in before.digests.items() ^ now.digests.items()})
    return f"{some(paths)} changed" if paths else None


def check_nothing_in_the_way(git: Git, checkout: Checkout, run: str, changes: Mapping[str, str]) -> None:
    """Refuses changes, given as git's letter for each path, that would write over anything that is not committed."""
    if modified := [path for path in changes if path in checkout.modified]:
        raise UserError(
            f"Run {run} would write {some(modified)}, where you have uncommitted changes. "
            "Commit or stash them, and land again."
        )
    present = {found for path in changes for found in _files_in_place_of(git.folder, path)}
    tracked = git.fields("ls-tree", "-r", "-z", "--name-only", checkout.head) if present else []
    if untracked := sorted(present.difference(tracked)):
        raise UserError(
            f"Run {run} would write over {some(untracked)}, which is untracked or ignored. "
            "Commit it or move it away, and land again."
        )


def _hidden_changes(git: Git, head: str) -> list[str]:
    """The changed files that `git status` passes over, since they are marked skip-worktree or assume-unchanged."""
    marked = [row[2:] for row in git.fields("ls-files", "-v", "-z") if row[0] in "Ssh"]
    present = [path for path in marked if (git.folder / path).is_file()]
    if not present:
        return []
    with scratch_index(git) as (scratch, _):
        scratch.run("read-tree", head)
        scratch.run("update-index", "--add", "--info-only", "-z", "--stdin", stdin=join_fields(present))
        return scratch.fields("diff-index", "--cached", "--name-only", "--no-renames", "-z", head)


def _files_in_place_of(top: Path, path: str) -> Iterator[str]:
    """What writing a file there would replace: that file, a file where it needs a folder, or a folder's files."""
    for part in map(str, [*reversed(PurePosixPath(path).parents[:-1]), path]):
        if not os.path.lexists(top / part):
            return
        if (top / part).is_symlink() or not (top / part).is_dir():
            yield part
            return
    inside = (file for file in (top / path).rglob("*") if file.is_symlink() or not file.is_dir())
    yield from (str(file.relative_to(top)) for file in inside)


def _check_unlocked(git: Git, branch: str) -> None:
    for lock in (git.path(name).with_name(f"{PurePosixPath(name).name}.lock") for name in ("index", "HEAD", branch)):
        if not wait_until(lambda lock=lock: not lock.exists(), LOCK_TIMEOUT, interval=0.05):
            raise UserError(f"Another git command holds {lock}. Wait for it, or delete that file if none is running.")


def _digest(path: Path) -> str:
    try:
        mode = path.lstat().st_mode
        if not stat.S_ISREG(mode):
            return str(path.readlink()) if stat.S_ISLNK(mode) else "no file"
        with path.open("rb") as file:
            return f"{mode:o} {hashlib.file_digest(file, 'sha256').hexdigest()}"
    except OSError as error:
        return str(error.strerror)
