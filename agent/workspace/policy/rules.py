"""Which changes to the workspace are forbidden."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ....store.goal.contract import Goal
from ....store.parsing.patterns import PathPatterns
from ..path_classes import DEPENDENCY_FOLDERS, RUNNER_CONFIGURATION, TEST_FILES, folders_of, is_secret

GIT = "git's own data"
DEPENDENCY = "a dependency folder"
TEST_FILE = "an existing test file, to which lines may only be added"


class Policy:
    def __init__(self, goal: Goal, guarded: dict[str, str]) -> None:
        """`guarded` holds the other paths that the checks depend on, each with the reason."""
        self.goal = goal
        self._guarded = guarded
        self._writable = PathPatterns(goal.allow.write)
        self._added = PathPatterns(goal.protect.add)
        self._lifted = PathPatterns(goal.protect.lifted)

    def may_write(self, path: str) -> bool:
        return self._writable.matches(path)

    def is_lifted(self, path: str) -> bool:
        return self._lifted.matches(path)

    def is_held_test(self, path: str) -> bool:
        return TEST_FILES.match_file(path) and not self.is_lifted(path)

    def protection(self, path: str, *, existed: bool) -> str | None:
        """Why a path is protected, if it is."""
        parts = path.split("/")
        if ".git" in parts:
            return GIT
        if is_secret(parts[-1]):  # a symlink, whose target every later command would find masked
            return "a secret's name"
        if self._added.matches(path):
            return "protected by the goal"
        if self.is_lifted(path):
            return None
        if not DEPENDENCY_FOLDERS.isdisjoint(parts):
            return DEPENDENCY
        if guarded := next((name for name in (path, *folders_of(path)) if name in self._guarded), None):
            return self._guarded[guarded]
        if RUNNER_CONFIGURATION.match_file(path):
            return "configuration of the checks"
        return TEST_FILE if existed and TEST_FILES.match_file(path) else None

    def objection(self, path: str, *, existed: bool, only_adds: Callable[[], bool], by_check: bool) -> str | None:
        """Why a change is forbidden, if it is. What changed during a check may be the operator's, so less is."""
        reason = self.protection(path, existed=existed)
        if reason == TEST_FILE and only_adds():
            reason = None
        return reason or (None if by_check or self.may_write(path) else "outside allow.write")


def keeps_every_line(old: Iterable[bytes], new: Iterable[bytes]) -> bool:
    remaining = iter(new)
    return all(line in remaining for line in old)
