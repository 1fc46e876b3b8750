"""Which changes to the workspace are forbidden, and which of those a sign-off can allow."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from ....store.goal.contract import DEFAULTS_FILE, Goal
from ....store.goal.hosts import PACKAGES
from ...paths import PathPatterns, folders_of, is_within

GIT = "git's own data"
DEPENDENCY = "a dependency folder"

# These can name hooks and servers, which the user's own agent would run outside any sandbox.
_AGENT_SETTINGS = PathPatterns([".claude", ".codex", ".agents", ".mcp.json"])


class PathClasses(NamedTuple):
    """What the name of a file says about it."""

    tests: PathPatterns
    runner_configuration: PathPatterns
    setup_inputs: PathPatterns
    dependency_folders: frozenset[str]
    is_dot_env: Callable[[str], bool]


class Protection(NamedTuple):
    reason: str
    signable: bool = False  # under on_refusal = "signoff" a change is kept, and shown to a person at the end


TEST_FILE = Protection("an existing test file, to which lines may only be added", signable=True)
CONFIGURATION = Protection("configuration of the checks", signable=True)
SETUP_INPUT = Protection("an input of `setup`", signable=True)


class Policy:
    def __init__(
        self,
        goal: Goal,
        classes: PathClasses,
        guarded: Mapping[str, Protection] = {},
        goal_file: str | None = None,
        vendored: Collection[str] = (),
    ) -> None:
        """`guarded` paths are protected for what uses them. `vendored` ones are source in a dependency folder."""
        self.goal = goal
        self.goal_file = goal_file and goal_file.removeprefix(f"{goal.workspace}/")
        self._classes = classes
        self._guarded = guarded
        self._vendored = vendored
        self._writable = PathPatterns(goal.allow.write)
        self._added = PathPatterns(goal.protect.add)
        self._lifted = PathPatterns(goal.protect.lifted)

    def may_write(self, path: str) -> bool:
        return self._writable.matches(path)

    def is_lifted(self, path: str) -> bool:
        return self._lifted.matches(path)

    def is_task_list(self, path: str) -> bool:
        """Whether this is the list that the objective came from, which only its owner ticks."""
        task = self.goal.task
        return task is not None and task.file == f"{self.goal.workspace}/{path}" and not self.is_lifted(path)

    def is_protected_test(self, path: str) -> bool:
        return self._classes.tests.matches(path) and not self.is_lifted(path)

    def protection(self, path: str, *, existed: bool) -> Protection | None:
        parts = path.split("/")
        if ".git" in parts:
            return Protection(GIT)
        if self._classes.is_dot_env(parts[-1]):  # a symlink, whose target every later command would find masked
            return Protection("a secret's name")
        if self._added.matches(path):
            return Protection("protected by the goal")
        if self._is_dependency(path):
            return None if self.is_lifted(path) else Protection(DEPENDENCY)
        return self.default_protection(path, existed=existed)

    def default_protection(self, path: str, *, existed: bool) -> Protection | None:
        """The protection that one of the project's own files has unless the goal lifts it."""
        goal = self.goal
        parts = path.split("/")
        if self.is_lifted(path) or ".git" in parts or self._is_dependency(path):
            return None
        if _AGENT_SETTINGS.matches(path) and (goal.branch or goal.on_refusal == "signoff"):
            return Protection("settings of a coding agent")
        if parts[-1] == DEFAULTS_FILE:  # it would grant reach to later runs
            return Protection("the repository's defaults for goals")
        if is_within(path, self._guarded):
            return strictest(self._guarded[name] for name in (path, *folders_of(path)) if name in self._guarded)
        if self._classes.runner_configuration.matches(path):
            return CONFIGURATION
        if (goal.setup or PACKAGES in goal.allow.hosts) and self._classes.setup_inputs.matches(path):
            return SETUP_INPUT
        return TEST_FILE if existed and self._classes.tests.matches(path) else None

    def why_refused(self, path: str, *, existed: bool, only_adds: Callable[[], bool], by_check: bool) -> str | None:
        """Why a change is refused, if it is. A check is not held to `allow.write`."""
        protection = self.protection(path, existed=existed)
        is_left_to_the_signoff = protection and protection.signable and self.goal.on_refusal == "signoff"
        if protection and not is_left_to_the_signoff and not (protection == TEST_FILE and only_adds()):
            return protection.reason
        return None if by_check or self.may_write(path) else "outside allow.write"

    def _is_dependency(self, path: str) -> bool:
        return path not in self._vendored and not self._classes.dependency_folders.isdisjoint(path.split("/"))


def strictest(protections: Iterable[Protection]) -> Protection:
    return min(protections, key=lambda protection: protection.signable)
