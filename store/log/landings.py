"""What has become of the results of runs.

Git says whether one has landed, and not the log. So a merge by hand counts, and a reset or a revert takes it back.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Literal, NamedTuple

from ..errors import UserError
from ..git import Git
from ..state.summary import Summary

TRAILER = "Goalkeep-Run"
BRANCH_PREFIX = "goalkeep/"
NAMED_RUN = re.compile(rf"^[ \t]*{TRAILER}: (\w+)[ \t\r]*$", re.MULTILINE)  # `git merge --squash` indents the line
_REVERTED = re.compile(r"This reverts commit ([0-9a-f]{7,})(?:[^\n]*reversing\s+changes made to ([0-9a-f]{7,}))?")

InGit = Literal["landed", "reverted"]
Standing = InGit | Literal["ready", "replaced", "dismissed"]


class Result(NamedTuple):
    """What the log knows of a success that has a branch."""

    run: str
    checkout: str
    start: str  # the commit that the checkout was at
    started: datetime
    standing: Standing | None  # git overrides it if the run has landed or was reverted


def result_of(run: Summary) -> Result | None:
    if not (run.starting_point and run.result and run.has_succeeded):
        return None
    standing: Standing | None = "ready" if run.goal.has_worker else None  # a verified change lands only by name
    if run.dismissed:
        standing = "dismissed"
    if run.replaced_by:
        standing = "replaced"
    return Result(run.id, run.starting_point.checkout, run.starting_point.head, run.started, standing)


class Landings:
    """Answers for any number of runs with one look at each repository, taken when it is first needed."""

    def __init__(self, results: Iterable[Result | None]) -> None:
        # No run's commit can be an ancestor of the oldest start, so history before that is not searched.
        newest_first = sorted(filter(None, results), key=lambda result: result.started, reverse=True)
        self._oldest_start = {result.checkout: result.start for result in newest_first}
        self._in_git: dict[str, Mapping[str, InGit]] = {}

    def standing(self, result: Result | None) -> Standing | None:
        """Where one of these results stands. A run that has nothing to land has no standing."""
        if result is None:
            return None
        checkout = result.checkout
        if checkout not in self._in_git:
            users_branches = f"--exclude={BRANCH_PREFIX}*", "--branches"
            self._in_git[checkout] = runs_in(Git(checkout), *users_branches, f"^{self._oldest_start[checkout]}")
        in_git = self._in_git[checkout].get(result.run)
        if in_git == "reverted" and result.standing == "dismissed":
            return "dismissed"
        return in_git or result.standing


def runs_in(git: Git, *revisions: str) -> dict[str, InGit]:
    """The runs that these commits and their ancestors name. A checkout that is gone has none."""
    try:
        patterns = f"--grep={TRAILER}: ", "--grep=This reverts commit "
        newest_first = git.messages("--ignore-missing", "--date-order", *patterns, *revisions).values()
        taken_back = _taken_back(git.offline(), newest_first)
    except UserError:
        return {}
    found: dict[str, InGit] = {}
    undone: set[str] = set()  # commits are known by their messages, which a rebase keeps
    for message in newest_first:
        if message in undone:
            for run in NAMED_RUN.findall(message):
                found.setdefault(run, "reverted")
            continue
        for run in NAMED_RUN.findall(message):
            found[run] = "landed"
        undone.update(taken_back[message])
    return found


def _taken_back(git: Git, messages: Iterable[str]) -> defaultdict[str, list[str]]:
    """For each revert, the messages of the commits that it takes back. Of a merge, those are all that it brought in."""
    reverts = [(message, *named) for message in messages for named in _REVERTED.findall(message)]
    taken_back = defaultdict[str, list[str]](list)
    if not reverts:
        return taken_back
    asked = "".join(f"{commit}\n" for _, commit, _ in reverts).encode()
    targets = git.messages("--ignore-missing", "--no-walk", "--stdin", stdin=asked)
    for message, commit, mainline in reverts:
        if mainline:
            taken_back[message] += git.messages("--ignore-missing", commit, f"^{mainline}").values()
        else:
            taken_back[message] += [text for target, text in targets.items() if target.startswith(commit)]
    return taken_back
