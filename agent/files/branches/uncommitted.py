"""The git side of a start: a commit for the uncommitted work, an index for the copy, and the ref that keeps both."""

from __future__ import annotations

from collections.abc import Collection

from ....store.git import Git, join_fields
from ..snapshots import Snapshots
from .commits import Files, commit, tree_with

_MESSAGE = "Uncommitted work\n\nThese changes were in the checkout when the run started.\n"
_SUBMODULE_MODE = "160000"


def uncommitted_files(git: Git, snapshots: Snapshots, tree: str, secrets: Collection[str]) -> Files:
    """What `git add -A` would take, without secrets, dependencies, caches and other repositories."""
    status = git.status()
    found = {path: (snapshots.find(tree, path), "D" in letters) for path, letters in status if not path.endswith("/")}
    files = {path: node for path, (node, deleted) in found.items() if (node or deleted) and path not in secrets}
    # After `git rm --cached` the file is still on disk. Unless it is ignored, a later row has it as untracked.
    removed = [path for path, letters in dict(status).items() if letters == "D "]
    return files | dict.fromkeys(removed)


def commit_uncommitted(git: Git, head: str, snapshots: Snapshots, files: Files) -> str:
    """The commit that the run's own will follow, which is `head` if the checkout is clean."""
    tree = tree_with(git, head, snapshots, files) if files else None
    return commit(git, tree, [head], _MESSAGE) if tree and tree != _tree_of(git, head) else head


def fit_index_to_copy(git: Git, copied: Collection[str]) -> str:
    """Marks the tracked files that are not copied as skip-worktree in a scratch index, and returns its tree."""
    missing = [path for path in git.fields("ls-files", "-z") if path not in copied]
    git.run("update-index", "--force-write-index", "--skip-worktree", "-z", "--stdin", stdin=join_fields(missing))
    return git.text("write-tree")


def submodules(git: Git) -> list[str]:
    """The folders of the submodules, whether or not they are checked out."""
    rows = git.fields("ls-files", "--stage", "-z") if (git.folder / ".gitmodules").exists() else []
    return [row.partition("\t")[2] for row in rows if row.startswith(_SUBMODULE_MODE)]


def commit_to_keep(git: Git, head: str, start: str, staged: str) -> str:
    """The commit for the start's ref. It keeps the start from `git gc`, and also what was only staged."""
    is_enough = staged in (_tree_of(git, head), _tree_of(git, start))
    return start if is_enough else commit(git, staged, [start], "What was staged when the run started\n")


def _tree_of(git: Git, revision: str) -> str:
    return git.text("rev-parse", f"{revision}^{{tree}}")
