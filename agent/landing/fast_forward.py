"""The one step of a landing that changes the user's checkout."""

import shlex
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace

from ...store.errors import UserError
from ...store.git import Git
from ...store.text import shorten, some
from ..files.branches.commits import commit, differences
from .train import Train, TrainCommit

SPARE_BYTES = 1 << 20
BLOCK_BYTES = 4096
# Each flag overrides a setting that the user may have. With the defaults, git also overwrites ignored files.
_FLAGS = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", "--quiet")
_NO_MAINTENANCE = ("-c", "maintenance.auto=false", "-c", "gc.auto=0")  # it would go on holding the locks it inherits


def signed(train: Train) -> Train:
    """The train with its commits signed, if the user's git signs commits. The signer may ask for a passphrase."""
    git = train.git
    if git.ask("config", "--bool", "commit.gpgSign") != "true":
        return train
    commits: list[TrainCommit] = []
    parent = train.base
    for each in train.commits:
        assert each.candidate.change
        own = commit(git, git.tree_of(each.commit), [parent], each.candidate.change.message, signed=True)
        commits.append(TrainCommit(each.candidate, parent, own))
        parent = own
    return replace(train, commits=tuple(commits))


def outside_sparse_checkout(git: Git) -> set[str]:
    """The committed files that a sparse checkout keeps off the disk."""
    if git.ask("config", "--bool", "core.sparseCheckout") != "true":
        return set()
    return {row[2:] for row in git.fields("ls-files", "-t", "-z") if row[0] == "S"}


def fast_forward(git: Git, head: str, tip: str, run_ids: Sequence[str], lock_fd: int) -> None:
    """Moves the current branch and the files to `tip`, or raises and says what state they are in.

    Git runs in a session of its own, holds the workspace's lock, and prints to a file. So it finishes even if this
    process is killed.
    """
    changes = differences(git, head, tip)
    _check_room(git, [new.sha for _, new in changes.values() if new and not new.is_submodule])
    before = dict(git.status())
    git = git.with_env(GIT_REFLOG_ACTION=f"goalkeep land {' '.join(run_ids)}")
    with tempfile.TemporaryFile() as output:
        if git.start_detached(*_NO_MAINTENANCE, "merge", *_FLAGS, tip, output=output, pass_fds=[lock_fd]).wait() == 0:
            return
        output.seek(0)
        said = shorten(output.read().decode(errors="replace"), 500).rstrip(".") or "it was killed"
    # With these words git refuses before it writes anything, so a file that differs now is the user's own doing.
    touched = {} if "would be overwritten" in said else dict(dict(git.status()).items() - before.items())
    written = {path: touched[path] for path in changes if path in touched}
    raise UserError(f"git could not fast-forward: {said}.{_way_on(tip, written)}")


def _check_room(git: Git, blobs: list[str]) -> None:
    """Refuses a disk with no room for the files, on which git would stop with some of them written."""
    asked = "".join(f"{blob}\n" for blob in blobs).encode()
    sizes = git.text("cat-file", "--batch-check=%(objectsize)", stdin=asked).split()
    index = git.path("index")
    needed = sum(int(size) + BLOCK_BYTES for size in sizes) + (index.stat().st_size if index.exists() else 0)
    for folder in (git.folder, index.parent):
        if shutil.disk_usage(folder).free < needed + SPARE_BYTES:
            raise UserError(f"The disk that holds {folder} is too full for the files. Free some space.")


def _way_on(tip: str, touched: dict[str, str]) -> str:
    """How to finish a fast-forward that stopped half way. `touched` has the status of each file that git got to."""
    if not touched:
        return ""
    unstaged = [path for path, status in touched.items() if status[1] != " "]
    restore = ["git", "--literal-pathspecs", "restore", "--source", tip[:12], "--staged", "--worktree", "--", *unstaged]
    finish = " && ".join([*([shlex.join(restore)] if unstaged else []), f"git merge --ff-only {tip[:12]}"])
    return (
        f" It had already written {some(sorted(touched))}, which held no uncommitted work of yours. "
        f"Once the cause is put right, this finishes the landing: `{finish}`"
    )
