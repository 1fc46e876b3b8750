"""Finds the program that a goal names as its agent. goalkeep ships none."""

import re
import shutil
from pathlib import Path

from .....store.errors import UserError
from .....store.goal.contract import BUILT_IN_AGENT
from .....store.home import Home
from .....store.parsing.documents import suggestion
from .....store.text import shorten
from ....files.tree import Tree
from ....sandbox.sandbox import Sandbox
from .base import Program
from .claude import ClaudeCode
from .codex import Codex
from .configured import Configured

VERSION_SECONDS = 20
VENDORS: dict[str, type[Program]] = {"claude": ClaudeCode, "codex": Codex}


def find_program(agent: str, home: Home, search_path: str) -> tuple[Program, Path]:
    """The agent's program and its executable. A table in config.toml goes before a vendor of the same name."""
    tables = home.settings().agents
    if agent not in tables and agent not in VENDORS:
        raise UserError(
            f"There is no agent `{shorten(agent)}`; {suggestion(agent, [BUILT_IN_AGENT, *VENDORS, *tables])}. "
            f"Any other program needs a table under [agents] in {home.settings_file}."
        )
    program = Configured(tables[agent], home.config) if agent in tables else VENDORS[agent]()
    executable = shutil.which(program.executable, path=search_path)
    if not executable:
        where = "is not a program that can be run" if "/" in program.executable else "is not on PATH"
        raise UserError(f"The agent `{agent}` needs `{program.executable}`, which {where}. {program.how_to_install}.")
    return program, Path(executable)


def version_warnings(sandbox: Sandbox, tree: Tree) -> list[str]:
    """Warns of a vendor's program in a version that goalkeep was not tested with."""
    name = sandbox.goal.agent
    program, executable = find_program(name, sandbox.home, sandbox.env["PATH"])
    if program.tested_version is None:
        return []
    printed = sandbox.run(tree, [str(executable), "--version"], VERSION_SECONDS, role="tool", discard_writes=True)
    versions: list[str] = re.findall(r"\b\d+\.\d+\.\d+[\w.-]*", printed.output)
    if program.tested_version in versions:
        return []
    version = versions[-1] if versions else "of an unknown version"
    return [
        f"`{name}` {version} is untested with goalkeep, which knows {program.tested_version}. "
        f"`goalkeep doctor --agent {name}` tries it at no cost."
    ]
