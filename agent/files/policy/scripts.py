"""Finds the files that a check, a declared tool or `setup` executes, which are protected for that reason."""

import os
import shlex

from ....store.goal.contract import Goal
from ...ecosystems.ecosystem import Use
from ...ecosystems.following import Trace
from ...ecosystems.project_files import ProjectFiles
from .rules import CONFIGURATION, SETUP_INPUT, Protection

_RUN_BY_A_TOOL = Protection("a file that a declared tool runs")
_SHADOW = "a module that would shadow a check's runner"

_FOR_SETUP: dict[Use, Protection] = {
    "program": SETUP_INPUT,
    "makefile": SETUP_INPUT,
    "requirements": SETUP_INPUT,
    "shadow": Protection(_SHADOW, signable=True),
}
_FOR_A_CHECK: dict[Use, Protection] = {
    "program": Protection("a script that a check runs", signable=True),
    "makefile": CONFIGURATION,
    "shadow": Protection(_SHADOW, signable=True),
}
# A tool has permissions of its own, with which it would run whatever its programs' configuration names.
_FOR_A_TOOL: dict[Use, Protection] = {
    "program": _RUN_BY_A_TOOL,
    "makefile": _RUN_BY_A_TOOL,
    "configuration": _RUN_BY_A_TOOL,
    "shadow": Protection(_SHADOW),
}


def guarded_paths(goal: Goal, goal_file: str | None, project: ProjectFiles) -> dict[str, Protection]:
    """The protection of each such file, and of the goal file, by its path in the workspace."""
    # The strictest comes last, since it decides for a file that several run.
    guarded = _protect(Trace(goal.setup or "", project, every_program=True), _FOR_SETUP)
    for check in goal.checks:
        guarded |= _protect(Trace(check.command or "", project), _FOR_A_CHECK)
    for tool in goal.tools:
        for argv in filter(None, (tool.argv, tool.effect)):
            guarded |= _protect(Trace(shlex.join(argv), project), _FOR_A_TOOL)
    if goal_file:
        guarded[os.path.relpath(goal_file, goal.workspace)] = Protection("the goal file")
    return guarded


def _protect(trace: Trace, protections: dict[Use, Protection]) -> dict[str, Protection]:
    return {file.path: protections[file.use] for file in trace.files if file.use in protections}
