"""Finds where editable Python installs lead, since that may be another checkout than this one."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ...store.errors import UserError
from ...store.parsing import shell

Sources = dict[Path, set[str]]  # a folder or module, and the top-level names that are imported from it

_NOT_THE_PACKAGE = re.compile("tests?|docs|examples|scripts|tools|benchmarks|setup|conftest|noxfile")


def linked_sources(path: str, python_path: str) -> Sources:
    """Returns what the first Python on PATH imports from outside its own environment."""
    sources = _on_the_path(python_path.split(os.pathsep))
    pythons = (Path(folder) for folder in path.split(os.pathsep) if os.access(f"{folder}/python3", os.X_OK))
    if programs := next(pythons, None):
        for site in programs.parent.glob("lib/python3*/site-packages"):
            for file in site.glob("*.pth"):
                sources |= _on_the_path(file.read_text(errors="replace").splitlines())
            for finder in site.glob("__editable__*finder.py"):
                sources |= _mapped(finder.read_text(errors="replace"))
    return {source: names for source, names in sources.items() if os.access(source, os.R_OK)}


def import_roots(sources: Sources, checkout: Path) -> list[Path]:
    """The folders of the checkout that give the same imports as these sources do, when they are on PYTHONPATH."""

    def root(source: Path, names: set[str]) -> Path:
        is_module = source.is_file() or (source.name in names and (source / "__init__.py").is_file())
        return source.parent if is_module else source

    roots = (root(source.resolve(), names) for source, names in sources.items())
    return list(dict.fromkeys(folder for folder in roots if folder.is_relative_to(checkout)))


def check_sees_workspace(workspace: Path, sources: Sources, commands: list[str]) -> None:
    """Refuses checks that would test another checkout's copy of this workspace's own package."""
    # `python -m` puts the workspace first on the path, so a package at its top is always the one imported.
    shadowed = all(map(_runs_a_module, commands))
    own = _modules(workspace / "src") | (set[str]() if shadowed else _modules(workspace))
    if any(own & names for source, names in sources.items() if source.resolve().is_relative_to(workspace)):
        return
    for source, names in sources.items():
        if shared := sorted(own & names):
            raise UserError(
                f"The checks would import `{shared[0]}` from another checkout, {source}, and never see this workspace. "
                "Give this one its own environment: `uv sync`, or a `.venv` with `pip install -e .`."
            )


def _runs_a_module(script: str) -> bool:
    return any(source.kind == "module" for command in shell.commands(script) for source in command.sources)


def _on_the_path(entries: list[str]) -> Sources:
    return {Path(entry): _modules(Path(entry)) for entry in entries if entry.startswith("/")}


def _mapped(finder: str) -> Sources:
    """Reads the table that setuptools writes for an editable install."""
    table = re.search(r"^MAPPING.*", finder, re.MULTILINE)
    pairs: list[tuple[str, str]] = re.findall(r"'([\w.]+)': '(/[^']+)'", table[0] if table else "")
    return {Path(target + ending): {name.partition(".")[0]} for name, target in pairs for ending in ("", ".py")}


def _modules(folder: Path) -> set[str]:
    names = {path.stem for path in folder.glob("*.py")} | {path.parent.name for path in folder.glob("*/__init__.py")}
    return {name for name in names if not _NOT_THE_PACKAGE.fullmatch(name)}
