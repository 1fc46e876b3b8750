"""Refuses a checkout in which no branch could be written, and says what to type."""

from ....store.errors import UserError
from ....store.git import Git
from ....store.home import Home
from ....store.log.landings import BRANCH_PREFIX


def check_can_copy(git: Git, home: Home) -> None:
    if home.state.is_relative_to(git.folder):
        raise UserError(
            f"The repository {git.folder} holds goalkeep's own log ({home.state}), so it cannot be copied. "
            "Give the project a repository of its own with `git init`, or move the log with GOALKEEP_HOME."
        )


def check_can_branch(git: Git, home: Home) -> str:
    """Refuses a repository that a run cannot start from, and otherwise returns the commit that HEAD is at."""
    check_can_copy(git, home)
    head = git.head()
    if not head:
        raise UserError(
            f"A run on a branch starts from a commit, and {git.folder} has none yet. "
            "Make one with `git add -A && git commit -m Start`."
        )
    _check_identity(git)
    git.check_nothing_unfinished()
    name = BRANCH_PREFIX.rstrip("/")
    if git.ask("show-ref", "--verify", f"refs/heads/{name}"):
        raise UserError(
            f"git cannot make branches under {BRANCH_PREFIX} while there is a branch called `{name}`. "
            f"Rename it: `git branch -m {name} {name}-work`."
        )
    return head


def check_not_ignored(workspace: str) -> None:
    """Refuses a workspace that git ignores, since no change there would reach a branch or a check."""
    if Git(workspace).ask("check-ignore", ".") is not None:
        raise UserError(
            f"git ignores {workspace}, so no change there can go on a branch. "
            "Leave out --branch, or give it a repository of its own with "
            "`git init && git add -A && git commit -m Start`."
        )


def _check_identity(git: Git) -> None:
    if not all(git.ask("var", name) for name in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT")):
        raise UserError(
            "A run on a branch commits in your name, and git does not know it. "
            'Type `git config --global user.name "Your Name"` and `git config --global user.email you@example.com`.'
        )
