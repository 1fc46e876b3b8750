"""Sets a test command up to name its tests, and reads its reports, whichever runners it starts."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from .following import Call, Trace
from .project_files import ProjectFiles
from .runners.base import OWN_REPORT, Invocation, Output
from .runners.cargo import CARGO_TEST, NEXTEST
from .runners.go import GO_TEST
from .runners.ids import Tests, broken_tests
from .runners.javascript import JEST, MOCHA, NODE_TEST, VITEST
from .runners.junit import read_junit
from .runners.pytest import PYTEST
from .runners.unittest import UNITTEST
from .table import ECOSYSTEMS, merged, words
from .user import read_text

RUNNERS = (PYTEST, UNITTEST, CARGO_TEST, NEXTEST, VITEST, JEST, MOCHA, NODE_TEST, GO_TEST)
_TASK_RUNNERS = "just|task|mise|nx|hatch|poe"


def names_its_tests(script: str, workspace: Path) -> bool:
    """Whether a command is sure to be `tests` evidence as it stands.

    A Makefile or a shell script may reset the variables by which a runner is reached, so only a run can tell of those.
    """
    if "{report}" in script:
        return True
    manifests = words(each.manifests for each in ECOSYSTEMS)
    calls = filter(_starts_a_runner, Trace(script, _on_disk(workspace.absolute())).calls)
    return any(all(Path(file).name in manifests for file in call.through) for call in calls)


def may_name_its_tests(script: str, workspace: Path) -> bool:
    """Whether a command leads to a runner, or to a task of tests that cannot be followed."""
    calls = Trace(script, _on_disk(workspace.absolute())).calls
    tasks = [word for call in calls if call.command.runs(_TASK_RUNNERS) for word in call.command.operands]
    return any(map(_starts_a_runner, calls)) or any(task.startswith("test") for task in tasks)


def prepare(invocation: Invocation) -> None:
    """Sets a command up for every runner, since behind `make` or a script it may start any of them."""
    invocation.env |= merged(each.thorough for each in ECOSYSTEMS)
    if re.search(r"\bg?make\b", invocation.command):  # not otherwise, since a test may start a make of its own
        invocation.env["MAKEFLAGS"] = "--keep-going"
    has_own_report = "{report}" in invocation.command
    if has_own_report:
        report = shlex.quote(str(invocation.scratch / "report.xml"))
        invocation.command = re.sub(r"""(["']?)\{report\}\1""", lambda _: report, invocation.command)
        invocation.env["GOALKEEP_OWN_REPORT"] = "1"
    for runner in RUNNERS:
        if runner.improves_junit or not has_own_report:
            runner.prepare(invocation)


def read(output: Output) -> Tests | None:
    """The tests that the command reported, or None if there is no report. One command may start several runners."""
    tests = read_junit(output, "*.xml", *OWN_REPORT)
    not_in_exit_code: set[str] = set()
    for runner in RUNNERS:
        own = runner.read(output)
        if own is not None:
            tests = runner.merge(tests or {}, own, output)
        if output.files(f"{runner.name}.failed"):
            failed = broken_tests(own or {})
            not_in_exit_code.update(failed)
            output.hides_failure |= not failed
    output.explains_exit = not not_in_exit_code.issuperset(broken_tests(tests or {}))
    return tests


def _starts_a_runner(call: Call) -> bool:
    return any(runner.is_started_by(call.command) for runner in RUNNERS)


def _on_disk(root: Path) -> ProjectFiles:
    left_out = words(each.dependency_folders for each in ECOSYSTEMS)

    def list_paths() -> Iterator[str]:
        for folder, subfolders, files in os.walk(root):
            subfolders[:] = [name for name in subfolders if name not in left_out and not name.startswith(".")]
            inside = Path(folder).relative_to(root)
            yield from (str(inside / name) for name in files)

    return ProjectFiles(root, list_paths, lambda path: read_text(root / path) or None)
