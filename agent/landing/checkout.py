"""The user's checkout during a landing: whether it is ready, what is in the way, and whether it has moved."""

import os
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ...store.errors import UserError
from ...store.git import Git, join_fields
from ...store.log.landings import BRANCH_PREFIX
from ...store.log.locks import wait_until
from ...store.text import some
from ..files.disk import is_folder
from ..files.git_plumbing import scratch_index

LOCK_TIMEOUT = 2  # seconds; an editor's `git status` holds the index for a moment


class Checkout(NamedTuple):
    branch: str
    head: str
    modified: set[str]  # tracked paths with changes that are not committed, staged or not


def read_checkout(git: Git) -> Checkout:
    """Reads the checkout, or raises if runs cannot land on it."""
    git.check_nothing_unfinished()
    branch = git.branch()
    if not branch:
        raise UserError(f"HEAD is detached in {git.folder}. Choose the branch to land on with `git switch`.")
    name = branch.removeprefix("refs/heads/")
    if name.startswith(BRANCH_PREFIX):
        raise UserError(f"You are on {name}, which is a run's own. Choose the branch to land on with `git switch`.")
    head = git.head()
    if not head:
        raise UserError(f"The current branch of {git.folder} has no commit, so there is nothing to land on.")
    _check_unlocked(git, branch)
    modified = {path for path, letters in git.status() if letters != "??"}
    return Checkout(name, head, modified.union(_hidden_changes(git, head)))


def check_unmoved(git: Git, before: Checkout) -> None:
    """Refuses if HEAD is no longer what the checks were run on. The user's files may have changed."""
    now = read_checkout(git)
    for old, new in ((before.branch, now.branch), (before.head[:12], now.head[:12])):
        if old != new:
            raise UserError(f"HEAD changed from {old} to {new} while the checks ran, so none has landed. Land again.")


def in_the_way(git: Git, checkout: Checkout, run: str, paths: Collection[str]) -> str | None:
    """Says so if changing these paths would write over anything that is not committed."""
    if modified := [path for path in paths if path in checkout.modified]:
        return (
            f"Run {run} would write {some(modified)}, where you have uncommitted changes. "
            "Commit or stash them, and land again."
        )
    present = {found for path in paths for found in _files_in_place_of(git.folder, path)}
    if present and (untracked := sorted(present - _tracked(git, checkout.head))):
        return (
            f"Run {run} would write over {some(untracked)}, which is untracked or ignored. "
            "Commit it or move it away, and land again."
        )
    return None


@lru_cache(maxsize=1)
def _tracked(git: Git, head: str) -> set[str]:
    return set(git.paths_in(head))


def _hidden_changes(git: Git, head: str) -> list[str]:
    """The changed files that `git status` passes over, since they are marked skip-worktree or assume-unchanged."""
    present = [path for path in git.marked() if (git.folder / path).is_file()]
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
        if not is_folder(top / part):
            yield part
            return
    inside = (file for file in (top / path).rglob("*") if not is_folder(file))
    yield from (str(file.relative_to(top)) for file in inside)


def _check_unlocked(git: Git, branch: str) -> None:
    for lock in (git.path(name).with_name(f"{PurePosixPath(name).name}.lock") for name in ("index", "HEAD", branch)):
        if not wait_until(lambda lock=lock: not lock.exists(), LOCK_TIMEOUT, interval=0.05):
            raise UserError(f"Another git command holds {lock}. Wait for it, or delete that file if none is running.")
