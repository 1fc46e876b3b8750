"""Puts a commit on one of a run's branches, without ever overwriting what the user has made of that branch.

Each branch has a private ref under refs/goalkeep/, which is written in the same transaction. That keeps the commit
from `git gc`, and a branch that differs from its private ref has been moved by someone else.
"""

from __future__ import annotations

from contextlib import suppress
from itertools import count

from ....store.errors import UserError
from ....store.git import Git


def write_branch(git: Git, run: str, name: str, commit: str) -> str:
    """Returns the branch's name, which is `name`, or `name-2` and so on if the user has taken that one over."""
    tips = git.refs(f"refs/heads/{name}*", _private_ref(run, ""))
    busy = _checked_out(git)
    for number in count(1):
        branch = name if number == 1 else f"{name}-{number}"
        tip = tips.get(f"refs/heads/{branch}")
        ours = _private_ref(run, branch)
        if tip == commit:
            return branch
        if tip in (None, tips.get(ours)) and f"refs/heads/{branch}" not in busy:
            # With the old value given, git refuses if the branch has moved since it was read.
            updates = f"update refs/heads/{branch} {commit} {tip or '0' * len(commit)}\nupdate {ours} {commit}\n"
            git.run("update-ref", "-m", f"goalkeep: run {run}", "--stdin", stdin=updates.encode())
            return branch
    raise AssertionError


def release_results(git: Git, run: str) -> None:
    """Deletes the run's refs under refs/goalkeep/, if the checkout is still there. Its branches stay."""
    with suppress(UserError):
        deletions = "".join(f"delete {ref}\n" for ref in git.refs(_private_ref(run, "")))
        git.run("update-ref", "--stdin", stdin=deletions.encode())


def _private_ref(run: str, branch: str) -> str:
    return f"refs/goalkeep/runs/{run}/{branch.rpartition('/')[2]}"


def _checked_out(git: Git) -> set[str]:
    """The branches of all worktrees, including one that is being rebased, where HEAD is detached meanwhile."""
    rows = git.text("worktree", "list", "--porcelain").split("\n")
    common = git.path("objects").parent
    notes = [*common.glob("rebase-*/head-name"), *common.glob("worktrees/*/rebase-*/head-name")]
    branches = {row.removeprefix("branch ") for row in rows if row.startswith("branch ")}
    return branches | {note.read_text(errors="replace").strip() for note in notes}
