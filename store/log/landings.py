"""Which runs have landed. It is read from git and not logged, so a merge by hand counts and a reset takes it back."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress

from ..errors import UserError
from ..git import Git
from ..home import Home
from ..state.summary import Summary

TRAILER = "Goalkeep-Run"
BRANCH_PREFIX = "goalkeep/"
_LEFT_OUT = "left-out.txt"
_NAMED_RUN = re.compile(rf"^[ \t]*{TRAILER}: (\w+)\s*$", re.MULTILINE)  # `git merge --squash` indents the line


class Landings:
    """Answers for a group of runs with one git call for each repository, made when it is first needed."""

    def __init__(self, runs: Iterable[Summary]) -> None:
        newest_first = sorted(runs, key=lambda run: run.started, reverse=True)
        # No run's commit can be an ancestor of the oldest start, so history before that is not searched.
        points = [run.starting_point for run in newest_first if run.starting_point]
        self._oldest_start = {point.checkout: point.head for point in points}
        self._landed: dict[str, set[str]] = {}

    def has_landed(self, run: Summary) -> bool:
        if not (run.starting_point and run.result and run.ending and run.ending.status == "success"):
            return False
        checkout = run.starting_point.checkout
        if checkout not in self._landed:
            self._landed[checkout] = landed_since(checkout, self._oldest_start[checkout])
        return run.id in self._landed[checkout]


def landed_since(checkout: str, commit: str) -> set[str]:
    """The ids of the runs that the user's own branches have taken in after a commit."""
    return runs_named_in(Git(checkout), f"--exclude={BRANCH_PREFIX}*", "--branches", f"^{commit}")


def result_branches(checkout: str) -> list[str]:
    """The names of the runs' branches that still exist. A checkout that is gone has none."""
    with suppress(UserError):
        return Git(checkout).text("for-each-ref", "--format=%(refname:lstrip=2)", f"refs/heads/{BRANCH_PREFIX}").split()
    return []


def note_left_out(home: Home, run: str, cause: str) -> None:
    """Keeps the cause for a retry to show its worker. Only a hint is lost if it cannot be written."""
    with suppress(OSError):
        (home.run_folder(run) / _LEFT_OUT).write_text(cause, encoding="utf-8", errors="replace")


def why_left_out(home: Home, run: str) -> str | None:
    """Why `land` last left the run out. Of a hidden check it gives only the id."""
    with suppress(OSError):
        return (home.run_folder(run) / _LEFT_OUT).read_text(encoding="utf-8", errors="replace")
    return None


def runs_named_in(git: Git, *revisions: str) -> set[str]:
    """The ids in the trailers of these commits and their ancestors. A checkout that is gone has none."""
    with suppress(UserError):
        messages = git.text("log", "--ignore-missing", f"--grep={TRAILER}: ", "--format=%B", *revisions, "--")
        return set(_NAMED_RUN.findall(messages))
    return set()
