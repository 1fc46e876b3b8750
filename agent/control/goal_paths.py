"""Refuses a goal whose paths and programs are missing on this machine, or lie where they must not."""

import re
import shutil
from pathlib import Path

from ...store.errors import UserError
from ...store.goal.contract import DeclaredTool, Goal
from ...store.home import Home
from ...store.parsing.shell import Source
from ..ecosystems.table import SHELL_READER
from ..workers.registry import make_worker

_SCRIPT = re.compile(r"[^-{][^{]*\.\w+")  # a file's name, and no option or placeholder


def check_paths(home: Home, goal: Goal, search_path: str) -> None:
    workspace = Path(goal.workspace)
    if home.state.is_relative_to(workspace):
        raise UserError(
            f"The workspace {workspace} holds goalkeep's own log ({home.state}), which the worker could then change. "
            "Start in your project's folder, or move the log with GOALKEEP_HOME."
        )
    granted = [name for each in (*goal.success_evidence, *goal.tools) for name in each.granted_paths]
    for path in map(Path, [*goal.allow.read, *granted]):
        if not path.exists() and not path.is_relative_to(workspace):
            raise UserError(
                f"The goal gives access to {path}, which does not exist. Paths are relative to the goal file."
            )
    for item in goal.checks:
        if item.hidden and any(Path(path).is_relative_to(workspace) and Path(path).is_dir() for path in item.reads):
            raise UserError(
                f"The hidden check `{item.id}` reads a folder in the workspace, where the worker can too. Move it out."
            )
    for tool in goal.tools:
        _check_tool(tool, workspace, search_path)
    make_worker(goal.agent).check_installed(goal, home, search_path)


def _check_tool(tool: DeclaredTool, workspace: Path, search_path: str) -> None:
    own_tools = f"{workspace}/.venv/bin:{workspace}/venv/bin:{workspace}/node_modules/.bin:{search_path}"
    for key, argv in {"argv": tool.argv, "effect": tool.effect}.items():
        if not argv:
            continue
        program, *arguments = argv
        if not shutil.which(str(workspace / program) if "/" in program else program, path=own_tools):
            raise UserError(
                f"The tool `{tool.name}` runs `{program}`, which was not found. Install it, or mend its {key}."
            )
        is_interpreted = arguments and Source("file", arguments[0]) in SHELL_READER.command(program, arguments).sources
        if is_interpreted and _SCRIPT.fullmatch(arguments[0]):
            script = (workspace / arguments[0]).resolve()
            may_be_written = key == "argv" and script.is_relative_to(workspace)  # by the worker; its effect may not
            if not script.exists() and not may_be_written:
                raise UserError(
                    f"The tool `{tool.name}` runs {script}, which does not exist. Mend its {key}, where paths are "
                    "relative to the workspace."
                )
