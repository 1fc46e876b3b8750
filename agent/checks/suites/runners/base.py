"""What goalkeep needs to know of a test runner, and what the runners share."""

from __future__ import annotations

import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .....store.parsing.shell import Command
from .....store.records import TestOutcome
from ..compare import Tests
from ..project_files import ProjectFiles

Case = tuple[str, TestOutcome]
INJECTED = Path(__file__).parents[1] / "injected"  # what runs inside a test command, beside the project's own code
PYTHON_PLUGINS = Path(__file__).parents[2]


@dataclass
class Invocation:
    """A test command, as it is being set up to name its tests."""

    command: str
    scratch: Path  # an empty folder for the reports
    workspace: Path
    may_fail: Sequence[str] = ()
    env: dict[str, str] = field(default_factory=dict[str, str])

    def inject(self, file: Path, folder: str) -> Path:
        """Copies a file into a folder of the scratch folder, where the command can read it."""
        path = self.scratch / folder / file.name
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, path)
        return path


@dataclass
class Output:
    """What a test command left. A reader may rewrite `text`, which the worker is shown."""

    command: str  # as it was run
    text: str
    scratch: Path
    project: ProjectFiles

    def files(self, *patterns: str) -> list[Path]:
        """The reports that match. A link or a pipe is left out: the command could write one, and this is unconfined."""
        found = (path for pattern in patterns for path in self.scratch.glob(pattern))
        return sorted(
            path for path in found if path.is_file() and path.resolve().is_relative_to(self.scratch.resolve())
        )


@dataclass(frozen=True)
class Runner:
    starts: Callable[[Command], bool]  # whether a command is this runner
    prepare: Callable[[Invocation], None]  # makes it run and name every test, should the command start it
    read: Callable[[Output], Tests | None] = lambda _: None  # gives None if the runner made no report of its own


def starts_like(call: re.Pattern[str]) -> Callable[[Command], bool]:
    """A test for the commands whose words begin with this pattern."""
    return lambda command: bool(call.match(" ".join([command.name, *command.arguments])))


def counted(cases: Iterable[Case]) -> Tests:
    """The cases by name. Two tests may have one name, so the later ones are numbered, like a function's cases."""
    seen = Counter[str]()
    tests: Tests = {}
    for name, outcome in cases:
        seen[name] += 1
        tests[name if seen[name] == 1 else f"{name}[{seen[name]}]"] = outcome
    return tests
