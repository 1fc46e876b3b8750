"""Puts a commit on one of a run's branches, without ever overwriting what the user has made of that branch.

Each branch has a private ref under refs/goalkeep/, which is written in the same transaction. That keeps the commit
from `git gc`, and a branch that differs from its private ref has been moved by someone else.
"""

from collections.abc import Mapping
from contextlib import suppress
from itertools import count

from ....store.errors import UserError
from ....store.git import Git
from ....store.log.landings import BRANCH_PREFIX

_RETIRED = "refs/goalkeep/landed/"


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


def branch_tips(git: Git) -> dict[str, str]:
    """The tip of each run's branch, by its name. One that `land` has deleted is as it was then."""
    retired = {BRANCH_PREFIX + ref.rpartition("/")[2]: tip for ref, tip in git.refs(_RETIRED).items()}
    present = git.refs(f"refs/heads/{BRANCH_PREFIX}")
    return retired | {ref.removeprefix("refs/heads/"): tip for ref, tip in present.items()}


def retire_branches(git: Git, run: str, tips: Mapping[str, str]) -> None:
    """Deletes a landed run's branches, unless they are checked out or have moved. A ref keeps each tip."""
    busy = _checked_out(git)
    for branch, tip in tips.items():
        if f"refs/heads/{branch}" not in busy:
            updates = f"delete refs/heads/{branch} {tip}\nupdate {_private_ref(run, branch, _RETIRED)} {tip}\n"
            git.attempt("update-ref", "--stdin", stdin=updates.encode())


def release_results(git: Git, run: str) -> None:
    """Deletes the run's refs under refs/goalkeep/, if the checkout is still there. Its branches stay."""
    with suppress(UserError):
        refs = git.refs(_private_ref(run, ""), _private_ref(run, "", _RETIRED))
        deletions = "".join(f"delete {ref}\n" for ref in refs)
        git.run("update-ref", "--stdin", stdin=deletions.encode())


def _private_ref(run: str, branch: str, folder: str = "refs/goalkeep/runs/") -> str:
    return f"{folder}{run}/{branch.rpartition('/')[2]}"


def _checked_out(git: Git) -> set[str]:
    """The branches of all worktrees, including one that is being rebased, where HEAD is detached meanwhile."""
    rows = git.text("worktree", "list", "--porcelain").split("\n")
    common = git.path("objects").parent
    notes = [*common.glob("rebase-*/head-name"), *common.glob("worktrees/*/rebase-*/head-name")]
    branches = {row.removeprefix("branch ") for row in rows if row.startswith("branch ")}
    return branches | {note.read_text(errors="replace").strip() for note in notes}
