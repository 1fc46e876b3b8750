"""Editable Python installs: they lead out of an environment to a checkout, which may not be this one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ....store.errors import UserError

_NOT_THE_PACKAGE = {
    "test",
    "tests",
    "docs",
    "examples",
    "scripts",
    "tools",
    "benchmarks",
    "setup",
    "conftest",
    "noxfile",
}


def linked_sources(path: str, python_path: str) -> list[Path]:
    """The source folders and modules that the first Python on PATH imports from outside its own environment."""
    sources = [Path(part) for part in python_path.split(os.pathsep) if part.startswith("/")]
    pythons = (Path(folder) for folder in path.split(os.pathsep) if os.access(f"{folder}/python3", os.X_OK))
    if programs := next(pythons, None):
        for site in programs.parent.glob("lib/python3*/site-packages"):
            sources += _linked_from(site)
    return [source for source in sources if os.access(source, os.R_OK)]


def check_sees_workspace(workspace: Path, sources: list[Path], commands: list[str]) -> None:
    """Refuses checks that would test another checkout's copy of this workspace's own package."""
    # `python -m` puts the workspace first on the path, so a package at its top is always the one imported.
    shadowed = all(re.search(r"python[\d.]* -m ", command) for command in commands)
    own = _modules(workspace / "src") | (set[str]() if shadowed else _modules(workspace))
    if any(name in _provided(source) for source in sources if source.is_relative_to(workspace) for name in own):
        return
    for source in sources:
        if shared := sorted(own & _provided(source)):
            raise UserError(
                f"The checks would import `{shared[0]}` from another checkout, {source}, and never see this workspace. "
                "Give this one its own environment: `uv sync`, or a `.venv` with `pip install -e .`."
            )


def _linked_from(site: Path) -> Iterator[Path]:
    for file in site.glob("*.pth"):
        yield from (Path(line) for line in file.read_text(errors="replace").splitlines() if line.startswith("/"))
    for finder in site.glob("__editable__*finder.py"):
        mapping = re.search(r"^MAPPING.*", finder.read_text(errors="replace"), re.MULTILINE)
        for target in re.findall(r"'(/[^']+)'", mapping[0] if mapping else ""):
            yield from (Path(target), Path(f"{target}.py"))


def _provided(source: Path) -> set[str]:
    return {source.stem} if source.is_file() or (source / "__init__.py").exists() else _modules(source)


def _modules(folder: Path) -> set[str]:
    names = {path.stem for path in folder.glob("*.py")} | {path.parent.name for path in folder.glob("*/__init__.py")}
    return names - _NOT_THE_PACKAGE
