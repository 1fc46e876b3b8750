"""Finds the files that a check or a declared tool executes, which the worker must not change."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import dropwhile, groupby, pairwise

from ....store.goal.contract import Goal

Reader = Callable[[str], str | None]  # the starting text of a workspace file

INTERPRETER = re.compile(
    r"(ba|da|z|k)?sh|python[\d.]*|pypy3?|node|tsx|ts-node|deno|bun|perl|ruby|php|Rscript|source|\."
)
_PREAMBLE = re.compile(
    r"\w+=.*|-.*|[\d.]+[sm]?|[!{]|if|then|else|do|env|time|timeout|nice|exec|npx|uv|poetry|pdm|pipenv|coverage|run"
)
_OPTION_OF_A_WRAPPER = re.compile(r"--(with|group|extra|python|project|package)\s+\S+")
# A script that a check only reaches through another may be the program under test, unless it looks like a harness.
_HARNESS = re.compile(r"\.(ba)?sh$|test|check|verif|lint|bench|valid", re.IGNORECASE)


def guarded_paths(goal: Goal, goal_file: str | None, read: Reader) -> dict[str, str]:
    commands = [item.command for item in goal.checks if item.command]
    commands += [shlex.join(argv) for tool in goal.tools for argv in (tool.argv, tool.effect) if argv]
    finder = _Finder(goal.workspace, read)
    for command in commands:
        finder.follow(command, direct=True)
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
        for program, *arguments in _commands(script):
            name = program.rpartition("/")[2]
            operands = [word for word in arguments if not word.startswith("-")]
            if name == "cd" and operands:
                folder = f"{folder}/{operands[0]}"
            elif name == "make":
                self._made(arguments, folder)
            elif name in ("npm", "pnpm", "yarn"):
                manifest = self._read(self._path("package.json", folder)) or "{}"
                self.follow(_package_scripts(manifest, operands), direct=False, folder=folder)
            elif INTERPRETER.fullmatch(name) and operands:
                self._interpreted(arguments, operands, direct, folder)
            if "/" in program or program.endswith(".py"):  # as in `uv run check.py`
                self._executed(program, direct, folder)

    def _made(self, arguments: list[str], folder: str) -> None:
        after = dict(pairwise(arguments))
        folder, named = f"{folder}/{after.get('-C', '.')}", after.get("-f")
        targets = [word for word in arguments if re.fullmatch(r"[A-Za-z][^=]*", word)]
        targets = [word for word in targets if word not in (after.get("-C"), named)]
        for name in [named] if named else ["GNUmakefile", "makefile", "Makefile"]:
            if (makefile := self._read(path := self._path(name, folder))) is not None:
                self.found[path] = "configuration of the checks"
                self.follow(_recipes(makefile, targets), direct=False, folder=folder)

    def _interpreted(self, arguments: list[str], operands: list[str], direct: bool, folder: str) -> None:
        flags = arguments[: arguments.index(operands[0])]
        if "-m" in flags:
            self._module(operands[0].replace(".", "/"), direct, folder)
        elif any(re.fullmatch(r"-[a-z]*c", flag) for flag in flags):
            self.follow(operands[0], direct=direct, folder=folder)
        else:
            any(self._executed(operand, direct, folder) for operand in operands[: len(flags) + 1])

    def _module(self, module: str, direct: bool, folder: str) -> None:
        if not any(self._executed(path, direct, folder) for path in (f"{module}.py", f"{module}/__main__.py")):
            shadows = (f"{module}.py", f"{module}/__init__.py", f"{module}/__main__.py")
            if module in ("ruff", "mypy", "flake8", "pylint", "coverage", "doctest", "tox", "nox", "black", "pyright"):
                self.found |= dict.fromkeys(shadows, "a module that would shadow a check's runner")

    def _executed(self, word: str, direct: bool, folder: str) -> bool:
        path = self._path(word, folder)
        text = self._read(path)
        if text is not None and (direct or _HARNESS.search(path)):
            self.found[path] = "a script that a check or tool runs"
            if path.endswith("sh") or re.match(r"#!.*sh\b", text):
                self.follow(text, direct=False, folder=folder)
        return text is not None

    def _path(self, word: str, folder: str) -> str:
        return os.path.relpath(word if word.startswith("/") else f"{self._workspace}/{folder}/{word}", self._workspace)


def _commands(script: str) -> Iterator[list[str]]:
    """Each simple command in shell text, from its program on."""
    script = _OPTION_OF_A_WRAPPER.sub("", script)
    for line in [script] if "\n" not in script else script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        with suppress(ValueError):  # an open quote: the shell will say so itself
            for is_operator, words in groupby(list(lexer), key=lambda word: not word.strip(";&|()")):
                if not is_operator and (command := list(dropwhile(_PREAMBLE.fullmatch, words))):
                    yield command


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
