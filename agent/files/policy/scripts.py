"""Finds the files that a check, a declared tool or `setup` executes, which are protected for that reason."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal

from ....store.goal.contract import Goal
from ....store.parsing.shell import SHELLS, Command, commands
from .rules import CONFIGURATION, SETUP_INPUT, Protection

Reader = Callable[[str], str | None]  # the starting text of a workspace file

# A script that a check only reaches through another may be the program under test, unless it looks like a harness.
_HARNESS = re.compile(r"\.(ba)?sh$|test|check|verif|lint|bench|valid", re.IGNORECASE)
_INSTALL_SCRIPTS = ["install", "prepare"]  # a package manager runs these of its own accord
_NAMES_REQUIREMENTS = re.compile(r"-[rc]|--(requirement|constraint)s?")
# Files through which a program can be made to run other code. A declared tool would run it with its own permissions.
_CONFIGURATION_OF = {
    "uv|uvx|poetry|pdm|hatch|pipenv": "pyproject.toml uv.toml poetry.toml Pipfile .python-version",
    "npm|npx|pnpm|yarn|bun": "package.json .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs pnpm-workspace.yaml bunfig.toml",
    "deno": "deno.json deno.jsonc package.json",
    "cargo": "Cargo.toml .cargo rust-toolchain rust-toolchain.toml",
    "go": "go.mod go.work",
    "just": "justfile Justfile",
    "tox|nox": "tox.ini tox.toml noxfile.py pyproject.toml",
    "rake": "Rakefile",
}

Role = Literal["check", "setup", "tool"]
_PROTECTIONS: dict[Role, Protection] = {
    "check": Protection("a script that a check runs", signable=True),
    "setup": SETUP_INPUT,
    "tool": Protection("a file that a declared tool runs"),
}


def guarded_paths(goal: Goal, goal_file: str | None, read: Reader) -> dict[str, Protection]:
    """The protection of each such file, and of the goal file, by its path in the workspace."""
    scripts: dict[Role, list[str]] = {  # the strictest comes last, since it decides for a file that several run
        "setup": [goal.setup] if goal.setup else [],
        "check": [item.command for item in goal.checks if item.command],
        "tool": [shlex.join(argv) for tool in goal.tools for argv in (tool.argv, tool.effect) if argv],
    }
    guarded: dict[str, Protection] = {}
    for role, texts in scripts.items():
        finder = _Finder(role, goal.workspace, read)
        for script in texts:
            finder.follow(script, direct=True)
        guarded |= finder.found
    if goal_file:
        guarded[os.path.relpath(goal_file, goal.workspace)] = Protection("the goal file")
    return guarded


class _Finder:
    def __init__(self, role: Role, workspace: str, read: Reader) -> None:
        self.found: dict[str, Protection] = {}
        self._role, self._protection = role, _PROTECTIONS[role]
        self._workspace = workspace
        self._read = read
        self._followed: set[str] = set()

    def follow(self, script: str, *, direct: bool, folder: str = ".") -> None:
        """Protects the files that a shell script runs. It is `direct` if it stands in the goal itself."""
        if script in self._followed:
            return
        self._followed.add(script)
        for command in commands(script):
            if command.name == "cd" and command.operands:
                folder = f"{folder}/{command.operands[0]}"
            elif command.name == "make":
                self._follow_make(command.arguments, folder)
            elif command.runs("npm|pnpm|yarn"):
                manifest = self._read(self._path("package.json", folder)) or "{}"
                names = [*command.operands, *(_INSTALL_SCRIPTS if self._role == "setup" else ())]
                self.follow(_package_scripts(manifest, names), direct=False, folder=folder)
            self._follow_interpreter(command, direct, folder)
            self._guard_inputs(command, folder)
            if "/" in command.program or command.program.endswith(".py"):  # as in `uv run check.py`
                self._follow_file(command.program, direct, folder)

    def _guard_inputs(self, command: Command, folder: str) -> None:
        """Protects the requirements files of `setup`, and the configuration of a tool's programs."""
        names: list[str] = []
        if self._role == "setup":
            names = [word for option, word in pairwise(command.arguments) if _NAMES_REQUIREMENTS.fullmatch(option)]
        elif self._role == "tool":
            for program in (command.name, *command.wrappers):
                names += (files for pattern, files in _CONFIGURATION_OF.items() if re.fullmatch(pattern, program))
            names = " ".join(names).split()
        self.found |= {self._path(name, folder): self._protection for name in names}

    def _follow_make(self, arguments: Sequence[str], folder: str) -> None:
        after = dict(pairwise(arguments))
        folder, named = f"{folder}/{after.get('-C', '.')}", after.get("-f")
        targets = [word for word in arguments if re.fullmatch(r"[A-Za-z][^=]*", word)]
        targets = [word for word in targets if word not in (after.get("-C"), named)]
        for name in [named] if named else ["GNUmakefile", "makefile", "Makefile"]:
            if (makefile := self._read(path := self._path(name, folder))) is not None:
                self.found[path] = CONFIGURATION if self._role == "check" else self._protection
                self.follow(_recipes(makefile, targets), direct=False, folder=folder)

    def _follow_interpreter(self, command: Command, direct: bool, folder: str) -> None:
        for kind, text in command.sources:
            if kind == "file":
                self._follow_file(text, direct, folder)
            elif kind == "module":
                self._follow_module(text.replace(".", "/"), direct, folder)
            elif command.runs(SHELLS):
                self.follow(text, direct=direct, folder=folder)

    def _follow_module(self, module: str, direct: bool, folder: str) -> None:
        if not any(self._follow_file(path, direct, folder) for path in (f"{module}.py", f"{module}/__main__.py")):
            shadows = (f"{module}.py", f"{module}/__init__.py", f"{module}/__main__.py")
            if module in ("ruff", "mypy", "flake8", "pylint", "coverage", "doctest", "tox", "nox", "black", "pyright"):
                shadow = self._protection._replace(reason="a module that would shadow a check's runner")
                self.found |= dict.fromkeys(shadows, shadow)

    def _follow_file(self, word: str, direct: bool, folder: str) -> bool:
        """Protects a script and what it runs in turn, and says whether there is such a file."""
        path = self._path(word, folder)
        text = self._read(path)
        if text is not None and (direct or self._role == "setup" or _HARNESS.search(path)):
            self.found[path] = self._protection
            if path.endswith("sh") or re.match(r"#!.*sh\b", text):
                self.follow(text, direct=False, folder=folder)
        return text is not None

    def _path(self, word: str, folder: str) -> str:
        return os.path.relpath(word if word.startswith("/") else f"{self._workspace}/{folder}/{word}", self._workspace)


def _recipes(makefile: str, targets: list[str]) -> str:
    rules: list[tuple[str, str, str]] = re.findall(
        r"^(\w[\w./-]*)\s*:(?!=)(.*)\n((?:\t.*\n?)*)", makefile, re.MULTILINE
    )
    wanted = targets or [name for name, _, _ in rules[:1]]
    lines: list[str] = []
    for target in wanted:  # grows as prerequisites are found
        for _, needs, recipe in (rule for rule in rules if rule[0] == target):
            wanted += [need for need in needs.split() if need not in wanted]
            lines += [re.sub(r"^\$[({]PY\w*[)}]", "python", line.lstrip("\t@-")) for line in recipe.splitlines()]
    return "\n".join(lines)


def _package_scripts(manifest: str, names: list[str]) -> str:
    try:
        scripts = json.loads(manifest)["scripts"]
        return "\n".join(scripts.get(stage + name, "") for name in names for stage in ("pre", "", "post"))
    except (ValueError, LookupError, TypeError, AttributeError):
        return ""
