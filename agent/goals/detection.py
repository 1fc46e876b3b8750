"""Finds the commands that run a project's tests, from the files at its root."""

from __future__ import annotations

import json
import os
import re
import shutil
from pathlib import Path

_PYTEST_SIGNS = ("pytest.ini", "pytest.toml", "conftest.py")
_PYTHON_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_PYTHON_TESTS = ("test_*.py", "*_test.py", "test*/**/test_*.py", "test*/**/*_test.py", "*/test*/test_*.py")
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}


def find_test_commands(root: Path) -> list[str]:
    """The test commands, likeliest first. A runner comes before `make`, since it can name each test."""
    uses_pytest = any((root / name).exists() for name in _PYTEST_SIGNS) or any(
        "pytest" in _text(root / name) for name in _PYTHON_SETTINGS
    )
    found = [
        uses_pytest and _pytest(root),
        (root / "Cargo.toml").exists() and "cargo test",
        _node(root),
        (root / "go.mod").exists() and "go test ./...",
        not uses_pytest and any(any(root.glob(pattern)) for pattern in _PYTHON_TESTS) and _pytest(root),
        _make(root),
    ]
    return [command for command in found if isinstance(command, str)]


def _pytest(root: Path) -> str:
    """The command for pytest: `python -m` where that works, since it lets tests import from the project's root."""
    if (root / "uv.lock").exists():
        return "uv run pytest -q"
    own = [str(root / name / "bin") for name in (".venv", "venv")]
    path = os.pathsep.join([*own, *os.get_exec_path()])  # as a check will have it
    pytest = shutil.which("pytest", path=path)
    for name in ("python", "python3"):
        python = shutil.which(name, path=path)
        if python and (pytest is None or Path(python).parent in (Path(pytest).parent, *map(Path, own))):
            return f"{name} -m pytest -q"
    return "pytest -q"


def _node(root: Path) -> str | None:
    try:
        script = json.loads(_text(root / "package.json"))["scripts"]["test"]
    except (ValueError, LookupError, TypeError):
        return None
    if not script or "no test specified" in str(script):  # what `npm init` writes
        return None
    return next((manager for lock, manager in _NODE_LOCKS.items() if (root / lock).exists()), "npm") + " test"


def _make(root: Path) -> str | None:
    makefile = "\n".join(_text(root / name) for name in ("GNUmakefile", "makefile", "Makefile"))
    targets = " ".join(re.findall(r"^(\w[\w ./-]*):(?!:?=)", makefile, re.MULTILINE)).split()
    return next((f"make {target}" for target in ("test", "tests", "check") if target in targets), None)


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
