"""The `setup` command that a project's lock files call for."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from .contract import Goal
from .hosts import PACKAGES

# Of each group, the first file that the project has decides. Each command installs what is locked, and locks nothing.
_INSTALLERS = (
    {"uv.lock": "uv sync --frozen --inexact", "poetry.lock": "poetry install", "pdm.lock": "pdm sync"},
    {
        "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
        "yarn.lock": "yarn install --frozen-lockfile",
        "bun.lock": "bun install --frozen-lockfile",
        "package-lock.json": "npm ci",
        "npm-shrinkwrap.json": "npm ci",
    },
    {"Cargo.lock": "cargo fetch --locked", "Cargo.toml": "cargo fetch"},
    {"go.mod": "go mod download"},
)


def with_default_setup(goal: Goal) -> Goal:
    """Gives a goal on a branch that may reach the package registries a `setup`, if it has none."""
    is_wanted = goal.branch and PACKAGES in goal.allow.hosts and not goal.setup
    return replace(goal, setup=_setup_for(Path(goal.workspace))) if is_wanted else goal


def _setup_for(workspace: Path) -> str | None:
    """Looks in the workspace and, if that has no lock file, in the folders above it that are in the repository."""
    for folder in (workspace, *workspace.parents):
        found = (
            next((command for name, command in group.items() if (folder / name).is_file()), "") for group in _INSTALLERS
        )
        if (commands := list(filter(None, found))) or (folder / ".git").exists():
            return " && ".join(commands) or None
    return None
