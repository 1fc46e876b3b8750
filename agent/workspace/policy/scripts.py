"""Finds the files that a check or a declared tool executes, which the worker must not change."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Callable, Sequence
from itertools import pairwise

from ....store.goal.contract import Goal
from ....store.parsing.shell import SHELLS, Command, commands

Reader = Callable[[str], str | None]  # the starting text of a workspace file

# A script that a check only reaches through another may be the program under test, unless it looks like a harness.
_HARNESS = re.compile(r"\.(ba)?sh$|test|check|verif|lint|bench|valid", re.IGNORECASE)


def guarded_paths(goal: Goal, goal_file: str | None, read: Reader) -> dict[str, str]:
    """Each such path, with the reason for protecting it."""
    scripts = [item.command for item in goal.checks if item.command]
    scripts += [shlex.join(argv) for tool in goal.tools for argv in (tool.argv, tool.effect) if argv]
    finder = _Finder(goal.workspace, read)
    for script in scripts:
        finder.follow(script, direct=True)
    if goal_file:
        finder.found[os.path.relpath(goal_file, goal.workspace)] = "the goal file"
    return finder.found


class _Finder:
    def __init__(self, workspace: str, read: Reader) -> None:
        self.found: dict[str, str] = {}
        self._workspace = workspace
        self._read = read
        self._followed: set[str] = set()

    def follow(self, script: str, *, direct: bool, folder: str = ".") -> None:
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
                self.follow(_package_scripts(manifest, command.operands), direct=False, folder=folder)
            self._follow_interpreter(command, direct, folder)
            if "/" in command.program or command.program.endswith(".py"):  # as in `uv run check.py`
                self._follow_file(command.program, direct, folder)

    def _follow_make(self, arguments: Sequence[str], folder: str) -> None:
        after = dict(pairwise(arguments))
        folder, named = f"{folder}/{after.get('-C', '.')}", after.get("-f")
        targets = [word for word in arguments if re.fullmatch(r"[A-Za-z][^=]*", word)]
        targets = [word for word in targets if word not in (after.get("-C"), named)]
        for name in [named] if named else ["GNUmakefile", "makefile", "Makefile"]:
            if (makefile := self._read(path := self._path(name, folder))) is not None:
                self.found[path] = "configuration of the checks"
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
                self.found |= dict.fromkeys(shadows, "a module that would shadow a check's runner")

    def _follow_file(self, word: str, direct: bool, folder: str) -> bool:
        """Returns whether there is such a file."""
        path = self._path(word, folder)
        text = self._read(path)
        if text is not None and (direct or _HARNESS.search(path)):
            self.found[path] = "a script that a check or tool runs"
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
